"""The fine-tuned network, as one more head."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from timm.models.resnet import BasicBlock, ResNet

import foldwise
from foldwise.embeddings.blocks import MAIN, TUNED, TWO_SCALES
from foldwise.embeddings.resampling import WHOLE, Resampling
from foldwise.evaluation.cross_validation import Task, cross_validate, fit_once
from foldwise.jobs.tensors import Stages
from foldwise.models.blend import Blend, fit_blend
from foldwise.models.contract import TrainingPart
from foldwise.models.folder import load_model
from foldwise.models.heads import fine_tuned
from foldwise.models.heads.fine_tuned import FoldNetworks, TunedHead, TunedLearner, TunedNetwork
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.spatial import window_with_most
from foldwise.models.learners import IfItAdds
from foldwise.models.neural import fine_tuning
from foldwise.options.common import EFFORTS
from foldwise.splitters.folds import Folds
from foldwise.stats.metrics import macro_auc
from foldwise.targets import Classes, Findings, Values

TRAINED, LABELS = 480, np.arange(600) % 2
PART = TrainingPart("0", np.arange(TRAINED), LABELS[:TRAINED], np.arange(TRAINED) // 3, Classes(("a", "b")))
PRETRAINED = fine_tuning.pretrained


@pytest.fixture(autouse=True)
def small_network(monkeypatch):
    def build():
        network = ResNet(BasicBlock, (1, 1, 1, 1), channels=(8, 8, 8, 8), zero_init_last=False)
        return network, {"mean": [0.5] * 3, "std": [0.25] * 3}

    monkeypatch.setattr(fine_tuning, "pretrained", build)
    monkeypatch.setattr(fine_tuning, "OUTPUT_RATE", 0.03)
    monkeypatch.setattr(fine_tuned, "PICTURES_SEEN", 1600)


@pytest.fixture
def stints(monkeypatch):
    """The rows that each stint of training learnt from."""
    seen, train = [], fine_tuning.Tuning.train
    monkeypatch.setattr(fine_tuning.Tuning, "train", lambda it, *more: (seen.append(it._part.rows), train(it, *more)))
    return seen


def planted(in_pixels, in_features):
    random = np.random.default_rng(0)
    pixels = random.integers(100, 140, (600, 1, 18, 18, 3), dtype=np.uint8)
    pixels[LABELS == 1, :, 2:6, 12:16, 0] += in_pixels
    inputs = {MAIN: random.normal(in_features * LABELS[:, None], 1, (600, 4)).astype(np.float32), TUNED: pixels}
    return {MAIN: RidgeLearner(), TUNED: TunedLearner(device="cpu")}, inputs


def test_it_joins_the_blend_where_the_features_miss_the_sign(stints):
    learners, inputs = planted(in_pixels=100, in_features=0.1)
    blend, fit = fit_blend(learners, inputs, PART)
    stored = Blend.from_state(*blend.state(), "cpu")
    assert macro_auc(LABELS[TRAINED:], stored.scores(inputs, slice(TRAINED, None))) > 0.9
    assert not np.isin(PART.units[fit.held_out], PART.units[np.concatenate(stints)]).any()
    # What was calibrated is what is stored, but for the rounding of bfloat16.
    frozen = RidgeLearner().fit(inputs[MAIN], PART).held_out_scores[fit.held_out]
    tuned = stored.heads[TUNED].scores(inputs[TUNED][fit.held_out])
    expected = blend.weights.get(MAIN, 0) * frozen + blend.weights[TUNED] * tuned
    np.testing.assert_allclose(fit.held_out_scores, expected, atol=0.1 * expected.std())

    heat = stored.heads[TUNED].drops(SimpleNamespace(whole={TUNED: inputs[TUNED][-1]}.get), TUNED)[0, ..., 1]
    assert np.abs(np.subtract(np.unravel_index(heat.argmax(), heat.shape), (1.5, 6.5))).max() < 2

    fit_blend(learners, inputs, PART)
    assert len(stints) == 2  # its trial and the rest, only once


def test_it_stops_after_its_trial_where_it_learns_nothing_and_costs_no_held_out_scores(stints, capsys):
    blend, fit = fit_blend(*planted(in_pixels=0, in_features=1.5), PART)
    assert (list(blend.heads), len(fit.held_out), len(stints)) == ([MAIN], TRAINED, 1)
    assert "left out" in capsys.readouterr().err


@pytest.mark.parametrize(("count", "trains"), [(250, True), (120, False)])
def test_a_small_training_part_holds_out_more_or_says_that_nothing_was_trained(count, trains, stints, capsys):
    blend, _ = fit_blend(*planted(in_pixels=100, in_features=0.1), PART.take(np.arange(count)))
    said = capsys.readouterr().err
    assert (TUNED in blend.heads, bool(stints), "none is trained" not in said) == (trains,) * 3
    assert "adds little" not in said


def test_the_final_model_is_the_folds_networks_and_no_fold_meets_anothers(stints, tmp_path):
    units, folds = np.arange(600) // 3, Folds((np.arange(600) // 3 % 3).astype(str), "given")
    task = Task(*planted(in_pixels=100, in_features=0.1), PART.target, LABELS, units)
    cross_validate(task, folds, Stages(tmp_path))
    assert not any(np.isin(it.test, rows).any() for it, rows in zip(folds.rounds(), stints[1::2], strict=True))

    anew = replace(task, learners=planted(0, 0)[0])  # as after an interruption
    head = fit_once(anew, Stages(tmp_path)).blend.heads[TUNED]
    assert len(stints) == 6
    assert "the mean of 3 folds' networks" in head.describe("the images")
    assert set(head.state()[1]) == {"onnx_graph"}
    assert macro_auc(LABELS, head.scores(task.inputs[TUNED])) > 0.9

    networks = FoldNetworks.read(Stages(tmp_path).within(TUNED), ["0", "1", "2"]).networks
    whole = TrainingPart("final", np.arange(600), LABELS, units, PART.target)
    assert FoldNetworks(networks[:2], 3).fit(None, whole)
    assert FoldNetworks(networks[:1], 3).fit(None, whole) is None  # most folds did without
    assert FoldNetworks(networks, 3).fit(None, replace(whole, truth=1 - LABELS)) is None  # they learnt something else


@pytest.mark.parametrize("target", [Findings(("a", "b")), Values(("size",))], ids=lambda it: it.kind)
def test_the_graph_computes_what_torch_trained_on_a_real_resnet(monkeypatch, target):
    monkeypatch.setattr(fine_tuning, "pretrained", PRETRAINED)
    monkeypatch.setattr(fine_tuning, "has_bfloat16", lambda device: False)
    random, rows = np.random.default_rng(0), np.arange(16)
    pixels = random.integers(256, size=(16, 1, 60, 50, 3), dtype=np.uint8)
    truth = 1.0 * (random.random((16, 2)) < (0.2, 0.5)) if target.is_several else random.random(16)
    view = Resampling((60, 50), (27, 45), (0.25, 0.75, 0, 1))
    tuning = fine_tuning.Tuning(pixels, view, TrainingPart("0", rows, truth, rows, target), 0, "cpu")
    tuning.train(32, "")
    network = TunedNetwork(view, *tuning.weights(), rows, truth, expected := tuning.scores(rows))
    assert expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(TunedHead.of([network], target.outputs).scores(pixels), expected, atol=1e-4, rtol=1e-3)
    assert torch.equal(tuning._network.layer1[0].bn1.running_mean, PRETRAINED()[0].layer1[0].bn1.running_mean)


def test_the_window_holds_most_of_the_signal():
    band, spot = np.full((2, 8, 8), 0.01)
    band[3:5], spot[:3, 5:] = 1, 1
    assert window_with_most(band) == (0.25, 0.75, 0, 1)
    assert window_with_most(spot) == (0, 0.5, 0.5, 1)
    assert window_with_most(np.ones((8, 8))) == WHOLE


def test_high_effort_says_its_time_and_stores_a_model_that_predicts_and_exports(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("foldwise.embeddings.encoders.pixels.FEWEST_SAMPLES", 60)
    monkeypatch.setattr("foldwise.embeddings.encoders.zoom.FEWEST_SAMPLES", 60)
    monkeypatch.setitem(EFFORTS, "high", replace(EFFORTS["high"], sides=(28, 28)))
    monkeypatch.setattr(fine_tuned, "FEWEST_HELD_OUT", 4)
    monkeypatch.setattr(fine_tuned, "KEEPS_UP", -9)
    monkeypatch.setattr(TrainingPart, "gains_from", lambda *_: True)
    monkeypatch.setattr(Classes, "blend", lambda _, scores, truth: np.ones(len(scores)))
    pictures, labels = planted(in_pixels=100, in_features=0)[1][TUNED][:80, 0], ["a", "b"] * 40
    run = foldwise.run(pictures, labels=labels, out=tmp_path / "run", effort="high", folds=2, pictures=False)
    assert re.search(r"The whole run takes about \d+ min", capsys.readouterr().err)
    report = (run.folder / "report.html").read_text(encoding="utf-8")
    assert "networks, each an ImageNet ResNet-18" in report
    assert "except for its trained networks" in report
    assert "enlarged central two thirds" in report
    assert list(foldwise.predict(run.folder, pictures[:2], out=tmp_path / "new.csv").table.predicted) == ["a", "b"]
    assert foldwise.export(run.folder, out=tmp_path / "model.onnx").largest_difference < 1e-3


@pytest.mark.parametrize("is_outdone", [False, True])
def test_a_costly_head_goes_when_a_later_one_takes_its_place(is_outdone):
    random = np.random.default_rng(0)
    signals = {MAIN: 0.1, TWO_SCALES: 0.5, "later": 1.65 * is_outdone}
    inputs = {name: random.normal(it * LABELS[:, None], 1, (600, 4)).astype(np.float32) for name, it in signals.items()}
    learners = dict.fromkeys(signals, RidgeLearner())
    assert fit_blend(learners, inputs, PART)[0].weights[TWO_SCALES] > 0
    blend, _ = fit_blend(learners | {TWO_SCALES: IfItAdds(RidgeLearner())}, inputs, PART)
    assert (TWO_SCALES in blend.heads) != is_outdone


def test_a_second_scale_that_adds_little_is_neither_described_nor_computed(tmp_path, monkeypatch):
    monkeypatch.setitem(EFFORTS, "high", replace(EFFORTS["high"], sides=(28, 28)))
    monkeypatch.setattr(TrainingPart, "gains_from", lambda *_: False)
    pictures, labels = planted(in_pixels=100, in_features=0)[1][TUNED][:100, 0], ["a", "b"] * 50
    run = foldwise.run(pictures, labels=labels, out=tmp_path / "run", effort="high", folds=2, pictures=False)
    assert run.plan["backbone"]["two_scales"]
    assert "central two thirds" not in run.report.read_text(encoding="utf-8")
    assert [it.name for it in load_model(run.folder).backbone.encoders] == [MAIN]


def test_its_pixels_are_the_picture_shrunk():
    picture = np.asarray(Image.effect_mandelbrot((90, 60), (-2, -1, 1, 1), 50).convert("RGB"))
    expected = np.asarray(Image.fromarray(picture).resize((30, 20), Image.Resampling.BOX), dtype=float)
    assert np.abs(Resampling((60, 90), (20, 30))(picture) - expected).max() <= 4
