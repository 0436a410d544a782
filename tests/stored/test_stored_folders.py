"""Folders that earlier versions wrote open whole, to the answers that they gave then. Never write them anew."""

import json
import re
import shutil
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.jobs.formats import FORMAT
from foldwise.models.heads import HEADS
from foldwise.targets import TARGETS

STORED = Path(__file__).parent
FIRST, SECOND, THIRD = (STORED / f"format-{it}" for it in (1, 2, 3))
DISCS = STORED / "discs"
TABLE = {"labels": DISCS / "table.csv"}
# What each model of the discs is given beside them, and how far a number may move, as a share of its column's range.
OF_DISCS = {
    "format-3/findings": (TABLE | {"case": "patient"}, 0.002),
    "format-3/high": ({}, 0.05),
    "format-4/adapted": ({}, 0.002),
    "format-4/findings": (TABLE | {"case": "patient"}, 0.002),
    "format-4/grades": ({}, 0.01),  # with learnt masks
    "format-4/high": (TABLE, 0.05),
    "format-4/network": ({}, 0.002),
    "format-4/outliner": ({}, 0.05),
    "format-4/survival": (TABLE | {"masks": DISCS / "masks"}, 0.002),
    "format-4/two-scales": ({}, 0.05),
}


@pytest.fixture(scope="module")
def inputs():
    with np.load(FIRST / "inputs.npz") as stored:
        return dict(stored)


# Processors round differently, and int8 carries a difference further.
@pytest.mark.parametrize(
    ("folder", "kind", "tolerance"),
    [
        (FIRST / "run", "pictures", 1e-3),
        (FIRST / "dinov2", "pictures", 0.03),
        (FIRST / "network", "pictures", 1e-3),
        (FIRST / "ct", "volumes", 1e-3),
        (SECOND / "high", "volumes", 0.03),
    ],
)
def test_a_model_predicts_what_it_did(folder, kind, tolerance, inputs, tmp_path):
    then = pd.read_csv(folder.with_suffix(".csv"))
    now = foldwise.predict(folder, list(inputs[kind]), out=tmp_path / "now.csv").table
    assert then.p_sick.max() - then.p_sick.min() > 10 * tolerance
    assert now.p_sick.to_numpy() == pytest.approx(then.p_sick.to_numpy(), abs=tolerance)
    assert now.rarity.to_numpy() == pytest.approx(then.rarity.to_numpy(), rel=10 * tolerance, abs=10 * tolerance)
    for column in ("predicted", "candidates", "unfamiliar"):
        assert list(now[column]) == list(then[column])


@pytest.mark.parametrize(("name", "column", "tolerance"), [("cases", "p_sick", 1e-3), ("values", "predicted", 2)])
def test_a_model_of_cases_or_values_predicts_what_it_did(name, column, tolerance, tmp_path):
    with np.load(THIRD / "inputs.npz") as stored:
        pictures, masks = list(stored["pictures"]), list(stored["masks"])
    given = {"masks": masks, "labels": THIRD / "table.csv"} if name == "cases" else {}
    now = foldwise.predict(THIRD / name, pictures, **given, out=tmp_path / "now.csv").table[column]
    then = pd.read_csv(THIRD / f"{name}.csv")[column]
    assert np.ptp(then) > 10 * tolerance
    assert now.to_numpy() == pytest.approx(then.to_numpy(), abs=tolerance)


def test_a_counting_head_and_a_zoom_predict_what_they_did_with_and_without_their_scale_covariate(
    tmp_path,
):
    given, then = THIRD / "ruler-inputs", pd.read_csv(THIRD / "ruler.csv")
    now = foldwise.predict(THIRD / "ruler", given, labels=given / "table.csv", out=tmp_path / "now.csv").table
    assert np.ptp(then["predicted"]) > 10
    for column in ("predicted", "low", "high"):
        assert now[column].to_numpy() == pytest.approx(then[column].to_numpy(), abs=0.7)


@pytest.mark.parametrize("name", OF_DISCS)
def test_a_model_of_discs_gives_every_column_that_it_did(name, tmp_path):
    given, tolerance = OF_DISCS[name]
    foldwise.predict(STORED / name, DISCS / "images", **given, out=tmp_path / "now.csv")
    then, now = pd.read_csv(STORED / f"{name}.csv"), pd.read_csv(tmp_path / "now.csv")
    for column, values in then.dropna(axis=1, how="all").items():
        if values.dtype.kind in "if":
            share = 10 * tolerance if column == "rarity" else tolerance
            assert now[column].to_numpy() == pytest.approx(values.to_numpy(), abs=share * np.ptp(values)), column
        elif tolerance < 0.01:  # or rounding could tip an answer
            assert now[column].equals(values), column


@pytest.mark.parametrize("name", ["format-3/findings", "format-4/survival"])
def test_a_later_run_opens_whole_and_gives_a_paper(name, tmp_path):
    result = foldwise.open_result(STORED / name)
    assert len(result.predictions) == result.samples and result.folds.fold.nunique() == 2
    paper = docx.Document(foldwise.paper(STORED / name, out=tmp_path / "paper").report)
    score = next(iter(result.metrics.values())).value
    assert any(f"{score:.3f}" in it.text for it in paper.paragraphs)


def test_every_kind_of_head_and_of_label_is_in_some_stored_model():
    settings = "".join(it.read_text(encoding="utf-8") for it in STORED.rglob("model.json"))
    assert HEADS.keys() | TARGETS.keys() <= set(re.findall(r'"kind": "(\w+)"', settings))


def test_a_run_opens_whole():
    result = foldwise.open_result(FIRST / "run")
    assert (result.samples, result.classes) == (24, ("healthy", "sick"))
    assert result.plan["format"] == 1
    assert len(result.folds) == len(result.audit) == 24
    assert (len(result.duplicates.query("kind == 'exact'")), len(result.excluded)) == (1, 1)
    right = result.predictions.predicted == result.predictions.label
    assert result.metrics["accuracy"].value == pytest.approx(right.mean())


def test_a_model_still_knows_its_training_pictures(inputs, tmp_path):
    pictures = np.concatenate([inputs["pictures"], inputs["trained_on"]])
    labels = ["healthy", "sick"] * (len(pictures) // 2)
    result = foldwise.evaluate(FIRST / "run" / "model", pictures, labels=labels, out=tmp_path / "outside")
    assert (result.samples, len(result.excluded)) == (len(inputs["pictures"]), len(inputs["trained_on"]))


def test_a_newer_format_is_refused(inputs, tmp_path):
    run = shutil.copytree(FIRST / "run", tmp_path / "run")
    for file in (run / "summary.json", run / "model" / "model.json"):
        file.write_text(json.dumps(json.loads(file.read_text(encoding="utf-8")) | {"format": FORMAT + 1}))
    with pytest.raises(foldwise.FoldwiseError, match="Upgrade foldwise"):
        foldwise.open_result(run)
    with pytest.raises(foldwise.FoldwiseError, match="Upgrade foldwise"):
        foldwise.predict(run, inputs["pictures"], out=tmp_path / "now.csv")
