"""The README's scores, on subsets that take seconds. A smaller set scores lower, so each has its own floor."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldwise.data import read_dataset
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.evaluation.splitting import make_folds
from foldwise.evaluation.survey import embed_dataset
from foldwise.evaluation.tasks import task_of
from foldwise.models.learners import PROBE, ModelChoice
from foldwise.options.data import DataOptions
from foldwise.options.split import SplitOptions
from foldwise.options.training import TrainingOptions
from foldwise.options.verbs import Run

ROWS = 100
TUMOURS = {"id": "Image_filename", "label": "Classification", "classes": "benign,malignant", "group": "none"}
HEADS = {"label": "circumference_mm", "group": "exam", "target": "values", "clinical": "pixel_mm"}
SETS = {
    "melanoma": ("ham10000/images", "ham10000/mel-nv-2000.csv", {"label": "dx", "group": "lesion_id"}),
    "breast": ("breast-us/images", "breast-us/clinical.xlsx", TUMOURS),
    "chest": ("chest/images", "chest/labels.csv", {"label": "Finding Labels", "group": "Patient ID"}),
    "knee": ("knee/images", "knee/labels.csv", {"label": "grade", "group": "patient", "target": "grades"}),
    "fetal-head": ("fetal-head/images", "fetal-head/labels.csv", HEADS),
    "lidc": ("lidc/nodules", "lidc/labels.csv", {"label": "label", "group": "patient"}),
}
# As measured, and the room for another processor's rounding.
SCORES = {
    "melanoma": (0.912, 0.02),
    "breast": (0.715, 0.02),
    "chest": (0.650, 0.02),
    "knee": (0.400, 0.04),
    "fetal-head": (14.8, 1.5),
    "lidc": (0.909, 0.02),
}


@pytest.mark.parametrize("name", SETS)
def test_a_subset_scores_no_worse_than_it_did(name, real_data, monkeypatch):
    if name != "breast":  # as in the whole set, grey pictures go through fewer blocks
        monkeypatch.setattr("foldwise.embeddings.backbones.MANY_PICTURES", 0)
    images, file, keywords = SETS[name]
    table = pd.read_excel(real_data / file, engine="calamine") if name == "breast" else pd.read_csv(real_data / file)
    request = Run(real_data / images, labels=table.sample(ROWS, random_state=0), out="unused", **keywords)
    embedded = embed_dataset(read_dataset(request.data, request[DataOptions]), request)
    task = task_of(ModelChoice(PROBE, TrainingOptions()), embedded, Path())
    folds = make_folds(embedded, SplitOptions(splitter="stratified", folds=3), 0, "cpu", Path())
    tested, target = cross_validate(task, folds).predictions, task.target
    score, (measured, room) = (
        target.measure(tested, np.ones((1, len(tested))))["mae" if target.is_amount else target.main][0],
        SCORES[name],
    )
    assert score <= measured + room if target.is_amount else score >= measured - room, score
