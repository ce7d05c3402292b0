"""A regressor's answers as text: a value and its interval, where a classifier has emotions."""

from collections.abc import Sequence
from typing import Any

from typer import style

from affetto.inference.bundle import Bundle
from affetto.inference.formats import (
    BAR_CELLS,
    UNFAMILIAR,
    Csv,
    JsonLines,
    Listing,
    Table,
    clock,
    csv_line,
    printable,
)
from affetto.inference.prediction import Answer, Segment, Speaker


class RatingCsv(Csv):
    def heading(self) -> list[str]:
        times = ["start", "end"] if self.timeline else []
        usual = ["file", *times, "target", "value", "low", "high", "unfamiliar", "error"]
        return [csv_line([*usual, *self._speaker_columns()])]

    def _row(self, file: str, answer: Answer, error: str = "") -> str:
        times = (answer.start, answer.end) if isinstance(answer, Segment) else ("", "")
        numbers = map(_rounded, (answer.value, *(answer.interval or (None, None))))
        flag = "" if answer.unfamiliar is None else str(answer.unfamiliar).lower()
        more: dict[str, Any] = {"speaker": getattr(answer, "speaker", None)}
        if isinstance(answer, Speaker):
            summary = answer.summary.to_dict()
            more["speaking_seconds"] = summary["speaking_seconds"]
            more |= {f"{end}_value": _rounded(x) for end, x in (summary["change"] or {}).items()}
        cells = [answer.target, *numbers, flag, error, *map(more.get, self._speaker_columns())]
        return csv_line([file, *(times if self.timeline else ()), *cells])

    def _speaker_columns(self) -> list[str]:
        if not self.speakers or self.timeline:
            return ["speaker"] * self.speakers
        return ["speaker", "speaking_seconds", "start_value", "end_value"]


class RatingTable(Table):
    def __init__(self, files: Sequence[str], timeline: bool, bundle: Bundle) -> None:
        super().__init__(files, [], timeline)
        self.scale: tuple[float, float] = bundle.scale or (0, 1)  # with no scale, no interval

    def _verdict(self, answer: Answer, brief: str = "") -> str:
        if answer.value is None:
            return "no speech"
        text = style(printable(answer.label), bold=True)
        if answer.interval:
            low, high = answer.interval
            text += f" {self._scale(low, answer.value, high)} 90%: {low:.2f} to {high:.2f}"
        return text + brief + (style(f"  ({UNFAMILIAR})", fg="yellow") if answer.unfamiliar else "")

    def _scale(self, *values: float) -> str:
        """The interval and its value, on a line from the lowest training rating to the highest."""
        lowest, highest = self.scale
        per_unit = (BAR_CELLS - 1) / (highest - lowest or 1)
        low, at, high = (round((value - lowest) * per_unit) for value in values)
        inside = style("░" * (at - low) + "█" + "░" * (high - at), fg="blue")
        return style("·" * low, dim=True) + inside + style("·" * (BAR_CELLS - 1 - high), dim=True)

    def _summary(self, summary: Any) -> list[str]:
        if not summary.speaking_seconds:
            return []
        facts = {"speaking": clock(summary.speaking_seconds)}
        if summary.course:
            for name, moment in (("lowest", summary.lowest), ("highest", summary.highest)):
                facts[name] = f"{moment.value:.2f} at {clock(moment.start)}"
            facts["change"] = "from {:.2f} to {:.2f}".format(*summary.course)
        return [self._row("", f"{style(f'{n:9}', dim=True)}  {text}") for n, text in facts.items()]

    def _brief(self, summary: Any) -> str:
        course = ", from {:.2f} to {:.2f}".format(*summary.course) if summary.course else ""
        return f"  speaks {clock(summary.speaking_seconds)}{course}"


def rating_listing(form: str, files: Sequence[str], timeline: bool, bundle: Bundle) -> Listing:
    if form == "table":
        return RatingTable(files, timeline, bundle)
    return {"json": JsonLines, "csv": RatingCsv}[form](files, [], timeline)


def _rounded(number: float | None) -> float | None:
    """Still a number: as text, a negative one would be guarded as if it were a formula."""
    return None if number is None else round(number, 6)
