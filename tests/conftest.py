import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
os.environ.update(DVC_NO_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="true")


@pytest.fixture(scope="session")
def corpora():
    """The folder that holds `ravdess/` and, for some tests, `nemo/` and `demos-names.txt`."""
    if not os.environ.get("AFFETTO_CORPORA"):
        pytest.skip("it needs real speech: set AFFETTO_CORPORA")
    return Path(os.environ["AFFETTO_CORPORA"]).resolve()
