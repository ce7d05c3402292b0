"""A set of clips with its altered copies."""

from affetto.augment.copies import Augmentation, write_copies
from affetto.config import parse
from affetto.files import whole
from affetto.stages.params import read_params
from affetto.workspace import Workspace


def run(workspace: Workspace, key: str) -> None:
    settings = parse(Augmentation, *read_params(workspace).entry("augmentations", key))
    with whole(workspace.clips(key)) as draft:
        write_copies(workspace, settings, draft)
