"""Active learning: which utterances of unlabelled recordings are most worth a person's label.

The model's answers decide only which are picked. They are written nowhere, so none can pass for a
label or sway whoever labels.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from html import escape
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from affetto.audio.segmentation import Utterance
from affetto.data.duplicates import sound_hash
from affetto.errors import UserError, escaped
from affetto.files import StrPath, draft_beside, write_csv, write_json, write_text
from affetto.inference.batch import Paths, as_paths, each_readable, find_recordings, find_speakers
from affetto.inference.recognizer import Recognizer
from affetto.inference.recording import Recording
from affetto.inference.turns import read_turns
from affetto.models.base import one_row

SKETCH_WIDTH = 256
CHUNK_ROWS = 512
TABLE, TASKS, INTERFACE, CLIPS = "labels.csv", "tasks.json", "label-studio.xml", "clips"

Cutter = Callable[[Path], Iterable[Utterance]]


@dataclass(frozen=True)
class Candidate:
    file: Path
    audio: str  # the hash of its sound
    answer: str


def pick(
    model: Recognizer,
    recordings: Paths,
    out: StrPath,
    count: int = 50,
    *,
    pattern: str | None = None,
    channels: str = "auto",
    turns: StrPath | None = None,
    skip: Paths = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Write the utterances that are most worth labelling, with a table to fill in.

    Args:
        model: From `load` or `fit`.
        recordings: Files and folders. Long ones are cut into utterances, as in `predict`.
        out: A new or an empty folder.
        count: How many to pick. If there are no more than that, all are taken.
        pattern: Finds the speaker in each file's path, as in `{speaker}_*`.
        channels: As in `predict`.
        turns: As in `predict`, or a folder with such a file for each recording.
        skip: The folders of earlier picks, whose clips are not picked again.
        seed: Of the clustering, and of the rows' order.

    Returns:
        The rows of `labels.csv`, whose `emotion` is empty.
    """
    _check_free(out := Path(out).expanduser())
    if model.bundle.target:
        raise UserError(
            f"The model {model.bundle.name} rates {model.bundle.target}, and a pick goes by "
            "emotions. Pick with a model of those, such as `general`."
        )
    if count < 1:
        raise UserError(f"Pick one utterance or more, not {count}.")
    speakers = find_speakers(files := find_recordings(recordings), pattern)

    def cut(file: Path) -> Iterable[Utterance]:
        own = read_turns(Path(turns), file, len(files) > 1) if turns else None
        recording = Recording(file, None, turns=own, channels=channels)
        return [recording.whole] if recording.whole else recording.utterances

    candidates, points = _survey(model, files, cut, _picked_before(skip))
    answers = np.array([candidate.answer for candidate in candidates])
    chosen = [candidates[n] for n in sorted(by_answer(points, answers, count, seed))]
    with draft_beside(out.absolute()) as draft:
        (draft / CLIPS).mkdir(parents=True)
        table = pd.DataFrame(_write_clips(chosen, cut, speakers, draft))
        table = table.sample(frac=1, random_state=seed, ignore_index=True)
        _write_tables(table, model.emotions, draft)
        _check_free(out)
        out.mkdir(exist_ok=True)  # one that is there may be the shell's, so it is not replaced
        for path in draft.iterdir():
            shutil.move(path, out)
    return table


