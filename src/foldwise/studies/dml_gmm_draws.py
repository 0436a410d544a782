"""The claims of the DML-GMM study, over enough draws to settle them."""

from collections.abc import Mapping

import pandas as pd

from foldwise.evaluation.splitter_trials import make_draws
from foldwise.jobs.progress import progress
from foldwise.jobs.workers import spread
from foldwise.report.blocks import Section, Table
from foldwise.report.numbers import points
from foldwise.stats.estimate import Estimate
from foldwise.stats.paired_draws import paired_difference, paired_ratio
from foldwise.stats.split_errors import by_draw, split_errors
from foldwise.studies.bench import Bench
from foldwise.studies.collection import Collection
from foldwise.studies.dml_gmm import CLAIMS, SPLITTERS
from foldwise.studies.findings import FAILED, HELD, NOISE, Claim, Findings
from foldwise.studies.quick_draws import COLUMNS, FOLDS, MOST_SET_ASIDE, Pool, try_arms
from foldwise.verbs.embed import embed
from foldwise.words import counted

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


def study(bench: Bench) -> Findings:
    bench.reductions += [
        "The model under test: kernel ridge on frozen features in place of a deep network.",
        "The metric network: two layers on frozen features in place of a deep network.",
    ]
    sets = [bench.samples(name, min(len(it), MOST_SAMPLES)) for name, it in bench.sets.items()]
    trials = {it.title: _trials(bench, it) for it in sets}
    return Findings(
        claims=claims(trials),
        sections=[Section(title, [_table(it)]) for title, it in trials.items()],
        choices=CHOICES,
        judged=JUDGED,
        tables={"trials": pd.concat(trials, names=["set"]).reset_index(level="set")},
    )


def _trials(bench: Bench, samples: Collection) -> pd.DataFrame:
    found, stages = embed(**samples.arguments, device=bench.options.device), bench.stages.within(samples.name)
    assert found.labels is not None
    size, epochs = min(DRAW_SIZE, len(found.labels) // 2), bench.epochs("The metric network", 50)
    count = bench.options.draws or DRAWS
    bench.reductions.append(f"{samples.title}: {counted(count, 'draw')} of {size} samples in place of the whole set.")
    pool = Pool.of(found.features, found.labels == max(found.labels), found.groups, tuple(ARMS), epochs)
    draws = list(make_draws(pool.units, count, size, FOLDS, bench.seed))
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
