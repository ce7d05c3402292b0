"""The steps of `affetto retrain`, which is all that its workflow runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from affetto.commands.offer import Offer, read_gate
from affetto.commands.pipeline import reproduce
from affetto.commands.sync import sync_workspace
from affetto.errors import UserError
from affetto.inference.choice import DEFAULT
from affetto.reporting.card import text
from affetto.reporting.changes import changes
from affetto.stages.params import read_params
from affetto.stages.report import read_results
from affetto.tracking import github, keeping
from affetto.tracking.champion import reigning
from affetto.tracking.promotion import announce
from affetto.workspace import Workspace


class Retraining:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.params = workspace, read_params(workspace)
        self.gate = read_gate(self.params)
        if not self.params.experiments:
            raise UserError("params.yaml has no experiment to retrain. `affetto run` adds some.")
        if self.gate.candidate:
            self.params.entry("experiments", self.gate.candidate)
        self.on_main = keeping.on_branch(workspace, self.gate.branch)
        self.notes: list[str] = []
        self.failed = False

    def run(self) -> None:
        workspace, branch = self.workspace, self.gate.branch
        before = keeping.metrics_on(workspace, branch, self.params.experiments)
        with self.noting("Not everything was pulled"):
            keeping.pull(workspace)
        reproduce(workspace)
        if not sync_workspace(workspace):
            self.notes.append("MLflow could not be reached. The next run logs what it lacks.")
        verdict = ["**No verdict.**"]
        with self.noting("The gate could not judge", serious=self.on_main):
            verdict = self.decide()
        parts = ["## Retraining", *verdict, *changes(read_results(workspace), before, branch)]
        if self.notes:
            parts += ["### Not done", listed(self.notes)]
        self.publish("\n\n".join(parts) + "\n")
        if self.failed:
            raise UserError('The retraining is incomplete: see "Not done" above.')

    def decide(self) -> list[str]:
        offer = Offer.of(self.workspace, self.candidate())
        kept = self.on_main and self.keep(offer)
        return [f"**{text(offer.headline(enacted=kept))}**", listed(offer.reasons)]

    def candidate(self) -> str:
        champion, experiments = reigning(self.workspace), self.params.experiments
        choices = [self.gate.candidate, champion and champion.name, DEFAULT, *experiments]
        return next(name for name in choices if name in experiments)

    def keep(self, offer: Offer) -> bool:
        """Data first, then the commit that points to it, then the alias: none gets ahead."""
        workspace = self.workspace
        if not keeping.has_remote(workspace):
            self.notes.append(
                "Nothing was promoted, committed or kept, as no DVC remote is set up to hold the "
                "models. Add one with dvc remote add --default."
            )
            return False
        with self.noting("Nothing was promoted or kept, as the DVC remote refused the results"):
            keeping.push_data(workspace)
            offer.enact()
            with self.noting("The results were not kept", serious=True):
                keeping.push_data(workspace)
                keeping.commit_results(
                    workspace, offer.headline(enacted=True), listed(offer.reasons)
                )
                keeping.push_commit(workspace, self.gate.branch)
                reigning(workspace)  # the push may have brought in someone's rollback
                announce(workspace)
                return True
        return False

    def publish(self, summary: str) -> None:
        print(summary)
        if number := github.pull_request():
            try:
                github.comment(number, summary)
            except UserError as error:
                note = f"The pull request got no comment: {error}."
                print(note)
                summary += f"\n{text(note)}\n"
        github.write_summary(summary)

    @contextmanager
    def noting(self, loss: str, *, serious: bool = False) -> Iterator[None]:
        """Go on past a failure, and say at the end what it cost."""
        try:
            yield
        except UserError as error:
            self.notes.append(f"{loss} ({str(error).rstrip('.')}).")
            self.failed |= serious


def listed(lines: list[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in lines)
