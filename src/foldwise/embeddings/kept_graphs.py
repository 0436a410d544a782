"""Graphs that have been built, kept in the cache, since building one takes longer than a prediction."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

from foldwise.jobs.cache import CHECKSUM_BYTES, cache_folder
from foldwise.jobs.files import atomic

MOST_KEPT = 8  # there is one for each size of input, of 24 MB in int8


def kept_graph(key: str, build: Callable[[], bytes]) -> bytes:
    """A damaged file is built again."""
    path = cache_folder("graphs") / f"{key}.graph"
    with suppress(FileNotFoundError), path.open("rb") as file:
        checksum, graph = file.read(CHECKSUM_BYTES), file.read()
        if checksum == hashlib.sha256(graph).digest():
            return graph
    graph = build()
    with suppress(OSError):  # another run may be using or tidying the same files
        with atomic(path, private=True) as scratch, scratch.open("wb") as new:
            new.writelines([hashlib.sha256(graph).digest(), graph])
        for old in sorted(path.parent.glob("[!.]*.graph"), key=lambda it: it.stat().st_mtime)[:-MOST_KEPT]:
            old.unlink()
    return graph
