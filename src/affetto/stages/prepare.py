"""The manifest of a corpus, and its audit."""

from affetto.config import parse_kind
from affetto.corpora import KINDS
from affetto.corpora.base import Corpus
from affetto.corpora.build import Reading, read_corpus
from affetto.corpora.demos import HOW_TO_GET
from affetto.corpora.manifest import write_manifest
from affetto.corpora.summary import audit, report
from affetto.errors import UserError
from affetto.files import whole, write_json
from affetto.stages.params import read_params
from affetto.workspace import Workspace


def run(workspace: Workspace, key: str) -> None:
    _, reading = read(workspace, key)
    with whole(workspace.clips(key)) as draft:
        write_manifest(draft, reading.manifest, [reading.origin])
        write_json(draft / "audit.json", audit(reading.manifest))
    print(f"{key}: {report(reading.manifest)}")


def read(workspace: Workspace, name: str) -> tuple[Corpus, Reading]:
    corpus: Corpus = parse_kind(KINDS, *read_params(workspace).entry("corpora", name))
    if not workspace.raw(corpus.raw).is_dir():
        way_out = f"Fetch it with `dvc pull`, or give it with `affetto add {corpus.raw} PATH`."
        raise UserError(
            f"data/raw/{corpus.raw} is missing. {HOW_TO_GET if corpus.kind == 'demos' else way_out}"
        )
    return corpus, read_corpus(corpus, name, workspace.raw(corpus.raw))
