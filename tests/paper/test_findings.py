"""What the analysis found against the model reaches the paper too."""

import io
import re
from dataclasses import replace

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from PIL import Image
from scipy.special import expit, logit
from sklearn.metrics import cohen_kappa_score, recall_score, roc_auc_score
from workbench import PIXELS, save, write_patients

import foldwise
from foldwise.manuscript import sentences
from foldwise.manuscript.figures import examples_chart
from foldwise.manuscript.model_card import limitations
from foldwise.manuscript.parts import Code, Draft
from foldwise.manuscript.study import Stratum, read_study
from foldwise.manuscript.word import word_document
from foldwise.stats.intervals import Estimate
from foldwise.targets import Classes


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
    asked = {"group": "none", "pictures": False, "positive": "healthy"}  # only the other class's calibration is stored
    test = foldwise.evaluate(study[1].folder, tmp_path / "data", out=tmp_path / "test", **asked)
    assert "was clearly worse: discrimination, sensitivity, specificity." in " ".join(test.summary["verdict"])


def test_a_fall_in_kappa_is_told_though_the_grades_are_ranked_as_well(tmp_path):
    def knees(name, brighter):
        table = write_patients(tmp_path / name, 60, 1, sign=0, seed=brighter, prefix=name)
        for at, file in enumerate(table.file):
            save(tmp_path / name / file, np.array(Image.open(tmp_path / name / file)) + 25.0 * (at % 3) + brighter - 30)
        labels = table.assign(label=np.arange(60) % 3)
        return {"data": tmp_path / name, "labels": labels, "label": "label", "group": "patient", "pictures": False}

    run = foldwise.run(**knees("home", 0), target="grades", folds=2, out=tmp_path / "run", **PIXELS)
    test = foldwise.evaluate(run.folder, **knees("away", 25), out=tmp_path / "test")
    kappa = cohen_kappa_score(test.predictions.label, test.predictions.predicted, weights="quadratic")
    for text in (" ".join(test.summary["verdict"]), prose(test)):
        assert f"clearly worse than in development: quadratic kappa {kappa:.3f} against" in text


@pytest.fixture(scope="module")
def screening(tmp_path_factory):
    """A threshold and a prevalence, one reader who rates downwards, and one whom the model reads."""
    folder = tmp_path_factory.mktemp("screening")

    def clinic(name, seed):
        table, random = write_patients(folder / name, 60, 1, sign=12, seed=seed, prefix=name), np.random.default_rng(0)
        sick = 1 * (table.label == "sick")
        table = table.assign(down=4 - 2 * sick + random.integers(0, 2, 60), up=1 + sick + random.integers(0, 3, 60))
        return {"data": folder / name, "labels": table, "label": "label", "group": "patient", "pictures": False}

    asked = {"sensitivity": 0.8, "prevalence": 0.1, "readers": "down,up", "clinical": "up", "folds": 2}
    return foldwise.run(**clinic("home", 0), out=folder / "run", **asked, **PIXELS), clinic("away", 1)


def test_the_model_beats_no_reader_whose_scale_is_upside_down_or_whom_it_reads(screening):
    text = prose(screening[0])
    assert 'The scale of the reader "down" seemed reversed' in text and text.count('"down"') == 2  # the model card too
    assert 'the reader "up", whose answers were among its inputs' in text[: text.index("Introduction")]


def test_the_methods_own_up_to_intervals_that_hold_the_final_threshold_too(screening, study):
    assert "were extended to include those of that threshold" in prose(screening[0])
    assert "were extended" not in prose(study[1])


def test_the_threshold_is_stated_for_the_prevalence_that_is_named_now(screening, tmp_path):
    run, away = screening
    test = foldwise.evaluate(run.folder, **away, prevalence=0.5, out=tmp_path / "test")
    at_a_tenth = run.summary["thresholds"][0]["probability"]
    at_half = expit(logit(at_a_tenth) - logit(0.1))
    assert test.summary["thresholds"][0]["probability"] == pytest.approx(at_half, abs=1e-4)
    assert f"from a probability of {at_half:.3f}. That is restated" in " ".join(test.summary["verdict"])


