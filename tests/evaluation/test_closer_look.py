"""The second look, at the window that each training part chooses."""

import numpy as np
import pytest
from PIL import Image
from workbench import save

import foldwise
from foldwise.data import read_dataset
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, LAYOUT, MAIN, WINDOW
from foldwise.embeddings.resampling import Resampling
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.zoom import Zoom, telling_window
from foldwise.models.folder import load_model
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.spatial import SpatialLearner
from foldwise.options.common import EFFORTS, EffortPreset
from foldwise.options.data import DataOptions
from foldwise.splitters.folds import Folds
from foldwise.targets import Classes


def test_a_window_is_what_pillow_would_enlarge():
    picture = Image.effect_mandelbrot((90, 60), (-2, -1, 1, 1), 50).convert("RGB")
    expected = np.asarray(picture.resize((90, 60), Image.Resampling.BILINEAR, (45, 15, 90, 45)), dtype=float)
    assert np.abs(Resampling((60, 90), (60, 90), (0.25, 0.75, 0.5, 1))(np.asarray(picture)) - expected).max() <= 1


def test_the_window_follows_the_signal_and_there_is_none_where_it_is_spread():
    even, band, spot = np.ones((3, 8, 8))
    band[3:5], spot[6, 1] = 30, 300
    assert telling_window(even) is None
    assert telling_window(band) == (0.25, 0.75, 0, 1)
    top, bottom, left, right = telling_window(spot)
    assert (top <= 6 / 8, bottom >= 7 / 8, left <= 1 / 8, 2 / 8 <= right <= 0.5) == (True,) * 4


def test_a_test_fold_has_no_say_in_its_window(monkeypatch):
    """One half of the data shows its label in one corner, and the other half in the opposite one."""
    labels, half = np.arange(240) % 2, np.arange(240) // 120
    cells = np.random.default_rng(0).normal(size=(240, 1, 6, 6, 32))
    cells[np.arange(240), 0, 5 * half, 5 * half] += 2 * labels[:, None]
    inputs = {MAIN: cells.mean(axis=(1, 2, 3), dtype=np.float32), LAYOUT: cells}
    seen = {CLOSER: labels[:, None].astype(np.float32), CLOSER_LAYOUT: cells}
    monkeypatch.setattr(Zoom, "_embedded", lambda self, window: seen)
    learners = {MAIN: RidgeLearner(), LAYOUT: SpatialLearner()}
    task = Task(learners, inputs, Classes(("a", "b")), labels, np.arange(240), zoom=Zoom(None, None, 0))
    first, second = cross_validate(task, Folds(half.astype(str).astype(object), "given")).records
    assert min(first.chosen[WINDOW]) >= 0.5 >= max(second.chosen[WINDOW])


def test_a_run_finds_fine_detail_and_its_model_predicts_explains_and_exports(tmp_path, monkeypatch):
    """The second class has a faint patch, which says where to look, and stripes too fine for the first look."""
    monkeypatch.setitem(EFFORTS, "normal", EffortPreset((56, 56)))
    random = np.random.default_rng(0)

    def picture(label):
        values = random.normal(120, 6, (168, 168))
        values[14:42, 126:154] += random.normal(8 * label, 6) + 25 * label * np.resize([1, 0, -1], 28)
        return values

    for number in range(100):
        save(tmp_path / "data" / "ab"[number % 2] / f"{number}.png", picture(number % 2))
    run = foldwise.run(tmp_path / "data", out=tmp_path / "run", group="none", folds=2, pictures=False)
    top, bottom, left, right = run.plan["chosen"]["final"][WINDOW]
    assert (top < 0.1, bottom <= 0.5, left >= 0.5, right > 0.9) == (True,) * 4
    assert run.metrics["auc"].value > 0.98
    assert "enlarged window" in (run.folder / "report.html").read_text(encoding="utf-8")
    assert foldwise.export(run.folder, out=tmp_path / "model.onnx").largest_difference < 1e-3

    save(tmp_path / "new.png", picture(1))
    assert foldwise.predict(run.folder, tmp_path / "new.png", out=tmp_path / "new.csv").table.p_b[0] > 0.9
    (source,) = read_dataset(tmp_path / "new.png", DataOptions(), labelled=False).sources
    heat = load_model(run.folder).explain(source)[1][0, ..., 1]
    assert np.unravel_index(heat.argmax(), heat.shape) == pytest.approx((1, 7), abs=1)
