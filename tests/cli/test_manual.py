"""The manual's examples run, and its reference is current."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import foldwise
from foldwise.cli import main
from foldwise.cli.parser import build_parser
from foldwise.cli.reference import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def follow(page):
    names = {}
    for language, code in blocks(ROOT / "docs" / page):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                assert main(shlex.split(line)[1:]) == 0, line


def copy_some(source, names, target):
    target.mkdir(parents=True)
    for name in names:
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)


def test_the_skin_tutorial_on_a_part_of_ham10000(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.read_csv(real_data / "ham10000" / "metadata.csv").query("dx in ['mel', 'nv']").sort_values("lesion_id")
    table = table.groupby(["dx", "dataset"]).head(25)
    copy_some(
        real_data / "ham10000" / "images", [*table.image_id + ".jpg", "ISIC_0024306.jpg"], Path("ham10000/images")
    )
    table.to_csv("ham10000/metadata.csv", index=False)
    follow("tutorial-skin.md")
    assert foldwise.open_result("runs/mel").metrics["auc"].low > 0.5
    assert foldwise.open_result("runs/mel-outside").samples == 50
    assert Path(pd.read_csv("predictions.csv").heat_map[0]).is_file()


def test_the_ct_tutorial_on_a_part_of_lidc(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.read_csv(real_data / "lidc" / "labels.csv").groupby("label").head(45)
    copy_some(real_data / "lidc" / "nodules", table.file, Path("lidc/nodules"))
    sheet = table.assign(
        patient_id=table.patient,
        nodule_id=table.file.str.extract(r"_R_(\d+)")[0].astype(int),
        Diagnosis_value=(table.label == "malignant").astype(int),
    )
    sheet.iloc[:, 4:].to_excel("lidc/nodules.xlsx", sheet_name="ML4PM_MetadatabyNoduleMaxVoting", index=False)
    follow("tutorial-ct.md")
    result = foldwise.open_result("runs/lidc")
    assert result.metrics["auc"].low > 0.6
    assert result.summary["groups"] == table.patient[table.file.isin(result.folds.id)].nunique()
    assert result.plan["preprocessing"]["window"] == [-1000, 400]


def test_the_survival_tutorial(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(real_data / "head-neck", "head-neck")
    follow("tutorial-survival.md")
    assert foldwise.open_result("runs/death").metrics["c_index"].value > 0.6
    assert foldwise.open_result("runs/death-chart").summary["added_value"]["both_minus_clinical"]["low"] < 0
    assert 0 < pd.read_csv("prognosis.csv")["survival_1825"][0] < 1


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("python.md")
    assert list(pd.read_csv("spots.csv").predicted) == ["clear"] * 5


def test_every_command_shown_is_understood():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", " ")
    shown = re.findall(r"^(foldwise \w+ .*--out .*)$", text, re.MULTILINE) + re.findall(
        r"`(foldwise \w+ [^`]*--out [^`]+)`", text
    )
    assert len(shown) > 20
    for line in shown:
        words = shlex.split(line, comments=True)[1:]
        assert build_parser(words[:1]).parse_args(words).out


def test_the_page_of_commands_is_current():
    assert (ROOT / "docs" / "commands.md").read_text(encoding="utf-8") == reference() + "\n"


def test_the_manual_builds_without_a_broken_link(tmp_path):
    pytest.importorskip("mkdocs")
    built = subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
