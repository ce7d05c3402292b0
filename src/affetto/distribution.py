"""The two distributions of this code: `affetto`, and `affetto-lite` for prediction and serving."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from affetto.errors import UserError

VERSION = "0.2.0"
# The folder of each built-in model's head. `make general` writes them.
BUILT_IN = {name: Path(__file__).with_name("heads") / name for name in ("general", "general-open")}


class NeedsFullAffetto(UserError, ImportError):
    """affetto-lite was asked for more than it has the libraries for."""


def is_lite() -> bool:
    from importlib.metadata import distributions

    return any(distributions(name="affetto-lite")) and not any(distributions(name="affetto"))


def require(*libraries: str) -> None:
    """Fail now, as importing these would later, without the seconds that importing takes."""
    for name in libraries:
        if find_spec(name) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@contextmanager
def needs_libraries(purpose: str) -> Iterator[None]:
    """Say what to install where the block imports a library that affetto-lite leaves out."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not is_lite():
            raise
        library = (error.name or "a library").partition(".")[0]
        raise NeedsFullAffetto(
            f"{purpose} needs {library}, which affetto-lite leaves out. Install the full affetto "
            "in its place: `pip uninstall affetto-lite`, then `pip install` affetto's checkout, "
            "wheel or git URL."
        ) from None
