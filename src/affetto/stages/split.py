"""The fold of every clip."""

from affetto.config import parse
from affetto.corpora.manifest import read_manifest
from affetto.evaluation.splits import SplitSettings, make_split, write_split
from affetto.evaluation.splits.memory import recall, remember
from affetto.files import whole, write_json
from affetto.stages.params import read_params
from affetto.workspace import Workspace


def run(workspace: Workspace, key: str) -> None:
    settings = parse(SplitSettings, *read_params(workspace).entry("splits", key))
    manifest, memory = read_manifest(workspace.clips(settings.clips)), workspace.speaker_folds(key)
    earlier = recall(memory, settings)

    split = make_split(manifest, settings, earlier)
    audit = split.plan(manifest).audit
    folds = {}
    if split.protocol.startswith("speakers"):
        fold = split.clips["fold"]
        folds = fold[fold > 0].groupby(manifest["speaker"]).first().to_dict()
    with whole(workspace.split(key)) as draft:
        write_split(draft, split)
        write_json(draft / "audit.json", audit)
    remember(memory, settings, folds)

    if split.protocol != settings.protocol:
        print(
            f"{settings.clips} names fewer than two speakers, so no score for unseen speakers can "
            "be given. Its clips are split at random, and its scores are marked."
        )
    for speaker in (name for name in folds if earlier.get(name, folds[name]) != folds[name]):
        print(f"Speaker {speaker} has moved from fold {earlier[speaker]} to {folds[speaker]}.")
    for note in audit["notes"]:
        print(note)
