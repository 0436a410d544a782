"""The real data sets that the benchmarks share, with features from the product."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.checks.survey import Survey, survey
from foldwise.data import read_dataset
from foldwise.models.contract import Learner
from foldwise.models.learners import probe_learner
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions

# The images' folder, the table, its label column and its group column.
SETS = {
    "melanoma": ("ham10000/images", "ham10000/mel-nv-2000.csv", "dx", "lesion_id"),
    "lidc": ("lidc/nodules", "lidc/labels.csv", "label", "patient"),
    "malaria": ("malaria/cells", "malaria/labels.csv", "label", "patient"),
    "ham10000": ("ham10000/images", "ham10000/metadata.csv", "dx", "lesion_id"),
}
DATA_HELP = "the folder that holds ham10000/, lidc/ and malaria/"


@dataclass(frozen=True)
class Samples:
    features: Floats
    labels: Ints
    units: Ints
    learner: Learner
    for_splitting: Floats


def surveyed(root: Path, name: str, backbone: str | None = None) -> Survey:
    folder, table, label, group = SETS[name]
    dataset = read_dataset(root / folder, DataOptions(labels=root / table, label=label, group=group))
    return survey(dataset, FeatureOptions(backbone))


def load(root: Path, name: str, backbone: str | None = None) -> Samples:
    found = surveyed(root, name, backbone)
    embedding = found.embedding
    return Samples(
        embedding.features, found.labels, found.units, probe_learner(embedding, 0), embedding.for_splitting()
    )


def shuffled_between_groups(labels: Ints, units: Ints, seed: int) -> Ints:
    """Each group gives one of its labels to a random group, which takes it for all of its samples."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(labels))
    one_each = labels[order[np.unique(units[order], return_index=True)[1]]]
    return random.permutation(one_each)[np.unique(units, return_inverse=True)[1]]
