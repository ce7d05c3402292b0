"""The gate's settings, and its answer."""

from dataclasses import dataclass, field, replace

from pydantic import Field

from affetto.config import Settings


class Gate(Settings):
    """The `gate` of params.yaml. Scores and margins are fractions."""

    candidate: str | None = None  # what `affetto retrain` offers; by default the champion's name
    branch: str = "main"  # the only one on which `affetto retrain` promotes
    floor: float | None = Field(None, ge=0, le=1)  # the least UAR; by default chance and 0.1
    confidence: float = Field(0.95, ge=0.5, le=1)  # the share of draws of speakers to win
    tolerance: float = Field(0.01, ge=0, le=1)  # what the same recipe may lose on more data
    gender_margin: float = Field(0.03, ge=0, le=1)
    class_margin: float = Field(0.1, ge=0, le=1)
    overlap: float = Field(0.5, gt=0, le=1)  # the share of its clips that each must share


@dataclass(frozen=True)
class Verdict:
    objections: list[str]
    findings: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.objections

    @property
    def reasons(self) -> list[str]:
        return [*self.objections, *self.findings]

    def after(self, finding: str) -> "Verdict":
        return replace(self, findings=[finding, *self.findings])
