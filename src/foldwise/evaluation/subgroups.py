"""Table columns as subgroups, and each subgroup against everyone else."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats
from foldwise.data.dataset import Dataset
from foldwise.errors import FoldwiseError
from foldwise.evaluation.clinical_use import decision_rates, over_sources
from foldwise.names import listed
from foldwise.splitters.columns import EMPTY, named_values
from foldwise.stats.intervals import Draws, Estimate, Scale, correlation, difference
from foldwise.stats.metrics import mean_of_defined
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question, mean_scale
from foldwise.words import tr

MOST_SUBGROUPS = 20

RATES = ("sensitivity", "specificity")


def subgroup_table(dataset: Dataset, asked: Sequence[str]) -> pd.DataFrame:
    """The named columns and sources. An amount is cut where "age:40,65" says, or else at its quartiles."""
    table, headings = pd.DataFrame(index=dataset.columns.index), set()
    for name, edges in _with_edges(asked, dataset.columns).items():
        values = named_values(dataset, name, "--subgroups")
        headings.add(heading := str(values.name))
        column = dataset.schema[heading]
        if edges and not column.holds_numbers:
            raise FoldwiseError(
                f'--subgroups: "{name}" holds {listed(column.categories, 3)}, which are no numbers, so it cannot be '
                "cut into bands. Make it a column of numbers, or give its name alone."
            )
        if edges or column.kind == "amount":
            numbers = column.numbers(dataset.columns[heading])
            values = _in_bands(numbers, edges or _quartiles(numbers[np.isfinite(numbers)]))
        table[name] = _with_gaps(values)
        if (count := table[name].nunique()) > MOST_SUBGROUPS:
            raise FoldwiseError(f'--subgroups: "{name}" has {count} values. Merge them into {MOST_SUBGROUPS} or fewer.')
    for name, it in dataset.schema.items():
        if it.named and it.role == "source" and name not in headings and 1 < len(it.categories) <= MOST_SUBGROUPS:
            table[name] = _with_gaps(dataset.values(name))
    return table


def _with_gaps(values: pd.Series) -> pd.Series:
    with_room = values if EMPTY in values.cat.categories else values.cat.add_categories([EMPTY])
    return with_room.fillna(EMPTY).cat.remove_unused_categories()


def _with_edges(asked: Sequence[str], columns: pd.DataFrame) -> dict[str, list[float]]:
    """A list of options is parted at every comma, so "age:40,65,sex" comes as "age:40", "65" and "sex"."""
    headings = {str(it).strip().casefold() for it in columns}
    pieces = [it.strip() for whole in asked for it in ([whole] if whole.casefold() in headings else whole.split(","))]
    found: dict[str, list[float]] = {}
    edges: list[float] = []
    for piece in filter(None, pieces):
        if edges and math.isfinite(number := _number(piece)):
            edges.append(number)
        elif piece.casefold() in headings or ":" not in piece:
            edges = found[piece] = []
        else:
            name, _, first = piece.rpartition(":")
            edges = found[name.strip()] = [_number(first)]
            if not math.isfinite(edges[0]):
                raise FoldwiseError(f'--subgroups: "{first}" is no number. Give bands as in age:40,65.')
    return {name: sorted(set(it)) for name, it in found.items()}


def _number(text: str) -> float:
    return float(pd.to_numeric(text.strip() or "?", errors="coerce"))


def _in_bands(numbers: Floats, edges: list[float]) -> pd.Series:
    """No band is named by the lowest or the highest value, which is one patient's."""
    names = [tr("All")]
    if edges:
        names = [f"<{edges[0]:g}", *(f"{low:g}–<{high:g}" for low, high in pairwise(edges)), f"≥{edges[-1]:g}"]
    codes = np.where(np.isnan(numbers), -1, np.digitize(numbers, edges))
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)))


