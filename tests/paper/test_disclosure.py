"""The paper and the model card show values of named columns only, and count patients."""

import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from workbench import PIXELS, write_patients

import foldwise

PATIENT = np.repeat(np.arange(24), 5)


def published(folder):
    """Every word of every file that is meant to be shared."""
    found = []
    for path in [*folder.glob("model/model-card.md"), *(folder / "paper").rglob("*.*")]:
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


def test_a_rare_class_cannot_be_worked_out_from_the_others(given, tmp_path):
    table = given["labels"].assign(label=lambda it: it.label.where(PATIENT < 22, "rare"))
    foldwise.run(**given | {"labels": table}, subgroups="home", folds=2, out=tmp_path)
    header, *rows = load_workbook(tmp_path / "paper" / "tables.xlsx")["Table 1"].iter_rows(3, values_only=True)
    (mainland,) = (it for it in rows if "Mainland" in str(it[0]))
    blank = [name for name, it in zip(header[:-1], mainland, strict=False) if it == "–"]
    assert len(blank) == 2 and "rare" in blank


def test_the_extremes_of_a_measurement_are_not_published(given, tmp_path):
    sizes = np.where(given["labels"].label == "sick", 60, 40) + np.random.default_rng(0).normal(size=120).round(1)
    sizes[[3, 55]] = 71.37, 28.35
    result = foldwise.run(**given | {"labels": given["labels"].assign(label=sizes)}, folds=2, out=tmp_path)
    assert result.summary["audit"]["doubtful_labels"]
    for figure in (tmp_path / "paper" / "figures").iterdir():  # whose coordinates hold every number
        figure.unlink()
    assert not re.search(r"71\.37|28\.35", published(tmp_path))


def test_a_paper_claims_no_check_that_could_not_run(given, tmp_path):
    run = foldwise.run(**given, folds=2, pictures=False, out=tmp_path / "run")
    alone = shutil.copytree(run.model, tmp_path / "sent")
    shutil.copy(given["data"] / "sick/p001_0.png", given["data"] / "sick/copy.png")
    table = pd.DataFrame([*given["labels"][["file", "label"]].to_numpy()[::5], ("sick/copy.png", "sick")])
    asked = {"labels": table.set_axis(["file", "label"], axis=1), "label": "label", "accept_exclusions": True}
    foldwise.evaluate(alone, given["data"], **asked, group="none", pictures=False, out=tmp_path / "test")
    paper = published(tmp_path / "test")
    assert "could not be checked" in paper and "joined the 25 images into" in paper
    assert not re.search("kept out of the score|came from a different patient", paper)
