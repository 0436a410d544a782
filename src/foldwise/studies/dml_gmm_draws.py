"""The claims of the DML-GMM study, over enough draws to settle them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, stats
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from foldwise.arrays import Flags, Floats, Ints
from foldwise.display.blocks import Section, Table
from foldwise.display.numbers import points
from foldwise.embeddings.metric import MetricNetwork
from foldwise.evaluation.splitter_trials import POOLED, TRIAL_COLUMNS, Draw, by_draw, make_draws, split_errors
from foldwise.jobs.progress import progress
from foldwise.jobs.workers import spread
from foldwise.splitters import SPLITTERS as ALL_SPLITTERS
from foldwise.stats.intervals import Estimate
from foldwise.stats.metrics import auc
from foldwise.stats.projection import distances, rbf
from foldwise.studies.contract import FAILED, HELD, NOISE, Claim, StudyContext, StudyResults
from foldwise.studies.datasets import Collection
from foldwise.studies.dml_gmm import CLAIMS, SPLITTERS
from foldwise.verbs.embed import embed
from foldwise.words import counted

FOLDS = 5
COLUMNS = 512  # more than a draw has samples, so the metric network can still memorise them
GAMMA = 0.5
PENALTIES = (1.0, 0.3, 0.1, 0.03)
MOST_SET_ASIDE = 1000

SETS = ("ham10000", "malaria", "lidc")
ARMS = SPLITTERS | {"dml-gmm": "everyday dml-gmm (ours)", "stratified": "equal class counts alone"}
DRAWS = 300
DRAW_SIZE = 300
MOST_SAMPLES = 4000
LEVEL = 0.99  # there are twelve claims
WORTHWHILE_RATIO = 0.8
WORTHWHILE_GAIN = 0.005
JUDGED = (
    "Each figure is paired by draw and averaged over the data sets, with a 99 % interval because the claims are many. "
    "A claim held if its whole interval is on the claimed side. It did not hold if the interval includes no "
    "difference or worse, and rules out a gain worth having: a fifth less variance, or half a point of accuracy."
)
CHOICES = (
    "Each draw takes whole patients from a data set and splits them. Every fold's model is scored on its own fold, "
    f"and on up to {MOST_SET_ASIDE:,} samples from the other patients. Variance is that of the five folds' scores.",
    "Each fold in turn tests, the next picks the model's penalty, and three train.",
    f"The splitters see the frozen features, projected at random to {COLUMNS} columns. The model sees all of them, "
    "standardised once over the whole data set without its labels.",
    "λ is 0.01 and the embedding has 16 columns. SBSS and DML-GMM share each draw's embedding.",
    "Our two splitters judge difficulty with a kernel ridge too, so they gain less with a model of another kind.",
    "Equal class counts alone can lift the folds' accuracy a little above the truth, and one arm shows by how much.",
    "The draws overlap, so the intervals speak of these data sets and not of all others.",
)


@dataclass(frozen=True)
class SamplePool:
    """A data set of two classes, with all that its draws can share worked out once."""

    projected: Floats  # what the splitters see
    kernel: Floats  # what the model under test sees
    positive: Flags
    units: Ints
    arms: tuple[str, ...]  # as --splitters names them
    epochs: int

    @classmethod
    def of(cls, features: Floats, positive: Flags, units: Ints, arms: tuple[str, ...], epochs: int) -> "SamplePool":
        projected = standard = StandardScaler().fit_transform(features).astype(np.float32)
        if standard.shape[1] > COLUMNS:
            projected = GaussianRandomProjection(COLUMNS, random_state=0).fit_transform(standard)
        return cls(projected, rbf(distances(standard, standard), GAMMA), positive, units, arms, epochs)


def try_arms(pool: SamplePool, draw: Draw) -> pd.DataFrame:
    """Rows as in trials.csv. Here the pooled score is the mean of the folds'."""
    aside = np.random.default_rng(draw.seed).permutation(draw.aside)[:MOST_SET_ASIDE]
    rows = np.concatenate([draw.rows, aside])
    kernel, positive = pool.kernel[draw.rows][:, rows], pool.positive[rows]
    records = []
    for arm, folds in _folds_of_each_arm(pool, draw):
        found = np.array([_test_fold(kernel, positive, folds, it) for it in range(FOLDS)])
        for fold, each in [*enumerate(found), (POOLED, found.mean(axis=0))]:
            records += [(draw.number, arm, str(fold), *it) for it in zip(("auc", "accuracy"), *each, strict=True)]
    return pd.DataFrame(records, columns=TRIAL_COLUMNS)


