"""Findings, grades and measurements, read from each form that they come in."""

import numpy as np
import pandas as pd
import pytest
from data.writers import pictures, read, reasons

from foldwise.data import read_dataset
from foldwise.data.labels import in_known_classes
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.targets.classes import Classes
from foldwise.targets.findings import Findings

FILES = [f"{letter}.png" for letter in "abcdefgh"]
FINDINGS = [["Edema", "Mass"], [], ["Mass"], ["Edema"], ["Cyst", "Mass"], ["Cyst"], ["Cyst", "Edema"], []]
TRUTH = tuple("|".join(it) for it in FINDINGS)
MATRIX = pd.DataFrame({name: [float(name in it) for it in FINDINGS] for name in ("Cyst", "Edema", "Mass")})
ARRAY = np.zeros((8, 8, 8), np.uint8)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return pictures(tmp_path_factory.mktemp("images"), *FILES)


def table(**columns):
    return pd.DataFrame({"file": FILES, **columns})


def rows_of_findings(**columns):
    rows = [(file, name) for file, names in zip(FILES, FINDINGS, strict=True) for name in names or ["No finding"]]
    return pd.DataFrame(rows, columns=["file", "label"]).assign(**columns)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        *(
            (table(dx=[sign.join(it) or "No Finding" for it in FINDINGS]), {})
            for sign in ("|", "; ", ",", "、", " ", " + ")
        ),
        (table(dx=list(map(str, FINDINGS))), {}),
        (table(dx=TRUTH), {"relabel": "=0"}),
        (table(**MATRIX), {"label": "Cyst,Edema,Mass"}),
        (table(age=range(8), **MATRIX.replace({0: "no", 1: "Yes"})), {"target": "findings"}),
        (table(Normal=[int(not it) for it in FINDINGS], **MATRIX), {}),
        (table(**MATRIX.replace({0: "absent", 1: "Present"})), {"target": "findings"}),
        (table(**MATRIX.replace({0: "", 1: "√"})), {"target": "findings", "relabel": "=0"}),
        (table(**MATRIX.replace(0, np.nan)), {"target": "findings", "relabel": "=0"}),
        (table(Normal=[int(not it) for it in FINDINGS], **MATRIX.iloc[:, ::-1].map("{:e}".format)), {}),
        (pd.concat([table(Normal=0, **MATRIX), pd.DataFrame([{"file": "Total", "Normal": 2, **MATRIX.sum()}])]), {}),
        (rows_of_findings(xmin=1, ymin=2), {}),
        (rows_of_findings(), {"target": "findings"}),
    ],
)
def test_findings_in_every_form(images, labels, options):
    dataset = read(images, labels=labels, **options)
    assert (dataset.label_kind, dataset.label_names, dataset.labels) == ("findings", ("Cyst", "Edema", "Mass"), TRUTH)


@pytest.mark.parametrize("heading", ["Nodule", "Lesion", "Heart size", "Other pathology", "Other finding"])
@pytest.mark.parametrize("beside", [{"Normal": [int(not it) for it in FINDINGS]}, {}])
def test_no_finding_is_lost_for_its_heading(images, heading, beside):
    labels = table(sex=[0, 1] * 4, **beside, **MATRIX.rename(columns={"Edema": heading}))
    dataset = read(images, labels=labels, target=None if beside else "findings")
    assert set(dataset.label_names) == {"Cyst", heading, "Mass"}


def test_a_slip_does_not_make_no_finding_the_label(images):
    labels = table(**{"No Finding": ["n/a", *(int(not it) for it in FINDINGS[1:])]}, **MATRIX)
    assert read(images, labels=labels).labels == TRUTH


def test_findings_from_python(tmp_path):
    assert read(ARRAY, labels=FINDINGS).labels == read(ARRAY, labels=MATRIX).labels == TRUTH
    np.savez(tmp_path / "set.npz", images=ARRAY, labels=MATRIX.to_numpy())
    numbered = ("1|2", "", "2", "1", "0|2", "0", "0|1", "")
    assert read(ARRAY, labels=MATRIX.to_numpy()).labels == read(tmp_path / "set.npz").labels == numbered
    assert read(ARRAY, labels=np.eye(2)[[0, 1] * 4]).labels == ("0", "1") * 4


def test_a_finding_may_be_unknown_by_itself(images):
    marks = MATRIX.copy()
    marks.loc[0, "Cyst"], marks.loc[2], marks.loc[3, "Edema"] = np.nan, np.nan, -1
    with pytest.raises(FoldwiseError, match=r"4 are blank and 1 hold -1.*--relabel"):
        read(images, labels=table(**marks), target="findings")
    dataset = read(images, labels=table(**marks), target="findings", relabel="-1=")
    assert dataset.labels[:3] == ("?Cyst|Edema|Mass", "", "?Edema")
    assert reasons(dataset) == {"c.png": "its label is empty"}


def test_choosing_and_merging_findings_keeps_every_sample(images):
    labels = table(dx=[it or "normal" for it in TRUTH])
    assert read(images, labels=labels, classes=("mass",)).labels == ("Mass", "", "Mass", "", "Mass", "", "", "")
    assert read(images, labels=labels, relabel="Cyst=Mass").labels[4:7] == ("Mass", "Mass", "Edema|Mass")


