"""Enough of the training images to know their copies, and too little to rebuild one."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from foldwise.core.arrays import Array, Ints
from foldwise.core.embedding import Embedding


@dataclass(frozen=True)
class Fingerprints:
    hashes: Ints

    @classmethod
    def of(cls, embedding: Embedding) -> "Fingerprints":
        return cls(_hashes(embedding))

    def tensors(self) -> dict[str, Array]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Fingerprints":
        return cls(**{field.name: tensors[field.name] for field in fields(cls)})

    def find_copies(self, other: Embedding) -> list[tuple[int, str]]:
        """(row in `other`, "exact" or "near") for each copy of a training image."""
        return [(int(row), "exact") for row in np.flatnonzero(np.isin(_hashes(other), self.hashes))]


def _hashes(embedding: Embedding) -> Ints:
    digests = (hashlib.blake2b(glance.pixel_hash.encode(), digest_size=8).digest() for glance in embedding.glances)
    return np.frombuffer(b"".join(digests), dtype="<i8")
