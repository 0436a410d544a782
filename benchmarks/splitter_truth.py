"""`balanced` against scikit-learn's StratifiedGroupKFold, judged on set-aside data, and the coverage of intervals.

python benchmarks/splitter_truth.py DATA melanoma --draws 300
python benchmarks/splitter_truth.py DATA melanoma --draws 200 --size 100 --shuffled
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from real_data import DATA_HELP, SETS, Samples, load, shuffled_between_groups
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from splitter_coverage import as_predictions, coverage

from foldwise.arrays import Floats, Ints
from foldwise.embeddings.metric import MetricNetwork
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.splitter_trials import Draw, Predict, make_draws, try_splitter
from foldwise.models.classifier import Answers
from foldwise.options.split import SplitOptions
from foldwise.splitters import deal
from foldwise.splitters.folds import Folds
from foldwise.splitters.references import REFERENCES, SCIKIT_LEARN, reference_folds
from foldwise.stats.intervals import estimate_metrics
from foldwise.stats.split_errors import split_errors

FOLDS = 5
PROBE = "probe"


def folds_of(name: str, samples: Samples, draw: Draw) -> Folds:
    if name in REFERENCES:
        return reference_folds(name, samples.labels, samples.units, FOLDS, draw.seed, draw.rows)
    drawn = samples.for_splitting[draw.rows], samples.labels[draw.rows], samples.units[draw.rows]
    embedder = MetricNetwork() if name == "dml-gmm" else None
    return deal(*drawn, SplitOptions(name), seed=draw.seed, columns=pd.DataFrame(), embedder=embedder)


def train_probe(samples: Samples, log: list[Answers], rows: Ints, _: Ints | None) -> Predict:
    task = Task(
        samples.learner,
        samples.labels,
        samples.units,
        samples.labels.max() + 1,
    )
    classifier = task.train("draw", rows)

    def predict(rows: Ints) -> tuple[Floats, Ints]:
        log.append(classifier.answer(samples.learner.inputs[rows]))
        return log[-1].scores, log[-1].predicted

    return predict


def train_logistic(points: Floats, labels: Ints, rows: Ints, _: Ints | None) -> Predict:
    model = LogisticRegression(class_weight="balanced", max_iter=500).fit(points[rows], labels[rows])
    return lambda it: (model.predict_proba(points[it]), model.predict(points[it]))


def principal_components(features: Floats) -> Floats:
    return PCA(64, random_state=0).fit_transform(StandardScaler().fit_transform(features)) / np.sqrt(features.shape[1])


def measure(
    draw: Draw, samples: Samples, splitters: list[str], others: dict[str, Floats], shuffled: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    if shuffled:
        samples = replace(samples, labels=shuffled_between_groups(samples.labels, samples.units, draw.seed))
        draw = replace(draw, aside=draw.aside[:20])
        one_each = draw.rows[np.unique(samples.units[draw.rows], return_index=True)[1]]
        if np.bincount(samples.labels[one_each], minlength=2).min() < 3:
            return pd.DataFrame(), None  # few groups can nearly all get one label
    dealt = {name: folds_of(name, samples, draw) for name in splitters}
    replay = {name: lambda *_, folds=folds: folds for name, folds in dealt.items()}
    log: list[Answers] = []
    trainers = {name: partial(train_logistic, points, samples.labels) for name, points in others.items()}
    trainers[PROBE] = partial(train_probe, samples, log)
    trials = pd.concat(
        try_splitter(draw, *splitter, train, samples.labels).table.assign(model=name)
        for name, train in trainers.items()
        for splitter in replay.items()
    )

    # The first splitter's models answered, in turn, for their own fold and for the set-aside data.
    rows = draw.rows[np.concatenate([it.test for it in dealt[splitters[0]].rounds()])]
    tested = as_predictions(log[: 2 * FOLDS : 2], samples.labels[rows], samples.units[rows])
    if shuffled:
        found = estimate_metrics(tested)["auc"]
        return trials.assign(truth=0.5), pd.DataFrame({"metric": ["auc"], "covered": found.low <= 0.5 <= found.high})
    aside = [
        as_predictions([it], samples.labels[draw.aside], samples.units[draw.aside]) for it in log[1 : 2 * FOLDS : 2]
    ]
    return trials, coverage(tested, aside, draw.seed)


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """In points of AUC, with 90 % intervals."""
    rows = {}
    for key, each in trials[trials["metric"] == "auc"].groupby(["model", "splitter"]):
        errors = split_errors(each, level=0.9)
        rows[key] = {
            "draws": each["draw"].nunique(),
            "truth": 100 * errors.truth.value,
            **{f"bias {end}": 100 * it for end, it in vars(errors.bias).items()},
            **{f"pooled bias {end}": 100 * it for end, it in vars(errors.pooled_bias).items()},
            "fold RMS": 100 * errors.fold_error.value,
            "pooled RMS": 100 * errors.pooled_error.value,
            "variance": 100**2 * errors.fold_variance.value,
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    if SCIKIT_LEARN in set(trials["splitter"]):
        for name in ("fold RMS", "variance"):
            table[f"{name} ratio"] = table[name].div(table[name].xs(SCIKIT_LEARN, level=1), level=0)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument("--splitters", default=f"balanced,{SCIKIT_LEARN}", help="coverage is for the first")
    parser.add_argument("--other-models", action="store_true", help="also test models that are unlike the pilot")
    parser.add_argument("--shuffled", action="store_true", help="shuffle the labels between groups in each draw")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    samples, others = load(given.data, given.name), {}
    if given.other_models:
        others["logistic on features"] = principal_components(samples.features)
        others["logistic on pixels"] = principal_components(load(given.data, given.name, "pixels").features)
    draws = make_draws(samples.units, given.draws, given.size, FOLDS, given.seed)
    work = partial(
        measure, samples=samples, splitters=given.splitters.split(","), others=others, shuffled=given.shuffled
    )
    trials, covered = zip(*Parallel(-1)(delayed(work)(draw) for draw in draws), strict=True)
    print(summarise(pd.concat(trials)).round(2).to_string())
    print(pd.concat(covered).groupby("metric").mean().round(3).to_string())


if __name__ == "__main__":
    main()
