"""Attention over patch tokens. It is no longer trained, and stored models of formats 2 and 3 still need it."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.occlusion import as_heat, windows
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State
from foldwise.models.contract import Look
from foldwise.stats.calibration import log_softmax
from foldwise.words import tr


@dataclass(frozen=True)
class AttentionHead:
    """Its scores are the mean of the networks' logits. Each array but `prior` has one row a network."""

    reading: Floats  # (networks, channels, hidden)
    reading_bias: Floats  # (networks, 1, hidden)
    attending: Floats  # (networks, hidden, heads)
    prior: Floats  # (patches, heads): added to the attention's logits
    deciding: Floats  # (networks, heads, hidden, classes)
    deciding_bias: Floats  # (networks, classes)

    def scores(self, block: Array) -> Floats:
        """From (samples, views, rows, columns, channels)."""
        return np.array([np.einsum("nph,nphc->c", *self._look(it)) for it in block]) + self.deciding_bias.mean(axis=0)

    def drops(self, look: Look, block: str) -> Floats:
        """How far the scores fall when attention must look past each window."""
        patches = look.whole(block)
        attention, evidence = self._look(patches)
        cover = windows(*patches.shape[1:3]).reshape(-1, patches.shape[1] * patches.shape[2])
        weighed = attention[..., None] * evidence
        lost, unseen = (
            np.einsum("wp,nvphc->vwnhc", cover, it.reshape(len(it), len(patches), -1, *it.shape[2:]))
            for it in (weighed, attention[..., None])
        )
        whole = weighed.sum(axis=1)
        drops = (whole - (whole - lost) / np.maximum(1 - unseen, 1e-9)).sum(axis=(2, 3))
        return as_heat(drops)

    def add_to_graph(self, graph: Graph, block: str) -> str:
        networks, channels, _ = self.reading.shape
        tokens = graph.op("Reshape", block, [-1, 1, len(self.prior), channels])
        hidden = graph.op("Relu", graph.op("Add", graph.op("MatMul", tokens, self.reading), self.reading_bias))
        attention = graph.op("Softmax", graph.op("Add", graph.op("MatMul", hidden, self.attending), self.prior), axis=2)
        found = graph.op("MatMul", graph.op("Transpose", attention, perm=[0, 1, 3, 2]), hidden)
        deciding = self.deciding.reshape(-1, self.deciding.shape[-1]) / networks
        return graph.op("Gemm", graph.op("Flatten", found), deciding, self.deciding_bias.mean(axis=0))

    def describe(self, inputs: str) -> str:
        return tr("attention-pooling networks on {inputs}", inputs=inputs)

    def state(self) -> State:
        return {"kind": "attention"}, {it.name: getattr(self, it.name) for it in fields(self)}

    def _look(self, patches: Array) -> tuple[Floats, Floats]:
        """One sample's attention (networks, patches, heads), and the share of each score that a patch would give."""
        tokens = patches.reshape(len(self.prior), -1).astype(np.float32)
        hidden = np.maximum(tokens @ self.reading + self.reading_bias, 0)
        attention = np.exp(log_softmax((hidden @ self.attending + self.prior).astype(np.float64)))
        return attention, (hidden[:, None] @ self.deciding).transpose(0, 2, 1, 3) / len(self.reading)


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> AttentionHead:
    return AttentionHead(**tensors)
