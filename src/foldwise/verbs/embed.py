from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.data import read_dataset
from foldwise.data.dataset import Exclusion
from foldwise.evaluation.survey import embed_dataset
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Embed


@dataclass(frozen=True, repr=False)
class Features:
    """Each array has a row for each sample that could be read."""

    features: Floats
    ids: Array
    labels: Array | None
    groups: Ints  # patients and copies, merged: pass these to a splitter
    excluded: tuple[Exclusion, ...]

    def __repr__(self) -> str:
        samples, columns = self.features.shape
        return f"{samples:,} samples with {columns:,} features each, in {len(set(self.groups.tolist())):,} groups."


@verb(Embed)
def embed(request: Embed) -> Features:
    """The backbone's features of each sample, for your own scikit-learn code. The data need have no labels."""
    read = read_dataset(request.data, request[DataOptions], labelled=None)
    embedded = embed_dataset(
        read, request, may_stop_early=False
    )  # a small set and a large one must get the same columns
    dataset, features = embedded.dataset, embedded.embedding.features
    labels = None if dataset.labels is None else dataset.target.spell(dataset.truth)
    return Features(np.array(features), np.array(dataset.ids, dtype=object), labels, embedded.units, dataset.excluded)
