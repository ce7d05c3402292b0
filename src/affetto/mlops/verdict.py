"""What the gate finds, for and against a candidate."""

from dataclasses import dataclass, field

from affetto.evaluation.comparison import Pairs


@dataclass(frozen=True)
class Verdict:
    objections: list[str]
    findings: list[str] = field(default_factory=list)
    pairs: Pairs | None = field(default=None, compare=False)  # what the two were compared on

    @property
    def passed(self) -> bool:
        return not self.objections

    @property
    def reasons(self) -> list[str]:
        return [*self.objections, *self.findings]

    def __add__(self, other: "Verdict") -> "Verdict":
        pairs = self.pairs if other.pairs is None else other.pairs
        return Verdict(self.objections + other.objections, self.findings + other.findings, pairs)
