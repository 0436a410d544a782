"""Findings, grades and values, through every verb."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from workbench import PIXELS, save, texture

import foldwise
from foldwise import FoldwiseError

KINDS = ("findings", "grades", "values")
MAIN = {"findings": "auc", "grades": "kappa", "values": "r2"}


def write_study(folder, kind, patients, seed=0):
    """Two pictures a patient. A patch's brightness shows the label, and for findings so does a second patch's."""
    random, rows = np.random.default_rng(seed), []
    for patient in range(patients):
        first, second = random.random(2).tolist()
        label = {
            "findings": "|".join(["spot"] * (first > 0.6) + ["线"] * (second > 0.5)) or "No Finding",
            "grades": ("none", "mild", "marked", "severe")[int(4 * first)],
            "values": f"{100 + 50 * first:.2f}".replace(".", ","),
        }[kind]
        for shot in range(2):
            picture = 80 + 20 * texture(random)
            picture[8:24, 8:24] += 90 * first
            picture[28:44, 28:44] += 90 * second
            rows.append((f"{seed}-{patient}-{shot}.png", label, f"{seed}-{patient}", "ab"[patient % 2]))
            save(folder / rows[-1][0], picture)
    labels = pd.DataFrame(rows, columns=["file", "answer", "patient", "ward"])
    asked = {"grades": {"grades": "none,mild,marked,severe"}, "values": {"target": "values"}}.get(kind, {})
    return {"data": folder, "labels": labels, "label": "answer", "group": "patient", **asked, **PIXELS}


@pytest.fixture(scope="module", params=KINDS)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    given = write_study(folder / "data", request.param, 60)
    return request.param, given, foldwise.run(**given, subgroups="ward", out=folder / "run")


def test_the_files_are_as_documented_and_the_metrics_follow_from_them(trained):
    kind, _, result = trained
    table, found = result.predictions, {name: it.value for name, it in result.metrics.items()}
    assert result.summary["target"] == kind
    assert found[MAIN[kind]] > 0.8
    if kind == "values":
        assert found["mae"] == pytest.approx(metrics.mean_absolute_error(table.label, table.predicted))
        assert ((table.low <= table.label) & (table.label <= table.high)).mean() > 0.8
        assert "Always guessing the mean gives" in str(result)
        assert (result.folder / "figures" / "bland-altman.svg").is_file()
    elif kind == "grades":
        assert result.classes == ("none", "mild", "marked", "severe")
        kappa = metrics.cohen_kappa_score(table.label, table.predicted, labels=result.classes, weights="quadratic")
        assert found["kappa"] == pytest.approx(kappa)
    else:
        present = table.label.str.get_dummies()
        assert found["average_precision"] == pytest.approx(
            metrics.average_precision_score(present, table[["p_spot", "p_线"]])
        )
        assert (present.groupby(table.fold).sum().agg(np.ptp) <= 2).all()


def test_the_model_predicts_explains_exports_and_is_tested_outside(trained, tmp_path):
    kind, _, result = trained
    new = write_study(tmp_path / "new", kind, 30, seed=1)
    outside = foldwise.evaluate(result.folder, new["data"], labels=new["labels"], label="answer", out=tmp_path / "test")
    assert outside.metrics[MAIN[kind]].value > 0.75
    first = new["data"] / outside.predictions.id[0]
    table = foldwise.predict(result.folder, first, explain=True, out=tmp_path / "one.csv").table
    expected = outside.predictions.predicted[0]
    assert table.predicted[0] == (pytest.approx(expected) if kind == "values" else expected)
    maps = table.filter(like="heat_map").iloc[0]
    assert len(maps) == (2 if kind == "findings" else 1)
    assert all((tmp_path / it).is_file() for it in maps)
    assert foldwise.export(result.folder, out=tmp_path / "model.onnx").largest_difference < 1e-3


def test_it_is_audited_split_and_compared(trained, tmp_path):
    kind, given, _ = trained
    assert foldwise.audit(**given, out=tmp_path / "audit").audit.label_doubt.notna().all()
    folds = foldwise.split(**given, folders=True, out=tmp_path / "split").folds
    assert folds.groupby("group").fold.nunique().max() == 1
    assert all((tmp_path / "split" / it).is_file() for it in folds.path)
    inner = folds.path.str.split("/").str[2:-1].str.join("")
    assert (inner == (folds.label if kind == "grades" else "")).all()
    compared = foldwise.compare(**given, models="probe,lenet", epochs=1, folds=2, out=tmp_path / "models")
    assert compared.table("differences").set_index("metric").value[MAIN[kind]] > 0
    trials = foldwise.compare(**given, splitters="balanced,random", draws=2, folds=3, out=tmp_path / "splitters")
    assert trials.table("trials").query("metric == @MAIN[@kind]").truth.mean() > 0.6


@pytest.mark.parametrize(
    "asked",
    [{"labels": [["a"], ["b"]] * 15}, {"labels": ["mild", "marked"] * 15, "grades": "none,mild,marked,severe"}],
    ids=["every sample has a finding", "none has the outer grades"],
)
def test_a_shortcut_is_charted_when_a_label_has_no_sample(asked, tmp_path):
    random = np.random.default_rng(0)
    pictures = [random.integers(0, 255, (16 + 8 * (row % 2), 16), dtype=np.uint8) for row in range(30)]
    result = foldwise.run(pictures, **asked, **PIXELS, out=tmp_path)
    assert result.summary["audit"]["shortcuts"][0]["auc"] == 1
    assert (tmp_path / "figures" / "shortcut-1.svg").is_file()


def test_options_for_two_classes_are_refused(trained, tmp_path):
    with pytest.raises(FoldwiseError, match="two classes"):
        foldwise.run(**trained[1], prevalence=0.1, out=tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_the_demo_shows_each(kind, tmp_path):
    result = foldwise.demo(target=kind, out=tmp_path / "demo", **PIXELS)
    assert (result.summary["target"], MAIN[kind] in result.metrics) == (kind, True)
    assert result.summary["audit"]["duplicate_pairs"]["exact"] == 4
