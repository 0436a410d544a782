"""The checks that `run` and `audit` share, and what a quick model shows the score to owe to leakage or the source."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from foldwise.arrays import Array, Floats, Ints
from foldwise.checks.audit import AuditResult, run_checks
from foldwise.checks.contract import AuditInput
from foldwise.embeddings.blocks import MAIN
from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.scorecard import Leakage, Scorecard, Sources
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.jobs.tensors import Stages
from foldwise.models.contract import Fit, TrainingPart
from foldwise.models.heads.ridge import QUICK_PENALTY, RidgeLearner
from foldwise.options.split import SplitOptions
from foldwise.splitters import assign_folds
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.intervals import Estimate, estimate
from foldwise.stats.metrics import ratio
from foldwise.stats.quadratic import Terms
from foldwise.stats.ridge import solve_known
from foldwise.targets.predictions import Predictions
from foldwise.words import later

SHARED_SAMPLES = 3000  # up to this many, one kernel serves every fit
ENOUGH_OF_A_UNIT = 60  # unless there are too few units

MOST_SOURCES_HELD_OUT = 8


def quick_task(embedded: EmbeddedDataset, seed: int) -> Task:
    dataset, learners = embedded.dataset, {MAIN: RidgeLearner(seed, quick=True)}
    return Task(learners, {MAIN: embedded.embedding.features}, dataset.target, dataset.truth, embedded.units)


def on_one_kernel(embedded: EmbeddedDataset, rows: Ints) -> Task:
    """The same for `rows` alone, and quicker. It scales them all together, which would hide a shift between sources."""
    dataset, features = embedded.dataset, embedded.embedding.features
    kernel = Terms.of(features, rows, embedded.units[rows], 0).expand(features[rows]).kernel()
    return Task({MAIN: _OnKernel()}, {MAIN: kernel}, dataset.target, dataset.truth[rows], embedded.units[rows])


def some_units(units: Ints, seed: int) -> Ints:
    """Few enough rows to share a kernel. Samples drawn singly would leave their patients' other samples behind."""
    if len(units) <= SHARED_SAMPLES:
        return np.arange(len(units))
    random = np.random.default_rng(seed)
    order = random.permutation(len(units))
    ranks = pd.Series(units[order]).groupby(units[order]).cumcount().to_numpy()
    order = order[ranks <= max(ENOUGH_OF_A_UNIT - 1, np.sort(ranks)[SHARED_SAMPLES - 1])]
    return np.sort(order[np.argsort(random.permutation(units.max() + 1)[units[order]])[:SHARED_SAMPLES]])


class _OnKernel:
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        targets, weights = part.target.design(part.truth)
        kernel = block[part.rows].take(part.rows, axis=1)
        dual, held_out = solve_known(kernel, targets, QUICK_PENALTY / weights, part.units)
        head: Any = _Weighed(part.rows, dual)  # it is never stored or explained
        return Fit(head, np.arange(len(held_out)), held_out)


@dataclass(frozen=True)
class _Weighed:
    rows: Ints
    dual: Floats

    def scores(self, block: Array) -> Floats:
        return np.asarray(block.take(self.rows, axis=1) @ self.dual.astype(np.float64))


def leakage_cost(task: Task, grouped: Predictions, seed: int) -> Leakage | None:
    """`grouped` is the cross-validation of `task`. None when a random fold cannot train."""
    names = np.empty(len(task.units), dtype=object)
    for fold, (_, test) in enumerate(KFold(grouped.folds.max() + 1, shuffle=True, random_state=seed).split(names)):
        names[test] = str(fold)
    leaky = Folds(names, "random", leaky=True)
    if not all(task.can_learn(it.train) for it in leaky.rounds()):
        return None
    # A user who ignores patients ignores them in calibration too.
    naive = replace(task, units=np.arange(len(task.units)))
    claimed = cross_validate(naive, leaky, title="Measuring what leakage would claim").predictions
    scorer = Scorer(task.target, True, seed)
    gain = scorer.estimate(replace(claimed, units=grouped.units, learnt=grouped.learnt), grouped)[
        task.target.leaks_into
    ]
    return Leakage(scorer.scores(grouped), scorer.scores(claimed), gain)


def source_scores(column: str, values: Array, tested: Predictions, probe: Task, scorer: Scorer) -> Sources:
    """`values` covers the data set."""
    names, sizes = np.unique(values[values != ""], return_counts=True)
    largest = np.sort(names[np.argsort(-sizes, kind="stable")[:MOST_SOURCES_HELD_OUT]])
    held_out = {}
    for name in largest:
        test = np.flatnonzero(values == name)
        split = Round(str(name), np.flatnonzero(~np.isin(probe.units, probe.units[test])), test)
        if probe.can_learn(split.train):
            answers = probe.test(probe.train(split.name, split.train), split)
            held_out[split.name] = replace(scorer, cross_validated=False).scores(answers)
    own = values[tested.rows]
    within = scorer.by_value(tested, pd.Categorical(own).set_categories(largest))
    return Sources(column, within_sources(tested, own, scorer), within, held_out)


