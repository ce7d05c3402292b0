"""Kaldi data directories: wav.scp, segments, text, and every utt2* and spk2* file."""

import os
from pathlib import Path

from affetto.audio.files import files_in
from affetto.data.readers.listed import Listed
from affetto.data.readers.sheet import UTF8, Row, Sheet, read_text, tidy
from affetto.errors import Faults, UserError, some

RECORDINGS = "wav.scp"
LABELS = ("utt2emo", "utt2label", "utt2class", "utt2category")  # how such files' names begin
RECIPE_DEPTH = 3  # paths count from the recipe's folder, which holds data/train


class Kaldi(Listed):
    def sheet_of(self, folder: Path, faults: Faults) -> Sheet:
        found = [file.parent for file in files_in(folder) if file.name == RECORDINGS]
        # Kaldi cuts a directory into split4/1 and so on, which repeat its utterances.
        parts = [part for part in found if not set(part.parents) & set(found)]
        if not parts:
            raise UserError(f"{folder} has no {RECORDINGS}.")
        rows = [row for part in parts for row in self._rows(part, folder, split=len(parts) > 1)]
        sheet = Sheet(RECORDINGS, rows, folder, {"file": "file"})
        if rows and not self.lists_clips(sheet.header):
            raise UserError(
                f"{folder.name} has no utt2emo or utt2label, so its clips have no emotion. Add "
                f"one, give a --pattern, or --column emotion= with one of {some(sheet.header)}."
            )
        return sheet

    def _rows(self, part: Path, folder: Path, split: bool) -> list[Row]:
        recordings = self._pairs(part / RECORDINGS)
        listing = part / "segments" if (part / "segments").is_file() else part / RECORDINGS
        files = [file for file in sorted(part.iterdir()) if file.is_file() and not file.suffix]
        of_utterance = {
            {"utt2spk": "speaker"}.get(file.name, file.name.removeprefix("utt2")): self._pairs(file)
            for file in files
            if file.name == "text" or file.name.startswith("utt2")
        }
        of_speaker = {
            file.name.removeprefix("spk2"): self._pairs(file)
            for file in files
            if file.name.startswith("spk2") and file.name != "spk2utt"
        }
        table, rows = listing.relative_to(folder).as_posix(), []
        for number, (utterance, rest) in enumerate(self._pairs(listing).items(), start=1):
            cells, fault = {"utterance": utterance, "file": rest}, ""
            if listing.name == "segments":
                recording, start, end, channel, *_ = [*rest.split(), "", "", "", ""]
                cells |= {"file": recordings.get(recording, ""), "start": start}
                cells |= {"end": "" if end.startswith("-1") else end, "channel": channel}
                if recording not in recordings:
                    fault = f'{RECORDINGS} has no recording "{recording}".'
            if cells["file"].endswith("|"):
                fault = (
                    f'{RECORDINGS} gives the command "{cells["file"]}", and affetto runs none. '
                    "Write the path of a sound file there. Any format will do."
                )
            cells |= {name: own.get(utterance, "") for name, own in of_utterance.items()}
            cells |= {
                name: own.get(cells.get("speaker", ""), "") for name, own in of_speaker.items()
            }
            cells |= {"split": part.name} if split else {}
            places = [part, *part.parents[:RECIPE_DEPTH]]
            beside = next((p for p in places if os.path.isfile(p / cells["file"])), part)  # noqa: PTH113
            rows.append(Row(cells, table, number, beside, fault=fault))
        return rows

    def _pairs(self, file: Path) -> dict[str, str]:
        return read_pairs(file, self.encoding)


def read_pairs(file: Path, encoding: str = UTF8) -> dict[str, str]:
    """The rest of each line, by its first word."""
    pairs: dict[str, str] = {}
    for number, line in enumerate(read_text(file, encoding).split("\n"), start=1):
        key, rest, *_ = [*tidy(line).split(maxsplit=1), "", ""]
        if key and pairs.setdefault(key, rest) != rest:
            raise UserError(f'{file.name}, row {number}: "{key}" is there twice. Keep one.')
    return pairs
