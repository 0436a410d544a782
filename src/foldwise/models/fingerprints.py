"""Enough of the training images to know their copies, and too little to rebuild one. It stays in the run folder."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.data.thumbnails import Preview, blank
from foldwise.embeddings import texture
from foldwise.embeddings.contract import Embedding
from foldwise.embeddings.texture import detailed_share, grey_squares, is_tiny
from foldwise.stats.neighbours import nearest
from foldwise.stats.projection import Scaling, blocks

LEAST_MATCH = 0.65
SAME_PICTURE = 0.9  # a patient's two knees reach 0.87
SURE_DETAIL = 0.5  # the share of a picture. With less detail than this, strangers can match as well
# The rank of the training image that stands for a mere look-alike. Among few, the tenth is no look-alike at all.
RIVAL, TRAINED_PER_RANK = 10, 100
FOUND_AS = {
    "exact": "exact copy of a training sample",
    "near": "near copy of a training sample",
    "alike": "so like a training sample that it may show the same patient",
}


@dataclass(frozen=True)
class Fingerprints:
    """71 bytes an image: a hash, and one bit for each column of its description in rings."""

    hashes: Ints
    bits: Array
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, embedding: Embedding) -> "Fingerprints":
        previews = embedding.previews
        described = np.concatenate(
            [texture.describe(grey_squares(previews[it]))[0] for it in blocks(len(previews), 256)]
        )
        scaling = Scaling.of(described)
        bits = np.packbits(described > scaling.centre, axis=1)
        # Sorted, so that a row's place does not tie it to a file or a label.
        bits = np.unique(bits[~blank(previews)], axis=0)
        return cls(np.unique(_hashes(previews)), bits, scaling.centre, scaling.scale)

    def tensors(self) -> dict[str, Array]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Fingerprints":
        return cls(**{field.name: tensors[field.name] for field in fields(cls)})

    def find_copies(self, other: Embedding) -> list[tuple[int, str]]:
        """(row in `other`, a key of FOUND_AS) for each sample that must not count as new."""
        previews = other.previews
        match = np.zeros(len(previews))
        if len(self.bits):
            signs = np.unpackbits(self.bits, axis=1).astype(np.float32) * 2 - 1
            for some in blocks(len(previews)):
                match[some] = self._match(signs, previews[some]) * ~blank(previews[some])
        kinds = np.select([np.isin(_hashes(previews), self.hashes), match >= SAME_PICTURE, match > 0], [*FOUND_AS], "")
        return [(row, kind) for row, kind in enumerate(kinds.tolist()) if kind]

    def _match(self, signs: Floats, previews: Sequence[Preview]) -> Floats:
        """How well each sample matches a training image, up to 1; and 0 where a stranger could do as well."""
        squares, crops = grey_squares(previews), texture.crops_to_try(len(signs))
        views = (texture.WHOLE, *crops, *map(texture.undone, crops))
        queries = Scaling(self.centre, self.scale)(texture.describe(squares, views))
        # So scaled, a description scores 1 against its own signs, and about its correlation against another's.
        queries /= np.abs(queries).sum(axis=2, keepdims=True) + 1e-9
        matches = nearest(signs, 1, queries.reshape(-1, signs.shape[1]), strangers=True).cosines.reshape(len(views), -1)
        best_views = queries[matches.argmax(axis=0), np.arange(len(previews))]
        rank = int(np.clip(len(signs) // TRAINED_PER_RANK, 2, RIVAL))
        match = matches.max(axis=0)
        rival = nearest(signs, rank, best_views, strangers=True).cosines[:, -1] if len(signs) > 1 else 0 * match
        # With no pixels to confirm on, a match must close most of the gap that a look-alike leaves:
        # the closer the look-alikes, the more of it.
        stands_out = (match >= LEAST_MATCH) & (1 - match < (1 - rival) * (0.62 - 0.57 * rival))
        # One more frame of a training clip does not stand out: its look-alikes are the other frames.
        detailed = (detailed_share(squares) >= SURE_DETAIL) & ~np.array([is_tiny(it) for it in previews])
        return match * (stands_out | (detailed & (match >= SAME_PICTURE)))


def _hashes(previews: Sequence[Preview]) -> Ints:
    digests = (hashlib.blake2b(preview.pixel_hash.encode(), digest_size=8).digest() for preview in previews)
    return np.frombuffer(b"".join(digests), dtype="<i8")
