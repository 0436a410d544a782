"""A head for a measurement that adds up over the picture: a length, an area or a count.

Small networks give each place a share. They train in NumPy, since the default model must not need torch.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes
from foldwise.embeddings.occlusion import as_heat, windows
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.stats.projection import blocks, some_rows
from foldwise.words import tr

ROOM = 5.0  # the largest count is this many times the usual one

INNER_FOLDS, FEWEST_UNITS = 3, 60
STEPS = 400

HIDDEN, RATE, WARM_UP = 32, 0.015, 0.3
PLACES_IN_A_BATCH, SMALLEST_BATCH = 900, 8
MOST_PLACES = 150_000  # held in memory
NEAR_MISS = 0.08  # in deviations: the loss is the absolute error beyond this, so that a wild label pulls no harder


@dataclass(frozen=True)
class CountingNetworks:
    """Each array has one row a network. The score is the mean of `gain × (count ** power − 1) + offset`."""

    reading: Floats  # (networks, channels, hidden)
    reading_bias: Floats  # (networks, 1, hidden)
    counting: Floats  # (networks, hidden, 1)
    counting_bias: Floats  # (networks, 1, 1)
    power: Floats  # (networks,): a half for a length, and 1 for an area or a count
    gain: Floats
    offset: Floats

    def shares(self, cells: Array) -> Floats:
        """From (samples, …places, channels) to (samples, networks, places). Their mean over the places is the count."""
        places = cells.reshape(len(cells), 1, -1, cells.shape[-1]).astype(np.float32)
        hidden = np.maximum(places @ self.reading + self.reading_bias, 0)
        return ROOM * sigmoid(hidden @ self.counting + self.counting_bias)[..., 0]

    def read(self, counts: Floats) -> Floats:
        """From (…, networks) to (…, 1)."""
        each = self.gain * (counts**self.power - 1) + self.offset
        return np.asarray(each.mean(axis=-1, keepdims=True), dtype=np.float64)

    def scores(self, cells: Array) -> Floats:
        return self.read(self.shares(cells).mean(axis=-1))

    def add_to_graph(self, graph: Nodes, cells: str) -> str:
        op, places = graph.op, graph.op("Reshape", cells, [0, 1, -1, self.reading.shape[1]])
        hidden = op("Relu", op("Add", op("MatMul", places, self.reading), self.reading_bias))
        shares = op("Sigmoid", op("Add", op("MatMul", hidden, self.counting), self.counting_bias))
        counts = op("Mul", op("ReduceMean", shares, [2, 3], keepdims=0), ROOM)
        each = op("Add", op("Mul", op("Pow", counts, self.power), self.gain), self.offset - self.gain)
        return op("ReduceMean", each, [1])

    @classmethod
    def together(cls, networks: list["CountingNetworks"]) -> "CountingNetworks":
        return cls(*map(np.concatenate, zip(*(vars(it).values() for it in networks), strict=True)))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))


@dataclass(frozen=True)
class CountingHead:
    networks: CountingNetworks

    def scores(self, block: Array) -> Floats:
        return np.concatenate([self.networks.scores(block[it]) for it in blocks(len(block), 64)])

    def drops(self, look: Look, block: str) -> Floats:
        """How far the score falls when the places under each window count for nothing."""
        cells = look.whole(block)
        views, rows, columns = cells.shape[:3]
        shares = self.networks.shares(cells[None])[0].T
        lost = windows(rows, columns).reshape(-1, rows * columns) @ shares.reshape(views, rows * columns, -1)
        whole = shares.mean(axis=0)
        return as_heat(self.networks.read(whole) - self.networks.read((whole - lost / len(shares)).clip(min=0)))

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return self.networks.add_to_graph(graph, block)

    def describe(self, inputs: str) -> str:
        return tr("small neural networks that sum a local density over {inputs}", inputs=inputs)

    def state(self) -> State:
        return {"kind": "tally"}, dict(vars(self.networks))


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> CountingHead:
    return CountingHead(CountingNetworks(**tensors))


@dataclass(frozen=True)
class CountingLearner:
    """One network for each inner fold, so that every training sample has a held-out score."""

    seed: int = 0
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        """None when the first network adds too little to `part.rival`."""
        from foldwise.stats.inner_folds import inner_folds  # not needed to predict

        if len(np.unique(part.units)) < FEWEST_UNITS:
            return None
        folds, values = (
            inner_folds(part.strata, part.units, self.seed, INNER_FOLDS),
            part.truth / (part.truth.std() or 1),
        )
        networks, held_out = [], np.zeros((len(folds), 1))
        for fold in range(INNER_FOLDS):
            own, tested = folds != fold, np.flatnonzero(folds == fold)
            networks.append(train_network(block, part.rows[own], values[own], STEPS, self.seed * INNER_FOLDS + fold))
            for some in (tested[it] for it in blocks(len(tested), 64)):
                held_out[some] = networks[-1].scores(block[part.rows[some]]) + values[own].mean() - values.mean()
            if not fold and not part.gains_from(tested, held_out[tested]):
                return None
        head = CountingHead(CountingNetworks.together(networks))
        return Fit(head, np.arange(len(folds)), held_out, {"power": round(float(head.networks.power.mean()), 2)})


def train_network(cells: Array, rows: Ints, values: Floats, steps: int, seed: int) -> CountingNetworks:
    """`values` belong to `rows` of `cells`. They are in deviations, and not centred."""
    random, channels = np.random.default_rng(seed), cells.shape[-1]
    some = some_rows(len(rows), MOST_PLACES * channels // cells[0].size, seed)
    standard = cells[rows[some]].reshape(len(some), -1, channels).astype(np.float32)
    mean, variance = standard[:200].mean(axis=(0, 1)), standard[:200].var(axis=(0, 1))
    scale = np.sqrt(variance + 1e-3 * variance.mean() + 1e-12)
    standard -= mean
    standard /= scale
    centred, batch = values[some] - values.mean(), max(SMALLEST_BATCH, PLACES_IN_A_BATCH // standard.shape[1])
    start = (
        random.uniform(-1, 1, (channels, HIDDEN)) / np.sqrt(channels),
        np.zeros(HIDDEN),
        random.uniform(-1, 1, HIDDEN) / np.sqrt(HIDDEN),
        [-np.log(ROOM - 1), np.log(0.5), np.log(np.clip(values.mean(), 2, 8)), 0],
    )
    weights = [np.array(it, dtype=np.float32) for it in start]
    means, squares = ([np.zeros_like(it) for it in weights] for _ in range(2))
    for step in range(1, steps + 1):  # Adam, with one cycle of the rate
        at = random.integers(len(standard), size=batch)
        rate = (
            RATE * np.interp(step / steps, [0, WARM_UP, 1], [0.04, 1, 0]) * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        )
        slopes = gradients(weights, standard[at], centred[at])
        for weight, slope, average, square in zip(weights, slopes, means, squares, strict=True):
            average += 0.1 * (slope - average)
            square += 0.001 * (slope * slope - square)
            weight -= np.float32(rate) * average / (np.sqrt(square) + 1e-8)
    return as_network(weights, mean, scale)


def as_network(weights: list[Floats], mean: Floats, scale: Floats) -> CountingNetworks:
    """One that reads the cells as they come."""
    reading, bias, counting, (counting_bias, log_power, log_gain, offset) = weights
    reading = reading / scale[:, None]
    layers = reading, (bias - mean @ reading)[None], counting[:, None], [[counting_bias]]
    return CountingNetworks(*(np.array([it]) for it in (*layers, np.exp(log_power), np.exp(log_gain), offset)))


def gradients(weights: list[Floats], standard: Floats, wanted: Floats) -> list[Floats]:
    """Of the mean Huber loss, for (samples, places, channels)."""
    reading, bias, counting, (counting_bias, log_power, log_gain, offset) = weights
    power, gain, places = np.exp(log_power), np.exp(log_gain), standard.reshape(-1, len(reading))
    hidden = np.maximum(places @ reading + bias, 0)
    shares = sigmoid(hidden @ counting + counting_bias).reshape(len(standard), -1)
    counts = ROOM * shares.mean(axis=1)
    sizes = gain * counts**power
    by_score = np.clip((sizes - gain + offset - wanted) / NEAR_MISS, -1, 1) / len(wanted)
    by_share = by_score * sizes * power / shares.sum(axis=1)
    by_logit = (by_share[:, None] * shares * (1 - shares)).ravel().astype(np.float32)
    by_hidden = by_logit[:, None] * counting * (hidden > 0)
    last = by_logit.sum(), by_score @ (sizes * power * np.log(counts)), by_score @ (sizes - gain), by_score.sum()
    return [places.T @ by_hidden, by_hidden.sum(axis=0), by_logit @ hidden, np.array(last, dtype=np.float32)]
