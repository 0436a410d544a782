"""What the analysis found against the model reaches the paper too."""

import io
import re
from dataclasses import replace

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import recall_score, roc_auc_score
from workbench import PIXELS, write_patients

import foldwise
from foldwise.manuscript import sentences
from foldwise.manuscript.figures import examples_chart
from foldwise.manuscript.model_card import limitations
from foldwise.manuscript.parts import Code, Draft
from foldwise.manuscript.study import Stratum, read_study
from foldwise.manuscript.word import word_document
from foldwise.stats.intervals import Estimate


def prose(result):
    paragraphs = docx.Document(result.folder / "paper/paper.docx").paragraphs
    return "\n".join(it.text for it in paragraphs).replace("−", "-")


def test_a_subgroup_that_differs_only_in_sensitivity_is_told(study):
    same, lower = Estimate(0.0, -0.1, 0.1), Estimate(-0.25, -0.4, -0.1)
    women = Stratum("sex", "female", 60, {}, {"auc": same, "sensitivity": lower, "specificity": same})
    said = sentences.subgroups(replace(read_study(study[1].folder), subgroups=[women]), "Here")
    assert "1 of the 3" in said and "sensitivity (sex: female), -0.250 (95% CI, -0.400 to -0.100)" in said


def test_no_limitation_is_read_as_another_cohorts(study):
    first = replace(read_study(study[1].folder), limitations=["Some were late.", "Two were lost."])
    second = replace(first, verb="evaluate", limitations=["Few were ill.", "Nine were lost."])
    assert limitations({"North": first, "South": second})[-2:] == [
        "In the North cohort, some were late. Two were lost.",
        "In the South cohort, few were ill. Nine were lost.",
    ]


def test_the_examples_of_one_split_are_said_to_be_of_its_test_set(study):
    own = read_study(study[1].folder)
    chart = examples_chart(replace(own, parts=[own.people] * 2), study[1].folder, "Development set")
    assert "(Internal test set)" in chart.caption


def test_a_minus_cannot_part_from_its_number_and_a_command_keeps_its_hyphens():
    parts = [Draft("By -0.4 (-0.6 to -0.2) in 5-fold tests of KL-2."), Code("--window -1000,400")]
    written = docx.Document(io.BytesIO(word_document(parts, {}))).paragraphs
    assert [it.text for it in written] == ["By −0.4 (−0.6 to −0.2) in 5-fold tests of KL-2.", "--window -1000,400"]


def test_an_adapted_models_paper_tells_the_change_and_a_fall_in_sensitivity(tmp_path):
    asked = {"label": "label", "group": "patient", "pictures": False}
    home = write_patients(tmp_path / "home", 60, 1, sign=30)
    run = foldwise.run(tmp_path / "home", labels=home, out=tmp_path / "run", folds=2, **asked, **PIXELS)
    away = write_patients(tmp_path / "away", 80, 1, sign=30, seed=1, prefix="q")
    away["label"] = np.where(np.arange(80) % 8 == 1, "healthy", away.label)
    adapted = foldwise.adapt(run.folder, tmp_path / "away", labels=away, out=tmp_path / "new", sensitivity=0.3, **asked)
    table, text = adapted.predictions, prose(adapted)
    before = adapted.summary["adaptation"]["changes"]["sensitivity/sick"]["before"]["value"]
    after = recall_score(table.label, table.predicted, pos_label="sick")
    assert f"sensitivity, {after - before:.3f} (95% CI" in text[: text.index("Introduction")]
    assert f"Adaptation lowered the sensitivity from {before:.3f} to {after:.3f}." in text
    assert "tested only on data from the site that it was adapted to" in text


def test_a_hospital_with_more_deaths_is_told_that_the_risks_are_too_low(tmp_path):
    asked = {"label": "died", "time": "days", "group": "patient", "pictures": False}
    home, away = (
        write_patients(tmp_path / name, 60, 1, seed=seed, prefix=name)
        .drop(columns="label")
        .assign(died=1 * (np.arange(60) < deaths), days=np.where(np.arange(60) < deaths, 100, 900) + np.arange(60))
        for seed, (name, deaths) in enumerate((("home", 12), ("away", 36)))
    )
    run = foldwise.run(tmp_path / "home", labels=home, out=tmp_path / "run", folds=2, horizons=500, **asked, **PIXELS)
    test = foldwise.evaluate(run.folder, tmp_path / "away", labels=away, out=tmp_path / "test", **asked)
    risks = f"mean predicted risk was {1 - test.predictions.survival_500.mean():.1%}, and the observed risk 60.0%"
    for text in (" ".join(test.summary["verdict"]), prose(test).split("\nLimitations\n")[1].split("\n")[0]):
        assert risks in text and "risks would need recalibrating" in text
    assert "observed risk 20.0%" in prose(run) and "recalibrating" not in prose(run)


def test_the_verdict_clears_only_the_figures_that_it_judged(study, tmp_path):
    write_patients(tmp_path / "data", 40, 1, seed=3, prefix="q")
    test = foldwise.evaluate(study[1].folder, tmp_path / "data", out=tmp_path / "test", group="none", pictures=False)
    assert "Neither discrimination, sensitivity, specificity nor calibration was" in " ".join(test.summary["verdict"])


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    """Three classes, with a column that is mostly missing in one."""
    folder = tmp_path_factory.mktemp("lesions")
    table = write_patients(folder / "data", 75, 2, classes=("a", "b", "c"), sign=8).rename(
        columns={"patient": "lesion"}
    )
    number = np.arange(150) // 2
    table["marker"] = np.where((table.label == "c") & (number % 5 > 0), np.nan, number % 7 + 0.5)
    asked = {"label": "label", "group": "lesion", "clinical": "marker", "folds": 2, "pictures": False}
    return foldwise.run(folder / "data", labels=table, out=folder / "run", **asked, **PIXELS), table


def test_lesions_are_not_called_patients_and_a_telling_gap_is_a_limitation(lesions):
    result, table = lesions
    text = prose(result)
    assert "Lesions with several images" in text and "a patient with several may have been in training and test" in text
    auc = roc_auc_score(table.label == "c", table.marker.isna())
    assert f'Whether "marker" was missing predicted the label (AUC {auc:.2f})' in text


def test_the_calibration_that_the_methods_promise_is_given_for_each_class(lesions):
    result = lesions[0]
    sheets = pd.read_excel(result.folder / "paper/tables.xlsx", sheet_name=None, header=None, engine="openpyxl")
    (sheet,) = (it for it in sheets.values() if it.iloc[0, 0].startswith("Calibration and likelihood"))
    stated = float(re.match(r"\S+", sheet.set_index(0).loc["a", 1])[0])
    table = result.predictions
    fitted = sm.Logit(1.0 * (table.label == "a"), sm.add_constant(logit(table.p_a))).fit(disp=0)
    assert stated == pytest.approx(fitted.params.iloc[1], abs=0.002)
