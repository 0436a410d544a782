"""The fine-tuned network, as one more head."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from torch import nn

from foldwise.embeddings.blocks import MAIN, TUNED
from foldwise.embeddings.resampling import Resampling
from foldwise.graphs import Graph, open_session
from foldwise.models.blend import Blend, fit_blend
from foldwise.models.contract import TrainingPart
from foldwise.models.heads.fine_tuned import TunedLearner
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.neural import fine_tuning
from foldwise.networks.contract import Network
from foldwise.stats.metrics import macro_auc
from foldwise.targets import Classes

TRAINED, LABELS = 480, np.arange(600) % 2
PART = TrainingPart("0", np.arange(TRAINED), LABELS[:TRAINED], np.arange(TRAINED) // 3, Classes(("a", "b")))


@pytest.fixture(autouse=True)
def small_network(monkeypatch):
    def build(blueprint):
        return Network(
            nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()), nn.Linear(8, 2)
        )

    monkeypatch.setattr(fine_tuning, "build_network", build)
    monkeypatch.setattr(fine_tuning, "RATE", 0.02)
    monkeypatch.setattr(fine_tuning, "PICTURES_SEEN", 2100)


def blended(in_pixels, in_features, checkpoints=None):
    random = np.random.default_rng(0)
    pixels = random.integers(100, 140, (600, 1, 18, 18, 3), dtype=np.uint8)
    pixels[LABELS == 1, :, 2:6, 12:16, 0] += in_pixels
    inputs = {MAIN: random.normal(in_features * LABELS[:, None], 1, (600, 4)).astype(np.float32), TUNED: pixels}
    learners = {MAIN: RidgeLearner(), TUNED: TunedLearner(device="cpu", checkpoints=checkpoints)}
    return *fit_blend(learners, inputs, PART), inputs


def test_it_joins_the_blend_where_the_features_miss_the_sign():
    blend, fit, inputs = blended(in_pixels=100, in_features=0.3)
    stored = Blend.from_state(*blend.state(), "cpu")
    assert macro_auc(LABELS[TRAINED:], stored.scores(inputs, slice(TRAINED, None))) > 0.97
    assert np.isin(PART.units, fit.held_out // 3).sum() == len(fit.held_out) < TRAINED / 6  # whole units

    head, picture = stored.heads[TUNED], inputs[TUNED][-1]
    heat = head.drops(SimpleNamespace(whole={TUNED: picture}.get), TUNED)[0, ..., 1]
    assert np.abs(np.subtract(np.unravel_index(heat.argmax(), heat.shape), (1.5, 6.5))).max() < 1
    graph = Graph("test")
    scores = head.add_to_graph(graph, graph.input("pixels", [None, *picture.shape]))
    session = open_session(graph.model({"scores": (scores, [None, 2])}).SerializeToString())
    (exported,) = session.run(None, {"pixels": inputs[TUNED][fit.held_out].astype(np.float32)})
    frozen = RidgeLearner().fit(inputs[MAIN], PART).held_out_scores[fit.held_out]
    expected = blend.weights.get(MAIN, 0) * frozen + blend.weights[TUNED] * exported
    np.testing.assert_allclose(fit.held_out_scores, expected, atol=1e-4)  # what was calibrated is what is stored


def test_it_stops_early_where_it_adds_nothing_and_costs_no_held_out_scores(tmp_path, capsys):
    for _ in ("first", "resumed"):
        blend, fit, _ = blended(in_pixels=0, in_features=1.5, checkpoints=tmp_path)
        assert list(blend.heads) == [MAIN]
        assert len(fit.held_out) == TRAINED
        assert "stops here" in capsys.readouterr().err


def test_its_pixels_are_the_picture_shrunk():
    picture = np.asarray(Image.effect_mandelbrot((90, 60), (-2, -1, 1, 1), 50).convert("RGB"))
    expected = np.asarray(Image.fromarray(picture).resize((30, 20), Image.Resampling.BOX), dtype=float)
    assert np.abs(Resampling((60, 90), (20, 30))(picture) - expected).max() <= 4
