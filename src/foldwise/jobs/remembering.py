"""Slow results that follow from a data set's features, kept in the cache beside them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from safetensors.numpy import load, save

from foldwise.arrays import Array
from foldwise.jobs.cache import key_of, open_cache
from foldwise.jobs.formats import VERSION
from foldwise.stats.projection import blocks

CACHE_VERSION = 1  # raise it when any remembered work gives another answer


def remembered(name: str, inputs: Iterable[Array], work: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
    """`inputs` are all that decides the work's answer."""
    digest = hashlib.sha256()
    for values in inputs:
        digest.update(f"{values.dtype} {values.shape}".encode())
        for some in blocks(len(values)):
            digest.update(np.ascontiguousarray(values[some]).data)
    key = key_of(name, VERSION, CACHE_VERSION, digest.hexdigest())
    with open_cache() as cache:
        if (entry := cache.get(key)) is None:
            entry = save({name: np.ascontiguousarray(it) for name, it in work().items()})
            cache.put([(key, entry)])
    return load(entry)
