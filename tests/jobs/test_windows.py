"""What Windows does otherwise: open files, long paths and code pages. Elsewhere, its refusals are imitated."""

import errno
import io
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from workbench import PIXELS, write_patients

import foldwise
from foldwise import FoldwiseError, errors
from foldwise.app import uploads
from foldwise.app.uploads import Scratch
from foldwise.cli import main
from foldwise.jobs import files

SHARE_NOTHING, SHARE_READING = 0, 1  # Excel shares reading


@contextmanager
def imitating(monkeypatch, methods, refuses, number):
    def guarded(real):
        def method(*given, **keywords):
            if refused := next((it for it in given if isinstance(it, Path) and refuses(it)), None):
                raise OSError(number, os.strerror(number), str(refused))
            return real(*given, **keywords)

        return method

    with monkeypatch.context() as patch:
        for module in (errors, files):
            patch.setattr(module, "WINDOWS", True)
        for name in methods:
            patch.setattr(Path, name, guarded(getattr(Path, name)))
        yield


@pytest.fixture
def held(monkeypatch):
    @contextmanager
    def hold(path, sharing):
        if sys.platform != "win32":
            methods = ("replace", "unlink") if sharing else ("replace", "unlink", "open")
            with imitating(monkeypatch, methods, path.__eq__, errno.EACCES):
                yield
            return
        import _winapi as api

        handle = api.CreateFile(str(path), api.GENERIC_READ, sharing, 0, api.OPEN_EXISTING, 0, 0)
        try:
            yield
        finally:
            api.CloseHandle(handle)

    return hold


@pytest.fixture
def data(tmp_path):
    write_patients(tmp_path / "data", patients=10, each=1).to_csv(tmp_path / "data" / "labels.csv", index=False)
    return tmp_path / "data"


def test_a_table_that_is_open_in_excel_is_read(data, held):
    with held(data / "labels.csv", SHARE_READING):
        assert "healthy 5, sick 5" in str(foldwise.inspect(data, labels=data / "labels.csv"))


@pytest.mark.parametrize("name", ["labels.csv", "sick/p001_0.png"])
def test_a_locked_file_stops_the_job_and_is_not_left_out(data, tmp_path, held, name):
    with held(data / name, SHARE_NOTHING), pytest.raises(FoldwiseError, match=f"{Path(name).name}: another program"):
        foldwise.split(data, out=tmp_path / "out", **PIXELS)


def test_an_open_output_is_refused_before_anything_is_replaced(study, tmp_path, held, capsys):
    words = ["predict", str(study[1].folder), str(study[0] / "sick"), "--report", "--out", str(tmp_path / "new.csv")]
    assert main(words) == 0
    before = files.checksums(tmp_path)
    with held(tmp_path / "new-report.html", SHARE_READING):
        assert main(words) == 2
    assert "new-report.html: another program" in capsys.readouterr().err
    assert files.checksums(tmp_path) == before
    assert main(words) == 0


def test_a_file_that_a_virus_scanner_has_for_a_moment_is_still_replaced(tmp_path, held, monkeypatch):
    files.write_text(path := tmp_path / "a.txt", "old")
    (scanning := held(path, SHARE_READING)).__enter__()
    monkeypatch.setattr(files.time, "sleep", lambda _: scanning.__exit__(None, None, None))
    files.write_text(path, "new\n")
    assert path.read_bytes() == b"new\n"


def test_a_dropped_file_that_could_not_be_deleted_goes_at_the_next_start(tmp_path, monkeypatch):
    def refuse(path, **keywords):
        if Path(path).name == "patient.png":
            raise PermissionError
        unlink(path, **keywords)

    unlink = os.unlink
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with monkeypatch.context() as patch, Scratch().folder() as folder:
        (folder / "patient.png").write_bytes(b"x")
        patch.setattr(os, "unlink", refuse)
    assert (folder / "patient.png").exists()
    Scratch()
    assert not list(tmp_path.iterdir())


def test_a_dropped_file_cannot_name_a_drive(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "WINDOWS", True)
    body = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="C:a.png"\r\n\r\nx\r\n--edge--'
    with pytest.raises(FoldwiseError, match="no name for a dropped file"):
        uploads.receive(io.BytesIO(body), "edge", tmp_path)


def test_a_name_that_windows_forbids_is_explained(data, tmp_path, monkeypatch, capsys):
    with imitating(monkeypatch, ["mkdir"], lambda it: "12:30" in str(it), errno.EINVAL):
        assert main(["split", str(data), "--out", str(tmp_path / "run 12:30")]) == 2
    assert "Windows allows none of" in capsys.readouterr().err


def test_an_image_too_deep_for_windows_stops_the_job_and_is_not_left_out(data, tmp_path, monkeypatch):
    picture = data / "sick" / "p001_0.png"
    try:
        picture.rename(picture.with_name("x" * 230 + ".png"))
    except FileNotFoundError:
        pytest.skip("long paths are off")
    with (
        imitating(monkeypatch, ["open"], lambda it: len(str(it)) > 259, errno.ENOENT),
        pytest.raises(FoldwiseError, match="too long for Windows"),
    ):
        foldwise.split(data, out=tmp_path / "out", **PIXELS)


@pytest.mark.parametrize(("code_page", "written"), [("cp1252", "utf-8"), ("cp932", "utf-8"), ("cp936", "gbk")])
def test_redirected_output_keeps_its_chinese(tmp_path, monkeypatch, code_page, written):
    write_patients(tmp_path, patients=10, each=1, classes=("良性", "恶性"))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(file := io.BytesIO(), code_page, write_through=True))
    assert main(["inspect", str(tmp_path)]) == 0
    assert "恶性" in file.getvalue().decode(written)