def test_an_adapted_model_marks_unusual_cells_and_is_set_against_its_adaptation(screening, tmp_path):
    run, away = screening
    away = away | {"labels": away["labels"].assign(up=lambda it: it.up.where(it.index != 3, 90))}
    adapted = foldwise.adapt(run.folder, **away, folds=2, out=tmp_path / "adapted")
    table = adapted.predictions
    assert list(table.id[table.unusual.fillna("") != ""]) == [away["labels"].file[3]]
    assert "chose whether to refit" in prose(adapted) and "among keeping it" not in prose(adapted)

    third = write_patients(tmp_path / "third", 30, 1, sign=12, seed=2, prefix="third").assign(up=2)
    test = foldwise.evaluate(adapted.folder, **away | {"data": tmp_path / "third", "labels": third}, out=tmp_path / "t")
    assert test.summary["transfer"]["changes"]["auc"]["before"] == adapted.summary["metrics"]["auc"]
    for text in (" ".join(test.summary["verdict"]), prose(test)):
        assert "The development figures were those of the model's last adaptation." in text


def test_a_site_too_small_to_show_is_said_to_count_in_the_mean_and_keeps_its_labels_hidden(tmp_path):
    table = write_patients(tmp_path / "data", 42, 1).assign(site=["Islet"] * 2 + ["North"] * 18 + ["South"] * 22)
    asked = {"labels": table, "label": "label", "group": "patient", "holdout_by": "site", "pictures": False}
    run = foldwise.run(tmp_path / "data", out=tmp_path / "run", **asked, **PIXELS)
    for text in (" ".join(run.summary["verdict"]), prose(run)):
        assert "fewer than five patients (1 of 3) as much weight as the others" in text
    sheet = pd.read_excel(run.folder / "paper/tables.xlsx", "Table 1", header=None, engine="openpyxl")
    (sick,) = (list(it) for it in sheet.to_numpy() if str(it[0]).strip() == "sick")
    assert sick[1:5] == ["21 (50.0)", "–", "–", "11 (50.0)"]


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


def test_a_cohort_that_lacks_a_class_is_compared_over_the_others_and_the_paper_says_so(lesions, tmp_path, capsys):
    run = lesions[0]
    table = write_patients(tmp_path / "data", 30, 1, classes=("a", "b"), sign=8, seed=4, prefix="q")
    labels = table.drop(columns="patient").assign(marker=1.5)
    test = foldwise.evaluate(run.folder, tmp_path / "data", labels=labels, label="label", out=tmp_path / "test")
    assert 'Both AUCs are means over the labels that both data sets could measure: "a", "b".' in prose(test)
    name, before, *_ = read_study(test.folder).changes.rows[0]
    shared = np.mean([run.summary["per_class"][it]["auc"]["value"] for it in "ab"])
    assert (name, before[:5]) == ("Mean AUC over the labels of both cohorts", f"{shared:.3f}")
    verdict = " ".join(test.summary["verdict"])
    assert "the intervals are too narrow" in verdict and "score is too high" not in verdict + capsys.readouterr().err


def test_a_finding_whose_sensitivity_fell_in_adapting_is_a_limitation(tmp_path):
    def clinic(name, seed):
        table = write_patients(tmp_path / name, 80, 1, seed=seed, prefix=name)
        found = np.where(table.label == "sick", "mass", "scar")
        labels = table.assign(label=np.where(np.arange(80) < 10, "mass|scar", found))
        return {"data": tmp_path / name, "labels": labels, "label": "label", "group": "patient", "pictures": False}

    run = foldwise.run(**clinic("home", 0), folds=2, out=tmp_path / "run", **PIXELS)
    adapted = foldwise.adapt(run.folder, **clinic("away", 1), sensitivity=0.3, out=tmp_path / "new")
    before = adapted.summary["adaptation"]["changes"]["sensitivity/mass"]["before"]["value"]
    table = adapted.predictions.fillna("")
    after = recall_score(table.label.str.contains("mass"), table.predicted.str.contains("mass"))
    assert f'Adaptation lowered the sensitivity for "mass" from {before:.3f} to {after:.3f}.' in prose(adapted)
    assert '"no finding" means that none of the studied findings' in prose(adapted)


def test_the_methods_do_not_say_that_a_multiple_instance_head_averages(tmp_path, monkeypatch):
    monkeypatch.setattr(Classes, "blend", lambda _, scores, truth: np.ones(len(scores)))
    asked = {"labels": write_patients(tmp_path / "data", 40), "label": "label", "case": "patient", "pictures": False}
    text = prose(foldwise.run(tmp_path / "data", folds=2, out=tmp_path / "run", **asked, **PIXELS))
    assert "multiple-instance ridge regression" in text
    assert "Their features were averaged. Multiple-instance regression instead took them one by one." in text
