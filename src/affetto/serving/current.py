"""The model in service, which follows its folder as champions come and go."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import Metric

from affetto.audio import BadSound
from affetto.errors import UserError
from affetto.features.excerpts import user_cache
from affetto.files import file_hash
from affetto.inference.bundle import ABOUT
from affetto.inference.drift import Observed, Profile, read_reference
from affetto.inference.recognizer import Recognizer
from affetto.pipeline.workspace import find_bundle
from affetto.serving.metrics import Metrics
from affetto.serving.monitor import Monitor, gauges

POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Served:
    recognizer: Recognizer
    version: str
    monitor: Monitor  # each model starts with a new one

    def tailored(
        self,
        emotions: str | Iterable[str] | None,
        neutral: Sequence[bytes],
        unlabelled: Sequence[bytes],
        longest: float,
    ) -> Observed:
        """The recognizer for one request or stream."""
        recognizer = self.recognizer.restricted(emotions) if emotions else self.recognizer
        if not (neutral or unlabelled):
            return Observed.of(recognizer)
        try:
            return Observed.of(recognizer.adapted(unlabelled, neutral=neutral, longest=longest))
        except BadSound as error:
            clips = "clips to adapt to" if unlabelled else "neutral clips"
            raise type(error)(f"in the {clips}, {error.cause}") from None


class Current:
    """A request takes `served` once, so it ends with the model that it began with."""

    def __init__(
        self, name_or_path: str | None, metrics: Metrics, reference: Path | None = None
    ) -> None:
        self.name_or_path, self.metrics, self.reference = name_or_path, metrics, reference
        self._load(find_bundle(name_or_path), first=True)
        metrics.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """For Prometheus."""
        return gauges(self.served.monitor.report())

    @contextmanager
    def following(self) -> Iterator[None]:
        stop = threading.Event()

        def follow() -> None:
            while not stop.wait(POLL_SECONDS):
                self.refresh()

        thread = threading.Thread(target=follow)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def refresh(self) -> None:
        try:
            folder = find_bundle(self.name_or_path)
            if self.name_or_path is None and folder.is_relative_to(user_cache()):
                return  # a built-in model never takes the place of one that is briefly gone
            if _version(folder) == self.served.version or _stamp(folder) == self._tried:
                return
        except (UserError, OSError):
            return  # it is being swapped, pulled or trained again
        try:
            self._load(folder)
        except Exception as error:  # whatever is wrong with the new model, the old one works
            self.metrics.loads.labels("failed").inc()
            log.warning("%s did not load, so the last model stays in service: %s", folder, error)

    def _load(self, folder: Path, first: bool = False) -> None:
        self._tried = _stamp(folder)
        recognizer = Recognizer.load(folder)
        recognizer.warm_up()
        version, monitor = _version(folder), Monitor(self._reference(recognizer, first))
        if _stamp(folder) != self._tried:
            raise UserError(f"{folder} changed while it was being read. Try again.")
        self.served = Served(recognizer, version, monitor)
        self.metrics.loads.labels("loaded").inc()
        self.metrics.model.info({"name": recognizer.bundle.name, "version": version})
        notes = "".join(f"; {caveat}" for caveat in recognizer.bundle.caveats)
        log.info("Model in service: %s (%s%s)", recognizer.bundle.name, version, notes)

    def _reference(self, recognizer: Recognizer, first: bool) -> Profile | None:
        """A reference that does not suit a new champion must not keep that out of service."""
        try:
            return read_reference(recognizer, self.reference) if self.reference else None
        except UserError as error:
            if first:
                raise
            log.warning("Drift is not measured for the new model. %s", error)
            return None


def _version(folder: Path) -> str:
    return file_hash(folder / ABOUT)[:12]


def _stamp(folder: Path) -> set[tuple[Path, int, int, int]]:
    """Changes with any file, so that a bundle that was only half copied is tried again."""
    states = ((path, path.stat()) for path in folder.glob("*"))
    return {(path, state.st_ino, state.st_size, state.st_mtime_ns) for path, state in states}
