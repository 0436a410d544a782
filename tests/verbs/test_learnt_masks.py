"""--learn-masks, on discs whose radius is the label."""

import json
import shutil
from dataclasses import replace
from itertools import count

import docx
import numpy as np
import pandas as pd
import pytest
from workbench import PIXELS, save

import foldwise
from foldwise.data.masks.learnt import LearntMask
from foldwise.errors import FoldwiseError
from foldwise.evaluation.outlining import OutlineTrainer
from foldwise.models.outlining.plan import BUDGETS
from foldwise.targets import Classes

pytest.importorskip("torch")

QUICK = PIXELS | {"effort": "fast", "pictures": False, "group": "none"}


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    """Two pictures in three have a mask."""
    folder, random, areas = tmp_path_factory.mktemp("discs"), np.random.default_rng(0), {}
    for at in range(48):
        label, radius = (("small", 4), ("large", 7))[at % 2]
        centre = random.uniform(9, 23, (2, 1, 1))
        inside = np.hypot(*(np.indices((32, 32)) - centre)) <= radius + random.uniform(-0.5, 0.5)
        save(folder / "images" / label / f"{at}.png", 90 + 70 * inside + random.normal(0, 15, inside.shape))
        if at % 3:
            save(folder / "masks" / f"{at}.png", 255 * inside)
        areas[f"{label}/{at}.png"] = inside.sum()
    return folder, pd.Series(areas)


