"""Where everything lies in a workspace. `dvc.yaml` names the same places."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from affetto.config import suggest
from affetto.distribution import BUILT_IN
from affetto.errors import UserError
from affetto.files import file_hash, write_text

CHAMPION, DEFAULT, GENERAL = "champion", "whisper", "general"
SWAP_SECONDS = 0.5


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def find(cls) -> "Workspace":
        """The workspace that holds the current folder."""
        if workspace := cls.holding(Path.cwd()):
            return workspace
        raise UserError(f"{Path.cwd()} is not in a workspace. Make one with `affetto init DIR`.")

    @classmethod
    def holding(cls, place: Path) -> "Workspace | None":
        for folder in (place, *place.parents):
            if (folder / "dvc.yaml").is_file() and (folder / "params.yaml").is_file():
                return cls(folder)
        return None

    @property
    def main(self) -> "Workspace":
        """The workspace itself or, in a queued DVC experiment, the one it was queued from."""
        queued_from = os.environ.get("DVC_ROOT")
        if queued_from and self.root.is_relative_to(Path(queued_from) / ".dvc"):
            return Workspace(Path(queued_from))
        return self

    @property
    def state(self) -> Path:
        """Local to this machine: caches, checkpoints, locks, and files that `add` replaced."""
        return self.main.root / ".affetto"

    @property
    def cache(self) -> Path:
        return self.state / "cache"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A passing folder on the workspace's disk. It never holds the only copy of anything."""
        (self.state / "tmp").mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.state / "tmp") as folder:
            yield Path(folder)

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def corpora(self) -> Path:
        return self.data / "raw"

    def raw(self, corpus: str) -> Path:
        return self.corpora / corpus

    def clips(self, name: str) -> Path:
        """The manifest of a corpus, of a pool of corpora, or of either with augmented copies."""
        return self.data / "clips" / name

    def split(self, name: str) -> Path:
        return self.data / "splits" / name

    def speaker_folds(self, split: str) -> Path:
        """Kept in git from run to run, so that a speaker keeps their fold as a corpus grows."""
        return self.data / "speakers" / f"{split}.json"

    def features(self, name: str) -> Path:
        return self.data / "features" / name

    def fits(self, experiment: str) -> Path:
        return self.data / "fits" / experiment

    def bundle(self, experiment: str) -> Path:
        return self.root / "models" / experiment

    def metrics(self, experiment: str) -> Path:
        return self.reports / "metrics" / f"{experiment}.json"

    def predictions(self, experiment: str) -> Path:
        return self.reports / "predictions" / f"{experiment}.csv"

    def curves(self, experiment: str) -> Path:
        return self.reports / "curves" / f"{experiment}.csv"

    def evaluation(self, name: str) -> Path:
        return self.reports / "evaluations" / f"{name}.json"

    def evaluated(self, name: str) -> Path:
        """An evaluation's predictions."""
        return self.reports / "evaluated" / f"{name}.csv"


def ignore(path: Path) -> None:
    """Keep an output out of git, as DVC does only once its whole command has succeeded."""
    add_lines(path.with_name(".gitignore"), [f"/{path.name}"])


def add_lines(file: Path, lines: list[str]) -> None:
    there = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    if lacking := [line for line in lines if line not in there]:
        write_text(file, "\n".join([*there, *lacking, ""]))


def find_bundle(name_or_path: str | PathLike[str] | None) -> Path:
    """A bare name is an experiment's first, a built-in model's second, and a folder's third."""
    given = None if name_or_path is None else Path(name_or_path).expanduser()
    if given and name_or_path != given.name:
        return given
    workspace, name = Workspace.holding(Path.cwd()), given.name if given else GENERAL
    if name in BUILT_IN and not (workspace and _has_trained(workspace, name if given else "*")):
        from affetto.inference.builtin import built_in_bundle

        return built_in_bundle(name)
    if not workspace:
        if given and given.is_dir():
            return given
        raise UserError(
            f'There is no model "{name}", and {Path.cwd()} is not in a workspace.'
            f"{suggest(name, BUILT_IN)} Go to a workspace, give the path of a bundle, or choose "
            f"a built-in model: {', '.join(BUILT_IN)}."
        )
    champion = workspace.bundle(CHAMPION)
    promoted = champion.with_suffix(".dvc").exists() or champion.exists()
    folder = workspace.bundle(given.name if given else CHAMPION if promoted else DEFAULT)
    if folder == champion and promoted and _champion_fault(workspace):
        time.sleep(SWAP_SECONDS)  # a promotion changes the folder an instant before its pointer
        if fault := _champion_fault(workspace):
            raise UserError(f"{champion}: {fault}. Run `dvc pull` or `dvc checkout`.")
    if folder.is_dir():
        return folder
    if given and given.is_dir():
        return given
    trained = sorted(path.parent.name for path in folder.parent.glob("[!.]*/bundle.json"))
    way_out = "Choose" if trained else "Train one with `affetto run`, or choose"
    raise UserError(
        f'There is no model "{folder.name}" in {folder.parent}. '
        f"{way_out} one of: {', '.join(dict.fromkeys([*trained, *BUILT_IN]))}."
    )


def _has_trained(workspace: Workspace, name: str) -> bool:
    """Also while a model is being trained again or awaits a pull: no other may answer for it."""
    signs = (
        f"models/{name}/bundle.json",
        f"models/{name}.dvc",
        f".affetto/written/train@{name}.json",
    )
    return any(any(workspace.root.glob(pattern)) for pattern in signs)


def _champion_fault(workspace: Workspace) -> str:
    """After `git pull` the pointer may name another champion. Prediction cannot ask DVC."""
    folder = workspace.bundle(CHAMPION)
    try:
        about, pointer = file_hash(folder / "bundle.json"), folder.with_suffix(".dvc")
        named = (
            dict(re.findall(r"(md5|size): (\S+)", pointer.read_text())) if pointer.exists() else {}
        )
        if not (md5 := named.get("md5")):
            return ""
        if (listing := workspace.root / ".dvc/cache/files/md5" / md5[:2] / md5[2:]).exists():
            same = about in listing.read_text()
        else:
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            same = str(size) == named.get("size")
    except FileNotFoundError:
        return "the champion is not on this machine"
    return "" if same else "it holds another model than champion.dvc names"
