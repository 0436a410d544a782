"""Training one tally network in NumPy, since the default model must not need torch."""

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.stats.projection import some_rows
from foldwise.stats.tally import ROOM, Tally, sigmoid

HIDDEN, RATE, WARM_UP = 32, 0.015, 0.3
PLACES_IN_A_BATCH, SMALLEST_BATCH = 900, 8
MOST_PLACES = 150_000  # held in memory
NEAR_MISS = 0.08  # in deviations: the loss is the absolute error beyond this, so that a wild label pulls no harder


def train_tally(cells: Array, rows: Ints, values: Floats, steps: int, seed: int) -> Tally:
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
    return as_tally(weights, mean, scale)


def as_tally(weights: list[Floats], mean: Floats, scale: Floats) -> Tally:
    """One that reads the cells as they come."""
    reading, bias, counting, (counting_bias, log_power, log_gain, offset) = weights
    reading = reading / scale[:, None]
    layers = reading, (bias - mean @ reading)[None], counting[:, None], [[counting_bias]]
    return Tally(*(np.array([it]) for it in (*layers, np.exp(log_power), np.exp(log_gain), offset)))


def gradients(weights: list[Floats], standard: Floats, wanted: Floats) -> list[Floats]:
    """Of the mean Huber loss, for (samples, places, channels)."""
    reading, bias, counting, (counting_bias, log_power, log_gain, offset) = weights
    power, gain, places = np.exp(log_power), np.exp(log_gain), standard.reshape(-1, len(reading))
    hidden = np.maximum(places @ reading + bias, 0)
    shares = sigmoid(hidden @ counting + counting_bias).reshape(len(standard), -1)
    tallies = ROOM * shares.mean(axis=1)
    sizes = gain * tallies**power
    by_score = np.clip((sizes - gain + offset - wanted) / NEAR_MISS, -1, 1) / len(wanted)
    by_share = by_score * sizes * power / shares.sum(axis=1)
    by_logit = (by_share[:, None] * shares * (1 - shares)).ravel().astype(np.float32)
    by_hidden = by_logit[:, None] * counting * (hidden > 0)
    last = by_logit.sum(), by_score @ (sizes * power * np.log(tallies)), by_score @ (sizes - gain), by_score.sum()
    return [places.T @ by_hidden, by_hidden.sum(axis=0), by_logit @ hidden, np.array(last, dtype=np.float32)]
