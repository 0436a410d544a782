"""From a command's options to folds."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from foldwise.errors import FoldwiseError
from foldwise.options.split import SplitOptions
from foldwise.splitters import assign_folds, check_options

random = np.random.default_rng(0)
UNITS = np.repeat(np.arange(150), 2)
LABELS = UNITS % 2
FEATURES = random.normal(size=(300, 8)) + LABELS[:, None]
AGE = random.uniform(20, 80, 150)[UNITS]
COLUMNS = pd.DataFrame(
    {
        "Age": [f"{it:.1f}" if unit % 15 else "NA" for it, unit in zip(AGE, UNITS, strict=True)],
        "sex": random.choice(["female", "male", "Male "], 150)[UNITS],
        "clinic": np.array(["Graz", "Linz", "Wien"])[UNITS % 3],
        "country": "Austria",
    }
)


def folds_for(columns=COLUMNS, **options):
    return assign_folds(FEATURES, LABELS, UNITS, SplitOptions(**options), seed=0, columns=columns)


@pytest.mark.parametrize(
    ("ratios", "sizes"),
    [
        ("8:1:1", {"train": 240, "val": 30, "test": 30}),
        ("0.8 : 0.2", {"train": 240, "test": 60}),
        ("80:0:20", {"train": 240, "test": 60}),
        ("4:1:0", {"train": 240, "val": 60}),
    ],
)
def test_ratios_name_their_parts(ratios, sizes):
    assert pd.Series(folds_for(ratios=ratios).names).value_counts().to_dict() == sizes


def test_named_columns_are_equalised():
    def gaps(folds):
        known = UNITS % 15 > 0
        return [
            np.ptp(pd.Series(values).groupby(folds.names).mean())
            for values in (np.where(known, AGE, np.nan), COLUMNS["sex"] == "female", ~known)
        ]

    balanced = gaps(folds_for(balance=("age, sex",)))
    assert np.less(balanced, [2, 0.04, 0.04]).all()
    assert np.less(balanced, gaps(folds_for())).all()


def test_each_clinic_is_held_out_in_turn():
    folds = folds_for(COLUMNS.assign(clinic=["graz ", *COLUMNS["clinic"][1:]]), holdout_by="Clinic")
    assert folds.titles == {"0": "Graz", "1": "Linz", "2": "Wien"}
    for it in folds.rounds():
        assert set(COLUMNS["clinic"][it.test]) == {folds.title(it.name)}
        assert len(it.train) == 200


def test_a_patient_seen_at_two_clinics_leaks_neither_way():
    columns = COLUMNS.copy()
    columns.loc[[1, 3], "clinic"] = "Wien"
    folds = folds_for(columns, holdout_by="clinic")
    assert pd.Series(folds.names).groupby(UNITS).nunique().max() == 1
    for it in folds.rounds():
        at_the_clinic = UNITS[columns["clinic"] == folds.title(it.name)]
        assert not set(UNITS[it.train]) & {*UNITS[it.test], *at_the_clinic}
    assert [len(it.train) for it in folds.rounds()] == [200, 200, 196]
    assert '"clinic": 2.' in folds.notes[0]


def test_an_empty_clinic_follows_its_patient_or_stands_alone():
    columns = COLUMNS.copy()
    columns.loc[[0, 2, 3], "clinic"] = ""
    folds = folds_for(columns, holdout_by="clinic")
    assert [folds.title(it) for it in folds.names[:4]] == ["Graz", "Graz", "(empty)", "(empty)"]


def test_a_column_that_varies_within_patients_cannot_be_held_out():
    with pytest.raises(FoldwiseError, match="fixed for a patient"):
        folds_for(COLUMNS.assign(eye=["left", "right"] * 150), holdout_by="eye")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splitter": "best"}, "Choose from balanced"),
        ({"folds": 1}, "2 or more"),
        *(({"ratios": it}, "such as 8:1:1") for it in ("8", "8:1:1:1", "a:b", "0:1", "1:0:0", "8:-1:1", "nan:1", "")),
        ({"ratios": "8:2", "folds": 3}, "only one"),
        ({"balance": ("weight",)}, 'no column "weight". Choose from "Age"'),
        ({"balance": ("age",), "splitter": "sbss"}, 'needs the "balanced"'),
        ({"holdout_by": "country"}, "1 different value"),
        ({"holdout_by": "age"}, "2 to 50"),
        ({"holdout_by": "clinic", "ratios": "8:2"}, "alone decides"),
        ({"dml_loss": "centre"}, "--splitter dml-gmm"),
        ({"dml_loss": "centre", "splitter": "random"}, "uses no metric"),
        ({"dml_loss": "hinge", "splitter": "dml-gmm"}, "Choose from centre"),
    ],
)
def test_mistakes_are_named_before_any_work(options, message):
    with pytest.raises(FoldwiseError, match=message):
        check_options(SplitOptions(**options), COLUMNS)


def test_dml_gmm_needs_no_torch():
    code = (
        "import sys, numpy; from foldwise.splitters import DmlGmmKFold;"
        "DmlGmmKFold().assign(numpy.eye(20), [0, 1] * 10); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
