"""A measurement as a count over places, and as a multiple of a clinical column."""

from types import SimpleNamespace

import numpy as np
import pytest

from foldwise.cases.reader import CLINICAL
from foldwise.embeddings.blocks import COUNTING, LAYOUT, MAIN
from foldwise.graphs import Graph, open_session
from foldwise.models.attribution import drops, shows_what_adds
from foldwise.models.blend import Blend, fit_blend
from foldwise.models.contract import TrainingPart
from foldwise.models.heads.counting import NEAR_MISS, ROOM, CountingLearner, gradients
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.table import TableLearner
from foldwise.models.predictor import train_predictor
from foldwise.models.scale_covariate import find_scale_covariate
from foldwise.targets import TARGETS
from foldwise.targets.policy import Policy

SIZE, TRAINED = TARGETS["values"](("size",)), 300
NEW = slice(TRAINED, None)


def part_of(truth):
    rows = np.arange(TRAINED)
    return TrainingPart("0", rows, truth[rows], rows, SIZE)


def error(blend, inputs, truth):
    known = truth[:TRAINED]
    return np.abs(blend.scores(inputs, NEW)[:, 0] * known.std() + known.mean() - truth[NEW])


def exported(blend, inputs):
    graph = Graph("test")
    scores = blend.add_to_graph(graph, {name: graph.input(name, [None, *it.shape[1:]]) for name, it in inputs.items()})
    session = open_session(graph.model({"scores": (scores, [None, 1])}).SerializeToString())
    return session.run(None, {name: it.astype(np.float32) for name, it in inputs.items()})[0]


def spotted():
    """Of 6×6 places, the first few hold a spot. It is bright or dark at random, so no mean shows it."""
    random = np.random.default_rng(0)
    counts, cells = random.integers(1, 15, 400), random.normal(0, 1, (400, 36, 6))
    cells[..., 0] += 6 * random.choice([-1, 1], (400, 36)) * (np.arange(36) < counts[:, None])
    return {MAIN: cells.mean(axis=1, dtype=np.float32), LAYOUT: cells.reshape(400, 1, 6, 6, 6)}, counts.astype(float)


def test_the_gradients_are_those_of_torch():
    import torch

    random = np.random.default_rng(0)
    weights = [random.normal(0, 0.3, it) for it in ((5, 4), 4, 4, 4)]
    cells, wanted = random.normal(size=(30, 7, 5)), random.normal(0.5, 0.3, 30)
    reading, bias, counting, last = own = [torch.tensor(it, requires_grad=True) for it in weights]
    counts = ROOM * torch.sigmoid((torch.tensor(cells) @ reading + bias).relu() @ counting + last[0]).mean(dim=1)
    scores = last[2].exp() * (counts ** last[1].exp() - 1) + last[3]
    torch.nn.functional.smooth_l1_loss(scores, torch.tensor(wanted), beta=NEAR_MISS).backward()
    for ours, theirs in zip(gradients(weights, cells, wanted), own, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, atol=1e-5)


def test_a_counting_head_counts_spots_and_its_map_shows_them():
    inputs, counts = spotted()
    blend = fit_blend({MAIN: RidgeLearner(), COUNTING: CountingLearner()}, inputs, part_of(counts))[0]
    stored = Blend.from_state(*blend.state(), "cpu")
    assert error(stored, inputs, counts).mean() < 0.5
    np.testing.assert_allclose(exported(stored, inputs), blend.scores(inputs), atol=1e-3)
    heat = drops(stored, SimpleNamespace(whole={LAYOUT: inputs[LAYOUT][np.argmax(counts == 2)]}.get))[0, ..., 0]
    assert shows_what_adds(stored)
    assert max(np.unravel_index(heat.argmax(), heat.shape)) <= 2


def test_a_counting_head_is_left_out_where_it_adds_nothing():
    inputs, _ = spotted()
    inputs[MAIN] = np.random.default_rng(1).normal(size=(400, 3)).astype(np.float32)
    fit = fit_blend({MAIN: RidgeLearner(), COUNTING: CountingLearner()}, inputs, part_of(inputs[MAIN][:, 0] + 9.0))[1]
    assert COUNTING not in fit.chosen


def zoomed(label):
    """The image shows a size in pixels. The columns are an age and the size of a pixel."""
    random = np.random.default_rng(0)
    pixels, age, zoom = random.uniform(2, 8, 400), random.uniform(20, 80, 400), random.uniform(0.2, 1, 400)
    features = (pixels[:, None] * random.normal(size=20) + random.normal(0, 0.1, (400, 20))).astype(np.float32)
    return {MAIN: features, CLINICAL: np.column_stack([age, zoom]).astype(np.float32)}, label(pixels, zoom)


@pytest.mark.parametrize("power", [1, 2, 3, -1])
def test_the_column_that_sets_the_scale_is_found_with_its_power(power):
    inputs, truth = zoomed(lambda pixels, zoom: pixels * zoom**power)
    covariate = find_scale_covariate(inputs, part_of(truth))
    assert (covariate.column, covariate.power) == (1, power)


@pytest.mark.parametrize("label", [lambda pixels, zoom: pixels, lambda pixels, zoom: pixels + 5 * zoom])
def test_a_column_that_only_adds_is_no_scale_covariate(label):
    inputs, truth = zoomed(label)
    assert find_scale_covariate(inputs, part_of(truth)) is None


def test_a_scale_covariate_holds_beyond_its_training_range_and_a_blank_one_is_answered_from_the_image():
    inputs, truth = zoomed(lambda pixels, zoom: pixels * zoom)
    inputs[CLINICAL][:10, 1] = inputs[CLINICAL][-10:, 1] = np.nan
    inputs[CLINICAL][TRAINED:-10, 1] *= 3
    truth[TRAINED:-10] *= 3
    blend = fit_blend({MAIN: RidgeLearner(), CLINICAL: TableLearner()}, inputs, part_of(truth))[0]
    stored = Blend.from_state(*blend.state(), "cpu")
    errors = error(stored, inputs, truth)
    assert (errors / truth[NEW])[:-10].mean() < 0.07  # the ridge bends a line that lies along a single axis
    assert errors[-10:].mean() < 1.5
    np.testing.assert_allclose(exported(stored, inputs), blend.scores(inputs), atol=1e-3)


def test_the_interval_holds_where_the_scale_covariate_is_blank_too():
    inputs, truth = zoomed(lambda pixels, zoom: pixels * zoom)
    inputs[CLINICAL][NEW, 1] = np.nan
    predictor = train_predictor({MAIN: RidgeLearner(), CLINICAL: TableLearner()}, inputs, part_of(truth), Policy())
    low, high = predictor.answer(inputs).candidates.T
    assert ((low <= truth) & (truth <= high))[NEW].mean() > 0.82
    assert (high - low)[:TRAINED].max() < (high - low)[NEW].min() / 4


def test_a_column_with_zeros_is_no_scale_covariate():
    inputs, truth = zoomed(lambda pixels, zoom: pixels * zoom)
    inputs[CLINICAL][:30, 1] = truth[:30] = 0
    assert find_scale_covariate(inputs, part_of(truth)) is None


def test_none_of_many_columns_of_noise_is_a_scale_covariate():
    for seed in range(10):
        random = np.random.default_rng(seed)
        inputs, truth = zoomed(lambda pixels, zoom: pixels)
        inputs[CLINICAL] = random.lognormal(0, 0.3, (400, 35)).astype(np.float32)
        assert find_scale_covariate(inputs, part_of(truth + random.uniform(0, 5, 400)).take(np.arange(45))) is None