def by_answer(points: np.ndarray, answers: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Equally many of each answer, as far as there are enough, and of each the typical ones."""
    groups = sorted((np.flatnonzero(answers == name) for name in np.unique(answers)), key=len)
    chosen: list[int] = []
    for done, rows in enumerate(groups):
        if share := min(len(rows), (count - len(chosen)) // (len(groups) - done)):
            chosen += rows[typical(points[rows], share, seed)].tolist()
    return np.array(chosen)


def typical(points: np.ndarray, count: int, seed: int, weights: Any = None) -> np.ndarray:
    """The point nearest to the centre of each of so many clusters, by k-means."""
    from sklearn.cluster import KMeans

    if count == len(points):
        return np.arange(count)
    distances = KMeans(count, n_init=1, random_state=seed).fit_transform(points, None, weights)
    chosen: list[int] = []
    for column in distances.T:
        column[chosen] = np.inf
        chosen.append(int(column.argmin()))
    return np.array(chosen)


def sketch(rows: np.ndarray, seed: int = 0) -> np.ndarray:
    """Standardised features as short unit vectors, by a random projection that keeps distances."""
    chunks = [rows[start : start + CHUNK_ROWS] for start in range(0, len(rows), CHUNK_ROWS)]
    mean = rows.mean(axis=0, dtype=float).astype(np.float32)
    variance = sum(np.square(chunk - mean).sum(axis=0) for chunk in chunks) / len(rows)
    projection = np.random.default_rng(seed).standard_normal((len(mean), SKETCH_WIDTH), np.float32)
    projection /= np.sqrt(np.where(variance, variance, 1))[:, None]
    short = np.concatenate([(chunk - mean) @ projection for chunk in chunks])
    return short / (np.linalg.norm(short, axis=1, keepdims=True) + 1e-12)


def _survey(
    model: Recognizer, files: list[Path], cut: Cutter, seen: set[str]
) -> tuple[list[Candidate], np.ndarray]:
    """Features wait on the disk, and no sound is held, so that days of calls fit in memory."""

    def hear(file: Path) -> list[tuple[Candidate, np.ndarray]]:
        heard = []
        for piece in cut(file):
            features = model.bundle.features([piece.sound])[0]
            answer = str(model._classify_features(features).emotion)
            heard.append((Candidate(file, sound_hash(piece.sound), answer), one_row(features)))
        return heard

    candidates = []
    with TemporaryFile() as spool:
        for candidate, row in (own for _, heard in each_readable(hear, files) for own in heard):
            if candidate.audio not in seen:
                seen.add(candidate.audio)
                candidates.append(candidate)
                spool.write(row.astype(np.float32).tobytes())
        if not candidates:
            raise UserError("The recordings hold no speech that is left to pick. Give others.")
        spool.flush()
        return candidates, sketch(np.memmap(spool, np.float32, "r").reshape(len(candidates), -1))


def _write_clips(
    chosen: list[Candidate], cut: Cutter, speakers: dict[Path, str], folder: Path
) -> Iterator[dict[str, Any]]:
    """A clip is named by its hash, since a recording's name may give its emotion away."""
    for file, own in groupby(chosen, lambda candidate: candidate.file):
        wanted = {candidate.audio for candidate in own}
        for piece in cut(file):
            if (audio := sound_hash(piece.sound)) not in wanted:
                continue
            wanted.remove(audio)
            samples, clip = piece.sound.samples, f"{CLIPS}/{audio}.wav"
            soundfile.write(
                folder / clip, samples / max(np.abs(samples).max(), 1), piece.sound.rate
            )
            row = {"file": clip, "emotion": ""}
            if speakers:
                row["speaker"] = escaped("/".join(filter(None, (speakers[file], piece.speaker))))
            yield row | {
                "picked_from": escaped(str(file)),
                "picked_voice": piece.speaker or "",
                "picked_at": round(piece.start, 3),
            }
        if wanted:
            raise UserError(escaped(f"{file} changed while it was being read. Pick again."))


def _write_tables(table: pd.DataFrame, emotions: list[str], folder: Path) -> None:
    write_csv(folder / TABLE, table)
    tasks = table.drop(columns="emotion").rename(columns={"file": "audio"})
    tasks["audio"] = "/data/local-files/?d=" + tasks["audio"]
    write_json(folder / TASKS, [{"data": row} for row in tasks.to_dict("records")])
    lines = [
        "<View>",
        '  <Audio name="audio" value="$audio"/>',
        '  <Choices name="emotion" toName="audio" choice="single" showInline="true">',
        *(f'    <Choice value="{escape(name)}"/>' for name in emotions),
        "  </Choices>",
        "</View>\n",
    ]
    write_text(folder / INTERFACE, "\n".join(lines))


def _picked_before(folders: Paths) -> set[str]:
    hashes = set()
    for folder in as_paths(folders):
        if not (folder / CLIPS).is_dir():
            raise UserError(f"{folder} has no {CLIPS}/. Give the folder of an earlier pick.")
        hashes |= {clip.stem for clip in (folder / CLIPS).iterdir()}
    return hashes


def _check_free(out: Path) -> None:
    if out.is_symlink() or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
        raise UserError(f"{out} is there already. Give a new or an empty folder.")
