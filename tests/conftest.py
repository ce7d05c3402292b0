import os

import pytest
from filelock import FileLock
from hypothesis import settings
from made_workspaces import real_corpora, train_on_a_slice

from affetto.pipeline.workspace import Workspace

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
os.environ.update(DVC_NO_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="true")


@pytest.fixture(scope="session")
def corpora():
    """The folder that holds `ravdess/` and, for some tests, `nemo/` and `demos-names.txt`."""
    return real_corpora() or pytest.skip("it needs real speech: set AFFETTO_CORPORA")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A workspace that has run the usual three. Tests leave it as it is.

    Its corpus `ravdess` is a slice of RAVDESS or, with no corpora, as much generated speech.
    """
    shared = tmp_path_factory.getbasetemp()
    root = (shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared) / "trained"
    with FileLock(root.with_suffix(".lock")):
        if not root.exists():
            train_on_a_slice(real_corpora(), root)
    return Workspace(root)


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left alone with one at the end."""
    # The second needs no `trained`, for which it would wait while the first builds it.
    slowest = ["test_docs.py", "test_released.py", "test_pipeline.py", "test_story.py"]
    items.sort(key=lambda item: [*slowest, item.path.name].index(item.path.name))
