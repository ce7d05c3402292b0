"""What a corpus holds, in words and for `audit.json`."""

from typing import Any

from affetto.corpora.faults import some
from affetto.corpora.labels import in_order
from affetto.corpora.manifest import Manifest


def describe(manifest: Manifest) -> str:
    counts = manifest["emotion"].value_counts()
    people = manifest[manifest["speaker"] != ""].drop_duplicates("speaker")
    genders = people.loc[people["gender"] != "", "gender"].value_counts().sort_index()
    speakers = f"{len(people) or 'no named'} speaker{'s' * (len(people) != 1)}"
    if len(genders):
        speakers += f" ({', '.join(f'{count} {gender}' for gender, count in genders.items())})"
    emotions = some(f"{name} {counts[name]:,}" for name in in_order(counts.index))
    minutes = manifest["seconds"].sum() / 60
    return f"{len(manifest):,} clips, {minutes:,.1f} minutes, {speakers}.\nEmotions: {emotions}."


def audit(manifest: Manifest) -> dict[str, Any]:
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


def report(manifest: Manifest, most: int = 5) -> str:
    notes = audit(manifest)["notes"]
    more = [f"{len(notes) - most:,} more like these."] if notes[most:] else []
    return "\n".join([describe(manifest), *notes[:most], *more])
