import os
import subprocess
import sys

import pytest
from workbench import PIXELS, command, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.embeddings.blocks import MAIN
from foldwise.evaluation.cross_validation import Task
from foldwise.jobs.job import open_job
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.options.verbs import Audit

BY_PATIENT = {"group_pattern": r"^p\d+", **PIXELS}
FLAGS = ("--group-pattern", r"^p\d+", "--backbone", "pixels")

KILLED_RUN = """
import os, pathlib, sys
import foldwise

data, out, fatal = sys.argv[1:]
replace = pathlib.Path.replace

def die_before(self, target):
    if pathlib.Path(target).as_posix().endswith(fatal):
        os._exit(9)  # as abrupt as a kill, on every system
    return replace(self, target)

pathlib.Path.replace = die_before
foldwise.run(data, out=out, group_pattern=r"^p\\d+", backbone="pixels")
"""


def results(folder):
    return {
        name: (folder / name).read_bytes()
        for name in ("summary.json", "predictions.csv", "audit.csv", "model/model.safetensors")
    }


@pytest.mark.parametrize(
    ("fatal", "folds_left"), [("/2.safetensors", 3), ("staging/report.html", 0), ("run/predictions.csv", 0)]
)
def test_a_killed_run_goes_on_to_the_same_result(study, tmp_path, monkeypatch, fatal, folds_left):
    data, clean = study
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, data, tmp_path / "run", fatal], capture_output=True)
    assert killed.returncode == 9
    assert not (tmp_path / "run" / "summary.json").exists()

    trained, train = [], Task.train
    monkeypatch.setattr(
        Task, "train", lambda task, name, *rest: (trained.append((task, name)), train(task, name, *rest))[1]
    )
    foldwise.run(data, out=tmp_path / "run", **BY_PATIENT)
    assert results(tmp_path / "run") == results(clean.folder)
    own = (name for task, name in trained if task.learners == {MAIN: RidgeLearner()})
    assert sum(map(str.isdigit, own)) == folds_left
    assert not list((tmp_path / "run").rglob("*partial*"))


@pytest.mark.parametrize("cold_cache", [True, False])
def test_a_full_disk_is_a_message_and_the_same_command_then_finishes(study, tmp_path, cold_cache):
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of a file")
    data, clean = study
    environment = os.environ | ({"FOLDWISE_CACHE": str(tmp_path / "cache")} if cold_cache else {})
    words = ("run", data, "--out", tmp_path / "run", *FLAGS)
    full = command(
        *words, env=environment, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    )
    assert full.returncode == 2
    assert "Free some space" in full.stderr
    assert "Traceback" not in full.stderr
    assert command(*words, env=environment).returncode == 0
    assert results(tmp_path / "run") == results(clean.folder)


def test_two_runs_share_one_cache(study, tmp_path):
    data, clean = study
    environment = os.environ | {"FOLDWISE_CACHE": str(tmp_path / "cache")}
    words = [sys.executable, "-m", "foldwise", "run", data, *FLAGS, "--out"]
    runs = [subprocess.Popen([*words, tmp_path / name], env=environment) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert results(tmp_path / "a") == results(tmp_path / "b") == results(clean.folder)


def test_two_jobs_cannot_write_one_folder(study, tmp_path):
    with (
        open_job(Audit(None, out=tmp_path / "run")),
        pytest.raises(FoldwiseError, match="another job is writing"),
    ):
        foldwise.run(study[0], out=tmp_path / "run", **BY_PATIENT)


def test_a_finished_result_is_replaced_only_when_asked_and_only_by_a_finished_one(tmp_path):
    write_patients(tmp_path / "data", patients=12)
    data, out = tmp_path / "data", tmp_path / "run"
    first = foldwise.run(data, out=out, **BY_PATIENT)
    before = results(out)
    (out / "my notes.txt").write_text("keep")

    assert foldwise.run(data, out=out, **BY_PATIENT) == first
    with pytest.raises(FoldwiseError, match="--overwrite"):
        foldwise.run(data, out=out, seed=1, **BY_PATIENT)
    with pytest.raises(FoldwiseError, match="folds"):
        foldwise.run(data, out=out, folds=50, overwrite=True, **BY_PATIENT)
    (data / "sick" / "p001_0.png").rename(data / "healthy" / "p001_0.png")
    with pytest.raises(FoldwiseError, match="other data or settings"):
        foldwise.run(data, out=out, **BY_PATIENT)
    assert results(out) == before

    foldwise.audit(data, out=out, overwrite=True, **BY_PATIENT)
    assert not (out / "predictions.csv").exists()
    assert (out / "my notes.txt").read_text() == "keep"


def test_neither_the_data_nor_a_folder_of_other_files_is_written_to(study, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(FoldwiseError, match="holds other files"):
        foldwise.run(study[0], out=tmp_path, **BY_PATIENT)
    with pytest.raises(FoldwiseError, match="inside the data"):
        foldwise.run(study[0], out=study[0] / "run", **BY_PATIENT)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
