"""The app holds patient data."""

import io
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from foldwise import FoldwiseError
from foldwise.app import guards
from foldwise.app.prediction import without_flags
from foldwise.app.server import serving
from foldwise.app.uploads import LOCK, PREFIX, Scratch, receive
from foldwise.jobs.files import checksums

PATHS = ("", "static/main.js", "api/run", "api/samples", "api/thumbnail/0", "api/plane/0/0/0/0/0", "api/about/0")
JSON = {"Content_Type": "application/json"}
DECISION = '{"rows": [0], "action": "unsure", "reviewer": "x"}'


def test_it_listens_on_loopback_only_and_says_when_its_port_is_taken(app):
    own = [it for it in psutil.Process().net_connections() if it.status == "LISTEN" and it.laddr.port == app.parts.port]
    assert [it.laddr.ip for it in own] == ["127.0.0.1"]
    with pytest.raises(FoldwiseError, match="is in use"), serving(app.opened, app.parts.port):
        pass


def test_nothing_is_served_without_the_token_of_this_start(app, serve, run):
    token, other = app.parts.path, serve(run).parts.path
    assert len(token) > 30
    for path in PATHS:
        assert app.send(path).status == 200
        for wrong in ("/", other, f"{token[:-2]}/", f"{token[:-1]}x/", "/%C3%A9/"):
            refusal = app.send(wrong + path)
            assert (refusal.status, token[1:-2].encode() in refusal.content) == (403, False)
    assert app.send("/api/decide", DECISION, **JSON).status == 403
    assert not app.opened.corrections.exists()


def test_another_host_or_origin_is_refused_even_with_the_token(app):
    """Only headers name them: every request goes to the app's own port."""
    port = app.parts.port
    for host in (f"clinic.invalid:{port}", f"localhost.clinic.invalid:{port}", "127.0.0.1.invalid", ""):
        assert app.send("api/samples", Host=host).status == 403
    for origin in ("http://clinic.invalid", "null", "http://127.0.0.1", f"https://127.0.0.1:{port}"):
        assert app.send("api/decide", DECISION, Origin=origin, **JSON).status == 403
        assert app.send("api/samples", Origin=origin).status == 403
    assert not app.opened.corrections.exists()
    assert (
        app.send("api/decide", DECISION, Host=f"localhost:{port}", Origin=f"http://localhost:{port}", **JSON).status
        == 200
    )


def test_the_browser_is_told_to_load_nothing_from_outside_and_keep_nothing(app):
    for path in (*PATHS, "missing"):
        headers = app.send(path).headers
        assert set(headers["Content-Security-Policy"].replace(";", "").split()) - {"'self'", "'none'", "data:"} == {
            *(f"{it}-src" for it in ("default", "script", "style", "img", "connect")),
            *("base-uri", "form-action", "frame-ancestors"),
        }
        assert (headers["Cache-Control"], headers["Access-Control-Allow-Origin"]) == ("no-store", None)


def test_samples_are_served_by_row_and_never_by_path(app, run):
    name, climb = app.opened.ids[0], "../" * 20 + (run / "summary.json").relative_to(run.anchor).as_posix()
    for path in (
        f"api/thumbnail/{name}",
        "api/thumbnail/-1",
        "api/thumbnail/91",
        "api/plane/0/1/0/0/0",
        "api/look/91/0",
    ):
        assert app.send(path).status == 404, path
    for path in ("static/../guards.py", "static/%2e%2e%2fguards.py", f"static/{climb}", f"static/{run}/summary.json"):
        assert app.send(path).status in (308, 404), path