def test_outside_findings_take_the_models_names(images):
    def outside(labels):
        known = ("Nodule", "mass", "EDEMA")
        dataset = read_dataset(images, DataOptions(labels=labels), known=Findings(known))
        return in_known_classes(dataset, known).labels[:2]

    assert outside(table(dx=[it or "none" for it in TRUTH])) == ("mass|EDEMA", "")
    assert outside(table(**MATRIX)) == ("?Nodule|mass|EDEMA", "?Nodule")
    with pytest.raises(FoldwiseError, match="the model predicts one of"):
        read_dataset(images, DataOptions(labels=table(dx=TRUTH)), known=Classes(("Mass", "Cyst")))


@pytest.mark.parametrize(
    ("cells", "options", "names"),
    [
        ([0, 1, 3, 10], {"target": "grades"}, tuple(map(str, range(11)))),
        ([0, 1, 2, 3], {"target": "grades", "relabel": "1=0"}, ("0", "2", "3")),
        (
            ["Mild", "severe", "none", "none"],
            {"grades": ("none", "mild", "moderate", "severe")},
            ("none", "Mild", "moderate", "severe"),
        ),
    ],
)
def test_grades(images, cells, options, names):
    dataset = read(images, labels=table(grade=cells * 2), **options)
    assert (dataset.label_kind, dataset.label_names) == ("grades", names)
    assert set(dataset.labels) <= set(names)


def test_a_missing_grade_is_left_out_unless_it_is_given_a_place(images):
    labels = table(grade=["0", "1", "2", "n/a", "0", "1", "2", "Unknown"])
    assert list(reasons(read(images, labels=labels, target="grades"))) == ["d.png", "h.png"]
    assert list(reasons(read(images, labels=labels, grades="unknown,0,1,2"))) == ["d.png"]


def test_whole_numbers_stay_classes_with_a_hint(images):
    dataset = read(images, labels=table(grade=[0, 1, 2, 3] * 2))
    assert dataset.label_kind == "classes" and "--target grades" in dataset.notes[-1]


@pytest.mark.parametrize(
    "cells",
    [
        [1.5, 2, 1234.5, 0.125, -3.25, 12, 7.75, None],
        ["1,5", "2", "1.234,5", "0,125", "−3,25", "12,0", "7,75", "NA"],
        ["1.5 mm", "2mm", "1,234.5", "1.25e-1", "-3.25", "12 MM", "7.75", ""],
    ],
)
def test_measurements(images, cells):
    dataset = read(images, labels=table(age=range(8), length=cells), target="values")
    assert dataset.labels == ("1.5", "2.0", "1234.5", "0.125", "-3.25", "12.0", "7.75")
    assert (dataset.label_names, reasons(dataset)) == (("length",), {"h.png": "its label is empty"})


def test_floats_are_measurements_unasked():
    values = np.random.default_rng(0).normal(size=8)
    dataset = read(ARRAY, labels=values)
    assert (dataset.label_kind, list(map(float, dataset.labels))) == ("values", values.tolist())


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (rows_of_findings(), {}, "rows with different labels.*--target findings"),
        (table(**MATRIX), {}, "each hold 0 and 1.*--target findings"),
        (table(**MATRIX.replace(0, np.nan)), {"target": "findings"}, "are blank.*--relabel"),
        (table(**MATRIX * 2), {"label": "Cyst,Mass", "target": "findings"}, 'holds "2"'),
        (table(label=["4a", "4b", "3", "2"] * 2), {"target": "grades"}, "--grades 2,3,4a,4b"),
        (table(label=["Mild", "severe", "normal", "mild"] * 2), {"target": "grades"}, "--grades normal,[Mm]ild,severe"),
        (table(label=["early", "advanced"] * 4), {"target": "grades"}, "with --grades, joined by commas"),
        (table(male=[True, False] * 4, age=range(8)), {}, "looks like a label"),
        (table(label=list("abcd") * 2), {"grades": ("a", "b", "c")}, 'lacks "d"'),
        (table(label=["<5", *range(6, 13)]), {"target": "values"}, '--relabel "<5="'),
        (table(label=["1 cm", "12 mm", "3", "4"] * 2), {"target": "values"}, "different units"),
        (table(label=["1,234", "2,500", "3", "4"] * 2), {"target": "values"}, "decimals or thousands"),
    ],
)
def test_what_is_in_doubt_is_asked(images, labels, options, message):
    with pytest.raises(FoldwiseError, match=message):
        read(images, labels=labels, **options)


def test_many_whole_numbers_are_not_taken_for_classes():
    with pytest.raises(FoldwiseError, match="--target values"):
        read(np.zeros((40, 8, 8), np.uint8), labels=np.arange(40) + 30)


def test_labels_may_be_optional(images):
    assert read_dataset(images, DataOptions(), labelled=None).labels is None
    grouped = read_dataset(images, DataOptions(labels=table(patient=list("ppqqrrss"))), labelled=None)
    assert (grouped.labels, grouped.groups) == (None, tuple("ppqqrrss"))
    assert read_dataset(images, DataOptions(labels=table(dx=list("ab") * 4)), labelled=None).labels == ("a", "b") * 4
