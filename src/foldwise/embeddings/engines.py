"""What runs a frozen network. ONNX Runtime is here; torch is in `networks.frozen`."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.kept_graphs import kept_graph
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.onnx_runtime import open_session
from foldwise.embeddings.pin import Pin
from foldwise.embeddings.pooling import Op, Tap, compute
from foldwise.embeddings.weights import Weights
from foldwise.jobs.cache import key_of
from foldwise.jobs.formats import VERSION

GRAPH_VERSION = 1  # raise it when a graph is written otherwise, so that kept ones are built again

Summaries = Callable[[Op, Sequence[Tap]], list[Any]]  # each has three axes, of which the first is the images


class Engine(Protocol):
    def run(self, images: Pixels, summarise: Summaries) -> list[list[Floats]]:
        """The summaries of each lot of images, in order. The taps themselves would take too much memory."""

    def add_to_graph(self, graph: Graph, images: str, summarise: Summaries) -> list[str]: ...


@dataclass(frozen=True)
class GraphEngine:
    """One image to a core, so that features depend neither on the batch nor on the number of cores."""

    weights: Weights
    size: tuple[int, ...]
    pin: Pin
    patch_side: int

    def run(self, images: Pixels, summarise: Summaries) -> list[list[Floats]]:
        session, blas = self._session, ThreadpoolController().select(user_api="blas")

        def one(image: Pixels) -> list[Floats]:
            outputs = session.run(None, {"image": np.ascontiguousarray(image[None], dtype=np.float32)})
            pairs = zip(outputs[::2], outputs[1::2], strict=True)
            return summarise(compute, [Tap(places, self._grid, token) for places, token in pairs])

        # As many as NumPy may use, which heeds OMP_NUM_THREADS and a cluster's limits.
        cores = min((it["num_threads"] for it in blas.info()), default=os.cpu_count())
        with blas.limit(limits=1), ThreadPoolExecutor(cores) as threads:
            return list(threads.map(one, images))

    def add_to_graph(self, graph: Graph, images: str, summarise: Summaries) -> list[str]:
        if self.pin.precision != "int8":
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

        return add_transformer(graph, images, self.weights, self.pin, self._grid, self.patch_side)

    @cached_property
    def _session(self) -> Any:
        def build() -> bytes:
            graph = Graph("backbone")
            taps = self._taps(graph, graph.input("image", [1, *self.size, 3]))
            values = [it for tap in taps for it in (tap.places, tap.class_token)]
            outputs = {f"tap {at}": (it, [1, None, None]) for at, it in enumerate(values)}
            return bytes(graph.model(outputs).SerializeToString())

        settings = self.size, self.pin.precision, self.patch_side, self.pin.blocks
        key = key_of(VERSION, GRAPH_VERSION, self.weights.sha256, self.weights.config, settings)
        return open_session(kept_graph(key, build), threads=1)
