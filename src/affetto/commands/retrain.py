"""`affetto retrain`."""

from affetto.workspace import Workspace


def retrain() -> None:
    """Pull, run the pipeline and ask the gate. On the main branch, also promote and push."""
    from affetto.commands.pipeline import locked
    from affetto.commands.retraining import Retraining

    workspace = Workspace.find()
    with locked(workspace):
        Retraining(workspace).run()