def within_sources(tested: Predictions, sources: Array, scorer: Scorer) -> Estimate:
    """The main metric in each source, averaged by how many pairs of unlike labels the source holds."""
    target = scorer.target
    strata, members = target.strata(tested.truth)[0], [sources == it for it in np.unique(sources)]
    pairs = np.array([it.sum() ** 2 - (np.bincount(strata[it]) ** 2).sum() for it in members], dtype=np.float64)
    parts = [(scorer.subset(tested, it), it) for it in members]

    def measure(weights: Floats) -> dict[str, Floats]:
        each = np.column_stack([target.measure(own, weights[:, it])[target.main] for own, it in parts])
        return {target.main: ratio(np.nan_to_num(each) @ pairs, np.isfinite(each) @ pairs)}

    scale = partial(target.scale, tested=tested)
    return estimate(measure, scale, tested.units, cross_validated=scorer.cross_validated, seed=scorer.seed)[target.main]


@dataclass(frozen=True)
class Assessment:
    embedded: EmbeddedDataset
    audit: AuditResult
    folds: Folds | None  # of the quick model, if it was needed
    tested: Predictions | None  # every sample, unless none could be
    leakage: Leakage | None

    def added_to(self, card: Scorecard, tested: Predictions, scorer: Scorer, *, with_cells: bool) -> Scorecard:
        """With the cost of leakage, and the scores within the values of a source that gives the label away."""
        card, columns = replace(card, leakage=self.leakage), self.audit.shortcuts.sources
        if not columns or scorer.target.is_drawn or scorer.sources or tested.crossing.all():
            return card
        values = self.embedded.dataset.values(columns[0]).astype(object).fillna("").to_numpy(dtype=str)
        if not with_cells:  # they may be people's names
            values = np.where(values == "", "", np.char.mod("value %d", np.unique(values, return_inverse=True)[1] + 1))
        probe = quick_task(self.embedded, scorer.seed)
        return replace(card, sources=source_scores(columns[0], values, tested.counted, probe, scorer))


def assess(embedded: EmbeddedDataset, own: Predictions | None, stages: Stages, seed: int) -> Assessment:
    """`own` has an answer for every sample from the run's model. Without it, the quick model gives them."""
    dataset, embedding, units = embedded.dataset, embedded.embedding, embedded.units
    some = some_units(units, seed)
    is_whole, shared = len(some) == len(units), cache(partial(on_one_kernel, embedded, some))
    folds, tested = None, own
    if own is None:
        task = shared() if is_whole else quick_task(embedded, seed)
        folds, tested = quick_validation(embedded, task, stages.within("quick"), seed)
    answers = tested or later("it needs two labels that each come from several groups")
    audit = run_checks(AuditInput(dataset, embedding, embedded.labels, units, embedded.duplicates, answers, seed))
    leakage = None
    if tested and len(np.unique(units[some])) < len(some):
        grouped = tested if is_whole and not own else quick_validation(embedded, shared(), Stages(), seed, some)[1]
        leakage = leakage_cost(shared(), grouped, seed) if grouped else None
    return Assessment(embedded, audit, folds, tested, leakage)


def assess_outlined(embedded: EmbeddedDataset, own: Predictions | str, seed: int) -> Assessment:
    """No quick model outlines. `own` has every sample's outline, or says why there is none."""
    subject = AuditInput(
        embedded.dataset, embedded.embedding, embedded.labels, embedded.units, embedded.duplicates, own, seed
    )
    return Assessment(embedded, run_checks(subject), None, None if isinstance(own, str) else own, None)


def quick_validation(
    embedded: EmbeddedDataset, task: Task, stages: Stages, seed: int, rows: Ints | slice = slice(None)
) -> tuple[Folds | None, Predictions | None]:
    """`task` is of `rows`. Nothing, where its labels cannot be split and learnt."""
    options = SplitOptions(splitter="stratified", folds=min(5, max(2, len(np.unique(task.units)))))
    features = embedded.embedding.features[rows]
    with suppress(FoldwiseError):
        folds = assign_folds(features, embedded.labels[rows], task.units, options, seed=seed, columns=pd.DataFrame())
        return folds, cross_validate(task, folds, stages, "Checking with a quick model").predictions
    return None, None
