"""What a study's script is given, and what it gives back: its arms' scores, each published claim, and figures."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import softmax

from foldwise.arrays import Array
from foldwise.display.blocks import Chart, Section, Table
from foldwise.display.charts import colour, new_chart
from foldwise.display.numbers import percent, points
from foldwise.jobs.job import SUMMARY, job_ledger
from foldwise.jobs.ledger import Inputs
from foldwise.jobs.progress import say
from foldwise.jobs.result import Result
from foldwise.jobs.tensors import Stages
from foldwise.options.common import JobOptions
from foldwise.options.verbs import StudyOptions
from foldwise.stats.intervals import Estimate
from foldwise.studies.datasets import Collection
from foldwise.targets import Classes
from foldwise.targets.predictions import Predictions

Setting = TypeVar("Setting")


@dataclass
class StudyContext:
    """Settings come through here, so that none is reduced without the report saying so."""

    sets: dict[str, Collection]
    options: StudyOptions
    job: JobOptions
    folder: Path
    reductions: list[str] = field(default_factory=list)
    stages: Stages = field(default_factory=Stages)  # for work that is no verb's

    @property
    def seed(self) -> int:
        return self.job.seed

    def scaled(self, full: Setting, laptop: Setting) -> Setting:
        return full if self.options.scale == "full" else laptop

    def epochs(self, subject: str, full: int, laptop: int | None = None) -> int:
        epochs = self.options.epochs or self.scaled(full, laptop or full)
        self._note(subject, f"{epochs} epoch{'s' * (epochs != 1)}", f"{full}", epochs != full)
        return epochs

    def network(self, subject: str, full: str, laptop: str) -> str:
        self._note(subject, self.scaled(full, laptop), full, self.scaled(full, laptop) != full)
        return self.scaled(full, laptop)

    def samples(self, name: str, full: int, laptop: int | None = None, *, equal_classes: bool = False) -> Collection:
        count = min(self.options.samples or self.scaled(full, laptop or full), full)
        some = self.sets[name].sample(count, self.seed, equal_classes=equal_classes)
        self._note(some.title, f"{len(some):,} samples", f"{full:,}", len(some) < full)
        return some

    def call(self, verb: Callable[..., Result], name: str, samples: Collection, **keywords: Any) -> Result:
        """A verb of the public API. Its folder is kept as runs/`name`, and it resumes as any job does."""
        say(f"\n{name}")
        out = self.folder / name
        ledger = job_ledger(out, Inputs())
        # Until the study ends these are work files, so a change is damage and not a user's edit.
        if ledger.changed() or ((out / SUMMARY).exists() and not ledger.record.files):
            shutil.rmtree(out)
        shared = {"seed": self.seed, "device": self.options.device, "pictures": self.job.pictures}
        return verb(**samples.arguments, out=out, **shared, **keywords)

    def _note(self, subject: str, used: str, published: str, differs: bool) -> None:
        if differs and (line := f"{subject}: {used} in place of {published}.") not in self.reductions:
            self.reductions.append(line)


if TYPE_CHECKING:
    from foldwise.verbs.describe import Description


HELD, FAILED, NOISE = "held", "did not hold", "within noise"
HOW_JUDGED = (
    "Intervals are 95 %, from resampling the tested groups. A figure held if ours is as good, and is within noise if "
    "only its interval is. A difference is settled only if its whole paired interval is on one side of zero."
)

PARTS = {"train": ("training", "--"), "val": ("validation", "-")}


@dataclass(frozen=True)
class StudyArm:
    """One model on one split. Every tested sample counts, as in the sources, even if a copy of it was trained on."""

    title: str
    table: pd.DataFrame  # rows of a predictions.csv
    leaky: bool = False
    calibrated: bool = False  # the sources give a network's own probabilities

    @property
    def classes(self) -> list[str]:
        return [it.removeprefix("score_") for it in self.table if it.startswith("score_")]

    @property
    def cross_validated(self) -> bool:
        return bool(self.table["fold"].nunique() > 1)

    @cached_property
    def predictions(self) -> Predictions:
        table = self.table.sort_values("id")
        labels, predicted = (pd.Index(self.classes).get_indexer(table[it]) for it in ("label", "predicted"))
        scores = table[[f"score_{it}" for it in self.classes]].to_numpy()
        probabilities = table[[f"p_{it}" for it in self.classes]].to_numpy() if self.calibrated else softmax(scores, 1)
        answers = Predictions(scores, predicted, probabilities, probabilities > 0, scores)
        return answers.tested(labels, table["unit"].to_numpy(dtype=np.int64), folds=pd.factorize(table["fold"])[0])

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        return self._estimate(None)

    def accuracy_over(self, other: "StudyArm") -> Estimate:
        return self._estimate(other.predictions)["accuracy"]

    def _estimate(self, less: Predictions | None) -> dict[str, Estimate]:
        return Classes(tuple(self.classes)).estimate(self.predictions, less, cross_validated=self.cross_validated)


@dataclass(frozen=True)
class Claim:
    statement: str
    published: str
    ours: str
    outcome: str


@dataclass
class StudyResults:
    arms: list[StudyArm] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    choices: Sequence[str] = ()  # what we settled where the source is silent, or departs from it at every scale
    model: Path | None = None
    judged: str = HOW_JUDGED
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # each is written as a CSV file


def error_of(accuracy: Estimate) -> Estimate:
    return Estimate(*(None if it is None else 1 - it for it in (accuracy.value, accuracy.high, accuracy.low)))


def reaches(statement: str, published: float, accuracy: Estimate, *, as_error: bool = False) -> Claim:
    """A published accuracy held if ours is as high, and is within noise if only our interval is."""
    # Rounded, so that exactly 95 mistakes in 10,000 is 0.95 %.
    reached = round(accuracy.value or 0, 9) >= round(published, 9)
    outcome = HELD if reached else NOISE if accuracy.high is None or accuracy.high >= published else FAILED
    if as_error:
        return Claim(statement, f"{100 * (1 - published):.2f} %", percent(error_of(accuracy), ".2f"), outcome)
    return Claim(statement, f"{100 * published:.0f} %", percent(accuracy), outcome)


def beats(statement: str, better: StudyArm, worse: StudyArm, published: str = "no figure") -> Claim:
    lead = better.accuracy_over(worse)
    return Claim(statement, published, points(lead, "+.2f", " points"), sign_of(lead))


def sign_of(estimate: Estimate, neutral: float = 0) -> str:
    """A claim that something is above `neutral` is settled only when the whole interval is on one side."""
    if estimate.low is not None and estimate.low > neutral:
        return HELD
    return FAILED if estimate.high is not None and estimate.high < neutral else NOISE


def layer_table(description: "Description") -> Table:
    header, *rows = description.cells()
    return Table(header, rows, f"{description.network}, measured on the live network.")


def curves_chart(name: str, curves: Mapping[str, pd.DataFrame], caption: str) -> Chart:
    """`curves` holds each arm's rows of a curves.csv."""
    figure, axes = new_chart(9.4, 3.4, columns=2)
    for panel, measure in zip(axes, ("loss", "accuracy"), strict=True):
        for index, (title, table) in enumerate(curves.items()):
            for part, (word, dashes) in PARTS.items():
                if (column := f"{part}_{measure}") in table:
                    look = {"color": colour(index), "linewidth": 1.1, "marker": "." * (len(table) < 10)}
                    panel.plot(table["epoch"], table[column], linestyle=dashes, label=f"{title}, {word}", **look)
        panel.set(xlabel="Epoch", ylabel=measure.capitalize())
        panel.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=8)
    return Chart(name, figure, caption)


def tiles_chart(name: str, rows: Mapping[str, Array], caption: str, width: float = 9.4) -> Chart:
    """A line of grey pictures for each of `rows`, each line on its own scale."""
    most = max(map(len, rows.values()))
    figure = Figure(figsize=(width, 0.2 + 0.85 * width * len(rows) / most), layout="constrained")
    for line, (title, tiles) in zip(figure.subplots(len(rows), most, squeeze=False), rows.items(), strict=True):
        for axes in line:
            axes.set(xticks=[], yticks=[], frame_on=False)
        for axes, tile in zip(line, tiles, strict=False):
            axes.imshow(np.squeeze(tile), cmap="gray", vmin=tiles.min(), vmax=tiles.max(), interpolation="none")
        line[0].set_ylabel(title, rotation=0, ha="right", va="center", fontsize=9)
    return Chart(name, figure, caption)
