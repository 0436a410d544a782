import re
import shlex
import subprocess
import sys

import pytest
from workbench import write_patients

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
