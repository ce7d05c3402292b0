"""Networks and support vector machines, behind one interface."""

from importlib import import_module

KINDS = {
    "head": "affetto.models.head:Head",
    "cnn": "affetto.models.cnn:Cnn",
    "svm": "affetto.models.svm:Svm",
    "badr-cnn": "affetto.models.badr:BadrCnn",
    "convlstm": "affetto.models.badr:ConvLstm",
    "shi-convlstm": "affetto.models.shi:ShiConvLstm",
}

TRANSFORMERS = {"MDLDiscretizer": "discretisation", "CFSSelector": "selection"}


def __getattr__(name: str) -> type:
    """Import a scikit-learn transformer when it is asked for, since prediction needs none."""
    if name not in TRANSFORMERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{TRANSFORMERS[name]}"), name)
