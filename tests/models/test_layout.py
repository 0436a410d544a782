"""The head on features that keep their place."""

from types import SimpleNamespace

import numpy as np
import pytest

from foldwise.embeddings.blocks import LAYOUT, MAIN
from foldwise.graphs import Graph, open_session
from foldwise.models.blend import fit_blend
from foldwise.models.contract import TrainingPart
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.spatial import SpatialLearner, load_head
from foldwise.stats import spatial
from foldwise.stats.metrics import macro_auc
from foldwise.targets import Classes, Findings


def fitted(cells, labels, units=None, target=None):
    rows = np.arange(len(labels))
    part = TrainingPart("0", rows, labels, rows if units is None else units, target or Classes(("a", "b")))
    return SpatialLearner().fit(cells, part)


def signed(samples, seed):
    """Two views of 3×3 cells. The second class is raised in one cell and lowered in another, so no mean shows it."""
    cells, labels = np.random.default_rng(seed).normal(5, 1, (samples, 2, 3, 3, 16)), np.arange(samples) % 2
    cells[:, 1, 0, 2] += labels[:, None]
    cells[:, 0, 2, 0] -= 0.3 * labels[:, None]
    cells[:, 0, 1, 1] -= 0.7 * labels[:, None]
    return cells.astype(np.float16), labels


@pytest.mark.parametrize("most", [60, 4000])
def test_it_finds_the_place_and_reads_only_its_part(monkeypatch, most):
    monkeypatch.setattr(spatial, "MOST_SAMPLES", most)
    (cells, labels), (new, truth) = signed(200, 0), signed(200, 1)
    fit = fitted(np.concatenate([cells, np.full_like(cells, np.nan)]), labels)
    assert macro_auc(truth, fit.head.scores(new)) > 0.99
    assert macro_auc(labels, fit.held_out_scores) > 0.99
    heat = np.mean([fit.head.drops(SimpleNamespace(whole={"": it}.get), "")[..., 1] for it in new[1::2]], axis=0)
    view, row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert (view, row // 3, column // 3) == (1, 0, 2)


@pytest.mark.parametrize("most", [60, 4000])
def test_held_out_scores_of_noise_are_at_chance(monkeypatch, most):
    """With many places and few channels, weightings that had seen a unit would fit its label."""
    monkeypatch.setattr(spatial, "MOST_SAMPLES", most)
    random, units, scores = np.random.default_rng(0), np.arange(120) // 2, []
    for _ in range(12):
        cells = random.normal(size=(60, 2, 7, 7, 4))[units] + random.normal(0, 0.3, (120, 2, 7, 7, 4))
        scores.append(macro_auc(units % 2, fitted(cells, units % 2, units).held_out_scores))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.07)
    assert macro_auc(units % 2, fitted(cells, units % 2).held_out_scores) > 0.8  # twins on both sides


def test_unknown_findings_take_no_part_and_the_stored_head_and_its_graph_agree():
    cells, labels = signed(120, 0)
    truth = np.column_stack([np.where(np.arange(120) < 40, np.nan, labels), np.zeros(120), np.full(120, np.nan)])
    head = fitted(cells, truth, target=Findings(("a", "b", "c"))).head
    scores = load_head(*head.state(), "cpu").scores(cells)
    assert scores[1:40:2, 0].mean() - scores[:40:2, 0].mean() > 0.5
    assert not scores[:, 1:].any()
    graph = Graph("test")
    output = head.add_to_graph(graph, graph.input("cells", [None, *cells.shape[1:]]))
    session = open_session(graph.model({"scores": (output, [None, 3])}).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"cells": cells.astype(np.float32)})[0], scores, atol=1e-4)


def test_few_patients_leave_it_out():
    assert fitted(*signed(100, 0), units=np.arange(100) // 5) is None


@pytest.mark.parametrize("places_tell", [True, False])
def test_in_a_large_part_it_stops_early_unless_the_places_add_to_the_main_head(places_tell):
    cells, labels = signed(700, 0)
    random, rows = np.random.default_rng(1), np.arange(700)
    inputs = {
        MAIN: random.normal(0.8 * labels[:, None], 1, (700, 8)),
        LAYOUT: cells if places_tell else cells[random.permutation(700)],
    }
    part = TrainingPart("0", rows, labels, rows, Classes(("a", "b")))
    blend, fit = fit_blend({MAIN: RidgeLearner(), LAYOUT: SpatialLearner()}, inputs, part)
    assert (LAYOUT in fit.chosen) == (LAYOUT in blend.heads) == places_tell