@pytest.mark.parametrize(
    "body",
    [
        "[]",
        "{",
        '{"rows": [-1]}',
        '{"rows": ["0"]}',
        '{"rows": [0], "reviewer": 3}',
        DECISION.replace("unsure", "same"),
        DECISION.replace("x", " "),
        DECISION.replace("unsure", "exclude"),
        DECISION.replace('"unsure"', '"label", "label": "other"'),
        DECISION.replace("[0]", "[]"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(app, body):
    assert app.send("api/decide", body, **JSON).status == 400
    assert not app.opened.corrections.exists()


def test_uploads_and_messages_are_limited(app):
    assert app.send("api/try", b"", Content_Length=str(guards.MOST_UPLOAD_BYTES + 1)).status == 413
    assert app.send("api/decide", " " * (guards.MOST_MESSAGE_BYTES + 1), **JSON).status == 413
    assert "exceeds" in app.drop({f"{it}.png": b"" for it in range(guards.MOST_UPLOAD_FILES + 1)})[0]["error"]


def test_a_failed_heat_map_leaves_the_connection_whole(app, monkeypatch):
    monkeypatch.delattr("foldwise.app.prediction.to_explain")
    answer, last = app.drop({"new.pgm": b"P5 16 16 255\n" + bytes(range(256))})
    assert answer["answers"][0]["id"] == "new.pgm"
    assert last == {"failed": True}


def test_a_dropped_file_is_kept_nowhere_and_reaches_no_other_file(app, planted, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (tmp_path / "private.raw").write_bytes(bytes(range(256)))
    before = checksums(Path(os.environ["FOLDWISE_CACHE"])), checksums(tmp_path)
    picture = b"P5 16 16 255\n" + bytes(range(256))
    header = "ObjectType = Image\nNDims = 2\nDimSize = 16 16\nElementType = MET_UCHAR\nElementDataFile = {}\n".format

    assert app.drop({"new.pgm": picture})[0]["answers"][0]["id"] == "new.pgm"
    assert app.drop({"a.mhd": header("a.raw").encode(), "a.raw": bytes(range(256))})[0]["answers"][0]["id"] == "a.mhd"
    for name in ("../../out.pgm", str(tmp_path / "out.pgm")):
        assert "no name for a dropped file" in app.drop({name: picture})[0]["error"]
    for place in (tmp_path / "private.raw", "../../../private.raw"):
        assert "was not dropped" in app.drop({"a.mhd": header(place).encode()})[0]["error"]
    damaged = app.drop({"broken.png": b"no picture"})[0]["error"]
    assert "broken.png" in damaged and str(scratch) not in damaged
    assert (checksums(Path(os.environ["FOLDWISE_CACHE"])), checksums(tmp_path)) == before
    assert not list(scratch.iterdir())


def test_decisions_never_go_into_the_data_or_the_table(serve, run, planted):
    for place in (planted.given["labels"], planted.given["data"] / "corrections.csv"):
        with pytest.raises(FoldwiseError, match="never written to"):
            serve(run, corrections=place)


@pytest.mark.skipif(os.name == "nt", reason="psutil may hang while it lists a Windows process's files")
def test_a_long_series_holds_no_file_open_for_each_slice(tmp_path):
    most, slices = [], [b"%d" % (at % 10) * 510_000 for at in range(40)]

    class Body(io.BytesIO):
        def read(self, size):
            most.append(len(psutil.Process().open_files()))
            return super().read(size)

    head = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="ct/%d"\r\n\r\n%s\r\n'
    receive(Body(b"".join(head % it for it in enumerate(slices)) + b"--edge--"), "edge", tmp_path)
    assert [(tmp_path / f"ct/{at}").read_bytes() for at in range(40)] == slices
    assert max(most) < most[0] + 5


@pytest.mark.parametrize(
    ("dropped", "kept"),
    [
        ("scan mask", {"a.pgm": "scan", "masks/a.pgm": "mask"}),
        ("mask scan", {"a.pgm": "scan", "masks/a.pgm": "mask"}),
        ("scan other", {"a.pgm": "other"}),
        ("scan mask other", {"a.pgm": "other", "masks/a.pgm": "mask"}),
    ],
)
def test_of_two_files_with_one_name_only_a_mask_stays_beside_the_other(tmp_path, dropped, kept):
    values = {"scan": range(256), "other": range(255, -1, -1), "mask": [0] * 128 + [255] * 128}
    files = {name: b"P5 16 16 255\n" + bytes(it) for name, it in values.items()}
    head = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a.pgm"\r\n\r\n%s\r\n'
    receive(io.BytesIO(b"".join(head % files[it] for it in dropped.split()) + b"--edge--"), "edge", tmp_path)
    assert {it: (tmp_path / it).read_bytes() for it in checksums(tmp_path)} == {k: files[v] for k, v in kept.items()}


def test_a_start_leaves_alone_the_folder_that_another_app_is_about_to_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (folder := tmp_path / f"{PREFIX}new").mkdir()
    (folder / LOCK).touch()
    Scratch()
    assert folder.exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
@pytest.mark.parametrize("ending", ["SIGHUP", "SIGKILL"])
def test_dropped_files_do_not_outlive_the_app(app, run, tmp_path, monkeypatch, ending):
    """The answer never comes, so the app ends while it has the file."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    code = f"""
import signal, threading, foldwise, foldwise.app.prediction, waitress.task
waitress.task.ThreadedTaskDispatcher.shutdown.__defaults__ = True, 0  # no use in waiting for that answer
signal.signal(signal.SIGHUP, signal.SIG_DFL)
foldwise.app.prediction.DroppedFiles._read = lambda *_: (print("received", flush=True), threading.Event().wait())
foldwise.review({str(run)!r}, browser=False)
"""
    settings = {"stdout": subprocess.PIPE, "text": True, "env": os.environ | {"TMPDIR": str(scratch)}}
    with ThreadPoolExecutor() as page, subprocess.Popen([sys.executable, "-c", code], **settings) as process:
        try:
            page.submit(type(app)(app.opened, process.stdout.readline().split()[-1]).drop, {"patient.png": b"x"})
            assert "received\n" in process.stdout
            Scratch()  # another app's start leaves it alone
            assert list(scratch.rglob("patient.png"))
        finally:
            process.send_signal(getattr(signal, ending))
    if ending == "SIGKILL":
        Scratch()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("a gap of 9.5 mm (--slices takes each as a picture)", "a gap of 9.5 mm"),
        ("its table is damaged; --window sets another", "its table is damaged"),
        ('"a--b.png" has no view. Name them with --view or --view-pattern.', '"a--b.png" has no view.'),
        ("Name each mask like its image, or give --masks a folder.", "Name each mask like its image."),
    ],
)
def test_the_app_advises_no_flag(message, shown):
    assert without_flags(message) == shown
