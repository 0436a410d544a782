"""The probe's further members, and the blend of their scores."""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from workbench import command, save, texture

import foldwise
from foldwise.data import read_dataset
from foldwise.embeddings.blocks import MAIN, PATCHES, RADIAL, as_records
from foldwise.embeddings.encoders.radial import LEVELS, RADII, RadialProfile
from foldwise.models.blend import Blend, fit_blend
from foldwise.models.contract import TrainingPart
from foldwise.models.folder import load_model
from foldwise.models.heads.attention import AttentionLearner
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.neural.attention import as_head, fit_attention, train_network
from foldwise.networks.training.loop import Examples
from foldwise.networks.training.recipe import Recipe
from foldwise.options.data import DataOptions
from foldwise.stats import ridge
from foldwise.stats.blending import blend_weights
from foldwise.stats.metrics import macro_auc
from foldwise.targets import Classes


def part_of(labels, units=None, n_classes=2):
    rows = np.arange(len(labels))
    return TrainingPart("0", rows, labels, rows if units is None else units, Classes(tuple("abc"[:n_classes])))


def blended(records, part):
    return fit_blend({MAIN: RidgeLearner(), PATCHES: AttentionLearner()}, records, part)


def needles(samples, seed=0):
    """Two views of 3×4 patches. In the second class, one patch anywhere holds a sign."""
    random = np.random.default_rng(seed)
    patches, labels = random.normal(5, 1, (samples, 24, 8)), np.arange(samples) % 2
    places = random.integers(24, size=samples)
    patches[np.arange(samples), places, :2] += 6 * labels[:, None]
    return patches.reshape(samples, 2, 3, 4, 8).astype(np.float16), labels, places


def test_blending_agrees_with_logistic_regression_and_drops_a_useless_model():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=20_000)
    leads = np.stack([labels + random.normal(0, 1, 20_000), 5 * (labels + random.normal(0, 2, 20_000)), -labels])
    weights = blend_weights(np.stack([-leads, leads], axis=2), labels)
    expected = LogisticRegression(C=1e6, class_weight="balanced").fit(leads[:2].T, labels).coef_[0]
    assert weights[1] / weights[0] == pytest.approx(expected[1] / expected[0], rel=0.02)
    assert weights[2] == 0


def test_the_stored_attention_computes_what_torch_trained():
    patches, labels, _ = needles(40)
    network = train_network(patches, Examples(np.arange(40), labels), 2, Recipe(3, learning_rate=0.01), seed=0)
    expected = network.scores(patches.reshape(40, 1, 6, 4, 8))
    np.testing.assert_allclose(log_softmax(as_head([network]).scores(patches), axis=1), expected, atol=1e-4)


def test_attention_finds_a_sign_in_one_patch_of_one_view():
    (patches, labels, _), (new, truth, places) = needles(600), needles(200, seed=1)
    scorer = fit_attention(patches, part_of(labels), 0).head
    assert macro_auc(truth, scorer.scores(new)) > 0.97
    for sample, place in zip(new[1:20:2], places[1:20:2], strict=True):
        view, row, column = np.unravel_index(
            scorer.drops(SimpleNamespace(whole={PATCHES: sample}.get), PATCHES)[..., 1].argmax(), (2, 9, 9)
        )
        true_view, true_row, true_column = np.unravel_index(place, (2, 3, 4))
        assert view == true_view
        assert abs((row + 0.5) / 3 - true_row - 0.5) <= 1
        assert abs((column + 0.5) * 4 / 9 - true_column - 0.5) <= 1


def test_held_out_scores_owe_nothing_to_a_samples_own_patient():
    random = np.random.default_rng(0)
    units = np.arange(400) // 4
    patients, labels = random.normal(size=(100, 1, 1, 1, 64)), (np.arange(100) % 2)[units]
    patches = (patients[units] + random.normal(0, 0.1, (400, 1, 3, 3, 64))).astype(np.float16)
    records = as_records({MAIN: patches.mean(axis=(1, 2, 3), dtype=np.float32), PATCHES: patches})
    for fit in (lambda part: fit_attention(patches, part, 0), lambda part: blended(records, part)[1]):
        assert macro_auc(labels, fit(part_of(labels)).held_out_scores) > 0.9
        assert macro_auc(labels, fit(part_of(labels, units)).held_out_scores) < 0.65


