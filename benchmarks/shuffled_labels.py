"""Labels shuffled between whole groups must score at chance, and a split that ignores groups must not.

python benchmarks/shuffled_labels.py DATA [SET] [--leaky]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import DATA_HELP, SETS, default_task, embedded, shuffled_between_groups

from foldwise.evaluation.cross_validation import cross_validate
from foldwise.options.split import SplitOptions
from foldwise.splitters import assign_folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("name", nargs="?", default="melanoma", choices=SETS)
    parser.add_argument("--shuffles", type=int, default=20)
    parser.add_argument("--leaky", action="store_true", help="also try a split that ignores groups")
    given = parser.parse_args()
    found = embedded(given.data, given.name)
    task, target, features = default_task(found), found.dataset.target, found.embedding.for_splitting()
    arms = ("grouped", task.units, "balanced"), ("ungrouped", np.arange(len(task.units)), "random")
    for name, units, splitter in arms[: 1 + given.leaky]:
        scores = []
        for seed in range(given.shuffles):
            truth, options = shuffled_between_groups(task.truth, task.units, seed), SplitOptions(splitter=splitter)
            strata, also = target.strata(truth)[0], target.balanced_on(truth)
            folds = assign_folds(features, strata, units, options, seed=seed, columns=pd.DataFrame(), also=also)
            tested = cross_validate(replace(task, truth=truth, units=units), folds).predictions
            scores.append(target.measure(tested, np.ones((1, len(tested))))[target.main][0])
        metric = target.metrics[target.main]
        spread = f"{np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"
        print(f"{name}: {metric.title} {spread}, where chance is {metric.chance}", flush=True)


if __name__ == "__main__":
    main()
