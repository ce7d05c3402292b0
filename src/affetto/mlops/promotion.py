"""Changing the champion. MLflow is told, and is never needed."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from affetto.api import train
from affetto.data.manifest import read_origins
from affetto.errors import UserError
from affetto.evaluation.experiment import Recipe
from affetto.evaluation.results import Provenance, Result
from affetto.evaluation.splits import read_split
from affetto.inference.bundle import ABOUT
from affetto.mlops.champion import (
    Lineage,
    identity,
    load_champion,
    restore_previous,
    set_champion,
    withdrawn,
)
from affetto.mlops.gate import judge
from affetto.mlops.registry import alias_pending, register, sync_champion
from affetto.mlops.runs import finished_runs, source_now
from affetto.mlops.store import attempt
from affetto.mlops.verdict import Verdict
from affetto.pipeline.dvc import corpus_hashes
from affetto.pipeline.params import Gate, Params, read_params
from affetto.pipeline.results import current_evaluations, read_result, trained
from affetto.pipeline.stages import load_clips
from affetto.pipeline.workspace import Workspace
from affetto.reporting.card import model_card
from affetto.reporting.formatting import titled


def verdict_on(
    workspace: Workspace,
    candidate: Result,
    gate: Gate,
    retrain: Callable[[Provenance], Result],
    *,
    in_demo: bool,
    by_hand: bool,
    force: bool = False,
) -> Verdict | None:
    """None if the candidate is the champion already. What `force` cannot overrule is an error."""
    champion = load_champion(workspace)
    if champion and identity(champion) == identity(candidate):
        return None
    if not by_hand and identity(candidate) & withdrawn(workspace):
        return Verdict(["It was rolled back, and only `affetto promote` brings it back."])
    real_champion = champion is not None and not champion.provenance.demo
    obstacle = ""
    if candidate.provenance.demo and (real_champion or not in_demo):
        obstacle = "It is a demo, on generated speech, and this workspace has real speech."
    elif not has_bundle(workspace, candidate) and (force or not candidate.provenance.leaky):
        obstacle = "It was trained without a bundle, so there is no model to serve."
    if obstacle and force:
        raise UserError(f"{candidate.name} cannot be promoted, even by force. {obstacle}")
    if obstacle:
        return Verdict([obstacle])
    baseline = champion if real_champion or candidate.provenance.demo else None
    try:
        return judge(candidate, baseline, gate, retrain)
    except UserError as error:
        if not force:
            raise
        return Verdict([f"The gate could not judge. {error}"])


def has_bundle(workspace: Workspace, candidate: Result) -> bool:
    return (workspace.bundle(candidate.name) / ABOUT).exists()


def register_and_promote(
    workspace: Workspace,
    candidate: Result,
    verdict: Verdict,
    corpora: dict[str, str],
    evaluations: Sequence[Mapping[str, Any]],
    *,
    forced: bool = False,
) -> int | None:
    """Register the candidate, and promote it if it passed or is forced. Gives its version."""
    bundle = workspace.bundle(candidate.name)
    if not has_bundle(workspace, candidate):
        return None
    # Its run knows the commit that it was trained at, and the workspace may have moved on since.
    runs = attempt(workspace, lambda store: finished_runs(store, candidate.provenance))
    tags = runs[0].data.tags if runs else source_now(workspace)
    lineage = Lineage.of(tags, corpora, verdict.reasons).model_copy(update={"forced": forced})
    if verdict.passed or forced:
        card = model_card(candidate.provenance, candidate.metrics, evaluations)
        set_champion(workspace, candidate, lineage, card)
    if runs is None:
        return None
    word = "passed" if verdict.passed else "refused"
    return attempt(
        workspace, lambda store: int(register(store, candidate, bundle, lineage, word).version)
    )


def update_alias(workspace: Workspace) -> None:
    """Move MLflow's alias to the champion: now or, if it is down, at the next sync."""
    workspace.state.mkdir(exist_ok=True)
    alias_pending(workspace).touch()
    attempt(workspace, lambda store: sync_champion(store, workspace))


def roll_back(workspace: Workspace) -> Result:
    """Gives the champion that has stepped down."""
    leaving = load_champion(workspace)
    if leaving is None:
        raise UserError("There is no champion to roll back. `affetto promote` makes one.")
    restore_previous(workspace, leaving)
    update_alias(workspace)
    return leaving


def retrain_baseline(
    workspace: Workspace, params: Params, experiment: str, champion: Provenance
) -> Result:
    """The champion's recipe, trained and scored on a candidate's clips and folds."""
    print("Scoring the champion's recipe on the candidate's clips.", file=sys.stderr)
    split = read_split(workspace.split(params.experiments[experiment].split))
    data = load_clips(workspace, split.settings.clips)
    try:
        recipe = Recipe.of(champion, bundle=False)
        return train(data, recipe, workspace.cache, split, params.compute).result
    except UserError as error:
        raise UserError(
            f"The champion's recipe could not be trained again. {error} "
            "`affetto promote --force` promotes without the comparison."
        ) from None


def only_demo(workspace: Workspace, params: Params) -> bool:
    """A corpus that has not been prepared counts as real."""
    folders = [workspace.clips(name) for name in params.corpora]
    return all(folder.exists() and read_origins(folder)[0].demo for folder in folders)


@dataclass(frozen=True)
class Promotion:
    workspace: Workspace
    params: Params
    candidate: Result
    verdict: Verdict | None  # None where the candidate is the champion already
    forced: bool = False  # past the gate's objections

    @classmethod
    def of(
        cls, workspace: Workspace, experiment: str, *, by_hand: bool = False, force: bool = False
    ) -> "Promotion":
        params = read_params(workspace)
        params.experiments.require(experiment)
        if not (trained(workspace, experiment) and workspace.bundle(experiment).exists()):
            raise UserError(f"{experiment} has no results here. `affetto run` or `dvc pull` first.")
        candidate = read_result(workspace, experiment)
        verdict = verdict_on(
            workspace,
            candidate,
            params.gate,
            partial(retrain_baseline, workspace, params, experiment),
            in_demo=only_demo(workspace, params),
            by_hand=by_hand,
            force=force,
        )
        forced = force and verdict is not None and not verdict.passed
        return cls(workspace, params, candidate, verdict, forced)

    @property
    def passed(self) -> bool:
        return self.forced or (self.verdict is not None and self.verdict.passed)

    @property
    def reasons(self) -> list[str]:
        return self.verdict.reasons if self.verdict else []

    def headline(self, *, applied: bool) -> str:
        name = titled(self.candidate.provenance)
        if self.verdict is None:
            return f"Unchanged: {name} is the champion already."
        if not self.passed:
            return f"Refused: {name} does not become the champion."
        if self.forced:
            outcome = "is the champion" if applied else "would be promoted"
            return f"Forced: {name} {outcome}, although the gate refuses it."
        return (
            f"Promoted: {name} is the champion."
            if applied
            else f"Passed: {name} would be promoted."
        )

    def apply(self) -> int | None:
        """Act on the verdict. Gives the candidate's version in MLflow."""
        if self.verdict is None:
            return None
        workspace, params, provenance = self.workspace, self.params, self.candidate.provenance
        corpora = corpus_hashes(workspace, [origin.name for origin in provenance.origins])
        own = list(
            current_evaluations(workspace, params.evaluations)[provenance.experiment].values()
        )
        return register_and_promote(
            workspace, self.candidate, self.verdict, corpora, own, forced=self.forced
        )
