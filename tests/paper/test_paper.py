import re
import shlex
import shutil
import zipfile

import docx
import numpy as np
import openpyxl
import pytest
from PIL import Image
from workbench import PIXELS, write_patients

import foldwise
from foldwise.cli import main
from foldwise.manuscript.checklists import CLAIM, TRIPOD

FORMULA, MARKUP = "=1+1", "<b>恶性</b> & [x](y)"


def sheets(folder):
    book = openpyxl.load_workbook(folder / "paper" / "tables.xlsx")
    return {it["A1"].value: it for it in book}


def rows(sheet):
    return {row[0].strip(): row[1:] for row in sheet.iter_rows(min_row=3, values_only=True) if row[0]}


def prose(folder):
    return [it.text for it in docx.Document(folder / "paper" / "paper.docx").paragraphs]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """One split of awkwardly named classes, with ages, two lost files and no pictures."""
    folder = tmp_path_factory.mktemp("secret-clinic")
    table = write_patients(folder / "data", patients=30, each=2, prefix="zhang")
    table["label"] = table.label.map({"healthy": FORMULA, "sick": MARKUP})
    table["Age"] = [f"{40 + row // 2:03d}Y" if row > 3 else "unknown" for row in range(60)]
    table["Sex"] = ["F"] * 40 + ["M"] * 18 + ["Mrs Li"] * 2
    table.to_csv(folder / "secret.csv", index=False)
    (folder / "data" / table.file[10]).unlink()
    (folder / "data" / table.file[11]).write_bytes(b"broken")
    asked = {"labels": folder / "secret.csv", "label": "label", "group": "patient", "ratios": "2:1", **PIXELS}
    return table.drop([10, 11]), foldwise.run(folder / "data", out=folder / "run", pictures=False, **asked)


def test_the_document_states_the_scores_and_cites_only_what_was_used(study):
    result = study[1]
    text, auc = prose(result.folder), result.metrics["auc"]
    assert any(f"AUC was {auc.value:.3f} (95% CI, {auc.low:.3f} to {auc.high:.3f})" in it for it in text)
    references = text[text.index("References") + 1 : text.index("Supplement")]
    cited = [int(it) for marks in re.findall(r"\[([\d,]+)\]", " ".join(text)) for it in marks.split(",")]
    assert list(dict.fromkeys(cited)) == list(range(1, len(references) + 1))
    assert any("Ridge regression" in it for it in references)
    assert not any(unused in it for it in references for unused in ("DINOv2", "kappa", "Bland"))
    assert not any(re.search(r"--[a-z]|\.csv", it) for it in text[: text.index("References")])


def test_each_figure_and_table_has_a_caption_and_a_file(study):
    folder = study[1].folder
    text, figures = prose(folder), sorted((folder / "paper" / "figures").glob("*.png"))
    assert sum(bool(re.match(r"Figure S?\d+\. \S", it)) for it in text) == len(figures) >= 3
    assert len(docx.Document(folder / "paper" / "paper.docx").inline_shapes) == len(figures)
    for path in figures:
        picture, svg = Image.open(path), path.with_suffix(".svg").read_text(encoding="utf-8")
        assert round(picture.info["dpi"][0]) == 300
        assert picture.width == pytest.approx(float(re.search(r'width="([\d.]+)pt"', svg)[1]) / 72 * 300, abs=1)
    labels = [it.split(".")[0] for it in text if re.match(r"Table S?\d+\. ", it)]
    assert labels == openpyxl.load_workbook(folder / "paper" / "tables.xlsx").sheetnames


