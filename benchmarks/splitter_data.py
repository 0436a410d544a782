"""The real data sets that the splitter benchmarks share, with features from the product."""

from dataclasses import dataclass
from pathlib import Path

from foldwise.api.survey import survey
from foldwise.core.arrays import Floats, Ints
from foldwise.core.data_options import DataOptions
from foldwise.core.options import FeatureOptions
from foldwise.data import read_dataset

# The images' folder, the table, its label column and its group column.
SETS = {
    "melanoma": ("ham10000/images", "ham10000/mel-nv-2000.csv", "dx", "lesion_id"),
    "lidc": ("lidc/nodules", "lidc/labels.csv", "label", "patient"),
    "malaria": ("malaria/cells", "malaria/labels.csv", "label", "patient"),
    "ham10000": ("ham10000/images", "ham10000/metadata.csv", "dx", "lesion_id"),
}


@dataclass(frozen=True)
class Samples:
    features: Floats
    labels: Ints
    units: Ints


def load(root: Path, name: str, backbone: str | None = None) -> Samples:
    folder, table, label, group = SETS[name]
    dataset = read_dataset(root / folder, DataOptions(labels=root / table, label=label, group=group))
    surveyed = survey(dataset, FeatureOptions(backbone))
    return Samples(surveyed.embedding.features, surveyed.labels, surveyed.units)
