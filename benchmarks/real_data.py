"""The real data sets that the benchmarks share, with features from the product."""

from pathlib import Path

import numpy as np

from foldwise.arrays import Array, Ints
from foldwise.data import read_dataset
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.survey import EmbeddedDataset, embed_dataset
from foldwise.evaluation.tasks import task_of
from foldwise.models.learners import PROBE, ModelChoice
from foldwise.options.data import DataOptions
from foldwise.options.training import TrainingOptions
from foldwise.options.verbs import Embed

# The images' folder, the table, its label column and its group column.
SETS = {
    "melanoma": ("ham10000/images", "ham10000/mel-nv-2000.csv", "dx", "lesion_id"),
    "lidc": ("lidc/nodules", "lidc/labels.csv", "label", "patient"),
    "malaria": ("malaria/cells", "malaria/labels.csv", "label", "patient"),
    "ham10000": ("ham10000/images", "ham10000/metadata.csv", "dx", "lesion_id"),
    "knee": ("knee/images", "knee/labels.csv", "grade", "patient"),
    "chest": ("chest/images", "chest/labels.csv", "Finding Labels", "Patient ID"),
    "fetal-head": ("fetal-head/images", "fetal-head/labels.csv", "circumference_mm", "exam"),
}
TARGETS = {"knee": "grades", "fetal-head": "values"}
DATA_HELP = "the folder that holds ham10000/, lidc/, malaria/ and the other sets"


def embedded(root: Path, name: str, backbone: str | None = None) -> EmbeddedDataset:
    folder, table, label, group = SETS[name]
    request = Embed(
        root / folder, labels=root / table, label=label, group=group, target=TARGETS.get(name), backbone=backbone
    )
    return embed_dataset(read_dataset(request.data, request[DataOptions]), request)


def default_task(found: EmbeddedDataset) -> Task:
    return task_of(ModelChoice(PROBE, TrainingOptions()), found, Path())


def shuffled_between_groups(labels: Array, units: Ints, seed: int) -> Array:
    """Each group gives one of its labels to a random group, which takes it for all of its samples."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(labels))
    one_each = labels[order[np.unique(units[order], return_index=True)[1]]]
    return random.permutation(one_each)[np.unique(units, return_inverse=True)[1]]
