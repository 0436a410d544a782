"""Small networks that give each place a share, and read a size or a count from the sum of the shares."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats, Nodes

ROOM = 5.0  # the largest tally is this many times the usual one


@dataclass(frozen=True)
class Tally:
    """Each array has one row a network. The score is the mean of `gain × (tally ** power − 1) + offset`."""

    reading: Floats  # (networks, channels, hidden)
    reading_bias: Floats  # (networks, 1, hidden)
    counting: Floats  # (networks, hidden, 1)
    counting_bias: Floats  # (networks, 1, 1)
    power: Floats  # (networks,): a half for a length, and 1 for an area or a count
    gain: Floats
    offset: Floats

    def shares(self, cells: Array) -> Floats:
        """From (samples, …places, channels) to (samples, networks, places). Their mean over the places is the tally."""
        places = cells.reshape(len(cells), 1, -1, cells.shape[-1]).astype(np.float32)
        hidden = np.maximum(places @ self.reading + self.reading_bias, 0)
        return ROOM * sigmoid(hidden @ self.counting + self.counting_bias)[..., 0]

    def read(self, tallies: Floats) -> Floats:
        """From (…, networks) to (…, 1)."""
        each = self.gain * (tallies**self.power - 1) + self.offset
        return np.asarray(each.mean(axis=-1, keepdims=True), dtype=np.float64)

    def scores(self, cells: Array) -> Floats:
        return self.read(self.shares(cells).mean(axis=-1))

    def add_to_graph(self, graph: Nodes, cells: str) -> str:
        op, places = graph.op, graph.op("Reshape", cells, [0, 1, -1, self.reading.shape[1]])
        hidden = op("Relu", op("Add", op("MatMul", places, self.reading), self.reading_bias))
        shares = op("Sigmoid", op("Add", op("MatMul", hidden, self.counting), self.counting_bias))
        tallies = op("Mul", op("ReduceMean", shares, [2, 3], keepdims=0), ROOM)
        each = op("Add", op("Mul", op("Pow", tallies, self.power), self.gain), self.offset - self.gain)
        return op("ReduceMean", each, [1])

    @classmethod
    def together(cls, networks: list["Tally"]) -> "Tally":
        return cls(*map(np.concatenate, zip(*(vars(it).values() for it in networks), strict=True)))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))
