"""Labels shuffled between whole groups must score at chance, and a split that ignores groups must not.

python benchmarks/shuffled_labels.py DATA
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import load, shuffled_between_groups

from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.options.split import SplitOptions
from foldwise.splitters import deal
from foldwise.stats.metrics import macro_auc

CHANCE = (0.48, 0.52)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds ham10000/")
    parser.add_argument("--shuffles", type=int, default=20)
    arguments = parser.parse_args()
    samples = load(arguments.data, "melanoma")
    arms = ("grouped", samples.units, "balanced"), ("ungrouped", np.arange(len(samples.units)), "random")
    for name, units, splitter in arms:
        aucs = []
        for seed in range(arguments.shuffles):
            labels = shuffled_between_groups(samples.labels, samples.units, seed)
            folds = deal(
                samples.for_splitting, labels, units, SplitOptions(splitter), seed=seed, columns=pd.DataFrame()
            )
            tested = cross_validate(Task(samples.learner, labels, units, 2), folds).predictions
            aucs.append(macro_auc(tested.labels, tested.scores))
        verdict = "at chance" if CHANCE[0] <= np.mean(aucs) <= CHANCE[1] else "NOT at chance"
        print(f"{name}: mean AUC {np.mean(aucs):.3f} ({min(aucs):.3f} to {max(aucs):.3f}), {verdict}", flush=True)


if __name__ == "__main__":
    main()
