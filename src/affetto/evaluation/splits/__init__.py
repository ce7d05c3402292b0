"""Which clips train and which test, in each fold."""

from affetto.evaluation.splits.settings import SplitSettings
from affetto.evaluation.splits.split import Plan, Split, make_split, read_split, write_split

__all__ = ["Plan", "Split", "SplitSettings", "make_split", "read_split", "write_split"]
