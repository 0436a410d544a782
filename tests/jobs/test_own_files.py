"""foldwise replaces or deletes only files that it wrote, and that are unchanged since."""

import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from workbench import PIXELS, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.data.synthetic import write_synthetic
from foldwise.jobs.job import open_job
from foldwise.options.verbs import Audit

OLD_RUN = Path(__file__).parents[1] / "stored" / "format-1" / "run"
FIRST = {"folds.csv": "folds", "figures/roc.svg": "roc", "model/model.json": "model", "folders/a/1.png": "one"}
SECOND = {"folds.csv": "other folds", "figures/roc.svg": "other roc", "figures/map.svg": "map"}
SUMMARY = {"summary.json": '{"format": 3}'}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = {it.relative_to(folder).as_posix(): it for it in folder.rglob("*") if it.is_file()}
    return {name: it.read_bytes().decode("latin-1") for name, it in files.items() if ".foldwise" not in name}


def job(out, files, data=None, **keywords):
    """A job whose result is `files`. Returns whether it had work to do."""
    with open_job(Audit(data, out=out, **keywords)) as opened:
        if opened.begin(files):
            return False
        write(opened.staging, files | SUMMARY)
        opened.publish()
        return True


@pytest.fixture
def out(tmp_path):
    job(tmp_path / "out", FIRST)
    return tmp_path / "out"


def test_overwriting_removes_the_old_result_and_nothing_else(out):
    mine = {"figures/figure1.svg": "mine", "model/mine.pt": "mine", "notes.txt": "mine"}
    write(out, mine)
    job(out, SECOND, overwrite=True)
    assert contents(out) == SECOND | SUMMARY | mine
    assert not (out / "folders").exists()


@pytest.mark.parametrize("name", ["folds.csv", "folders/a/1.png", "figures/map.svg", "summary.json", "report.html"])
def test_an_edited_or_foreign_file_in_the_way_stops_the_job_and_nothing_changes(out, name):
    write(out, {name: "mine"})
    before = contents(out)
    with pytest.raises(FoldwiseError, match=f"{Path(name).name}.*Move or delete"):
        job(out, SECOND, overwrite=True)
    assert contents(out) == before
    (out / name).unlink()
    job(out, SECOND, overwrite=True)
    assert contents(out) == SECOND | SUMMARY


def test_a_file_with_the_name_of_one_of_our_folders_stays(tmp_path):
    write(tmp_path, {"model": "mine"})
    with pytest.raises(FoldwiseError, match="name of a folder"):
        job(tmp_path, FIRST, overwrite=True)
    assert contents(tmp_path) == {"model": "mine"}


def link(path, target):
    with suppress(OSError):
        path.symlink_to(target)
    if not path.is_symlink():
        pytest.skip("Windows gives ordinary users no links")


def test_files_that_were_moved_away_and_linked_stay(out, tmp_path):
    (out / "model").rename(tmp_path / "archive")
    link(out / "model", tmp_path / "archive")
    with pytest.raises(FoldwiseError):
        job(out, SECOND, overwrite=True)
    assert contents(tmp_path / "archive") == {"model.json": "model"}


def test_with_a_damaged_record_nothing_is_ours(out):
    (out / ".foldwise" / "job.json").write_bytes(bytes(40))
    with pytest.raises(FoldwiseError, match="no record"):
        job(out, SECOND, overwrite=True)
    assert contents(out) == FIRST | SUMMARY


@pytest.mark.parametrize("steps", range(10))
def test_a_job_stopped_at_any_step_of_publishing_goes_on_and_spares_what_was_added(out, monkeypatch, steps):
    left = iter(range(steps))

    def stopping(method):
        def step(path, *arguments, **keywords):
            if (arguments or not path.name.startswith(".")) and next(left, None) is None:
                raise KeyboardInterrupt
            return method(path, *arguments, **keywords)

        return step

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stopping(Path.replace))
        patch.setattr(Path, "unlink", stopping(Path.unlink))
        job(out, SECOND, overwrite=True)
    assert not (out / "summary.json").exists() or contents(out) == FIRST | SUMMARY
    mine = {"figures/mine.svg": "mine", "model/mine.pt": "mine"}
    write(out, mine)
    job(out, SECOND, overwrite=True)
    assert contents(out) == SECOND | SUMMARY | mine


