"""The one table that every corpus becomes, with a row per clip, and its description."""

from collections import defaultdict
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from pydantic import Field

from affetto.config import Settings
from affetto.data.labels import in_order
from affetto.errors import some
from affetto.files import check_format, read_json, write_json

FORMAT = 2  # 1, unless a clip has a channel: an affetto that knows only 1 would hear the mix

Manifest: TypeAlias = pd.DataFrame

COLUMNS = {
    "clip": str,  # its path within the corpus; unique
    "corpus": str,
    "path": str,  # of its file, from `data/raw`; empty for an augmented copy
    "start": float,  # seconds into the file; NaN for a whole file
    "end": float,
    "speaker": str,  # empty where unknown, as are gender and sentence
    "gender": str,
    "emotion": str,
    "sentence": str,
    "seconds": float,
    "audio": str,  # a hash of the decoded sound
    "recording": str,  # shared by clips that are the same take, or nearly
    "source": str,  # the clip that it is a copy of, or itself
}
# Only where a clip has one: its number from 0, or empty for the mix. The user's columns follow.
CHANNEL = "channel"


class Origin(Settings):
    """What a report or a model card must say about a corpus."""

    name: str
    cast: str = ""  # corpora with the same cast mean the same person by the same speaker name
    # The cast, if the user named it. Left out when empty, since a record's digest covers this.
    voices: str = Field("", exclude_if=lambda voices: not voices)
    credit: str = ""
    licence: str = ""
    acted: bool | None = None
    demo: bool = False
    # How much each of its clips counts in training, in a pool. Left out at 1, as `voices` is.
    weight: float = Field(1.0, gt=0, exclude_if=lambda weight: weight == 1)


def write_manifest(folder: Path, manifest: Manifest, origins: list[Origin]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    columns = [*COLUMNS, *(name for name in manifest if name not in COLUMNS)]
    manifest[columns].to_csv(folder / "manifest.csv", index=False)
    needed = FORMAT if CHANNEL in manifest else 1
    about = {"format": needed, "origins": [origin.model_dump() for origin in origins]}
    write_json(folder / "about.json", about)


def read_origins(folder: Path) -> list[Origin]:
    about = read_json(folder / "about.json")
    check_format("manifest", folder, about["format"], FORMAT)
    return [Origin(**origin) for origin in about["origins"]]


def read_manifest(folder: Path) -> Manifest:
    read_origins(folder)
    blank = {"start": [""], "end": [""]}
    types = defaultdict(lambda: str, COLUMNS)
    return pd.read_csv(folder / "manifest.csv", dtype=types, keep_default_na=False, na_values=blank)


def channels(rows: Manifest) -> pd.Series:
    """Each clip's channel as text, which is empty for the mix of all."""
    return rows[CHANNEL].fillna("") if CHANNEL in rows else pd.Series("", rows.index, str)


def channel_number(text: str) -> int | None:
    return int(text) if text else None


def is_original(rows: Manifest) -> pd.Series:
    """False for an augmented copy."""
    return rows["source"] == rows["clip"]


def describe(manifest: Manifest) -> str:
    counts = manifest["emotion"].value_counts().drop("", errors="ignore")
    people = manifest[manifest["speaker"] != ""].drop_duplicates("speaker")
    genders = people.loc[people["gender"] != "", "gender"].value_counts().sort_index()
    speakers = f"{len(people) or 'no named'} speaker{'s' * (len(people) != 1)}"
    if len(genders):
        speakers += f" ({', '.join(f'{count} {gender}' for gender, count in genders.items())})"
    emotions = some(f"{name} {counts[name]:,}" for name in in_order(counts.index)) or "none"
    minutes = manifest["seconds"].sum() / 60
    return f"{len(manifest):,} clips, {minutes:,.1f} minutes, {speakers}.\nEmotions: {emotions}."


def audit_duplicates(manifest: Manifest) -> dict[str, Any]:
    """The clips that are one recording: sample for sample, or nearly."""
    repeated = manifest[manifest.duplicated("recording", keep=False)]
    groups, notes = [], []
    for _, same in repeated.groupby("recording", sort=False):
        identical = same["audio"].nunique() == 1
        differ = [column for column in ("speaker", "emotion") if same[column].nunique() > 1]
        groups.append({"clips": list(same["clip"]), "identical": identical, "differ_in": differ})
        notes.append(
            f"{'Identical' if identical else 'Near-identical'} recordings: {some(same['clip'], 5)}."
            + (f" They are not labelled with the same {' or '.join(differ)}." if differ else "")
            + " They stay on one side of every fold."
        )
    return {
        "clips": len(manifest),
        "speakers": len(set(manifest["speaker"]) - {""}),
        "recordings": manifest["recording"].nunique(),
        "notes": notes,
        "repeated": groups,
    }


def describe_with_duplicates(manifest: Manifest, most: int = 5) -> str:
    notes = audit_duplicates(manifest)["notes"]
    more = [f"{len(notes) - most:,} more like these."] if notes[most:] else []
    return "\n".join([describe(manifest), *notes[:most], *more])
