"""One reading of a table, from training to the paper and to new patients."""

import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from workbench import PIXELS, save

import foldwise

COUNT = 80


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, random, sick = tmp_path_factory.mktemp("columns"), np.random.default_rng(0), np.arange(COUNT) % 2
    names = [f"{it}.png" for it in random.choice(10**6, COUNT, replace=False)]
    for name in names:
        save(folder / "images" / name, random.integers(256, size=(16, 16)))
    ages, sizes = random.integers(40, 90, COUNT), np.abs(random.normal(14 + 9 * sick, 4)).round(1)
    table = pd.DataFrame(
        {
            "file": names,
            "region": random.choice(["arm", "face"], COUNT),
            "diagnostic": np.where(sick, "BCC", "NEV"),
            "age": [*[">90"] * 3, *["999"] * 6, *ages[9:]],
            "size": [f"{it} mm" for it in sizes],
            "code": np.resize([2, 2, 5, 5, 6, 6], COUNT),
            "margin": np.where(sick ^ (random.random(COUNT) < 0.05), "jagged\x0bedge\x07", "smooth"),
            "ward": np.where(sick ^ (random.random(COUNT) < 0.2), 11, 12),
        }
    )
    named = {"clinical": "age,size,code", "categorical": "code", "sources": "ward", "subgroups": "size"}
    result = foldwise.run(folder / "images", labels=table, group="none", out=folder / "run", **named, **PIXELS)
    return folder, table, np.r_[[90] * 3, ages[9:]], sizes, result


def test_the_paper_reads_the_columns_as_the_model_does(study):
    folder, _, ages, sizes, result = study
    paper = re.sub("<[^>]+>", "\t", zipfile.ZipFile(folder / "run/paper/paper.docx").read("word/document.xml").decode())
    for title, values in (("age", ages), (r"size \(mm\)", sizes)):
        assert float(re.search(rf"{title}, median \(IQR\)\t+([\d.]+)", paper)[1]) == pytest.approx(
            np.median(values), 0.005
        )
    assert "code, n (%)" in paper and "margin" not in paper.replace("The margin", "")
    shown, details = " ".join(result.summary["verdict"]), " ".join(result.summary["details"])
    assert ['"ward"' in shown, '"999"' in shown, '"margin"' in shown, '"margin"' in details] == [1, 1, 0, 1]
    assert set(result.summary["subgroups"]) == {"size", "ward"}
    charts = [" ".join(ElementTree.parse(it).getroot().itertext()) for it in folder.glob("run/figures/*.svg")]
    assert any("jagged edge" in it for it in charts)


def test_new_patients_are_converted_and_flagged_one_by_one(study, tmp_path):
    folder, table, _, sizes, _ = study
    new = table.assign(size=[f"{it / 10:g} cm" for it in sizes])
    new.loc[20, "age"], new.loc[21, "code"] = "6.7", 3
    same, other = (
        foldwise.predict(folder / "run", folder / "images", labels=it, out=tmp_path / f"{at}.csv").table.set_index("id")
        for at, it in enumerate((table, new))
    )
    slips, flagged = table.file[[20, 21]].tolist(), other.unusual.fillna("") != ""
    np.testing.assert_allclose(other.p_BCC.drop(slips), same.p_BCC.drop(slips), atol=1e-6)
    assert set(other.index[flagged]) == set(slips)
    assert '"age" is 6.7' in other.unusual[slips[0]] and '"code" is "3"' in other.unusual[slips[1]]


def test_copies_of_one_patient_do_not_put_their_category_in_the_model(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(40, 16, 16))
    rows = [(f"{row}.png", max(row - 11, 0) % 2, "Islet" if row < 12 else "Mainland") for row in range(51)]
    for row, (name, *_) in enumerate(rows):
        save(tmp_path / "images" / name, pixels[max(row - 11, 0)])
    table = pd.DataFrame(rows, columns=["file", "label", "home"])
    foldwise.run(tmp_path / "images", labels=table, clinical="home", out=tmp_path / "run", **PIXELS)
    stored = (tmp_path / "run/model/model.json").read_text("utf-8").lower()
    assert "mainland" in stored and "islet" not in stored


def test_a_forms_repeated_rows_are_one_patients(study):
    folder, table, *_ = study
    rows = pd.concat([table[["file", "diagnostic", "age"]], table[["file", "size"]]])
    dataset = foldwise.inspect(folder / "images", labels=rows, clinical="age,size").dataset
    assert dict(zip(dataset.ids, dataset.columns["size"], strict=True)) == dict(
        zip(table.file, table["size"], strict=True)
    )


@pytest.mark.parametrize("start", [b"$FL2@(#) SPSS", b"<stata_dta><header>", b"\x1f\x8b\x08"])
def test_a_statistics_packages_file_is_to_be_exported(study, tmp_path, start):
    (tmp_path / "chart").write_bytes(start + b"\x00\xff" * 40)
    with pytest.raises(foldwise.FoldwiseError, match="Export it as CSV"):
        foldwise.inspect(study[0] / "images", labels=tmp_path / "chart")
