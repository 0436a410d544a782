import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score
from workbench import PIXELS, save, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.models.policy import make_policy
from foldwise.options.common import DecisionOptions


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    table = write_patients(folder / "data", patients=200, each=2, sign=14)
    table["sex"] = np.where(table.index // 4 % 2, "female", "male")
    table["age"] = 20 + table.index // 8
    asked = {"sensitivity": 0.9, "prevalence": 0.02, "subgroups": "sex,age"}
    result = foldwise.run(folder / "data", out=folder / "run", labels=table, group="patient", **asked, **PIXELS)
    return folder / "data", result, result.predictions.merge(table, left_on=["id", "label"], right_on=["file", "label"])


def test_the_threshold_reaches_the_wanted_sensitivity(clinic):
    _, result, table = clinic
    assert result.summary["positive"] == "sick"
    assert (table.predicted[table.label == "sick"] == "sick").mean() >= 0.9
    assert ((table.p_sick < 0.4) & (table.predicted == "sick")).any()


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
    women, patients = table[table.sex == "female"], table.groupby(["patient", "label"]).score_sick.mean().reset_index()
    summary = result.summary
    assert summary["subgroups"]["sex"]["female"]["metrics"]["auc"]["value"] == pytest.approx(
        roc_auc_score(women.label, women.score_sick)
    )
    assert summary["per_group"]["metrics"]["auc"]["value"] == pytest.approx(
        roc_auc_score(patients.label, patients.score_sick)
    )
    assert list(summary["subgroups"]["age"]) == ["20 to 32", "33 to 44", "45 to 57", "58 to 69"]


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
    assert make_policy(DecisionOptions(), classes, np.array(counts)).positive == positive


def test_a_sensitivity_needs_two_classes():
    with pytest.raises(FoldwiseError, match="--classes"):
        make_policy(DecisionOptions(sensitivity=0.9), ("a", "b", "c"), np.ones(3))
