import html
import io
import re
import string
import threading
import tomllib

import docx
import numpy as np
import openpyxl
import pytest
from PIL import Image
from wordings import missing
from workbench import PIXELS, write_patients

import foldwise
from foldwise.display import fonts
from foldwise.display.charts import new_chart, to_png
from foldwise.words import LOCALES, catalogue, counted, language, later, speaking, tr

LABELS = {
    "classes": ("良性", "恶性", "恶性"),
    "findings": ("积液", "结节", "积液|结节"),
    "grades": ("0", "1", "2"),
    "values": (10, 20, 30),
}
COMMAND_OR_NAME = re.compile(
    r"--[a-z-]+( (none|grades|findings|values))?|compare|foldwise|[\w/-]+\.[a-z]{3,4}(?![a-z])"
)
ENGLISH = re.compile(r"[A-Za-z][a-z]+,? [a-z]{2,}|^[A-Z][a-z]{3,}$")
CITED_OR_TYPED = re.compile(r"doi:|arXiv|Proceedings|^foldwise run|^python \d")


def places(wording):
    return {(name, form) for _, name, form, _ in string.Formatter().parse(wording) if name is not None}


def test_every_wording_has_chinese_with_the_same_places():
    assert missing("zh") == {}, "python tests/wordings.py lists them"
    assert [it for it, chinese in catalogue("zh").items() if not chinese or places(it) != places(chinese)] == []
    files = [tomllib.loads(it.read_text(encoding="utf-8")) for it in (LOCALES / "zh").glob("*.toml")]
    assert sum(map(len, files)) == len(catalogue("zh")), "a wording is translated twice"


def test_the_language_stays_within_its_job_and_falls_back_to_english():
    elsewhere = []
    with speaking("zh"):
        thread = threading.Thread(target=lambda: elsewhere.append(tr("Results")))
        thread.start()
        thread.join()
        assert (tr("Results"), *elsewhere) == ("结果", "Results")
        assert tr("Unheard of in {images}.", images=counted(2, "image")) == "Unheard of in 2 images."
        assert tr("Grade {name}", name="Results") == "Results 级"
        assert later("Grade {name}", name=2) == "Grade 2"
    with pytest.raises(foldwise.FoldwiseError):
        foldwise.run("nowhere", out="nowhere-out", language="zh", seed=-1)
    assert language() == "en"


def test_a_png_draws_each_character_and_no_box():
    """Boxes would be the same for any two characters."""

    def ink(text):
        figure, axes = new_chart(1, 1)
        axes.set_axis_off()
        figure.text(0.2, 0.2, text, fontsize=40)
        return int((np.asarray(Image.open(io.BytesIO(to_png(figure))).convert("L")) < 128).sum())

    assert 0 < 4 * ink("一") < ink("髓")


def test_a_machine_without_the_font_is_told_what_to_install(monkeypatch, capsys):
    latin = [it for it in fonts._installed() if it.name == "DejaVu Sans"]
    monkeypatch.setattr(fonts, "_installed", lambda: latin)
    monkeypatch.setattr(fonts, "_family_with", fonts._family_with.__wrapped__)
    fonts._say_what_to_install.cache_clear()
    assert fonts.families_for("骨髓") == ["sans-serif"]
    assert "fonts-wqy-microhei" in capsys.readouterr().err


def texts(folder):
    for path in [*folder.rglob("*.html"), *folder.rglob("*.svg")]:
        markup = re.sub(r"<style.*?</style>|<metadata.*?</metadata>", "", path.read_text(encoding="utf-8"), flags=re.S)
        yield from map(html.unescape, re.findall(r">([^<>]+)<", markup))
    yield from (it.text for it in docx.Document(folder / "run/paper/paper.docx").paragraphs)
    book = openpyxl.load_workbook(folder / "run/paper/tables.xlsx")
    yield from (str(cell) for sheet in book for row in sheet.values for cell in row if cell)
    yield from (folder / "run/model/model-card.md").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("target", LABELS)
def test_nothing_in_a_chinese_run_is_an_english_sentence(target, tmp_path):
    table = write_patients(tmp_path / "data", patients=33, each=2, classes=("甲", "乙", "丙"))
    labels = table.label.map(dict(zip("甲乙丙", LABELS[target], strict=True)))
    table = table.assign(
        label=labels + table.index / 10 if target == "values" else labels, 性别=["男", "男", "女"] * 22
    )
    table = table.rename(columns={"label": "诊断", "patient": "患者"})
    (tmp_path / "data" / table.file[0]).write_bytes(b"broken")
    asked = {"labels": table, "label": "诊断", "group": "患者", "target": target, "subgroups": "性别", "folds": 3}
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", language="zh", **asked, **PIXELS)
    foldwise.predict(
        result.folder, tmp_path / "data" / table.file[1], out=tmp_path / "p.csv", report=True, language="zh"
    )
    said = {it.strip() for it in (*texts(tmp_path), *result.summary["verdict"]) if not CITED_OR_TYPED.search(it)}
    assert len(said) > 300
    assert [it for it in said if ENGLISH.search(COMMAND_OR_NAME.sub("…", it))] == []
