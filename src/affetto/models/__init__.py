"""Linear probes, networks and support vector machines, behind one interface."""

from importlib import import_module

KINDS = {
    "probe": "affetto.models.linear_probe:LinearProbe",
    "head": "affetto.models.linear_probe:Head",
    "transfer": "affetto.models.transfer:Transfer",
    "cnn": "affetto.models.cnn:Cnn",
    "svm": "affetto.models.svm:Svm",
    "badr-cnn": "affetto.papers.networks:BadrCnn",
    "convlstm": "affetto.papers.networks:ConvLstm",
    "shi-convlstm": "affetto.papers.networks:ShiConvLstm",
}

TRANSFORMERS = {"MDLDiscretizer": "discretisation", "CFSSelector": "selection"}


def __getattr__(name: str) -> type:
    """Import a scikit-learn transformer when it is asked for, since prediction needs none."""
    if name not in TRANSFORMERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{TRANSFORMERS[name]}"), name)
