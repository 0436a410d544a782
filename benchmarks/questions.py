"""Each real data set, with the question that it was collected to answer."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from real_data import SETS, TARGETS
from sklearn import metrics

from foldwise.options.verbs import Run

COMMON = 50  # images with a finding, for it to count in the mean AUC
KEYS = {"AUC": "auc", "mean AUC": "auc", "error in mm": "mae", "mean error": "mae"}


@dataclass(frozen=True)
class Question:
    images: str
    table: str
    metric: str
    keywords: dict = field(default_factory=dict)

    @property
    def metric_key(self) -> str:
        return KEYS.get(self.metric, self.metric.replace(" ", "_"))

    def request(self, root: Path) -> Run:
        return Run(root / self.images, labels=root / self.table, out="unused", **self.keywords)

    def words(self, root: Path) -> list:
        flags = ((f"--{name.replace('_', '-')}", it) for name, it in self.keywords.items())
        return [root / self.images, "--labels", root / self.table, *(word for flag in flags for word in flag)]


def _shared(name, metric, **more):
    images, table, label, group = SETS[name]
    target = {"target": TARGETS[name]} if name in TARGETS else {}
    return Question(images, table, metric, {"label": label, "group": group} | target | more)


_BREAST = "breast-us/images", "breast-us/clinical.xlsx", "AUC"
_TUMOURS = {"id": "Image_filename", "label": "Classification", "classes": "benign,malignant", "group": "none"}
_HEARTS = {"label": "diagnosis", "case": "patient", "view_pattern": "E[DS]", "masks": "auto"}
QUESTIONS = {
    "knee": _shared("knee", "kappa"),
    "chest": _shared("chest", "mean AUC"),
    "fetal-head": _shared("fetal-head", "error in mm", clinical="pixel_mm"),
    "breast": Question(*_BREAST, _TUMOURS),
    "breast-masks": Question(*_BREAST, _TUMOURS | {"masks": "Mask_tumor_filename"}),
    "heart": Question("heart/scans", "heart/labels.csv", "accuracy", _HEARTS),
    "melanoma": _shared("melanoma", "AUC"),
    "malaria": _shared("malaria", "AUC"),
    "lidc": _shared("lidc", "AUC"),
    "ham10000": _shared("ham10000", "balanced accuracy"),
}


def score(metric, table, all_labels):
    """Of a table with the columns of predictions.csv, by scikit-learn. AUC is a mean over the table's folds."""
    labels, predicted = table["label"], table["predicted"]

    def auc(name):
        has = labels.str.split("|").map(lambda it: name in it)
        folds = (rows for _, rows in table.groupby("fold"))
        return np.mean([metrics.roc_auc_score(has[it.index], it[f"score_{name}"].astype(float)) for it in folds])

    counts = all_labels[all_labels != ""].str.split("|").explode().value_counts()
    return {
        "AUC": lambda: auc(counts.index[0]),
        "mean AUC": lambda: np.mean([auc(it) for it in counts.index[counts >= COMMON]]),
        "kappa": lambda: metrics.cohen_kappa_score(labels.astype(int), predicted.astype(int), weights="quadratic"),
        "error in mm": lambda: metrics.mean_absolute_error(labels.astype(float), predicted.astype(float)),
        "mean error": lambda: metrics.mean_absolute_error(labels.astype(float), predicted.astype(float)),
        "accuracy": lambda: metrics.accuracy_score(labels, predicted),
        "balanced accuracy": lambda: metrics.balanced_accuracy_score(labels, predicted),
    }[metric]()