def test_participants_and_flow_agree_with_the_table_and_the_folds(clinic):
    table, result = clinic
    table = table.merge(result.folds, left_on="file", right_on="id", suffixes=("", "_"))
    found, parts = (
        rows(sheets(result.folder)["Characteristics of the participants."]),
        [table, *dict(list(table.groupby("fold"))).values()],
    )
    assert found["Characteristic"] == ("All", "Training set", "Test set", "SMD")
    for column, part in zip((0, 2, 1), parts, strict=True):
        sick, ages = part.label == MARKUP, part.Age[part.Age != "unknown"].str[:3].astype(int)
        assert found["Images"][column] == len(part)
        assert found["Patients"][column] == part.patient.nunique()
        assert found[MARKUP][column] == f"{sick.sum()} ({100 * sick.mean():.1f})"
        stated = [float(it) for it in re.findall(r"[\d.]+", found["Age (years), median (IQR)"][column])]
        assert stated == pytest.approx(np.quantile(ages, [0.5, 0.25, 0.75]), abs=0.051)
    assert found["Missing"][0] == "4 (6.9)"
    flow = (result.folder / "paper/figures/figure-1-flow.svg").read_text(encoding="utf-8").replace("\u00a0", " ")
    tested = f"Test set (n = {len(result.predictions)})"
    for step in ("(n = 60)", "Excluded (n = 2)", "File not found (n = 1)", "Included: 58 images", tested):
        assert step in flow


def test_users_text_stays_text(clinic):
    folder = clinic[1].folder
    cells = [cell for sheet in sheets(folder).values() for row in sheet for cell in row]
    assert FORMULA in [it.value for it in cells]
    assert not any(it.data_type == "f" or it.hyperlink for it in cells)
    assert any(MARKUP in it for it in prose(folder))
    card = (folder / "model" / "model-card.md").read_text(encoding="utf-8")
    assert r"\<b\>恶性\</b\> \& [x]\(y)" in card


def test_without_pictures_nothing_names_a_file_or_a_person(clinic):
    folder = clinic[1].folder
    for path in [folder / "model" / "model-card.md", *(folder / "paper").rglob("*.*")]:
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert not re.search(rb"zhang|secret|Mrs Li|healthy", content), path


def test_the_checklists_are_whole_and_claim_only_what_ran(study, clinic):
    assert [it.number for it in CLAIM] == [str(it) for it in range(1, 45)]
    assert len(TRIPOD) == 52
    assert sorted({int(re.match(r"\d+", it.number)[0]) for it in TRIPOD}) == list(range(1, 28))
    plain, with_ages = (rows(sheets(it[1].folder)["CLAIM 2024 items."]) for it in (study, clinic))
    assert plain["35"][1:] == ("Answered", "Figure 1")
    assert plain["33"][1] == plain["36"][1] == "Authors must answer"
    assert with_ages["36"][1:] == ("Authors must complete", "Table 1")


def test_the_stated_command_repeats_the_run_to_the_byte(study, tmp_path):
    first = study[1].folder
    stated = (first / "paper" / "reproduce.txt").read_text(encoding="utf-8")
    words = shlex.split(next(it for it in stated.splitlines() if it.startswith("foldwise run")))
    assert main([*words[1:-1], str(tmp_path)]) == 0
    for name in ("predictions.csv", "paper/paper.docx", "paper/tables.xlsx", "paper/reproduce.txt"):
        assert (tmp_path / name).read_bytes() == (first / name).read_bytes(), name
    assert str(study[0]) not in " ".join(prose(first))


def test_an_outside_test_has_its_own_paper_and_fingerprint(study, tmp_path):
    write_patients(tmp_path / "data", patients=12, each=2, seed=5, prefix="q")
    model = shutil.copytree(study[1].model, tmp_path / "kept")
    result = foldwise.evaluate(model, tmp_path / "data", out=tmp_path / "out", group_pattern=r"^q\d+")
    assert any("To test externally a model" in it for it in prose(result.folder))
    assert rows(sheets(result.folder)["CLAIM 2024 items."])["33"][2] == "Methods: Validation"
    assert (model / "model-card.md").read_bytes() == (study[1].folder / "paper" / "model-card.md").read_bytes()
    prints = [next(it for it in prose(run.folder) if it.startswith("data: ")) for run in (result, study[1])]
    assert prints[0] != prints[1]
