"""The cache's entries for one preprocessing: for each sample a preview, and each encoder's block on its own."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data.thumbnails import Preview
from foldwise.embeddings.blocks import Blocks
from foldwise.embeddings.contract import Backbone
from foldwise.jobs.cache import Cache, key_of

CACHE_VERSION = 3  # raise it when decoding or preparing gives other pixels, or an entry changes its form


class FeatureCache:
    """An entry is a line of JSON, and then bytes."""

    def __init__(self, cache: Cache, backbone: Backbone) -> None:
        self._cache = cache
        self._previews = key_of(CACHE_VERSION, backbone.preprocessing.to_json())
        self._blocks = {
            it.name: key_of(self._previews, it.name, it.key, *backbone.config.look_size) for it in backbone.encoders
        }

    def preview(self, digest: str) -> Preview | None:
        if (entry := self._get(self._previews + digest)) is None:
            return None
        facts, thumbnail = entry
        return Preview(**facts | {"thumbnail": thumbnail, "border": tuple(facts["border"])})

    def blocks(self, digest: str) -> Blocks:
        """Those that are there."""
        found = {name: entry for name, key in self._blocks.items() if (entry := self._get(key + digest))}
        return {name: np.frombuffer(values, kind).reshape(shape) for name, ((kind, shape), values) in found.items()}

    def store(self, previews: Iterable[tuple[str, Preview]], rows: Iterable[tuple[str, str, Array]]) -> None:
        """Previews by digest, and rows by digest and block."""
        entries = [(self._previews + digest, asdict(it) | {"thumbnail": None}, it.thumbnail) for digest, it in previews]
        blocks = [(self._blocks[name] + digest, (it.dtype.str, it.shape), it.tobytes()) for digest, name, it in rows]
        self._cache.put(
            (key, json.dumps(facts, default=float).encode() + b"\n" + rest) for key, facts, rest in [*entries, *blocks]
        )

    def _get(self, key: str) -> tuple[Any, bytes] | None:
        if (entry := self._cache.get(key)) is None:
            return None
        line, _, rest = entry.partition(b"\n")
        return json.loads(line), rest
