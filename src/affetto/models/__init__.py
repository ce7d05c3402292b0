"""Networks and support vector machines, behind one interface."""

KINDS = {
    "head": "affetto.models.head:Head",
    "cnn": "affetto.models.cnn:Cnn",
    "svm": "affetto.models.svm:Svm",
}