def test_a_resumed_job_does_not_take_the_folder_for_its_own(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_job(Audit(None, out=tmp_path)) as stopped:
        stopped.begin(FIRST)
        stopped.stages.write("0", ({}, {}))
        raise KeyboardInterrupt
    write(tmp_path, {"folds.csv": "mine"})
    with pytest.raises(FoldwiseError, match="no record"):
        job(tmp_path, FIRST)
    assert contents(tmp_path) == {"folds.csv": "mine"}


@pytest.mark.parametrize("lost", ["summary.json", "figures/roc.svg"])
def test_a_result_that_lacks_a_file_is_completed_and_keeps_its_edits(out, lost):
    write(out, {"folds.csv": "edited"})
    assert not job(out, FIRST)
    (out / lost).unlink()
    with pytest.raises(FoldwiseError, match="other data or settings"):
        job(out, SECOND)
    assert job(out, FIRST)
    assert contents(out) == FIRST | SUMMARY | {"folds.csv": "edited"}


@pytest.mark.parametrize("form", ["folder", "list", "table", "links", "backbone"])
def test_an_earlier_result_that_is_now_an_input_stays(out, tmp_path, form):
    picture = out / "folders" / "a" / "1.png"
    if form == "links":
        (tmp_path / "links").mkdir()
        link(tmp_path / "links" / "1.png", picture)
        link(tmp_path / "links" / "circle", "circle")
    given = {
        "folder": {"data": out / "folders"},
        "list": {"data": [picture]},
        "table": {"data": pd.DataFrame({"path": [str(picture)], "label": ["x" * 5000]})},
        "links": {"data": tmp_path / "links"},
        "backbone": {"backbone": str(picture.parent)},
    }
    job(out, SECOND, overwrite=True, **given[form])
    assert contents(out) == SECOND | SUMMARY | {"folders/a/1.png": "one"}


@pytest.mark.parametrize(("keyword", "name"), [("labels", "folds.csv"), ("data", "figures")])
def test_an_input_is_neither_replaced_nor_written_into(out, keyword, name):
    with pytest.raises(FoldwiseError, match="own input"):
        job(out, SECOND, overwrite=True, **{keyword: out / name})
    assert contents(out) == FIRST | SUMMARY


@pytest.fixture
def old_run(tmp_path):
    run = shutil.copytree(OLD_RUN, tmp_path / "run")
    for path in run.rglob("*"):
        os.utime(path, (1e9, 1e9))
    return run


def test_a_result_without_checksums_is_set_aside_whole(old_run):
    before, mine = contents(old_run), {"figures/mine.svg": "mine", "model/mine.pt": "mine"}
    write(old_run, mine)
    os.utime(old_run / "model" / "mine.pt", (1, 1))
    with pytest.raises(FoldwiseError, match="--overwrite"):
        job(old_run, SECOND)
    job(old_run, SECOND, overwrite=True)
    aside = {f"earlier-result-1/{name}": it for name, it in before.items()}
    assert contents(old_run) == SECOND | SUMMARY | mine | aside
    assert foldwise.open_result(old_run / "earlier-result-1").samples == 24


def test_an_edit_to_a_result_without_checksums_stays_where_it_is(old_run):
    write(old_run, {"folds.csv": "edited"})
    before = contents(old_run)
    with pytest.raises(FoldwiseError, match=r"folds\.csv"):
        job(old_run, SECOND, overwrite=True)
    assert contents(old_run) == before


@pytest.fixture
def new(tmp_path):
    """Four pictures, and a broken one."""
    write_patients(tmp_path / "new", patients=4, each=1, seed=1)
    whole = (tmp_path / "new" / "sick" / "p001_0.png").read_bytes()
    (tmp_path / "new" / "sick" / "broken.png").write_bytes(whole[:300])
    return tmp_path / "new"


@pytest.mark.parametrize("name", ["p.csv", "p-excluded.csv", "p-heat-maps/sick_p001_0.png"])
@pytest.mark.parametrize("predicted_before", [False, True])
def test_predict_spares_every_file_that_is_not_as_it_left_it(study, new, tmp_path, name, predicted_before):
    out = tmp_path / "answers"
    if predicted_before:
        foldwise.predict(study[1].folder, new, out=out / "p.csv", explain=True)
    write(out, {name: "id,predicted,radiologist\n"})
    before = contents(out)
    with pytest.raises(FoldwiseError, match=Path(name).name):
        foldwise.predict(study[1].folder, new, out=out / "p.csv", explain=True, overwrite=True)
    assert contents(out) == before


def test_predict_replaces_all_of_its_own_earlier_answer(study, new, tmp_path):
    out = tmp_path / "answers"
    foldwise.predict(study[1].folder, new, out=out / "p.csv", explain=True)
    assert len(contents(out)) == 6
    write(out, {"p-heat-maps/mine.png": "mine"})
    assert len(foldwise.predict(study[1].folder, new / "healthy", out=out / "p.csv").table) == 2
    assert set(contents(out)) == {"p.csv", "p-heat-maps/mine.png"}


def test_heat_maps_never_go_into_the_data(study, new):
    before = sorted(new.rglob("*"))
    with pytest.raises(FoldwiseError, match="inside the data"):
        foldwise.predict(study[1].folder, new, out=new / "sick" / "p.csv", explain=True)
    assert sorted(new.rglob("*")) == before
    assert foldwise.predict(study[1].folder, new, out=new / "p.csv").samples == 4


def test_export_replaces_only_its_own_file_and_only_when_asked(study, tmp_path):
    model, out = study[1].folder, tmp_path / "model.onnx"
    first = foldwise.export(model, out=out).path.read_bytes()
    assert foldwise.export(model, out=out).path.read_bytes() == first
    restated = {"prevalence": 0.1, "positive": "sick"}
    with pytest.raises(FoldwiseError, match="add --overwrite"):
        foldwise.export(model, out=out, **restated)
    assert foldwise.export(model, out=out, overwrite=True, **restated).path.read_bytes() != first
    out.write_text("mine")
    with pytest.raises(FoldwiseError, match="has changed"):
        foldwise.export(model, out=out, overwrite=True)
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("files", "overwrite", "message"),
    [({"synthetic/labels.csv": "mine"}, True, "no record"), ({}, False, "another result")],
)
def test_the_demo_draws_over_nothing(out, monkeypatch, files, overwrite, message):
    monkeypatch.setattr("foldwise.verbs.demo.write_synthetic", partial(write_synthetic, patients=2))
    write(out, files)
    before = contents(out)
    with pytest.raises(FoldwiseError, match=message):
        foldwise.demo(out=out, overwrite=overwrite, **PIXELS)
    assert contents(out) == before
