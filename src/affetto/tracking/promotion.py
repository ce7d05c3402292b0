"""Changing the champion. MLflow is told, and is never needed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from affetto.errors import UserError
from affetto.evaluation.results import Record, Result
from affetto.files import read_json, write_json
from affetto.inference.bundle import ABOUT
from affetto.reporting.card import model_card
from affetto.tracking.champion import Lineage, crown, reigning, step_back
from affetto.tracking.contents import fingerprint
from affetto.tracking.gate import judge
from affetto.tracking.registry import mirror, register, unmirrored
from affetto.tracking.runs import finished, record_key, source_now
from affetto.tracking.store import attempt
from affetto.tracking.verdict import Gate, Verdict
from affetto.workspace import Workspace


def identity(result: Result) -> tuple[str, str]:
    return record_key(result.record), fingerprint(result)


def verdict_on(
    workspace: Workspace,
    candidate: Result,
    gate: Gate,
    again: Callable[[Record], Result],
    *,
    in_demo: bool,
    by_hand: bool,
) -> Verdict | None:
    """None if the candidate is the champion already."""
    champion = reigning(workspace)
    if champion and identity(champion) == identity(candidate):
        return None
    if not by_hand and set(identity(candidate)) & set(withdrawn(workspace)):
        return Verdict(["It was rolled back, and only `affetto promote` brings it back."])
    real_champion = champion is not None and not champion.record.demo
    if candidate.record.demo and (real_champion or not in_demo):
        return Verdict(["It is a demo, on generated speech, and this workspace has real speech."])
    rival = champion if real_champion or candidate.record.demo else None
    if not (candidate.record.leaky or has_bundle(workspace, candidate)):
        return Verdict(["It was trained without a bundle, so there is no model to serve."])
    return judge(candidate, rival, gate, again)


def has_bundle(workspace: Workspace, candidate: Result) -> bool:
    return (workspace.bundle(candidate.name) / ABOUT).exists()


def enact(
    workspace: Workspace,
    candidate: Result,
    verdict: Verdict,
    corpora: dict[str, str],
    evaluations: Sequence[Mapping[str, Any]],
) -> int | None:
    """Register the candidate, and crown it if it passed. Gives its version in MLflow."""
    bundle = workspace.bundle(candidate.name)
    if not has_bundle(workspace, candidate):
        return None
    # Its run knows the commit that it was trained at, and the workspace may have moved on since.
    runs = attempt(workspace, lambda store: finished(store, candidate.record))
    tags = runs[0].data.tags if runs else source_now(workspace)
    lineage = Lineage.of(tags, corpora, verdict.reasons)
    if verdict.passed:
        card = model_card(candidate.record, candidate.metrics, evaluations)
        crown(workspace, candidate.name, lineage, card)
    if runs is None:
        return None
    word = "passed" if verdict.passed else "refused"
    return attempt(
        workspace, lambda store: int(register(store, candidate, bundle, lineage, word).version)
    )


def announce(workspace: Workspace) -> None:
    """Move MLflow's alias to the champion: now or, if it is down, at the next sync."""
    workspace.state.mkdir(exist_ok=True)
    unmirrored(workspace).touch()
    attempt(workspace, lambda store: mirror(store, workspace))


def withdrawn_file(workspace: Workspace) -> Path:
    return workspace.root / "models" / "withdrawn.json"


def withdrawn(workspace: Workspace) -> list[str]:
    """The records and predictions of champions that were rolled back, and must stay so."""
    path = withdrawn_file(workspace)
    return read_json(path) if path.exists() else []


def roll_back(workspace: Workspace) -> Result:
    """Gives the champion that has stepped down."""
    leaving = reigning(workspace)
    if leaving is None:
        raise UserError("There is no champion to roll back. `affetto promote` makes one.")
    step_back(workspace)
    keys = {*withdrawn(workspace), *identity(leaving)}
    write_json(withdrawn_file(workspace), sorted(keys))
    announce(workspace)
    return leaving
