"""Time to an event: scores on the head and neck set, what chance gives, how often intervals hold, and the cost.

python benchmarks/survival.py DATA OUT [real] [shuffled] [coverage] [large]
"""

import sys
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import foldwise
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.splitters.folds import Folds
from foldwise.stats.inner_folds import inner_folds
from foldwise.stats.intervals import Draws
from foldwise.targets.survival import Survival
from foldwise.targets.survival.appraisal import prognosis
from foldwise.targets.survival.estimators import Cox

CHART = ("age", "sex", "site", "t_stage", "n_stage", "hpv", "volume_ml")


def tuned_cox(table, folds):
    """lifelines on the same folds, with its penalty from five inner ones."""
    from lifelines import CoxPHFitter

    def score(train, test, penalty):
        train = train.loc[:, train.nunique() > 1]
        fitted = CoxPHFitter(penalizer=penalty).fit(train.fillna(train.mean()), "days", "died")
        return fitted.score(test[train.columns].fillna(train.mean()), "concordance_index")

    def outer(train, test):
        inner = inner_folds(train["died"].to_numpy(int), np.arange(len(train)), 0)
        each = {
            it: np.mean([score(train[inner != k], train[inner == k], it) for k in range(5)])
            for it in (0.01, 0.1, 1, 10)
        }
        return score(train, test, max(each, key=each.get))

    coded = pd.get_dummies(table[[*CHART, "days", "died"]], dtype=float)
    with warnings.catch_warnings(action="ignore"):
        return np.mean([outer(coded[folds != it], coded[folds == it]) for it in set(folds)])


def real(data, out):
    table = pd.read_csv(data / "labels.csv")

    def run(name, **options):
        start = time.process_time()
        result = foldwise.run(data / "images", labels=data / "labels.csv", group="none", out=out / name, **options)
        return result, time.process_time() - start

    run("warm-up", label="died", target="classes", seed=3)
    for seed in range(3):
        death = {"label": "died", "time": "days", "seed": seed}
        (images, cost), (both, _) = run(f"images-{seed}", **death), run(f"chart-{seed}", clinical=CHART, **death)
        usual = run(f"classes-{seed}", label="died", target="classes", seed=seed)[1]
        folds = both.folds.set_index("id")["fold"][table["id"] + ".png"].to_numpy()
        added = {name: round(it["value"], 3) for name, it in both.summary["added_value"].items()}
        print(f"seed {seed}: images {images.metrics['c_index'].value:.3f}, lifelines {tuned_cox(table, folds):.3f}")
        print(f"  {added}; {cost:.1f} s against {usual:.1f} s for classes", flush=True)


def validated(target, features, truth, seed):
    units = np.arange(len(truth))
    task = Task({"block": RidgeLearner()}, {"block": features.astype(np.float32)}, target, truth, units)
    folds = Folds(inner_folds(truth[:, 1].astype(int), units, seed).astype(str), "stratified")
    return task, cross_validate(task, folds).predictions


def shuffled(data, out, draws=200):
    features = foldwise.embed(data / "images").features
    truth, found = pd.read_csv(data / "labels.csv")[["days", "died"]].to_numpy(float), []
    for seed in range(draws):
        target = Survival(("died",), (1095,))
        tested = validated(target, features, np.random.default_rng(seed).permutation(truth), seed)[1]
        ratio = prognosis(tested, target.horizons, Draws.of(tested.units, cross_validated=True)).hazard_ratio
        found.append((target.measure(tested, np.ones((1, len(truth))))["c_index"][0], not ratio.low <= 1 <= ratio.high))
    print("shuffled: C {:.3f}, risk groups differ in {:.1%}".format(*np.mean(found, axis=0)), f"of {draws}", flush=True)


def simulated(count, end, random):
    features = random.normal(size=(count, 10))
    death, censoring = random.exponential(np.exp(-features[:, :3] @ [0.6, 0.4, 0.3])), random.uniform(0, end, count)
    return features, np.column_stack([np.minimum(death, censoring), death <= censoring])


def coverage(data, out, draws=200):
    """The truth is what the model that is fitted on all 300 scores on 10,000 new patients."""
    for end in (3.6, 1.4, 0.36):
        target, random, held = Survival(("died",), (end / 2,)), np.random.default_rng(0), []
        features, truth = simulated(10_000, end, random)
        for seed in range(draws):
            task, tested = validated(target, *simulated(300, end, random), seed)
            new = task.train("final", np.arange(300)).answer({"block": features}).tested(truth, np.arange(len(truth)))
            true = {name: it[0] for name, it in target.measure(new, np.ones((1, len(new)))).items()}
            true["hazard_ratio"], row = np.exp(Cox.fit(new.predicted[:, 1], truth).slope), {}
            for name, own in (("folds", tested), ("outside", new.take(random.choice(len(new), 300, replace=False)))):
                found = target.estimate(own, cross_validated=own is tested)
                found["hazard_ratio"] = prognosis(
                    own, target.horizons, Draws.of(own.units, cross_validated=own is tested)
                ).hazard_ratio
                row |= {(name, key): it.low is not None and it.low <= true[key] <= it.high for key, it in found.items()}
            held.append(row)
        print(f"{1 - truth[:, 1].mean():.0%} censored:", pd.DataFrame(held).mean().round(3).to_dict(), flush=True)


def large(data, out, count=100_000):
    target, start = Survival(("died",), (0.3, 0.7)), time.process_time()
    tested = validated(target, *simulated(count, 1.4, np.random.default_rng(0)), 0)[1]
    middle = time.process_time()
    tracemalloc.start()
    found = target.estimate(tested)
    target.appraise(tested, found, Draws.of(tested.units, cross_validated=True))
    print(f"{count:,}: {middle - start:.0f} s to train, {time.process_time() - middle:.0f} s to score,", end=" ")
    print(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most while scoring; {found['c_index']}")


if __name__ == "__main__":
    for part in (real, shuffled, coverage, large):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            part(Path(sys.argv[1]) / "head-neck", Path(sys.argv[2]))
