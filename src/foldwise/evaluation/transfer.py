"""A model at another hospital: its figures there beside those of development, and what adapting it gains."""

import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Ints
from foldwise.data.masks.learnt import LearntMask
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.sample_size import with_training_size
from foldwise.evaluation.scorecard import Scorecard
from foldwise.evaluation.scoring import Scorer
from foldwise.models.adaptation import ADAPTATION, adapt_predictor, patients_with_each_label
from foldwise.models.model import Model
from foldwise.models.predictor import Predictor, Record
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.aggregates import FEWEST_PATIENTS
from foldwise.stats.intervals import Draws, Estimate, difference
from foldwise.stats.thresholds import FEWEST_POSITIVES
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions

# Figures are named as the target's metrics are, or "sensitivity/NAME" for a question of yes or no, or else:
DISCRIMINATION = "discrimination"  # how well the scores rank, whatever the calibration
OF_A_QUESTION = ("sensitivity", "specificity", "intercept", "slope")
OF_GUESSING = "_guessing"  # ends the name of a metric that is not the model's
FEWEST_EVENTS = 20  # with fewer, the verdict of a time to an event concludes nothing


@dataclass(frozen=True)
class Change:
    before: Estimate
    after: Estimate
    difference: Estimate

    @property
    def fell(self) -> bool:
        return self.sign() < 0

    def sign(self, among: int = 1) -> int:
        """0 unless the interval excludes 0, once it is widened for so many comparisons (Bonferroni)."""
        value, low, high = astuple(self.difference)
        if None in (value, low, high):
            return 0
        widening = NormalDist().inv_cdf(0.025 / among) / NormalDist().inv_cdf(0.025)
        return int(value + widening * (low - value) > 0) - int(value + widening * (high - value) < 0)


@dataclass(frozen=True)
class Transfer:
    """From development to outside data."""

    changes: dict[str, Change]  # empty where the development figures are not known
    lost: bool | None = None  # discrimination clearly fell. None where that could not be told
    worse: tuple[str, ...] = ()  # the other figures that are clearly worse
    shifted: bool = False  # sensitivity and specificity moved as a shifted threshold moves them
    shared: tuple[str, ...] = ()  # the labels that the AUC is a mean over, unless both data sets measured the same
    too_few: bool = False  # patients had each outcome, for all but a sensitivity or specificity to be judged


def figures_of(card: Scorecard, scorer: Scorer, tested: Predictions) -> dict[str, Estimate]:
    """What a model keeps of its own test. Each is a summary over the whole data set."""
    target, tested = scorer.target, tested.counted
    found = _figures(asdict(card) | asdict(card.scores))
    draws = Draws.of(tested.units, cross_validated=scorer.cross_validated, seed=scorer.seed)
    if "auc" in found or not (ranking := target.ranking(tested, draws.weights)):
        return found | {DISCRIMINATION: found.get("auc", found[target.main])}
    own, main = draws.estimate(*ranking[1]), found[target.main]
    return found | {DISCRIMINATION: main if own.value == main.value else own}


def _figures(summary: Mapping[str, Any]) -> dict[str, Estimate]:
    questions = {name: dict(it) for name, it in summary.get("per_class", {}).items()}
    for name, use in summary.get("clinical_use", {}).items():
        questions[name] = use["metrics"] | use["calibration"]
    each = {f"{rate}/{name}": it[rate] for name, it in questions.items() for rate in OF_A_QUESTION if rate in it}
    each |= {f"auc/{name}": it["auc"] for name, it in summary.get("per_class", {}).items() if "auc" in it}
    return {name: Estimate(**it) for name, it in (summary["metrics"] | each).items()}


def development_figures(model: Model, folder: Path) -> dict[str, Estimate]:
    """Models before format 4 hold none, but the summary of the run that wrote `folder` does."""
    if model.development or folder.name != "model":
        return model.development
    with suppress(OSError, ValueError, KeyError, TypeError):
        summary = json.loads((folder.parent / "summary.json").read_bytes())
        if summary["verb"] == "run" and tuple(summary["classes"]) == model.target.names:
            found = _figures(summary)
            return found | ({DISCRIMINATION: found["auc"]} if "auc" in found else {})
    return {}


def compare_with_development(
    development: Mapping[str, Estimate], card: Scorecard, scorer: Scorer, tested: Predictions
) -> Transfer:
    if not development:
        return Transfer({})
    target, here = scorer.target, figures_of(card, scorer, tested)
    names = [DISCRIMINATION, *(it for it in target.metrics if not it.endswith(OF_GUESSING))]
    known = [[it for it in target.names if _is_known(own.get(f"auc/{it}"))] for own in (development, here)]
    shared = tuple(it for it in known[0] if it in known[1]) if known[0] and known[0] != known[1] else ()
    if shared:  # means over other labels are not comparable
        development, here = ({**own, **_mean_auc(own, shared)} for own in (development, here))
        names = [DISCRIMINATION, "auc"]
    names += [f"{rate}/{name}" for name in card.clinical_use for rate in OF_A_QUESTION]
    changes = {
        it: Change(development[it], here[it], difference(here[it], development[it], 0))
        for it in names
        if _is_known(development.get(it)) and _is_known(here.get(it))
    }
    signs = {name: it.sign(len(card.clinical_use) if "/" in name else 1) for name, it in changes.items()}

    def is_worse(name: str) -> bool:
        metric, change = name.partition("/")[0], changes[name]
        if metric in ("sensitivity", "specificity") or (metric in target.metrics and target.metrics[metric].is_score):
            return signs[name] < 0
        before, after = (abs((it.value or 0) - (metric == "slope")) for it in (change.before, change.after))
        return bool(signs[name]) and after > before

    # Where there are questions, overall metrics such as accuracy move with the prevalence alone.
    judged = [it for it in changes if it != DISCRIMINATION and ("/" in it or not card.clinical_use)]
    if card.clinical_use and changes.get(target.main) not in (None, changes.get(DISCRIMINATION)):
        judged.insert(0, target.main)  # the score that a paper leads with
    if not (has_enough := _has_enough_outcomes(target, tested.counted)):  # only a share's interval holds for so few
        judged = [it for it in judged if it.startswith(("sensitivity/", "specificity/"))]
    lost = changes[DISCRIMINATION].fell if has_enough and DISCRIMINATION in changes else None
    # Lost discrimination can lower either rate, but only a shift raises the other.
    each = [(signs.get(f"sensitivity/{it}", 0), signs.get(f"specificity/{it}", 0)) for it in card.clinical_use]
    shifted = any(sorted(it) == [-1, 1] or (lost is False and -1 in it) for it in each)
    return Transfer(changes, lost, tuple(filter(is_worse, judged)), shifted, shared, not has_enough)