def _quartiles(numbers: Floats) -> list[float]:
    """Where each quarter but the first starts."""
    tops = np.quantile(numbers, [0.25, 0.5, 0.75]) if len(numbers) else ()
    return sorted({float(f"{numbers[numbers > it].min():g}") for it in tops if it < numbers.max()})


@dataclass(frozen=True)
class Contrast:
    own: Estimate
    minus_others: Estimate


@dataclass(frozen=True)
class _Part:
    """One metric in some of the samples: for each row of weights, and for each question that it is a mean over."""

    each: list[Floats]
    scale: Callable[[], Scale]


def subset(target: Target, tested: Predictions, some: Array, *, apart: bool) -> Predictions:
    """Some of the samples, in a form in which every one of them counts towards an AUC.

    An AUC is a mean over the folds, and would lose those in which the subset lacks an answer. Then each score gives
    way to its rank among all that its model tested, which can be compared across folds. Sources are never mixed.
    """
    own = tested.take(some)
    if apart or len(own) == len(tested) or not any(map(_loses_a_fold, target.questions(own))):
        return own
    strata, ranks = target.strata(tested.truth)[0], np.empty(tested.scores.shape)
    for fold in (np.flatnonzero(tested.folds == it) for it in np.unique(tested.folds)):
        # As if every fold had the same mix of labels.
        weights = np.bincount(strata)[strata[fold]] / np.bincount(strata[fold])[strata[fold]]
        ranks[fold] = np.column_stack([_ranks(it, weights) for it in tested.scores[fold].T])
    return replace(own, scores=ranks[some], folds=0 * own.folds)


def _loses_a_fold(question: Question) -> bool:
    each = (question.present[question.folds == it] for it in np.unique(question.folds))
    return question.has_both_answers and any(it.all() or not it.any() for it in each)


def _ranks(scores: Floats, weights: Floats) -> Floats:
    """The share of the weight that lies lower. Ties count half."""
    level = np.unique(scores, return_inverse=True)[1]
    shares = np.bincount(level, weights) / weights.sum()
    return (shares.cumsum() - shares / 2)[level].round(12)


def contrasts(
    target: Target, tested: Predictions, questions: list[Question], draws: Draws, members: Flags, *, apart: bool
) -> dict[str, Contrast]:
    """A gap in a mean compares only the questions that both sides can answer."""
    ours, theirs = (_parts(target, tested, questions, draws, it, apart) for it in (members, ~members))
    inside, outside, found = draws.take(np.flatnonzero(members)), draws.take(np.flatnonzero(~members)), {}
    for name, own in ours.items():
        gap = Estimate(None, None, None)
        if other := theirs.get(name):
            # What either side cannot measure becomes NaN on both.
            pairs = [(a + 0 * b, b + 0 * a) for a, b in zip(own.each, other.each, strict=True)]
            first, second = (mean_of_defined(list(it)) for it in zip(*pairs, strict=True))
            both = inside.estimate(first, own.scale), outside.estimate(second, other.scale)
            gap = difference(*both, correlation(first, second))
        found[name] = Contrast(inside.estimate(mean_of_defined(own.each), own.scale), gap)
    return found


def _parts(
    target: Target, tested: Predictions, questions: list[Question], draws: Draws, members: Flags, apart: bool
) -> dict[str, _Part]:
    if not members.any():
        return {}
    these, found = subset(target, tested, members, apart=apart), {}
    measured = target.measure_over(these, draws.weights[:, members], apart=apart)
    for name in target.contrasted or (target.main,):
        each = [it for key, it in measured.items() if key.startswith(f"{name}/")] or [measured[name]]
        found[name] = _Part(each, partial(target.scale, name, these))
    asked = [it.take(members[it.at]) for it in questions]
    rates = [over_sources(decision_rates, it, draws.weights[:, it.at], apart=apart) for it in asked]
    for name in RATES if asked else ():
        defined = [it for it, own in zip(asked, rates, strict=True) if np.isfinite(own[name][0])]
        found[name] = _Part([it[name] for it in rates], partial(mean_scale, defined, name))
    return found
