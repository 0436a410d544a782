import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score
from workbench import PIXELS, save, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.options.common import DecisionOptions
from foldwise.targets import Classes


def auc_within_folds(table):
    return np.mean([roc_auc_score(it.label, it.score_sick) for _, it in table.groupby("fold")])


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    table = write_patients(folder / "data", patients=200, each=2, sign=12)
    table["sex"] = np.where(table.index // 4 % 2, "female", "male")
    table["age"] = 20 + table.index // 8
    asked = {"sensitivity": 0.9, "prevalence": 0.02, "subgroups": "sex,age"}
    result = foldwise.run(folder / "data", out=folder / "run", labels=table, group="patient", **asked, **PIXELS)
    return folder / "data", result, result.predictions.merge(table, left_on=["id", "label"], right_on=["file", "label"])


def test_the_threshold_reaches_the_wanted_sensitivity(clinic):
    _, result, table = clinic
    assert result.summary["positive"] == "sick"
    assert 0.9 <= (table.predicted[table.label == "sick"] == "sick").mean() <= 0.975


def test_predictive_values_are_restated_by_bayes(clinic):
    _, result, table = clinic
    called = (table.predicted == "sick").groupby(table.label).mean()
    expected = 0.02 * called["sick"] / (0.02 * called["sick"] + 0.98 * called["healthy"])
    assert result.summary["clinic"]["positive_predictive_value"]["value"] == pytest.approx(expected)


def test_predict_restates_probabilities_but_not_decisions(clinic, tmp_path):
    data, result, _ = clinic
    rare = foldwise.predict(result.folder, data / "sick", out=tmp_path / "rare.csv").table
    even = foldwise.predict(result.folder, data / "sick", out=tmp_path / "even.csv", prevalence=0.5).table
    np.testing.assert_allclose(rare.p_sick / rare.p_healthy * 49, even.p_sick / even.p_healthy)
    assert list(rare.predicted) == list(even.predicted)


def test_subgroups_and_patients_are_scored(clinic):
    _, result, table = clinic
    women, patients = (
        table[table.sex == "female"],
        table.groupby(["patient", "label", "fold"]).score_sick.mean().reset_index(),
    )
    summary = result.summary
    assert summary["subgroups"]["sex"]["female"]["metrics"]["auc"]["value"] == pytest.approx(auc_within_folds(women))
    assert summary["per_group"]["metrics"]["auc"]["value"] == pytest.approx(auc_within_folds(patients))
    assert list(summary["subgroups"]["age"]) == ["<33", "33–<45", "45–<58", "≥58"]


def test_a_clinic_that_gives_the_label_away_is_scored_within_and_held_out(tmp_path):
    table = write_patients(tmp_path / "data", patients=160, each=1, sign=0)
    table["hospital"] = np.where((table.label == "sick") ^ (table.index % 16 < 2), "north", "south")
    for name in table.file[table.hospital == "north"]:
        save(tmp_path / "data" / name, np.asarray(Image.open(tmp_path / "data" / name)) + np.array([45.0, 0, 0]))
    result = foldwise.run(
        tmp_path / "data", out=tmp_path / "run", labels=table, label="label", group="patient", **PIXELS
    )
    sources = result.summary["sources"]
    assert result.metrics["auc"].low > 0.7
    assert sources["column"] == "hospital"
    assert sources["within_auc"]["low"] < 0.5 < sources["within_auc"]["high"]
    assert set(sources["held_out"]) == {"north", "south"}
    assert '"hospital" predicts the label by itself' in str(result)


@pytest.mark.parametrize(
    ("classes", "counts", "positive"),
    [
        (("0", "1"), (1, 9), 1),
        (("benign", "malignant"), (1, 9), 1),
        (("cancer", "no cancer"), (9, 1), 0),
        (("a", "b"), (9, 1), 1),
    ],
)
def test_the_positive_class_is_the_one_not_named_as_negative_or_else_the_rarer(classes, counts, positive):
    assert Classes(classes).policy(DecisionOptions(), np.repeat([0, 1], counts)).positive == positive


def test_a_sensitivity_needs_two_classes():
    with pytest.raises(FoldwiseError, match="--classes"):
        Classes(("a", "b", "c")).policy(DecisionOptions(sensitivity=0.9), np.arange(3))


def test_the_limits_of_a_predictive_value_are_those_of_sensitivity_and_specificity_even_with_no_mistake(tmp_path):
    write_patients(tmp_path / "data", patients=40, each=1, sign=90)
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", prevalence=0.01, group="none", **PIXELS)
    own, found = result.summary["per_class"]["sick"], result.summary["clinic"]["positive_predictive_value"]
    hits, false = 0.01 * own["sensitivity"]["low"], 0.99 * (1 - own["specificity"]["low"])
    assert found["value"] == 1
    assert found["low"] == pytest.approx(hits / (hits + false))
    assert found["low"] < 0.1


def test_the_verdict_gives_the_threshold_that_predict_applies(clinic, tmp_path):
    data, result, _ = clinic
    (kept,) = result.summary["thresholds"]
    table = foldwise.predict(result.folder, data, out=tmp_path / "all.csv").table
    assert ((table.p_sick > kept["probability"]) == (table.predicted == "sick")).all()
    assert kept["specificity"] < kept["specificity_without_margin"]
    assert 'The kept model answers "sick" from a probability of' in str(result)


def test_a_tied_vote_follows_the_threshold(clinic):
    _, result, table = clinic
    called = (table.predicted == "sick").groupby([table.patient, table.label]).mean().xs("healthy", level="label")
    specificity = result.summary["per_group"]["per_class"]["sick"]["specificity"]["value"]
    # By the plain scores, every tie among the healthy would be called healthy.
    assert (called == 0).mean() <= specificity < (called < 1).mean() - 0.02


@pytest.mark.parametrize(("verb", "more"), [("run", {}), ("compare", {"sizes": 60})])
def test_clinics_that_are_held_out_are_not_ranked_against_each_other(tmp_path, verb, more):
    table = write_patients(tmp_path / "data", patients=200, each=1, sign=0)
    table["clinic"] = np.array(list("ABCD"))[table.index // 50]
    table["label"] = np.where(table.index % 50 < np.where(table.clinic > "B", 40, 10), "sick", "healthy")
    for name in table.file[table.clinic > "B"]:
        save(tmp_path / "data" / name, np.asarray(Image.open(tmp_path / "data" / name)) + np.array([45.0, 0, 0]))
    asked = {"labels": table, "label": "label", "group": "patient", "holdout_by": "clinic", **more, **PIXELS}
    result = getattr(foldwise, verb)(tmp_path / "data", out=tmp_path / "run", **asked)
    tested = result.predictions.tail(200)
    assert roc_auc_score(tested.label, tested.score_sick) > 0.65
    assert result.metrics["auc"].value == pytest.approx(auc_within_folds(tested))
    assert all(result.metrics[it].low < 0.5 < result.metrics[it].high for it in ("auc", "balanced_accuracy"))
    assert len(result.summary["held_out"]) == (4 if verb == "run" else 8)


def test_what_cannot_be_measured_is_said_and_drags_no_mean(tmp_path):
    table = write_patients(tmp_path / "data", patients=61, each=2, sign=60)
    table.loc[table.patient == "p060", "label"] = "lone"
    table["ward"] = np.where((table.label == "sick") & (table.index < 20), "isolation", "open")
    table.loc[(table.label == "healthy") & (table.index < 70), "patient"] = "huge"
    asked = {"labels": table, "label": "label", "group": "patient", "subgroups": "ward", **PIXELS}
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **asked)
    assert result.summary["per_class"]["lone"]["sensitivity"]["value"] is None
    assert result.metrics["balanced_accuracy"].value > 0.95
    assert result.summary["subgroups"]["ward"]["isolation"]["metrics"]["balanced_accuracy"]["value"] is None
    assert 'left out of the means: "lone"' in str(result)
    assert "A few groups hold much of the data" in str(result)


def test_the_methods_say_what_trained_and_what_the_splitter_saw(study):
    report = study[1].report.read_text(encoding="utf-8")
    assert "Each tested model was fitted on 96 samples, and the final model was fitted on 120 samples." in report
    assert "used the labels and image features of all samples" in report
    assert "AUC was computed within each fold" in report