@pytest.fixture(scope="module")
def learnt(discs):
    folder, trained, outline = discs[0], {}, OutlineTrainer.outline
    train, outlined = OutlineTrainer.train, []

    def noting_training(self, rounds, stages):
        found = train(self, rounds, stages)
        trained.update(
            {id(it.passes[0].members[0]): set(own.train) for own, (it, _) in zip(rounds, found, strict=True)}
        )
        return found

    def noting_outlines(self, outliner, rows):
        outlined.append((outliner.passes[0].members, set(rows)))
        return outline(self, outliner, rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(BUDGETS, "fast", replace(BUDGETS["fast"], steps=50, width=32))
        patch.setattr(OutlineTrainer, "train", noting_training)
        patch.setattr(OutlineTrainer, "outline", noting_outlines)
        foldwise.run(folder / "images", masks=str(folder / "masks"), learn_masks=True, out=folder / "run", **QUICK)
    each = [(set().union(*(trained.get(id(it), ()) for it in members)), rows) for members, rows in outlined]
    return folder / "run", [it for it in each if it[0]]


def test_the_verdict_has_three_scores(learnt):
    summary = json.loads((learnt[0] / "summary.json").read_text())
    scores = {name: it["value"] for name, it in summary["learnt_masks"].items()}
    assert scores["learnt"] == summary["metrics"]["auc"]["value"] > 0.95
    assert scores["drawn"] > 0.95
    assert scores["learnt_minus_none"] == pytest.approx(scores["learnt"] - scores["none"])
    assert 0.8 < scores["dice"] < 1
    assert any("with no mask" in it and "drawn masks" in it for it in summary["verdict"])
    assert any("Of 48 images tested, 32 had a manual mask" in it for it in summary["verdict"])
    paper = " ".join(it.text for it in docx.Document(learnt[0] / "paper" / "paper.docx").paragraphs)
    for said in ("available for 32 of 48 images", "32 had a manual mask", "except for its trained networks"):
        assert said in paper
    assert "Each tested model was fitted on 38 to 39 samples." in paper and "final model was fitted" not in paper


def test_no_image_is_outlined_by_a_network_that_learnt_from_it_or_from_the_test_fold(learnt):
    run, outlined = learnt
    folds = pd.read_csv(run / "folds.csv")["fold"]
    assert len(outlined) == 5 * 5
    for at, (learnt_from, rows) in enumerate(outlined):
        assert rows and not rows & learnt_from
        assert at // 5 not in set(folds[list(learnt_from)])


def test_new_patients_need_no_mask_and_a_drawn_one_is_preferred(discs, learnt, tmp_path):
    folder, areas = discs
    (tmp_path / "new").mkdir()
    for name in ("small/2.png", "large/1.png"):
        shutil.copy(folder / "images" / name, tmp_path / "new")
    table = foldwise.predict(learnt[0], tmp_path / "new", out=tmp_path / "bare.csv").table
    assert table["predicted"].tolist() == ["large", "small"]
    save(tmp_path / "new" / "2_mask.png", 255 * np.pad(np.ones((12, 12)), 10))
    foldwise.predict(learnt[0], tmp_path / "new", out=tmp_path / "one.csv")
    measures = pd.read_csv(tmp_path / "one-measures.csv")
    assert measures["outline"].tolist() == ["learnt", "drawn"]
    assert measures["area (pixels)"].tolist() == [pytest.approx(areas["large/1.png"], rel=0.2), pytest.approx(144)]


def test_the_outliner_is_exported_beside_the_model_and_described(learnt, tmp_path):
    assert foldwise.export(learnt[0], out=tmp_path / "model.onnx").outliner.stat().st_size
    assert "U-Net" in (learnt[0] / "report.html").read_text(encoding="utf-8")


def test_outside_data_is_scored_without_masks(discs, learnt, tmp_path):
    for at in range(24):
        label, radius = (("small", 4), ("large", 7))[at % 2]
        inside = np.hypot(*(np.indices((32, 32)) - [[[10 + at // 2]], [[21 - at // 3]]])) <= radius
        noise = np.random.default_rng(at + 1).normal(0, 15, inside.shape)
        save(tmp_path / "new" / label / f"new{at}.png", 90 + 70 * inside + noise)
    foldwise.evaluate(learnt[0], tmp_path / "new", out=tmp_path / "out", pictures=False, group="none")
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["metrics"]["auc"]["value"] > 0.95
    assert set(pd.read_csv(tmp_path / "out" / "measures.csv")["outline"]) == {"learnt"}
    assert "a manual mask was used" not in (tmp_path / "out" / "summary.json").read_text()

    for at in range(5):
        save(tmp_path / "masks" / f"new{at}.png", 255 * np.pad(np.ones((12, 12)), 10))
    quick = {"masks": str(tmp_path / "masks"), "pictures": False, "group": "none"}
    foldwise.evaluate(learnt[0], tmp_path / "new", out=tmp_path / "mixed", **quick)
    paper = " ".join(it.text for it in docx.Document(tmp_path / "mixed" / "paper" / "paper.docx").paragraphs)
    tested = len(pd.read_csv(tmp_path / "mixed" / "predictions.csv"))  # without copies of training discs
    for text in (paper, (tmp_path / "mixed" / "summary.json").read_text()):
        assert text.count(f"For 5 of {tested} images tested, a manual mask was used") == 1

    adapted = foldwise.adapt(learnt[0], tmp_path / "new", out=tmp_path / "adapted", folds=2, **quick)
    paper = " ".join(it.text for it in docx.Document(adapted.folder / "paper" / "paper.docx").paragraphs)
    assert f"Manual masks were available for 5 of {adapted.samples} images" in paper
    assert "had a manual mask" not in paper  # every image was scored with the model's own outline


def test_an_empty_outline_is_no_missing_input(learnt, tmp_path):
    random = np.random.default_rng(5)
    for at in range(12):
        inside = np.hypot(*(np.indices((32, 32)) - random.uniform(9, 23, (2, 1, 1)))) <= (4, 7)[at % 2]
        picture = 90 + 70 * inside * (at > 3) + random.normal(0, 5, inside.shape)
        save(tmp_path / "new" / ("small", "large")[at % 2] / f"new{at}.png", picture)
    test = foldwise.evaluate(learnt[0], tmp_path / "new", out=tmp_path / "out", pictures=False, group="none")
    empty = set(test.predictions.id) - set(pd.read_csv(test.folder / "measures.csv").id)
    paper = " ".join(it.text for it in docx.Document(test.folder / "paper" / "paper.docx").paragraphs)
    assert len(empty) > 1 and f"At least one outline was empty for {len(empty)} images." in paper
    assert "At least one input was missing" not in paper
    new = foldwise.predict(learnt[0], tmp_path / "new", out=tmp_path / "new.csv")
    assert set(new.table.id[new.table.missing == "empty outline"]) == empty
    for said in (" ".join(test.summary["verdict"]), str(new)):
        assert f"An outline is empty for {len(empty)} cases" in said and "input is missing" not in said


def test_plain_masks_name_the_flag_and_measure_each_region(discs, tmp_path):
    folder, areas = discs
    foldwise.run(folder / "images", masks=str(folder / "masks"), out=tmp_path, **QUICK)
    assert any("--learn-masks" in it for it in json.loads((tmp_path / "summary.json").read_text())["verdict"])
    measures = pd.read_csv(tmp_path / "measures.csv", index_col="id")
    assert len(measures) == 32
    np.testing.assert_allclose(measures["area (pixels)"], areas[measures.index], rtol=1e-4)
    np.testing.assert_allclose(measures["contrast (grey levels, of 255)"], 70, atol=10)
    np.testing.assert_allclose(measures["elongation (ratio)"], 1, atol=0.2)


def test_the_flag_needs_masks(discs, tmp_path):
    with pytest.raises(FoldwiseError, match="none were given"):
        foldwise.run(discs[0] / "images", learn_masks=True, out=tmp_path, **QUICK)


def test_only_one_folds_outliner_may_see_two_lesions_in_a_picture(discs, tmp_path, monkeypatch):
    outline, calls = OutlineTrainer.outline, count()

    def with_a_second_lesion(self, outliner, rows):
        found = outline(self, outliner, rows)
        # Ten networks are validated. Then fold 0 outlines the four parts that it learns from, and its test part.
        if next(calls) == 14:
            for row, mask in found.items():
                labels = np.zeros((32, 32), np.uint8)
                labels[2:9, 2:9] = labels[20:30, 20:30] = 1
                found[row] = LearntMask.of(labels, mask.image, mask.schema, mask.doubt)
        return found

    monkeypatch.setitem(BUDGETS, "fast", replace(BUDGETS["fast"], steps=50, width=16))
    monkeypatch.setattr(OutlineTrainer, "outline", with_a_second_lesion)
    monkeypatch.setattr(Classes, "blend", lambda _, scores, truth: np.eye(len(scores))[min(1, len(scores) - 1)])
    run = foldwise.run(discs[0] / "images", masks=str(discs[0] / "masks"), learn_masks=True, out=tmp_path, **QUICK)
    assert run.samples == 48 and run.predictions["driven_by"].str.contains("region").mean() > 0.9
