import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from workbench import PIXELS, table_of, write_patients

import foldwise
from foldwise.cli import main
from foldwise.evaluation.readers import readings_of
from foldwise.targets import Classes


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("read")
    table = write_patients(folder / "data", patients=100, each=1, sign=5)
    table["rating"] = np.array(["2", "4a", "4b", "5"])[2 * (table.label == "sick") + table.index // 2 % 2]
    table["age"] = 20 + table.index // 2
    asked = {"labels": table, "label": "label", "group": "patient", "readers": "rating", "subgroups": "age:40,65"}
    return (
        folder / "data",
        asked,
        foldwise.run(folder / "data", out=folder / "run", interval_width=0.08, **asked, **PIXELS),
    )


def test_a_reader_who_beats_the_model_is_in_the_verdict_and_is_no_shortcut(read):
    summary = read[2].summary
    assert len(summary["verdict"]) <= 5
    for said in ('"rating" beats the model', "A width of 0.08 takes about"):
        assert said in str(read[2])
    assert summary["readers"]["rating"]["metrics"]["auc"]["model"] == summary["metrics"]["auc"]
    assert "rating" not in str(summary["audit"]["shortcuts"]) + str(summary["sources"])
    assert list(summary["subgroup_gaps"]["age"]) == ["<40", "40–<65", "≥65"]
    charts = {it.stem for it in (read[2].folder / "figures").iterdir()}
    assert charts >= {"roc", "decision-curve", "calibration", "subgroups", "learning-curve"}


def test_the_stated_threshold_is_the_one_that_predict_applies(read, tmp_path):
    data, _, result = read
    table = foldwise.predict(result.folder, data, out=tmp_path / "all.csv").table
    threshold = result.summary["clinical_use"]["sick"]["threshold"]
    assert ((table.p_sick > threshold) == (table.predicted == "sick")).all()
    assert threshold == pytest.approx(0.5)  # the classes are equally common


def test_evaluate_takes_readers(read, tmp_path):
    table = write_patients(tmp_path / "data", patients=30, each=1, sign=5, seed=1, prefix="q")
    table["call"] = table.label.where(table.index > 5, "")
    asked = {"labels": table, "label": "label", "readers": "call", "out": tmp_path / "out"}
    found = foldwise.evaluate(read[2].folder, tmp_path / "data", **asked).summary["readers"]["call"]
    assert (found["samples"], found["metrics"]["sensitivity"]["reader"]["value"]) == (24, 1)


def test_runs_are_paired_on_their_common_cases_and_on_the_same_labels(read, tmp_path):
    data, asked, first = read
    table = asked["labels"].iloc[10:].copy()
    table.loc[[10, 12], "label"] = "sick"
    given = {"labels": table, "label": "label", "group": "patient", "folds_from": first.folder, **PIXELS}
    second = foldwise.run(data, out=tmp_path / "mended", **given)
    assert main(["compare", "--runs", f"{first.folder},{second.folder}", "--out", str(tmp_path / "both")]) == 0
    found = foldwise.open_result(tmp_path / "both").summary
    both = first.predictions.merge(second.predictions, on=["id", "fold"], suffixes=("_a", "_b"))
    assert (found["samples"], len(both), found["relabelled"], found["same_folds"]) == (90, 90, 2, True)
    for scored, label in ((found, "label_a"), (found["on_last_labels"], "label_b")):
        gaps = [
            roc_auc_score(it[label], it.score_sick_a) - roc_auc_score(it[label], it.score_sick_b)
            for _, it in both.groupby("fold")
        ]
        assert scored["differences"][0]["metrics"]["auc"]["value"] == pytest.approx(np.mean(gaps))
    assert "differ in the labels of 2 cases" in " ".join(found["verdict"])
    hidden = foldwise.compare(runs=[first.folder, second.folder], pictures=False, out=tmp_path / "hidden")
    assert "mended" not in hidden.report.read_text("utf-8") + str(hidden.summary) + str(hidden.plan)


def test_a_run_keeps_its_own_score_when_another_dropped_its_mistakes(read, tmp_path):
    data, asked, first = read
    wrong = first.predictions.query("label != predicted").id
    pd.DataFrame({"id": wrong, "action": "exclude"}).to_csv(file := tmp_path / "corrections.csv")
    second = foldwise.run(data, out=tmp_path / "mended", corrections=file, **asked, **PIXELS)
    found = foldwise.compare(runs=[first.folder, second.folder], out=tmp_path / "both").summary
    own = first.metrics["auc"].value
    assert found["own_scores"]["run"]["auc"]["value"] == own < found["metrics"]["auc"]["value"] - 0.05
    assert f"AUC {own:.3f}" in found["verdict"][0]
    assert f"Before its review, AUC was {own:.3f}" in found["verdict"][1]


@pytest.mark.filterwarnings("error::UserWarning:matplotlib", "error::UserWarning:foldwise")
def test_a_panel_of_readers_gets_one_short_line_and_those_that_the_model_reads_are_no_rivals(read, tmp_path):
    table, random = read[1]["labels"].copy(), np.random.default_rng(0)
    readers = [f"reader {it}" for it in range(30)]
    for name in readers:
        table[name] = random.integers(1, 5, 100) + (table.label == "sick")
    table["copy"], table["marker"] = 20 * table["reader 1"].clip(2), random.normal(2 * (table.label == "sick")).round(2)
    asked = {"labels": table, "label": "label", "group": "patient", "clinical": "reader 0,copy,marker"}
    found = foldwise.run(read[0], out=tmp_path / "run", readers=readers, **asked, **PIXELS).summary
    assert [name for name, it in found["readers"].items() if it["is_input"]] == readers[:2]
    assert any("Of 30 readers" in it and "given the answers of 2" in it for it in found["verdict"])
    assert max(map(len, found["verdict"])) < 600
    said = " ".join(found["details"])
    assert 'The model is given "reader 0"' in said
    assert 'beats "reader 0"' not in said
    assert (tmp_path / "run/figures/roc.svg").read_text("utf-8").count("reader") == 1


def test_runs_that_cannot_be_paired_are_refused(read, tmp_path):
    run, other = read[2].folder, shutil.copytree(read[2].folder, tmp_path / "other")
    (other / "predictions.csv").write_text((run / "predictions.csv").read_text().replace("/p", "/q"))
    for asked, said in (
        ({"runs": [run, other]}, "no case was tested in all"),
        ({"runs": [run]}, "two or more"),
        ({"runs": [run, other], "folds": 3}, "Drop --folds"),
        ({"runs": [run, tmp_path / "none"]}, "no finished result"),
        ({"sizes": 20}, "needs the data"),
    ):
        with pytest.raises(foldwise.FoldwiseError, match=said):
            foldwise.compare(out=tmp_path / "out", **asked)
    assert not (tmp_path / "out").exists()


def test_bi_rads_scores_093_on_breast_ultrasound(real_data):
    table = pd.read_excel(real_data / "breast-us" / "clinical.xlsx", engine="calamine", dtype=str)
    (reading,) = readings_of(table_of(table), ["birads"], Classes(("benign", "malignant", "normal")))
    assert reading.order == ("1", "2", "3", "4a", "4b", "4c", "5")
    assert roc_auc_score(table.Classification == "malignant", reading.ratings) == pytest.approx(0.93, abs=0.005)
