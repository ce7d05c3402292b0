"""Which ComParE features CFS selects, and how well the folds agree on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from affetto.evaluation.results import Result
from affetto.features.compare import column_names

# By how a descriptor's name starts. The paper's four families, and one for what they leave out.
FAMILIES = {
    "RASTA": ("audSpec_Rfilt", "audspecRasta"),
    "Magnitude spectrum": ("pcm_fftMag",),
    "Voicing": ("F0", "voicing", "jitter", "shimmer", "logHNR"),
    "MFCC": ("mfcc",),
    "Energy": ("audspec_", "pcm_RMSenergy", "pcm_zcr"),
}


@dataclass(frozen=True)
class Selection:
    folds: int
    families: pd.DataFrame
    functionals: pd.DataFrame
    steadiest: pd.DataFrame


def family(feature: str) -> str:
    return next(name for name, starts in FAMILIES.items() if feature.startswith(starts))


def selected(result: Result) -> pd.DataFrame:
    """A row for each feature that any fold selected, with the number of folds that did."""
    features, table = result.record.parameters["features"], pd.DataFrame()
    chosen = [column for fit in result.details for column in fit.get("selected", [])]
    if chosen and features["kind"] == "compare":
        folds = pd.Series(chosen).value_counts().sort_index()
        table["feature"] = pd.Series(column_names(features["edition"]))[folds.index]
        table["family"] = table["feature"].map(family)
        table["functional"] = table["feature"].str.rsplit("_", n=1).str[1]
        table = table.assign(folds=folds).sort_values("folds", ascending=False, kind="stable")
    return table


def stability(table: pd.DataFrame, column: str, folds: int) -> pd.DataFrame:
    """`again` is the chance that a feature which one fold selects is selected by another."""
    count = table["folds"]
    parts = {"picks": count, "ever": 1, "always": count == folds, "pairs": count * (count - 1)}
    sums = pd.DataFrame(parts).groupby(table[column]).sum()
    sums = sums.sort_values("picks", ascending=False, kind="stable")
    sums.loc["All"] = sums.sum()
    again = sums["pairs"] / (sums["picks"] * (folds - 1))
    return sums.assign(per_fold=sums["picks"] / folds, again=again)


def selection(result: Result) -> Selection | None:
    table, folds = selected(result), len(result.details)
    if table.empty or folds < 2:
        return None
    families, functionals = (stability(table, by, folds) for by in ("family", "functional"))
    return Selection(folds, families, functionals, table[table["folds"] > folds / 2])


def write_selected(results: Iterable[Result], path: Path) -> None:
    tables = {result.name: selected(result).assign(of=len(result.details)) for result in results}
    pd.concat(tables, names=["experiment", "column"]).to_csv(path)
