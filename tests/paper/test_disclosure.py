"""The paper and the model card show values of named columns only, and count patients."""

import re
import zipfile

import numpy as np
import pytest
from workbench import PIXELS, write_patients

import foldwise

PATIENT = np.repeat(np.arange(24), 5)


def published(folder):
    """Every word of every file that is meant to be shared."""
    found = []
    for path in [folder / "model" / "model-card.md", *(folder / "paper").rglob("*.*")]:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                found += [archive.read(it) for it in archive.namelist() if it.endswith(".xml")]
        elif path.suffix != ".png":
            found.append(path.read_bytes())
    return b" ".join(found).decode()


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    table = write_patients(folder, patients=24, each=5).assign(
        referrer=np.where(PATIENT == 1, "Self (Mrs Roe)", np.where(PATIENT % 2, "Dr North", "Dr South")),
        hospital=np.where((PATIENT % 2 == 1) != (PATIENT > 21), "St Anne", "St Luke"),
        home=np.where(PATIENT == 7, "Islet", np.where(PATIENT < 12, "Mainland", "Coast")),
        sex=np.where(PATIENT < 6, "Lady Grey", np.where(PATIENT % 4 < 2, "f", "男")),
        weight=np.where(PATIENT == 7, "143.5", ""),
    )
    return {"data": folder, "labels": table, "label": "label", "group": "patient", **PIXELS}


def test_unnamed_columns_and_one_patients_values_stay_in_the_report(given, tmp_path):
    result = foldwise.run(**given, subgroups="home,weight", folds=2, out=tmp_path)
    paper = published(tmp_path)
    assert not re.search(r"Roe|Dr North|referrer|St Anne|Islet|Lady|>143\.5<|>144 \(|Other values", paper)
    assert all(it in paper for it in ("Mainland", "Female", "Male", "source 1"))
    assert "Islet" in result.summary["subgroups"]["home"]
    assert "Islet" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_held_out_source_of_one_patient_has_a_number(given, tmp_path):
    foldwise.run(**given, holdout_by="home", out=tmp_path)
    assert "Mainland" in published(tmp_path)
    assert "Islet" not in published(tmp_path)
