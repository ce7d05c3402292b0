"""Answers as text: for the terminal, for programs, and for Audacity and Praat."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from typer import style

from affetto.files import inert
from affetto.inference.prediction import Answer, Prediction, Segment, Speaker, Summary

BAR_CELLS, TIMES_CELLS, WIDEST_NAME = 20, 20, 40
MOMENTS_ON_A_LINE = 3
UNFAMILIAR = "unlike the training data"


@dataclass
class Listing:
    """Lines to print: a heading, and then an answer or a failure for each file in turn."""

    files: Sequence[str]
    classes: Sequence[str]
    timeline: bool
    speakers: bool = False  # whether any file is a conversation

    def heading(self) -> list[str]:
        return []

    def answer(self, file: str, prediction: Prediction) -> list[str]:
        raise NotImplementedError

    def failure(self, file: str, cause: str) -> list[str]:
        raise NotImplementedError


class JsonLines(Listing):
    def answer(self, file: str, prediction: Prediction) -> list[str]:
        return [json.dumps({"file": file} | prediction.to_dict(), ensure_ascii=False)]

    def failure(self, file: str, cause: str) -> list[str]:
        return [json.dumps({"file": file, "error": cause}, ensure_ascii=False)]


class Csv(Listing):
    """The columns for conversations come last, so that the others keep their places."""

    def heading(self) -> list[str]:
        times = ["start", "end"] if self.timeline else []
        chances = [f"p_{name}" for name in self.classes]
        usual = ["file", *times, "emotion", *chances, "likely", "unfamiliar", "error"]
        return [csv_line([*usual, *self._speaker_columns()])]

    def answer(self, file: str, prediction: Prediction) -> list[str]:
        answers: Sequence[Answer] = prediction.segments or prediction.speakers or [prediction]
        return [self._row(file, answer) for answer in answers]

    def failure(self, file: str, cause: str) -> list[str]:
        return [self._row(file, Answer(), cause)]

    def _row(self, file: str, answer: Answer, error: str = "") -> str:
        times = (answer.start, answer.end) if isinstance(answer, Segment) else ("", "")
        chances = [f"{p:.6f}" for p in answer.probabilities.values()] or [""] * len(self.classes)
        flag = "" if answer.unfamiliar is None else str(answer.unfamiliar).lower()
        cells = [answer.emotion, *chances, "|".join(answer.likely), flag, error]
        more = map(_speaker_cells(answer).get, self._speaker_columns())
        return csv_line([file, *(times if self.timeline else ()), *cells, *more])

    def _speaker_columns(self) -> list[str]:
        if not self.speakers or self.timeline:
            return ["speaker"] * self.speakers
        shares = [f"share_{name}" for name in self.classes]
        strongest = ["strongest_emotion", "strongest_probability", "strongest_start"]
        return ["speaker", "speaking_seconds", *shares, *strongest, "start_emotion", "end_emotion"]


class Table(Listing):
    def __init__(
        self, files: Sequence[str], classes: Sequence[str], timeline: bool, speakers: bool = False
    ) -> None:
        super().__init__(files, classes, timeline, speakers)
        widths = [cell_len(printable(file)) for file in files] + [TIMES_CELLS * timeline]
        self.name_cells = max(width for width in widths if width <= WIDEST_NAME)
        self.emotion_cells = max(cell_len(printable(name)) for name in classes) if classes else 0

    def answer(self, file: str, prediction: Prediction) -> list[str]:
        names = [cell_len(printable(speaker.speaker)) for speaker in prediction.speakers]
        speaker_cells = min(max(names, default=0), WIDEST_NAME)
        if prediction.speakers:
            self.name_cells = max(self.name_cells, min(speaker_cells + 2, WIDEST_NAME), 11)
        alone, segments = len(self.files) == 1, prediction.segments or []
        lines = [self._row(file, self._verdict(prediction))]
        if alone and prediction.summary and len(prediction.speakers or segments) > 1:
            lines += self._summary(prediction.summary)
        for speaker in prediction.speakers:
            brief = "" if alone else self._brief(speaker.summary)
            lines.append(self._row(f"  {speaker.speaker}", self._verdict(speaker, brief)))
            lines += self._summary(speaker.summary) if alone else []
        for segment in segments:
            times = f"  {clock(segment.start):>7} to {clock(segment.end):>7}"
            name = printable(segment.speaker or "")
            who = f"{set_cell_size(name, speaker_cells)}  " if name else ""
            lines.append(self._row(times, who + self._verdict(segment)))
        if alone and not self.timeline and not prediction.speakers:
            ranked = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
            lines += [self._row("", self._bar(*item)) for item in ranked[1:]]
        return lines

    def failure(self, file: str, cause: str) -> list[str]:
        return [self._row(file, style(f"error: {cause}", fg="red"))]

    def _row(self, name: str, rest: str) -> str:
        """A name too wide for its column gets a line of its own."""
        room = self.name_cells - cell_len(printable(name))
        gap = " " * room if room >= 0 else "\n" + " " * self.name_cells
        return f"{printable(name)}{gap}  {rest}"

    def _summary(self, summary: Summary) -> list[str]:
        if not summary.speaking_seconds:
            return []
        ranked = sorted(summary.shares.items(), key=lambda item: -item[1])
        shares = ", ".join(f"{name} {_percent(share)}" for name, share in ranked if share)
        facts = [("speaking", f"{clock(summary.speaking_seconds)}: {shares}")]
        moments = list(map(_moment, summary.strongest))
        for first in range(0, len(moments), MOMENTS_ON_A_LINE):
            some = moments[first : first + MOMENTS_ON_A_LINE]
            facts.append(("" if first else "strongest", ", ".join(some)))
        if change := summary.change:
            course = f"from {change.start} to {change.end}"
            if change.start == change.end:
                course = f"{change.start} at the start and at the end"
            gain = round(100 * change.probabilities[change.end])
            facts.append(("change", f"{course} ({gain:+} points)"))
        return [self._row("", f"{style(f'{n:9}', dim=True)}  {printable(t)}") for n, t in facts]

    def _verdict(self, answer: Answer, brief: str = "") -> str:
        if answer.emotion is None:
            return "no speech"
        others = ", ".join(printable(name) for name in answer.likely if name != answer.emotion)
        return (
            self._bar(answer.emotion, answer.confidence, bold=True)
            + (brief or (f"  or {others}" if others else ""))
            + (style(f"  ({UNFAMILIAR})", fg="yellow") if answer.unfamiliar else "")
        )

    def _brief(self, summary: Summary) -> str:
        """For a row among many. A moment of the prevailing emotion would add nothing."""
        usual = max(summary.shares, key=summary.shares.__getitem__, default=None)
        facts = [f"speaks {clock(summary.speaking_seconds)}"]
        if (change := summary.change) and change.start != change.end:
            facts.append(f"from {change.start} to {change.end}")
        facts += [_moment(moment) for moment in summary.strongest if moment.emotion != usual][:1]
        return printable(f"  {', '.join(facts)}")

    def _bar(self, emotion: str, chance: float, bold: bool = False) -> str:
        name = style(set_cell_size(printable(emotion), self.emotion_cells), bold=bold)
        filled = round(chance * BAR_CELLS)
        bar = style("█" * filled, fg="blue") + style("·" * (BAR_CELLS - filled), dim=True)
        return f"{name} {bar} {chance:4.0%}"


LISTINGS: dict[str, type[Listing]] = {"table": Table, "json": JsonLines, "csv": Csv}


def audacity_labels(prediction: Prediction, speaker: str | None = None) -> str:
    """Of one speaker, or of all, whose names then stand before the emotions."""
    lines = []
    for segment in prediction.lanes()[speaker] if speaker else prediction.segments or []:
        who = f"{segment.speaker}: " if segment.speaker and not speaker else ""
        label = printable(who + segment.label)
        lines.append(f"{segment.start:.6f}\t{segment.end:.6f}\t{label}\n")
    return "".join(lines)


def textgrid(prediction: Prediction) -> str:
    """A tier for each speaker, in Praat's long text form."""
    lanes = prediction.lanes()
    end = max([round(prediction.seconds, 3), *(s.end for s in prediction.segments or [])])
    extent = ["xmin = 0", f"xmax = {end}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    lines += ["tiers? <exists>", f"size = {len(lanes)}", "item []:"]
    for place, (speaker, segments) in enumerate(lanes.items(), 1):
        intervals = list(_intervals(segments, end))
        tier = [
            'class = "IntervalTier"',
            f"name = {_quoted(speaker or prediction.target or 'emotion')}",
            *extent,
        ]
        tier.append(f"intervals: size = {len(intervals)}")
        for number, (since, until, emotion) in enumerate(intervals, 1):
            tier += [f"intervals [{number}]:", f"    xmin = {since}", f"    xmax = {until}"]
            tier.append(f"    text = {_quoted(emotion)}")
        lines += [f"    item [{place}]:", *(f"        {line}" for line in tier)]
    return "\n".join([*lines, ""])


def printable(text: str) -> str:
    """With control characters spelt out, so that a name cannot steer a terminal or break a line."""
    return "".join(sign if _is_text(sign) else ascii(sign)[1:-1] for sign in text)


def _is_text(sign: str) -> bool:
    """Python also calls wide spaces unprintable, and the joiners that Persian is spelt with."""
    return sign.isprintable() or sign in "\u200c\u200d" or unicodedata.category(sign) == "Zs"


def _quoted(text: str) -> str:
    return '"' + printable(text).replace('"', '""') + '"'


def _intervals(segments: list[Segment], end: float) -> Iterator[tuple[float, float, str]]:
    """A tier leaves no gaps: a pause is an interval with no text."""
    reached = 0.0
    for segment in segments:
        if segment.end <= reached:
            continue
        if segment.start > reached:
            yield reached, segment.start, ""
        yield max(segment.start, reached), segment.end, segment.label
        reached = segment.end
    if end > reached:
        yield reached, end, ""


def _speaker_cells(answer: Answer) -> dict[str, object]:
    if not isinstance(answer, Speaker):
        return {"speaker": answer.speaker} if isinstance(answer, Segment) else {}
    summary = answer.summary
    cells: dict[str, object] = {f"share_{name}": f"{x:.6f}" for name, x in summary.shares.items()}
    cells |= {"speaker": answer.speaker, "speaking_seconds": summary.speaking_seconds}
    for moment in summary.strongest[:1]:
        cells |= {"strongest_emotion": moment.emotion, "strongest_start": moment.start}
        cells["strongest_probability"] = f"{moment.confidence:.6f}"
    if summary.change:
        cells |= {"start_emotion": summary.change.start, "end_emotion": summary.change.end}
    return cells


def _moment(segment: Segment) -> str:
    return f"{segment.emotion} {segment.confidence:.0%} at {clock(segment.start)}"


def _percent(share: float) -> str:
    return "<1%" if share < 0.01 else f"{share:.0%}"


def csv_line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    # Quoted throughout, since some spreadsheets also split at a semicolon.
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="").writerow(map(inert, cells))
    return line.getvalue()


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
