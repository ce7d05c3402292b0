"""What made a model: its commit, its data and its parameters."""

from collections.abc import Mapping

from affetto.errors import UserError
from affetto.mlops.champion import Lineage, load_champion, read_lineage
from affetto.mlops.registry import CORPUS, model_name, versions_of
from affetto.mlops.runs import parameters
from affetto.mlops.store import open_store, root_cause
from affetto.pipeline.workspace import CHAMPION, Workspace
from affetto.reporting.formatting import scored, titled


def champion_lineage(workspace: Workspace) -> str:
    champion = load_champion(workspace)
    if champion is None:
        raise UserError("There is no champion. Name a version, or `affetto promote` an experiment.")
    title = f"The champion: {titled(champion.provenance)}, {scored(champion.metrics)}"
    return format_lineage(
        title, read_lineage(workspace.bundle(CHAMPION)), parameters(champion.provenance)
    )


def version_lineage(workspace: Workspace, number: int) -> str:
    try:
        with open_store(workspace) as store:
            real, demo = (model_name(store, demo=demo) for demo in (False, True))
            found = versions_of(store, real) or versions_of(store, demo)
            versions = {int(version.version): version for version in found if version.run_id}
            run_id = versions[number].run_id if number in versions else None
            run = store.client.get_run(run_id) if run_id else None
    except Exception as error:
        raise UserError(f"MLflow could not be read ({root_cause(error)}).") from None
    if run is None:
        known = ", ".join(map(str, sorted(versions))) or "none"
        raise UserError(f"MLflow's registry has no version {number}. It has: {known}.")
    version = versions[number]
    corpora = {
        tag.removeprefix(CORPUS): md5 for tag, md5 in version.tags.items() if tag.startswith(CORPUS)
    }
    lineage = Lineage.of(run.data.tags, corpora, (version.description or "").splitlines())
    lineage = lineage.model_copy(update={"forced": version.tags.get("forced") == "true"})
    score, verdict = scored(run.data.metrics), version.tags.get("verdict", "not judged")
    title = f"Version {number}: {run.info.run_name}, {score}, {verdict}"
    return format_lineage(title, lineage, run.data.params)


def format_lineage(title: str, lineage: Lineage, settings: Mapping[str, str]) -> str:
    changed = ", with uncommitted changes" if lineage.uncommitted else ""
    forced = ["Forced with `affetto promote --force`, although the gate refused it:"]
    sections = {
        "Commit": [f"{lineage.commit or 'none yet'}{changed}"],
        "Data": [f"data/raw/{corpus}: {md5}" for corpus, md5 in lineage.corpora.items()],
        "Parameters": [f"{name}: {value}" for name, value in sorted(settings.items())],
        "Verdict": [*(forced if lineage.forced else []), *lineage.reasons],
    }
    parts = ("\n  ".join([heading, *lines]) for heading, lines in sections.items())
    return "\n\n".join([title, *parts])
