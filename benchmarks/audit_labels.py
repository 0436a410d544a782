"""Finding flipped labels, beside cleanlab on the same features; and shortcuts, on true and on shuffled labels.

python benchmarks/audit_labels.py DATA [SET ...]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from real_data import DATA_HELP, embedded, shuffled_between_groups
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale

from foldwise.checks.shortcuts import find_shortcuts
from foldwise.evaluation.auditing import quick_task, quick_validation
from foldwise.jobs.tensors import Stages

FLIPPED, DRAWS, SHUFFLES = 0.05, 5, 20
LOGISTIC_STRENGTHS = (0.001, 0.01)


def flipped_labels(found):
    # Logistic regression is cleanlab's own default model. It gets the same folds, and the better of two strengths.
    points, rows = PCA(256, random_state=0).fit_transform(scale(found.embedding.features)), []
    for seed in range(DRAWS):
        flipped = np.random.default_rng(seed).permutation(len(found.labels)) < FLIPPED * len(found.labels)
        labels = np.where(flipped, 1 - found.labels, found.labels)
        task = replace(quick_task(found, seed), truth=labels)
        folds, tested = quick_validation(replace(found, labels=labels), task, Stages(), seed)
        doubts = task.target.doubts(tested)
        theirs = {"cleanlab, our probabilities": tested.probabilities}
        for strength in LOGISTIC_STRENGTHS:
            model, same_folds = LogisticRegression(C=strength, max_iter=500), PredefinedSplit(folds.names.astype(int))
            theirs[f"cleanlab, C={strength}"] = cross_val_predict(
                model, points, labels, cv=same_folds, method="predict_proba"
            )
        rows.append(
            {"foldwise": roc_auc_score(flipped, doubts.score)}
            | {name: roc_auc_score(flipped, -get_label_quality_scores(labels, it)) for name, it in theirs.items()}
            | {"flipped that are flagged": doubts.doubtful[flipped].mean()}
            | {"others that are flagged": doubts.doubtful[~flipped].mean()}
        )
    return pd.DataFrame(rows).mean().round(4).to_string()


def shortcuts(found):
    def search(labels):
        return find_shortcuts(found.dataset, found.embedding.previews, labels, found.units).found

    alarms = sum(bool(search(shuffled_between_groups(found.labels, found.units, it))) for it in range(SHUFFLES))
    named = ", ".join(f"{it.name} {it.auc:.2f}" for it in search(found.labels)) or "none"
    return f"shortcuts: {named}; with shuffled labels, an alarm in {alarms} of {SHUFFLES}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("names", nargs="*", default=["melanoma", "malaria", "lidc"])
    given = parser.parse_args()
    for name in given.names:
        found = embedded(given.data, name)
        print(f"\n{name}", shortcuts(found), flipped_labels(found) if name != "lidc" else "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