def _folds_of_each_arm(pool: SamplePool, draw: Draw) -> Iterator[tuple[str, Ints]]:
    """Arms with the same loss share one network, so that they differ in the splitter alone."""
    labels, seen = pool.positive[draw.rows], {"": pool.projected[draw.rows]}
    for arm in pool.arms:
        name, _, loss = arm.partition(":")
        if loss not in seen:
            network = MetricNetwork(loss=loss, epochs=pool.epochs, device="cpu", random_state=draw.seed)
            seen[loss] = network.fit_transform(seen[""], labels)
        splitter = ALL_SPLITTERS[name](FOLDS, random_state=draw.seed, embedder=FunctionTransformer() if loss else None)
        yield arm, splitter.assign(seen[loss], labels, pool.units[draw.rows])


def _test_fold(kernel: Floats, positive: Flags, folds: Ints, fold: int) -> list[tuple[float, float]]:
    """The AUC and accuracy of a fold's model, on its fold and on the samples set aside, which follow the draw's.

    Three folds train a kernel ridge, and the next one picks its penalty, as it would a network's stopping epoch.
    """
    test, validation = (np.flatnonzero(folds == it % FOLDS) for it in (fold, fold + 1))
    train = np.setdiff1d(np.arange(len(folds)), [*test, *validation])
    near, signs = kernel[train], np.where(positive, 1, -1).astype(np.float32)
    own, identity = near[:, train], np.eye(len(train), dtype=np.float32)
    duals = [linalg.cho_solve(linalg.cho_factor(own + it * identity), signs[train]) for it in PENALTIES]
    scores = min(np.array(duals) @ near, key=lambda it: np.square(it - signs)[validation].sum())
    return [
        (auc(positive[it], scores[it])[0], np.mean((scores[it] > 0) == positive[it]))
        for it in (test, slice(len(folds), None))
    ]


def paired_difference(ours: Sequence[Floats], theirs: Sequence[Floats], level: float = 0.95) -> Estimate:
    """The mean over the data sets of the difference between the methods' means."""
    return _mean_of_means([it[0] - it[1] for it in _pairs(ours, theirs)], level)


def paired_ratio(ours: Sequence[Floats], theirs: Sequence[Floats], level: float = 0.95) -> Estimate:
    """The geometric mean over the data sets of the ratio between the methods' means, by the delta method."""
    pairs = _pairs(ours, theirs)
    if not all(len(a) and a.mean() > 0 and b.mean() > 0 for a, b in pairs):
        return Estimate(None, None, None)
    logs = _mean_of_means([np.log(a.mean() / b.mean()) + a / a.mean() - b / b.mean() for a, b in pairs], level)
    return Estimate(*(None if it is None else float(np.exp(it)) for it in (logs.value, logs.low, logs.high)))


def _pairs(ours: Sequence[Floats], theirs: Sequence[Floats]) -> list[Floats]:
    """Without the draws in which either figure is undefined."""
    return [it[:, np.isfinite(it).all(axis=0)] for it in map(np.array, zip(ours, theirs, strict=True))]


def _mean_of_means(sets: list[Floats], level: float) -> Estimate:
    fewest = min(map(len, sets))
    value = float(np.mean([it.mean() for it in sets])) if fewest else None
    if value is None or fewest < 2:
        return Estimate(value, None, None)
    error = np.sqrt(sum(it.var(ddof=1) / len(it) for it in sets)) / len(sets)
    half = float(stats.t.ppf((1 + level) / 2, fewest - 1) * error)
    return Estimate(value, value - half, value + half)


