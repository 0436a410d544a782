"""A finished job, read from its folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.errors import FoldwiseError
from foldwise.jobs.files import read_csv
from foldwise.jobs.formats import read_versioned
from foldwise.jobs.migrations import number_columns
from foldwise.stats.intervals import Estimate

NUMBERS = ("label_doubt", "rarity", "score", "truth", "value", "low", "high", "epoch", "p_", "score_", "train_", "val_")
FLAGS = ("doubtful", "rare", "unfamiliar", "crosses_split", "probably_wrong")


@dataclass(frozen=True, repr=False)
class Result:
    """`print(result)` gives the verdict. Each table is a DataFrame, read when it is asked for."""

    folder: Path
    summary: dict[str, Any]

    def __repr__(self) -> str:
        said = [self.summary.get("data"), *self.summary.get("verdict", ()), f"Report: {self.report}"]
        return "\n".join(filter(None, said))

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(it)}</p>" for it in repr(self).splitlines())
        table = pd.DataFrame.from_dict(
            self.summary.get("metrics", {}), orient="index", columns=["value", "low", "high"]
        )
        return lines + (table.astype(float).to_html(float_format="%.3f", na_rep="") if len(table) else "")

    @property
    def samples(self) -> int:
        return int(self.summary["samples"])

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.summary["classes"])

    @property
    def metrics(self) -> dict[str, Estimate]:
        stored = self.summary.get("metrics", {})
        return {name: Estimate(it["value"], it["low"], it["high"]) for name, it in stored.items()}

    @property
    def report(self) -> Path:
        return self.folder / str(self.summary.get("report", "report.html"))

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def plan(self) -> dict[str, Any]:
        return read_versioned(self.folder / "plan.json")

    @property
    def folds(self) -> pd.DataFrame:
        return self.table("folds")

    @property
    def predictions(self) -> pd.DataFrame:
        return self.table("predictions")

    @property
    def audit(self) -> pd.DataFrame:
        return self.table("audit")

    @property
    def duplicates(self) -> pd.DataFrame:
        return self.table("duplicates")

    @property
    def excluded(self) -> pd.DataFrame:
        return self.table("excluded")

    def table(self, name: str) -> pd.DataFrame:
        return read_table(self.folder / f"{name}.csv", number_columns(self.summary))


def read_table(path: Path, own_numbers: Sequence[str] = ()) -> pd.DataFrame:
    """Ids, labels and folds stay text, so that 001 is still 001."""
    table, numbers = read_csv(path), (*NUMBERS, *own_numbers)
    for name in table:
        if name in numbers or name.startswith(tuple(it for it in numbers if it.endswith("_"))):
            table[name] = table[name].replace("", "nan").astype(float)
        elif name in FLAGS:
            table[name] = table[name] == "true"
    return table


def open_result(folder: str | Path) -> Result:
    """Open the output folder of any finished job."""
    folder = Path(folder).expanduser()
    if not (folder / "summary.json").is_file():
        raise FoldwiseError(f"{folder}: this holds no finished result. Give the --out folder of a finished job.")
    return Result(folder, read_versioned(folder / "summary.json"))
