"""Splitters judged on set-aside data, each against the last one named, and the coverage of intervals.

python benchmarks/splitter_truth.py DATA melanoma --draws 300
python benchmarks/splitter_truth.py DATA melanoma --draws 200 --size 100 --shuffled
python benchmarks/splitter_truth.py DATA knee --splitters dml-gmm,dml-gmm:centre,random --quick
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from real_data import DATA_HELP, SETS, default_task, embedded, shuffled_between_groups
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from splitter_coverage import coverage

from foldwise.arrays import Floats
from foldwise.display.numbers import points
from foldwise.embeddings.metric import MetricNetwork
from foldwise.evaluation.auditing import quick_task
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.splitter_trials import Draw, by_draw, make_draws, split_errors, try_splitter
from foldwise.models.contract import Fit, TrainingPart
from foldwise.options.split import SplitOptions
from foldwise.splitters import assign_folds
from foldwise.splitters.folds import Folds
from foldwise.splitters.registry import outcomes_of
from foldwise.splitters.sampling import REFERENCES, SCIKIT_LEARN, reference_folds
from foldwise.studies.dml_gmm_draws import paired_difference, paired_ratio
from foldwise.targets.contract import Target

FOLDS = 5
PROBE = "probe"
QUICK_SET_ASIDE = 300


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
    strata, truth = task.target.strata(task.truth)[0], task.truth[draw.rows]
    if name in REFERENCES:
        return reference_folds(name, strata, task.units, FOLDS, draw.seed, draw.rows)
    name, _, loss = name.partition(":")
    drawn = features[draw.rows], strata[draw.rows], task.units[draw.rows], SplitOptions(splitter=name)
    labels = {"also": task.target.balanced_on(truth), "outcomes": outcomes_of(task.target, truth)}
    embedder = MetricNetwork(loss=loss) if loss else None
    return assign_folds(*drawn, seed=draw.seed, columns=pd.DataFrame(), embedder=embedder, **labels)


def principal_components(features: Floats) -> Floats:
    return PCA(64, random_state=0).fit_transform(StandardScaler().fit_transform(features)) / np.sqrt(features.shape[1])


def measure(
    draw: Draw, task: Task, features: Floats, others: dict[str, Floats], given: argparse.Namespace
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    splitters, shuffled = given.splitters.split(","), given.shuffled
    if given.quick:
        draw = replace(draw, aside=np.random.default_rng(draw.seed).permutation(draw.aside)[:QUICK_SET_ASIDE])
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
    return trials, None if given.quick else coverage(task.target, first.tested, first.aside, draw.seed)


def summarise(trials: pd.DataFrame, target: Target, reference: str) -> pd.DataFrame:
    """Scores are in points, and intervals are 95 %. The added bias and the ratio are against `reference`."""
    rows, each_arm = {}, trials.groupby(["metric", "model", "splitter"], sort=False)
    for (metric, model, splitter), each in each_arm:
        errors, scale = split_errors(each), 100 ** target.metrics[metric].is_score
        ours, theirs = by_draw(each), by_draw(each_arm.get_group((metric, model, reference)))
        added = paired_difference(*([it["score"] - it["truth"]] for it in (ours, theirs)))
        rows[metric, model, splitter] = {
            "draws": len(ours),
            "truth": scale * errors.truth.value,
            "bias": points(errors.bias, "+.2f", scale=scale),
            "added bias": points(added, "+.2f", scale=scale),
            "pooled bias": points(errors.pooled_bias, "+.2f", scale=scale),
            "fold RMS": scale * errors.fold_error.value,
            "pooled RMS": scale * errors.pooled_error.value,
            "variance": scale**2 * errors.fold_variance.value,
            "variance ratio": points(paired_ratio([ours["variance"]], [theirs["variance"]]), ".2f", scale=1),
        }
    return pd.DataFrame.from_dict(rows, orient="index").sort_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument("--splitters", default=f"balanced,{SCIKIT_LEARN}", help="coverage is for the first")
    parser.add_argument("--other-models", action="store_true", help="also test models that are unlike the pilot")
    parser.add_argument("--shuffled", action="store_true", help="shuffle the labels between groups in each draw")
    parser.add_argument("--quick", action="store_true", help="an untuned model, less set aside, and no coverage")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    found, others = embedded(given.data, given.name), {}
    if given.other_models:
        others["logistic on features"] = principal_components(found.embedding.features)
        others["logistic on pixels"] = principal_components(
            embedded(given.data, given.name, "pixels").embedding.features
        )
    draws = make_draws(found.units, given.draws, given.size, FOLDS, given.seed)
    task = quick_task(found, given.seed) if given.quick else default_task(found)
    work = partial(measure, task=task, features=found.embedding.for_splitting(), others=others, given=given)
    trials, covered = zip(*Parallel(-1)(delayed(work)(draw) for draw in draws), strict=True)
    print(summarise(pd.concat(trials), task.target, given.splitters.split(",")[-1]).to_string(float_format="%.4g"))
    if any(it is not None for it in covered):
        print(pd.concat(covered).groupby("metric").mean().round(3).to_string())


if __name__ == "__main__":
    main()