@pytest.mark.parametrize("exact_up_to", [100, 12_000])
def test_the_blend_leans_on_the_block_that_predicts_and_reads_only_its_part(monkeypatch, exact_up_to):
    monkeypatch.setattr(ridge, "EXACT_SAMPLES", exact_up_to)
    patches, labels, _ = needles(700)
    noise = np.random.default_rng(1).normal(size=(700, 10)).astype(np.float32)
    records = as_records({MAIN: noise, PATCHES: patches})
    hidden = records.copy()
    hidden[MAIN][600:] = hidden[PATCHES][600:] = np.nan
    scorer = blended(hidden, part_of(labels[:600]))[0]
    assert macro_auc(labels[600:], scorer.scores(records[600:])) > 0.95
    stored = Blend.from_state(*scorer.state(), "cpu")
    np.testing.assert_allclose(stored.scores(records[600:603]), scorer.scores(records[600:])[:3], atol=1e-5)


def test_a_class_of_few_patients_leaves_attention_out_and_an_absent_one_is_never_predicted():
    patches, labels, _ = needles(40)
    records = as_records({MAIN: patches.max(axis=(1, 2, 3)).astype(np.float32), PATCHES: patches})
    few = np.where(labels == 1, 100 + np.arange(40) // 20, np.arange(40))
    assert list(blended(records, part_of(labels, few))[0].heads) == [MAIN]
    assert (blended(records, part_of(labels, n_classes=3))[0].scores(records).argmax(axis=1) < 2).all()


def test_a_radial_profile_measures_a_disc():
    distance = np.hypot(*(np.indices((98, 98)) - 48.5)) / 49
    disc = np.where(distance < 0.28, 130, 0).astype(np.uint8)[None, None, ..., None]
    shares = RadialProfile((98, 98)).features(disc).reshape(-1, len(RADII))[: len(LEVELS)] ** 2
    dimmer, brighter = (LEVELS > 30) & (LEVELS < 100), LEVELS > 160
    assert (shares[dimmer][:, RADII < 0.15] > 0.95).all()
    assert (shares[dimmer][:, RADII > 0.45] < 0.05).all()
    assert (shares[brighter] < 0.05).all()


def test_crops_use_the_radial_profile_and_a_heat_map_shows_the_finding(tmp_path):
    random = np.random.default_rng(0)
    distance = np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0)
    crops = [
        (random.normal(-800, 40, distance.shape) + 800 * (distance < 3 + it % 2)).astype(np.int16) for it in range(24)
    ]
    result = foldwise.run(crops, labels=["a small", "b large"] * 12, out=tmp_path, effort="fast", folds=3)
    assert result.metrics["auc"].value > 0.95
    assert result.plan["chosen"]["final"]["weights"][RADIAL] > 0
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "radial profiles of intensity" in report
    assert "attention-pooling" not in report
    (source,) = read_dataset(crops[1:2], DataOptions(), labelled=False, kind="volume").sources
    heat = load_model(tmp_path).explain(source)[1][..., 1].sum(axis=0)
    assert np.abs(np.subtract(np.unravel_index(heat.argmax(), heat.shape), 4)).max() <= 1


def test_high_effort_runs_exports_and_predicts_from_its_bundle(tmp_path):
    random = np.random.default_rng(0)

    def picture(spot):
        values = 140 + 14 * texture(random, 84, 3)
        if spot is not None:
            values[spot[0] : spot[0] + 10, spot[1] : spot[1] + 10] = [90, 20, 110]
        return values

    for number in range(24):
        spot = random.integers(5, 65, 2) if number % 2 else None
        save(tmp_path / "data" / ("clear", "spot")[number % 2] / f"{number}.png", picture(spot))
    run = foldwise.run(tmp_path / "data", out=tmp_path / "run", effort="high", folds=2, bundle=True, pictures=False)
    assert run.metrics["auc"].value > 0.95
    assert set(run.plan["chosen"]["final"]["weights"]) == {MAIN, PATCHES}
    assert foldwise.export(run.folder, out=tmp_path / "model.onnx").largest_difference < 1e-3

    save(tmp_path / "new.png", picture((60, 14)))
    (source,) = read_dataset(tmp_path / "new.png", DataOptions(), labelled=False).sources
    heat = load_model(run.folder).explain(source)[1][..., 1][0]
    hottest = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) * 84 / len(heat)
    assert np.abs(hottest - (65, 19)).max() <= 15

    trained_on = tmp_path / "data" / "spot" / "1.png"
    cached = foldwise.predict(run.folder, trained_on, out=tmp_path / "cached.csv").table
    empty = {"HF_HUB_CACHE": str(tmp_path / "no-hub"), "FOLDWISE_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    command("predict", run.folder, trained_on, "--out", tmp_path / "offline.csv", env=os.environ | empty)
    assert list(cached.predicted) == ["spot"]
    assert pd.read_csv(tmp_path / "offline.csv").p_spot[0] == pytest.approx(cached.p_spot[0], abs=1e-4)
    assert (tmp_path / "cache" / "features.sqlite").stat().st_size < 50_000
