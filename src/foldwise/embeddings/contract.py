"""What the rest of foldwise asks of frozen features."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from foldwise.arrays import Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import Blocks
from foldwise.embeddings.encoder import Encoder, Once
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.pin import Pin
from foldwise.embeddings.resampling import WHOLE, Resampling

__all__ = ["Backbone", "Pin"]


@dataclass(frozen=True)
class Backbone:
    """A set of encoders that read the same pixels. Each method gives their answers, by the name of the block."""

    pin: Pin
    preprocessing: Preprocessing
    encoders: tuple[Encoder, ...]

    @property
    def can_use_gpu(self) -> bool:
        return any(it.can_use_gpu for it in self.encoders)

    def features(self, pixels: Pixels, only: Collection[str] | None = None) -> Blocks:
        once, wanted = _sharing(), (it for it in self.encoders if only is None or it.name in only)
        return {it.name: it.features(once(self._seen_by(it), pixels), once) for it in wanted}

    def covered_features(self, views: Pixels, only: Collection[str] | None = None) -> tuple[Blocks, Blocks]:
        wanted = (it for it in self.encoders if only is None or it.name in only)
        pairs = {it.name: it.covered_features(self._seen_by(it)(views)) for it in wanted}
        covered = {name: it for name, (_, it) in pairs.items() if it is not None}
        return {name: whole for name, (whole, _) in pairs.items()}, covered

    def add_to_graph(self, graph: Graph, pixels: str) -> dict[str, str]:
        once = _sharing()
        seen = {it: it.add_to_graph(graph, pixels) for it in dict.fromkeys(map(self._seen_by, self.encoders))}
        return {it.name: it.add_to_graph(graph, seen[self._seen_by(it)], once) for it in self.encoders}

    def _seen_by(self, encoder: Encoder) -> Resampling:
        size = self.preprocessing.size
        return Resampling(size, self.pin.look_size or size, self.pin.closer if encoder.looks_closer else WHOLE)


def _sharing() -> Once:
    done: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def once(work: Callable[..., Any], *inputs: Any) -> Any:
        key = (work, *map(id, inputs))
        if key not in done:
            done[key] = work(*inputs), inputs  # the inputs are held, so that nothing else gets their ids
        return done[key][0]

    return once
