"""Masks: the model outlines each structure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.display.blocks import Block, Table, Text
from foldwise.display.lines import Line
from foldwise.display.plots import Plot
from foldwise.errors import FoldwiseError
from foldwise.stats.intervals import Bounded, Draws, Estimate, Loss, Penalised, Scale, Share, Signed
from foldwise.stats.metrics import mean, ratio
from foldwise.stats.segmentation import POOR_DICE
from foldwise.targets.contract import Decisions, Doubts, HeldOut, Metric, Particulars, Rule, Target, numbers_in
from foldwise.targets.masks import sentences
from foldwise.targets.masks.answers import MEASURES, OutlineRule, doubtful_from, each, flagged, per_image, quality
from foldwise.targets.masks.appraisal import flag_worth, size_agreement
from foldwise.targets.masks.figures import mask_plots, size_table
from foldwise.targets.parsing import DemoLabels, LabelTable, Parsed
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import WordedAnswer
from foldwise.words import counted, later, listed, tr

EMPTY, MARKED = later("empty"), later("not empty")
OF_OVERLAP = ("dice", "surface_dice", "hd95")


@dataclass(frozen=True)
class Masks(Target):
    """`names` are the structures, and the truth is each one's size. The masks themselves stay with the data set."""

    in_millimetres: bool = False
    rank: int = 2
    tolerance: float = 2.0  # of the surface Dice

    kind = "masks"
    noun = later("structure")
    link = "identity"
    is_drawn = True
    headline = OF_OVERLAP
    main = leaks_into = "dice"
    number_columns: ClassVar = ("size_", "drawn_size_", "expected_dice", *MEASURES, *(f"{it}_" for it in MEASURES))
    flags = ("missing_masks_are_empty", "surface_tolerance")
    demo = DemoLabels(lambda *_: {}, options={"effort": "fast"})
    form = sentences.Drawn
    works = ("metrics-reloaded",)
    purpose = later("In each {sample}, the model outlines these structures: {names}.")
    mistake = later("Outlines with a Dice below 0.7")
    method = later(
        "For quality control, the model estimated the Dice coefficient of each segmentation from its own "
        "probabilities, and flagged those with a low estimate. Metrics were chosen according to Metrics Reloaded."
    )

    @property
    def metrics(self) -> dict[str, Metric]:  # type: ignore[override]
        return sentences.metrics(self.length_unit, self.tolerance)

    @property
    def length_unit(self) -> str:
        return later("mm") if self.in_millimetres else later("pixels") if self.rank == 2 else later("voxels")

    @property
    def size_unit(self) -> str:
        return f"mm{'²³'[self.rank - 2]}" if self.in_millimetres else self.length_unit

    @property
    def size_cell(self) -> str:
        return f"mm{self.rank}" if self.in_millimetres else str(self.length_unit)

    @classmethod
    def parse(cls, table: LabelTable) -> Parsed:
        raise FoldwiseError("With --target masks, no column is the label. Name a column of masks with --masks.")

    def overview(self, labels: Sequence[str]) -> str:
        return f"masks, to learn to outline; {counted(len(labels), 'image')} {self.describe(self.encode(labels))}"

    def encode(self, labels: Sequence[str]) -> Floats:
        return np.array([it.split("|") for it in labels], dtype=np.float64).reshape(len(labels), len(self.names))

    def spell(self, truth: Array) -> Array:
        return np.array(["|".join(f"{it:.7g}" for it in row) for row in truth], dtype=object)

    def say(self, truth: Array) -> list[str]:
        return [sentences.size(it, self.size_unit) if it else tr(EMPTY) for it in truth.sum(axis=1)]

    def strata(self, truth: Array) -> tuple[Ints, tuple[str, ...]]:
        present, codes = np.unique(truth.any(axis=1), return_inverse=True)
        return codes, tuple(MARKED if it else EMPTY for it in present)

    def balanced_on(self, truth: Array) -> Floats:
        return np.log1p(truth)

    def members(self, truth: Array) -> dict[str, Flags]:
        return dict(zip(self.names, truth.T > 0, strict=True))

    def amounts(self, truth: Array) -> dict[str, Floats]:
        titles = (later('Size of "{name}" ({unit})', name=it, unit=self.size_unit) for it in self.names)
        return dict(zip(titles, np.where(truth > 0, truth, np.nan).T, strict=True))

    def describe(self, truth: Array) -> str:
        structures = counted(len(self.names), self.noun)
        return tr("with masks of {structures} ({counts})", structures=structures, counts=self.aggregate(truth))

    def aggregate(self, truth: Array) -> str:
        each = [tr('"{name}" in {count:,}', name=name, count=it) for name, it in self.counts(truth).items()]
        each += [tr("none in {count:,}", count=empty)] if (empty := int((~truth.any(axis=1)).sum())) else []
        return listed(each)

    def varies(self, truth: Array) -> bool:
        return bool(truth.any())

    def design(self, truth: Array) -> tuple[Floats, Floats]:
        sizes = np.log1p(truth)
        return (sizes - sizes.mean(axis=0)) / np.maximum(sizes.std(axis=0), 1e-6), np.ones(len(truth))

    def fit_rule(self, held_out: HeldOut, policy: Policy) -> Decisions:
        return Decisions(OutlineRule())

    def load_rule(self, stored: dict[str, Any]) -> Rule:
        return OutlineRule(**stored)

    def measure(self, tested: Predictions, weights: Floats) -> dict[str, Floats]:
        def known(values: Floats) -> Floats:
            return ratio(weights @ np.nan_to_num(values), weights @ np.isfinite(values))

        drawn, found, false = (each(tested, it) for it in ("lesions", "lesions_found", "false_lesions"))
        measured = {name: known(per_image(tested, name)) for name in (*OF_OVERLAP, "dice_guessing")}
        measured["lesion_sensitivity"] = ratio(weights @ found.sum(axis=1), weights @ drawn.sum(axis=1))
        measured["false_lesions"] = mean(false.sum(axis=1), weights)
        for code in range(len(self.names)):
            measured |= {f"{name}/{code}": known(each(tested, name)[:, code]) for name in OF_OVERLAP}
            measured[f"lesion_sensitivity/{code}"] = ratio(weights @ found[:, code], weights @ drawn[:, code])
            measured[f"false_lesions/{code}"] = mean(false[:, code], weights)
        return measured

    def scale(self, metric: str, tested: Predictions) -> Scale:
        name, _, code = metric.partition("/")
        own = [int(code)] if code else slice(None)
        if name == "lesion_sensitivity":
            units = np.repeat(tested.units, each(tested, "lesions")[:, own].sum(axis=1).astype(int))
            return Share.among(np.ones(len(units), dtype=bool), units)
        if name == "false_lesions":
            return Loss(step=1 / len(np.unique(tested.units)))
        share = Bounded.of(tested.units[np.isfinite(each(tested, name)[:, own]).any(axis=1)])
        return Penalised(share.units, float(each(tested, "diagonal").mean())) if name == "hd95" else share

    def appraise(self, tested: Predictions, metrics: dict[str, Estimate], draws: Draws) -> Particulars:
        measured, empty = self.measure(tested, draws.weights), ~tested.truth.any(axis=1)
        gain = measured["dice"] - measured["dice_guessing"]
        return {
            "gain_over_mean_mask": draws.estimate(gain, lambda: Signed.difference(self.scale("dice", tested))),
            "empty_masks": {"drawn": int(empty.sum()), "left_empty": int((~tested.predicted[empty].any(axis=1)).sum())},
            "sizes": {name: size_agreement(tested, code, draws) for code, name in enumerate(self.names)},
            "probably_wrong": flag_worth(tested, draws),
        }

    def vote(self, mean: Predictions, votes: Floats) -> Array:
        return votes

    def errors(self, tested: Predictions) -> Floats:
        return np.maximum(POOR_DICE - quality(tested), 0)

    def doubts(self, tested: Predictions) -> Doubts:
        """A hard image has a low Dice too, but there the model expects one."""
        shortfall = tested.probabilities[:, 0] - quality(tested)
        reasons = [later("Dice {dice:.2f} with the model's outline", dice=it) for it in quality(tested)]
        return Doubts(shortfall, shortfall > doubtful_from(shortfall), tested.predicted, reasons)

    def columns(self, answers: Predictions) -> dict[str, Array]:
        sizes = {f"size_{name}": it for name, it in zip(self.names, answers.predicted.T, strict=True)}
        return sizes | {
            "sizes_in": np.full(len(answers), self.size_cell),
            "expected_dice": answers.probabilities[:, 0],
            "probably_wrong": flagged(answers),
        }

    def score_columns(self, tested: Predictions) -> dict[str, Array]:
        return (
            {name: per_image(tested, name) for name in OF_OVERLAP}
            | {f"drawn_size_{name}": it for name, it in zip(self.names, tested.truth.T, strict=True)}
            | dict(zip(self._measure_columns(), tested.scores.T, strict=True))
        )

    def _measure_columns(self) -> list[str]:
        return [f"{measure}_{name}" for name in self.names for measure in MEASURES]

    def read_columns(self, table: pd.DataFrame) -> tuple[Predictions, Array]:
        answers = OutlineRule().answer(numbers_in(table, *(f"size_{it}" for it in self.names), "expected_dice"))
        truth = numbers_in(table, *(f"drawn_size_{it}" for it in self.names))
        return replace(answers, scores=numbers_in(table, *self._measure_columns())), truth

    def plots(self, tested: Predictions, particulars: Particulars) -> list[Plot]:
        return mask_plots(self.names, self.size_unit, tested)

    def tables(self, particulars: Particulars) -> list[Table]:
        return [size_table(self.size_unit, particulars["sizes"])] if particulars else []

    def figures(self, tested: Predictions, particulars: Particulars) -> list[Block]:
        flag = [Text(sentences.flag_paragraph(particulars["probably_wrong"]))] if particulars else []
        return [*flag, Text(sentences.EMPTY_RULE, "aside")]

    def results(self, tested: Predictions, particulars: Particulars) -> Iterator[str]:
        return sentences.results(tested, particulars["probably_wrong"])

    def remarks(self, tested: Predictions, particulars: Particulars) -> Iterator[Line]:
        return sentences.remarks(self.names, tested, particulars)

    def statistics(self, particulars: Particulars) -> Iterator[str]:
        return sentences.statistics(self.length_unit, self.tolerance)

    def worded(self, rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
        return sentences.worded(self.names, self.size_unit, answers)

    def guide(self, rule: Rule) -> str:
        return tr(
            "Check every outline against its picture. One that is not marked as probably wrong can still be wrong, and "
            "a volume is shown by one slice only."
        )

    def distances(self, tested: Predictions) -> dict[str, Floats]:
        return {"error": 1 - per_image(tested, "dice"), "confidence": tested.probabilities[:, 0]}

    def evidence(self, answers: Predictions) -> list[dict[int, float]]:
        return [{} for _ in range(len(answers))]

    def showcase(self, tested: Predictions) -> list[tuple[str, int, float, Ints]]:
        return []
