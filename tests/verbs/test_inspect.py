import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from workbench import save, write_patients

import foldwise
from foldwise.cli import main


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = write_patients(tmp_path / "my scans", patients=12, each=2)
    table[["file", "label"]].rename(columns={"label": "final dx"})[1:].to_csv("labels.csv", index=False)
    table[["file", "patient"]].to_csv("who.csv", index=False)
    return tmp_path


def test_it_tells_what_would_be_read_and_its_command_reads_that(clinic, capsys):
    (clinic / "my scans/sick/p001_0_mask.png").write_bytes((clinic / "my scans/sick/p001_0.png").read_bytes())
    before = set(clinic.rglob("*"))
    assert main(["inspect", "my scans", "--labels", "labels.csv", "--labels", "who.csv", "--label", "final dx"]) == 0
    assert set(clinic.rglob("*")) == before
    said = capsys.readouterr().out
    for line in ("Samples +23 images", "Classes +sick 12, healthy 11", "Patients +12 groups", "Masks +1,"):
        assert re.search(line, said)
    assert '1 because it has no row in the label table: "healthy/p000_0.png"' in said
    words = shlex.split(said.splitlines()[-1])
    assert main([*words[1:], "--backbone", "pixels"]) == 0
    summary = foldwise.open_result(words[-1]).summary
    assert (summary["samples"], summary["groups"]) == (23, 12)


def test_it_names_the_part_of_the_name_that_may_be_the_patient(clinic):
    assert 'a part of the file name (12 values, such as "p000" and "p002")' in str(foldwise.inspect("my scans"))


def test_a_refusal_shows_what_was_found(clinic):
    with pytest.raises(foldwise.FoldwiseError, match=r'(?s)looks like a label.*Level 1 .*"patient": 12 values'):
        foldwise.inspect("my scans", labels="who.csv")


def test_it_loads_no_model_and_no_heavy_library(clinic):
    heavy = {"sklearn", "scipy.stats", "matplotlib", "torch", "onnxruntime"}
    script = f"import sys, foldwise; foldwise.inspect('my scans'); print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def lay_out(images, masks=""):
    """Twelve patients. Returns their table."""
    rng, square = np.random.default_rng(0), np.pad(np.ones((12, 12), np.uint8), 10)
    for n in range(12):
        for name in images.split():
            save(Path("set", name.format(n)), rng.integers(90, size=square.shape) + 150 * square)
        for name in masks.split():
            save(Path("set", name.format(n)), 255 * square)
    return pd.DataFrame({"patient": [f"p{n}" for n in range(12)], "diagnosis": ["benign", "malignant"] * 6})


@pytest.mark.parametrize(
    ("images", "masks", "data", "flags"),
    [
        ("p{0}/1.png p{0}/2.png p{0}/3.png", "", "set", "--case patient"),
        ("p{0}_t1.png p{0}_t1ce.png", "p{}_seg.png", "set", '--case patient --masks auto --view-pattern "t1ce|t1"'),
        ("cropped/p{}.png", "mask/p{}.png", "set", "--masks auto"),
        ("imagesTr/p{}.png", "labelsTr/p{}.png labelsTs/p{}.png", "set/imagesTr", "--masks set/labelsTr"),
        ("axial/p{}.png coronal/p{}.png", "", "set", "--case patient --view folder"),
        ("p{}.png", "rois/z{}.png", "set", "--masks outline"),
    ],
)
def test_it_recommends_what_the_layout_calls_for(images, masks, data, flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = lay_out(images, masks)
    table.assign(**{"outline": [f"z{n}.png" for n in range(12)]} if "rois" in masks else {}).to_csv(
        "t.csv", index=False
    )
    main(["inspect", data, "--labels", "t.csv"])
    words = shlex.split("".join(capsys.readouterr()).splitlines()[-1])
    assert sorted(words[5:-2]) == sorted(shlex.split(flags))
    assert main(["inspect", *words[2:-2]]) == 0
    assert not re.search("Added|because", said := capsys.readouterr().out) and "Classes   benign 6, malignant 6" in said


def test_it_finds_the_table_and_its_command_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = lay_out("p{0}/ED.png p{0}/ES.png", "p{0}/ED_seg.png p{0}/ES_seg.png")
    table.to_csv("study.csv", index=False)
    words = shlex.split(foldwise.inspect("set", positive="benign").command)
    assert {"study.csv", "--case", "ED|ES", "--masks", "--positive"} < set(words)
    assert main([*words[1:], "--backbone", "pixels", "--effort", "fast"]) == 0
    assert foldwise.open_result(words[-1]).summary["samples"] == 12


def test_an_event_with_its_time_is_a_likelier_label_than_a_stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.arange(24)
    np.save("scans.npy", np.random.default_rng(0).integers(0, 255, (24, 16, 16), np.uint8))
    table = {"stage": 1 + rows % 4, "days": 100 + 37 * rows, "died": rows % 3 // 2}
    pd.DataFrame(table).to_csv("study.csv", index=False)
    with pytest.raises(foldwise.FoldwiseError, match="Choose one with --label died") as refusal:
        foldwise.inspect("scans.npy", labels="study.csv")
    words = shlex.split(str(refusal.value).splitlines()[-1])
    flags = dict(zip(words[3::2], words[4::2], strict=True))
    assert (flags["--target"], flags["--label"], flags["--time"]) == ("survival", "died", "days")


@pytest.mark.parametrize("option", ["positive", "subgroups", "readers", "sources", "categorical"])
def test_it_checks_the_flags_that_run_would(option, clinic):
    with pytest.raises(foldwise.FoldwiseError, match="nonesuch"):
        foldwise.inspect("my scans", labels="labels.csv", **{option: "nonesuch"})
