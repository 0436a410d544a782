"""The probe's further members, and the blend of their scores."""

import os

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from workbench import command, save, texture

import foldwise
from foldwise.data import read_dataset
from foldwise.embeddings.blocks import MAIN, RADIAL, as_records
from foldwise.embeddings.encoders.radial import LEVELS, RADII, RadialProfile
from foldwise.models.blend import Blend, fit_blend
from foldwise.models.contract import TrainingPart
from foldwise.models.folder import load_model
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.options.data import DataOptions
from foldwise.stats import ridge
from foldwise.stats.blending import blend_weights
from foldwise.stats.metrics import macro_auc
from foldwise.targets import Classes


def part_of(labels, units=None, n_classes=2):
    rows = np.arange(len(labels))
    return TrainingPart("0", rows, labels, rows if units is None else units, Classes(tuple("abc"[:n_classes])))


def blended(records, part):
    return fit_blend({MAIN: RidgeLearner(), RADIAL: RidgeLearner()}, records, part)


def test_blending_agrees_with_logistic_regression_and_drops_a_useless_model():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=20_000)
    leads = np.stack([labels + random.normal(0, 1, 20_000), 5 * (labels + random.normal(0, 2, 20_000)), -labels])
    weights = blend_weights(np.stack([-leads, leads], axis=2), labels)
    expected = LogisticRegression(C=1e6, class_weight="balanced").fit(leads[:2].T, labels).coef_[0]
    assert weights[1] / weights[0] == pytest.approx(expected[1] / expected[0], rel=0.02)
    assert weights[2] == 0


def test_held_out_scores_owe_nothing_to_a_samples_own_patient():
    random = np.random.default_rng(0)
    units = np.arange(400) // 4
    patients, labels = random.normal(size=(2, 100, 256)), (np.arange(100) % 2)[units]
    main, other = (patients[:, units] + random.normal(0, 0.1, (2, 400, 256))).astype(np.float32)
    records = as_records({MAIN: main, RADIAL: other})
    assert macro_auc(labels, blended(records, part_of(labels))[1].held_out_scores) > 0.9
    assert macro_auc(labels, blended(records, part_of(labels, units))[1].held_out_scores) < 0.65


@pytest.mark.parametrize("exact_up_to", [100, 12_000])
def test_the_blend_leans_on_the_block_that_predicts_and_reads_only_its_part(monkeypatch, exact_up_to):
    monkeypatch.setattr(ridge, "EXACT_SAMPLES", exact_up_to)
    labels, (noise, telling) = np.arange(700) % 2, np.random.default_rng(1).normal(size=(2, 700, 10)).astype(np.float32)
    telling[labels == 1] += 1
    records = as_records({MAIN: noise, RADIAL: telling})
    hidden = records.copy()
    hidden[MAIN][600:] = hidden[RADIAL][600:] = np.nan
    scorer = blended(hidden, part_of(labels[:600]))[0]
    assert macro_auc(labels[600:], scorer.scores(records[600:])) > 0.95
    stored = Blend.from_state(*scorer.state(), "cpu")
    np.testing.assert_allclose(stored.scores(records[600:603]), scorer.scores(records[600:])[:3], atol=1e-5)
    assert (blended(hidden, part_of(labels[:600], n_classes=3))[0].scores(records).argmax(axis=1) < 2).all()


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


def test_a_model_finds_a_spot_and_predicts_from_its_bundle(tmp_path):
    random = np.random.default_rng(0)

    def picture(spot):
        values = 140 + 14 * texture(random, 84, 3)
        if spot is not None:
            values[spot[0] : spot[0] + 10, spot[1] : spot[1] + 10] = [90, 20, 110]
        return values

    for number in range(24):
        spot = random.integers(5, 65, 2) if number % 2 else None
        save(tmp_path / "data" / ("clear", "spot")[number % 2] / f"{number}.png", picture(spot))
    run = foldwise.run(tmp_path / "data", out=tmp_path / "run", folds=2, bundle=True, pictures=False)
    assert run.metrics["auc"].value > 0.95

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
