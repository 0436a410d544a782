"""`balanced` against scikit-learn's StratifiedGroupKFold, judged on set-aside data, and the coverage of intervals.

python benchmarks/splitter_truth.py DATA melanoma --draws 300
python benchmarks/splitter_truth.py DATA melanoma --draws 200 --size 100 --shuffled
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from real_data import DATA_HELP, SETS, default_task, shuffled_between_groups, surveyed
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from splitter_coverage import coverage

from foldwise.arrays import Floats
from foldwise.embeddings.metric import MetricNetwork
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.splitter_trials import Draw, make_draws, try_splitter
from foldwise.models.contract import Fit, TrainingPart
from foldwise.options.split import SplitOptions
from foldwise.splitters import deal
from foldwise.splitters.folds import Folds
from foldwise.splitters.references import REFERENCES, SCIKIT_LEARN, reference_folds
from foldwise.stats.split_errors import split_errors

FOLDS = 5
PROBE = "probe"


@dataclass(frozen=True)
class Logistic:
    """A learner and its head, for models that are unlike the splitter's pilot. Only their AUC is used."""

    model: LogisticRegression | None = None
    can_use_gpu = False

    def fit(self, block: Floats, part: TrainingPart) -> Fit:
        model = LogisticRegression(class_weight="balanced", max_iter=500).fit(block[part.rows], part.truth)
        return Fit(Logistic(model), part.rows[:0], np.empty(0))

    def scores(self, block: Floats) -> Floats:
        return self.model.predict_proba(block)


def folds_of(name: str, task: Task, features: Floats, draw: Draw) -> Folds:
    strata, also = task.target.strata(task.truth)[0], task.target.balanced_on(task.truth[draw.rows])
    if name in REFERENCES:
        return reference_folds(name, strata, task.units, FOLDS, draw.seed, draw.rows)
    drawn = features[draw.rows], strata[draw.rows], task.units[draw.rows], SplitOptions(splitter=name)
    embedder = MetricNetwork() if name == "dml-gmm" else None
    return deal(*drawn, seed=draw.seed, columns=pd.DataFrame(), embedder=embedder, also=also)


def principal_components(features: Floats) -> Floats:
    return PCA(64, random_state=0).fit_transform(StandardScaler().fit_transform(features)) / np.sqrt(features.shape[1])


def measure(
    draw: Draw, task: Task, features: Floats, splitters: list[str], others: dict[str, Floats], shuffled: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    if shuffled:
        task = replace(task, truth=shuffled_between_groups(task.truth, task.units, draw.seed))
        draw = replace(draw, aside=draw.aside[:20])
        one_each = draw.rows[np.unique(task.units[draw.rows], return_index=True)[1]]
        if np.bincount(task.truth[one_each], minlength=2).min() < 3:
            return pd.DataFrame(), None  # few groups can nearly all get one label
    tasks = {PROBE: task} | {it: replace(task, learners={it: Logistic()}, inputs=others) for it in others}
    dealt = {name: folds_of(name, task, features, draw) for name in splitters}
    tried = {
        (model, name): try_splitter(draw, name, lambda *_, folds=folds: folds, own)
        for model, own in tasks.items()
        for name, folds in dealt.items()
    }
    trials = pd.concat(it.table.assign(model=model) for (model, _), it in tried.items())
    first = tried[PROBE, splitters[0]]
    if shuffled:
        found = task.target.estimate(first.tested)["auc"]
        return trials.assign(truth=0.5), pd.DataFrame({"metric": ["auc"], "covered": found.low <= 0.5 <= found.high})
    return trials, coverage(task.target, first.tested, first.aside, draw.seed)


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """In points of the main metric, with 90 % intervals."""
    rows = {}
    for key, each in trials[trials["metric"] == trials["metric"].iloc[0]].groupby(["model", "splitter"]):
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

    found, others = surveyed(given.data, given.name), {}
    if given.other_models:
        others["logistic on features"] = principal_components(found.embedding.features)
        others["logistic on pixels"] = principal_components(
            surveyed(given.data, given.name, "pixels").embedding.features
        )
    draws = make_draws(found.units, given.draws, given.size, FOLDS, given.seed)
    work = partial(
        measure,
        task=default_task(found),
        features=found.embedding.for_splitting(),
        splitters=given.splitters.split(","),
        others=others,
        shuffled=given.shuffled,
    )
    trials, covered = zip(*Parallel(-1)(delayed(work)(draw) for draw in draws), strict=True)
    print(summarise(pd.concat(trials)).round(2).to_string())
    print(pd.concat(covered).groupby("metric").mean().round(3).to_string())


if __name__ == "__main__":
    main()
