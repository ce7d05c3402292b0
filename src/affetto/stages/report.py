"""The report stage: one page, its figures, and a model card for each experiment."""

from affetto.evaluation.results import Result, read_evaluations, read_result
from affetto.files import read_json, whole
from affetto.reporting.card import model_card
from affetto.stages.params import read_params
from affetto.workspace import Workspace


def read_results(workspace: Workspace) -> list[Result]:
    """Those that params.yaml names: a removed experiment leaves its files behind."""
    return [read_result(workspace, name) for name in read_params(workspace).experiments]


def run(workspace: Workspace) -> None:
    from affetto.reporting.page import report_page

    results = read_results(workspace)
    by_experiment = read_evaluations(workspace, read_params(workspace).evaluations)
    evaluations = {name: found for own in by_experiment.values() for name, found in own.items()}
    audits = {
        result.name: read_json(workspace.fits(result.name) / "audit.json") for result in results
    }
    with (
        whole(workspace.reports / "index.html") as page,
        whole(workspace.reports / "figures") as figures,
        whole(workspace.reports / "cards") as cards,
    ):
        figures.mkdir()
        cards.mkdir()
        page.write_text(report_page(results, evaluations, audits, figures), encoding="utf-8")
        for result in results:
            own = list(by_experiment[result.name].values())
            card = model_card(result.record, result.metrics, own)
            (cards / f"{result.name}.md").write_text(card, encoding="utf-8")