def study(context: StudyContext) -> StudyResults:
    context.reductions += [
        "The model under test: kernel ridge on frozen features in place of a deep network.",
        "The metric network: two layers on frozen features in place of a deep network.",
    ]
    sets = [context.samples(name, min(len(it), MOST_SAMPLES)) for name, it in context.sets.items()]
    trials = {it.title: _trials(context, it) for it in sets}
    return StudyResults(
        claims=claims(trials),
        sections=[Section(title, [_table(it)]) for title, it in trials.items()],
        choices=CHOICES,
        judged=JUDGED,
        tables={"trials": pd.concat(trials, names=["set"]).reset_index(level="set")},
    )


def _trials(context: StudyContext, samples: Collection) -> pd.DataFrame:
    found, stages = embed(**samples.arguments, device=context.options.device), context.stages.within(samples.name)
    assert found.labels is not None
    size, epochs = min(DRAW_SIZE, len(found.labels) // 2), context.epochs("The metric network", 50)
    count = context.options.draws or DRAWS
    context.reductions.append(f"{samples.title}: {counted(count, 'draw')} of {size} samples in place of the whole set.")
    pool = SamplePool.of(found.features, found.labels == max(found.labels), found.groups, tuple(ARMS), epochs)
    draws = list(make_draws(pool.units, count, size, FOLDS, context.seed))
    pending = [it for it in draws if not stages.has(str(it.number))]
    with progress(f"Drawing from {samples.title}", len(pending)) as advance:
        for draw, table in zip(pending, spread(try_arms, pool, pending), strict=True):
            stages.write(str(draw.number), (table.to_dict("list"), {}))
            advance(1)
    return pd.concat(pd.DataFrame(stages.read(str(it.number))[0]) for it in draws)


def claims(trials: Mapping[str, pd.DataFrame]) -> list[Claim]:
    """Three readings of each: steadier folds, a higher score on them, and a model that really is better."""
    found = []
    for statement, arms in CLAIMS.items():
        ours, theirs = ([by_draw(_of(it, arm, "accuracy")) for it in trials.values()] for arm in arms)
        ratio = paired_ratio([it["variance"] for it in ours], [it["variance"] for it in theirs], LEVEL)
        outcome = settle(ratio, neutral=1, worthwhile=WORTHWHILE_RATIO)
        found.append(Claim(f"{statement}, in variance between folds", "no figure", _times(ratio), outcome))
        for column, where in (("score", "on the folds"), ("truth", "on other patients")):
            lead = paired_difference([it[column] for it in ours], [it[column] for it in theirs], LEVEL)
            said, outcome = points(lead, "+.2f", " points"), settle(lead, neutral=0, worthwhile=WORTHWHILE_GAIN)
            found.append(Claim(f"{statement}, in accuracy {where}", "no figure", said, outcome))
    return found


def settle(estimate: Estimate, *, neutral: float, worthwhile: float) -> str:
    if estimate.low is None or estimate.high is None:
        return NOISE
    # 0 is no difference, and 1 the least that is worth having.
    worst, best = sorted((it - neutral) / (worthwhile - neutral) for it in (estimate.low, estimate.high))
    return HELD if worst > 0 else FAILED if best < 1 else NOISE


def _table(trials: pd.DataFrame) -> Table:
    rows = []
    for metric, title in (("accuracy", "accuracy"), ("auc", "AUC")):
        random = by_draw(_of(trials, "random", metric))["variance"]
        for arm, name in ARMS.items():
            own = _of(trials, arm, metric)
            errors, ratio = split_errors(own), paired_ratio([by_draw(own)["variance"]], [random])
            variance = points(errors.fold_variance, scale=100**2)
            rows.append([title, name, variance, _times(ratio), points(errors.bias, "+.2f"), points(errors.truth)])
    explained = (
        "Variance is in squared points, and the rest in points, with 95 % intervals. Bias is a fold's score less its "
        "model's score on other patients, which is the true score."
    )
    return Table(["Score", "Splitter", "Variance", "Against random", "Bias", "True score"], rows, explained)


def _of(trials: pd.DataFrame, arm: str, metric: str) -> pd.DataFrame:
    return trials[(trials["splitter"] == arm) & (trials["metric"] == metric)]


def _times(ratio: Estimate) -> str:
    return points(ratio, ".2f", "×", scale=1)
