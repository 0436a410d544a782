"""A run finds its data again, and notices when it is not the same."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from foldwise import FoldwiseError
from foldwise.app.originals import DataLocation, Originals
from foldwise.jobs.files import checksums


@pytest.fixture
def moved(planted, tmp_path):
    """The whole study is elsewhere, and nothing is where it was."""
    yield planted.folder.rename(tmp_path / "elsewhere")
    (tmp_path / "elsewhere").rename(planted.folder)


def test_a_run_that_moved_with_its_data_opens(serve, moved):
    app = serve(moved / "run")
    shown = np.frombuffer(app.send("api/plane/5/0/0/0/0").content, np.uint8)
    np.testing.assert_array_equal(shown, np.asarray(Image.open(moved / "data" / app.opened.ids[5])).ravel())
    assert app.get("rerun")["obstacle"] is None


def test_data_that_moved_alone_is_asked_for(serve, run, moved, tmp_path):
    with pytest.raises(FoldwiseError, match="Say where they are with --data"):
        serve(run)
    with pytest.raises(FoldwiseError, match="--data"):
        serve(run, data=moved / "data" / "sick")
    assert serve(run, data=moved / "data").get("rerun")["obstacle"] is None
    alone = serve(run, data=shutil.copytree(moved / "data", tmp_path / "far" / "images"))
    assert "--labels" in alone.get("rerun")["obstacle"]
    assert alone.send("api/thumbnail/0").status == 200


def test_a_changed_picture_or_table_is_noticed(serve, run, planted, tmp_path):
    data = shutil.copytree(planted.given["data"], tmp_path / "data")
    planted.table.assign(age=1).to_csv(tmp_path / "labels.csv", index=False)
    ids = list(planted.result.audit.id)
    shutil.copyfile(data / ids[7], data / ids[1])
    (data / ids[2]).unlink()
    app = serve(run, data=data, labels=tmp_path / "labels.csv")
    assert [app.get(f"look/{row}/0")["changed"] for row in (0, 1)] == [False, True]
    app.opened.originals.sweep(threading.Event())
    assert app.get("changes") == {"samples": 2, "table": True, "swept": True}
    assert "missing" in app.get("look/2/0")["error"]


def test_a_run_with_no_trail_opens_with_data_and_its_model_notices_changes(serve, run, planted, tmp_path):
    shutil.rmtree(run / ".foldwise")
    with pytest.raises(FoldwiseError, match="Name them with --data"):
        serve(run)
    data = shutil.copytree(planted.given["data"], tmp_path / "data")
    shutil.copy(planted.given["labels"], tmp_path)
    Image.new("RGB", (48, 48), "red").save(data / planted.result.audit.id[4])
    app = serve(run, data=data)
    assert "age" in [it["name"] for it in app.get("columns")]
    assert len(app.get("places")[0]) == 91
    assert app.opened.originals.changed == {4}


def test_a_run_of_the_first_format_opens_and_is_left_as_it_is(serve, tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "format-1"
    run = shutil.copytree(stored / "run", tmp_path / "run")
    with np.load(stored / "inputs.npz") as inputs:
        picture = inputs["trained_on"][0]
    for name in (run / "audit.csv").read_text().splitlines()[1:]:
        (path := tmp_path / "data" / name.split(",")[0]).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(path)
    app = serve(run, data=tmp_path / "data")
    assert app.get("about/0")["answer"] == "healthy"
    assert len(app.get("near/0")) == 8
    assert app.drop({"x.png": path.read_bytes()})[0]["answers"][0]["answer"] in ("healthy", "sick")
    assert checksums(run) == checksums(stored / "run")


def test_an_earlier_runs_masks_are_shown_as_that_run_read_them(tmp_path):
    marked = np.pad(np.ones((8, 8), np.uint8), 12)
    for name, mask in {"a": marked, "b": marked, "c": 1 - marked}.items():
        Image.fromarray(np.random.default_rng(0).integers(0, 255, mask.shape, np.uint8)).save(tmp_path / f"{name}.png")
        Image.fromarray(255 * mask).save(tmp_path / f"{name}_mask.png")
    for settings, size in (({}, 64), ({"slice_order": None}, 32 * 32 - 64)):
        origin = DataLocation(tmp_path, {"masks": "auto"} | settings, ("labels",), False)
        assert Originals(["c.png"], origin, {}).members(0)[0].region.mask().sum() == size