def _is_known(figure: Estimate | None) -> bool:
    return figure is not None and figure.value is not None


def _mean_auc(figures: Mapping[str, Estimate], labels: tuple[str, ...]) -> dict[str, Estimate]:
    """The labels' errors are taken as independent."""
    values, lows, highs = np.array([astuple(figures[f"auc/{it}"]) for it in labels], dtype=float).T
    below, above = (float(np.linalg.norm(it - values)) / len(labels) for it in (lows, highs))
    mean = float(values.mean())
    limits = (None, None) if math.isnan(below + above) else (mean - below, mean + above)
    return dict.fromkeys((DISCRIMINATION, "auc"), Estimate(mean, *limits))


def _has_enough_outcomes(target: Target, tested: Predictions) -> bool:
    if target.is_amount or target.is_drawn:
        return True
    if not target.is_named:
        return min(patients_with_each_label(target, tested.truth, tested.units).values()) >= FEWEST_EVENTS
    sides = ((tested.units[it], tested.units[~it]) for it in target.members(tested.truth).values())
    return any(min(len(np.unique(it)) for it in both) >= FEWEST_PATIENTS for both in sides)


@dataclass(frozen=True)
class AdaptingTask(Task):
    """To train is to adapt `stored`, so every choice is made anew inside each training part."""

    stored: Predictor = field(kw_only=True)
    seed: int = field(kw_only=True)

    def train(self, name: str, rows: Ints, validation: Ints | None = None) -> Predictor:
        return adapt_predictor(
            self.stored, self.inputs, self.pools or (), self._part(name, rows), self.policy, self.seed
        )

    def test(self, predictor: Predictor, split: Round, fold: int = 0) -> Predictions:
        """The stored model knows every label, whichever the training part lacks."""
        return replace(super().test(predictor, split, fold), learnt=np.ones(len(split.test), dtype=bool))


@dataclass(frozen=True)
class Adaptation:
    """From the stored model to the adapted one, on the same held-out cases."""

    way: str  # of the model that is kept
    ways: list[str]  # of each fold's
    changes: dict[str, Change]
    scarce: dict[str, int]  # the labels that too few patients have to adapt to
    more_patients: int | None  # until all of those have enough in every training part; None if one has nobody
    sizes: tuple[int, int]  # half of a training part, and the whole
    last_gain: Estimate | None  # in the main metric, between the two. None where it was not tried
    outliner: tuple[str, Change] | None = None  # with --learn-masks and enough local masks: its way, and its Dice


class Trial(NamedTuple):
    """A cross-validation of adapting. Both sets of answers are in the data set's order."""

    tested: Predictions
    unchanged: Predictions
    records: tuple[Record, ...]
    repeat: Callable[[Folds], Predictions]  # with other training parts
    outlines: Mapping[int, LearntMask]  # where the masks are the label


def appraise_adaptation(trial: Trial, kept: Record, folds: Folds, card: Scorecard, scorer: Scorer) -> Adaptation:
    target, rounds, tested = scorer.target, folds.rounds(), trial.tested
    before, gains = scorer.estimate(trial.unchanged), scorer.estimate(tested, trial.unchanged)
    changes = {
        name: Change(before[name], it, gains[name])
        for name, it in card.scores.metrics.items()
        if not name.endswith(OF_GUESSING)
    }
    for code, (name, own) in enumerate((it, card.scores.per_class.get(it, {})) for it in target.names):
        for rate in (it for it in OF_A_QUESTION if it in own and card.positive in (None, name)):
            changes[f"{rate}/{name}"] = Change(before[f"{rate}/{code}"], own[rate], gains[f"{rate}/{code}"])

    needed = FEWEST_POSITIVES if target.is_ordered else FEWEST_PATIENTS  # a step of a scale has no weights of its own
    patients, enough = len(np.unique(tested.units)), math.ceil(needed * len(rounds) / (len(rounds) - 1))
    counts = {} if target.is_drawn else patients_with_each_label(target, tested.truth, tested.units)
    scarce = {name: it for name, it in counts.items() if it < enough}
    fewest = enough if target.is_drawn else min([*scarce.values(), patients // 2])
    more = max(math.ceil(patients * enough / fewest) - patients, 0) if fewest else None
    whole, last_gain = min(len(it.train) for it in rounds), None
    if more == 0:
        halved = with_training_size(folds, whole // 2, target.strata(tested.truth)[0], tested.units, scorer.seed)
        last_gain = scorer.estimate(tested, trial.repeat(halved))[target.main]
    ways = [it.chosen[ADAPTATION] for it in trial.records]
    return Adaptation(kept.chosen[ADAPTATION], ways, changes, scarce, more, (whole // 2, whole), last_gain)
