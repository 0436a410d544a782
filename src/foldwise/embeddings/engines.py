"""What runs a frozen network. ONNX Runtime is here, and torch in `torch_engine`."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.pooling import Op, Tap, compute
from foldwise.embeddings.weights import Weights
from foldwise.graphs import Graph, on_each_core, open_session
from foldwise.jobs.cache import CHECKSUM_BYTES, cache_folder, key_of
from foldwise.jobs.files import atomic
from foldwise.jobs.formats import VERSION

MOST_KEPT = 8  # there is one for each size of input, of 24 MB in int8

GRAPH_VERSION = 1  # raise it when a graph is written otherwise, so that kept ones are built again

Summaries = Callable[[Op, Sequence[Tap]], list[Any]]  # each has three axes, of which the first is the images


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


class Engine(Protocol):
    def run(self, images: Pixels, summarise: Summaries) -> list[list[Floats]]:
        """The summaries of each lot of images, in order. The taps themselves would take too much memory."""

    def add_to_graph(self, graph: Graph, images: str, summarise: Summaries) -> list[str]: ...


@dataclass(frozen=True)
class GraphEngine:
    """One image to a core, so that features depend neither on the batch nor on the number of cores."""

    weights: Weights
    size: tuple[int, ...]
    config: BackboneConfig
    patch_side: int

    def run(self, images: Pixels, summarise: Summaries) -> list[list[Floats]]:
        session = self._session

        def one(image: Pixels) -> list[Floats]:
            outputs = session.run(None, {"image": np.ascontiguousarray(image[None], dtype=np.float32)})
            pairs = zip(outputs[::2], outputs[1::2], strict=True)
            return summarise(compute, [Tap(places, self._grid, token) for places, token in pairs])

        return on_each_core(one, images)

    def add_to_graph(self, graph: Graph, images: str, summarise: Summaries) -> list[str]:
        if self.config.precision != "int8":
            return summarise(graph.op, self._taps(graph, images))
        body = Graph("backbone")
        summaries = summarise(body.op, self._taps(body, body.input("image", [1, *self.size, 3])))
        outputs = {f"summary {at}": (body.op("Squeeze", it, [0]), [None, None]) for at, it in enumerate(summaries)}
        singly = graph.op("Unsqueeze", images, [1])
        return graph.ops("Scan", len(outputs), singly, body=body.finish(outputs), num_scan_inputs=1)

    @property
    def _grid(self) -> tuple[int, ...]:
        return tuple(side // self.patch_side for side in self.size)

    def _taps(self, graph: Graph, images: str) -> list[Tap]:
        from foldwise.embeddings.transformer import (
            add_transformer,  # SciPy is slow to load, and a kept graph needs none
        )

        return add_transformer(graph, images, self.weights, self.config, self._grid, self.patch_side)

    @cached_property
    def _session(self) -> Any:
        def build() -> bytes:
            graph = Graph("backbone")
            taps = self._taps(graph, graph.input("image", [1, *self.size, 3]))
            values = [it for tap in taps for it in (tap.places, tap.class_token)]
            outputs = {f"tap {at}": (it, [1, None, None]) for at, it in enumerate(values)}
            return bytes(graph.model(outputs).SerializeToString())

        settings = self.size, self.config.precision, self.patch_side, self.config.blocks
        key = key_of(VERSION, GRAPH_VERSION, self.weights.sha256, self.weights.timm_config, settings)
        return open_session(kept_graph(key, build), threads=1)
