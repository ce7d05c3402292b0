"""Corpora, and the manifest that each becomes."""

KINDS = {
    "ravdess": "affetto.corpora.ravdess:Ravdess",
    "demos": "affetto.corpora.demos:Demos",
    "table": "affetto.corpora.table:Table",
    "folders": "affetto.corpora.folders:Folders",
}
