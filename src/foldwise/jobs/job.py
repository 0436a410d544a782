"""The output folder: one writer at a time, and no earlier result lost.

A job writes into `staging`. Its files replace those of an earlier result only when all of them are ready.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.jobs.files import write_text
from foldwise.jobs.formats import VERSION
from foldwise.jobs.progress import say
from foldwise.jobs.ray_cluster import cluster
from foldwise.jobs.result import Result, open_result
from foldwise.jobs.stored import Stages
from foldwise.options.common import JobOptions
from foldwise.options.keywords import Options

STATE = ".foldwise"
SUMMARY = "summary.json"
LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass
class Job:
    folder: Path
    overwrite: bool
    key: str = field(default="", init=False)

    @property
    def staging(self) -> Path:
        return self.folder / STATE / "staging"

    @property
    def work(self) -> Path:
        """For checkpoints. It is particular to the request, and is deleted when the job finishes."""
        return self.folder / STATE / "work" / self.key[:16]

    @property
    def stages(self) -> Stages:
        return Stages(self.work)

    def begin(self, *request: Any) -> Result | None:
        """The finished result of this very request if the folder holds it. `request` is all that decides it."""
        self.key = key_of(VERSION, request)
        if (self.folder / SUMMARY).exists() and not self.overwrite:
            if self._record().get("key") != self.key:
                raise FoldwiseError(
                    f"{self.folder}: this folder holds a finished result from other data or settings. "
                    "Choose another --out, or replace it with --overwrite."
                )
            say(f"{self.folder} already holds this result.")
            shutil.rmtree(self.work.parent, ignore_errors=True)
            return open_result(self.folder)
        if self.work.is_dir():
            say("Going on from where this job stopped.")
        shutil.rmtree(self.staging, ignore_errors=True)
        return None

    def publish(self) -> Result:
        # summary.json marks a finished result, so it is the first file to go and the last to come.
        earlier = set(self._record().get("files", ()))
        names = sorted(path.name for path in self.staging.iterdir())
        (self.folder / SUMMARY).unlink(missing_ok=True)
        write_text(self.folder / STATE / "job.json", json.dumps({"key": self.key, "files": sorted({*earlier, *names})}))
        for path in list(self.folder.iterdir()):
            if path.name in earlier or path.name in names:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        for name in sorted(names, key=lambda name: name == SUMMARY):
            (self.staging / name).replace(self.folder / name)
        self.staging.rmdir()
        shutil.rmtree(self.work.parent, ignore_errors=True)
        return open_result(self.folder)

    def _record(self) -> dict[str, Any]:
        path = self.folder / STATE / "job.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


@contextmanager
def open_job(out: str | Path, options: Options, data: Any = None) -> Iterator[Job]:
    overwrite, ray = options[JobOptions].overwrite, options[JobOptions].ray
    folder = Path(out).expanduser()
    _check_folder(folder, data, overwrite)
    is_new = not (folder / STATE).exists()
    existed = folder.exists()
    try:
        (folder / STATE).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / STATE / "lock")
        lock.acquire(blocking=False)
    except Timeout as error:
        raise FoldwiseError(f"{folder}: another job is writing here. Wait for it, or choose another --out.") from error
    try:
        with cluster(ray):
            yield Job(folder, overwrite)
    finally:
        lock.release()
        if is_new and {path.name for path in (folder / STATE).iterdir()} <= {"lock"}:
            shutil.rmtree(folder / STATE, ignore_errors=True)  # a refused job leaves nothing behind
            if not existed:
                with suppress(OSError):
                    folder.rmdir()


def _check_folder(folder: Path, data: Any, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise FoldwiseError(f"{folder}: this is a file. Give --out a new or empty folder.")
    if isinstance(data, str | Path) and folder.resolve().is_relative_to(Path(data).expanduser().resolve()):
        raise FoldwiseError(f"{folder}: this is inside the data, which is never written to. Choose --out elsewhere.")
    is_ours = (folder / STATE).is_dir()
    holds_files = folder.is_dir() and any(path.name not in LEFT_BY_FILE_MANAGERS for path in folder.iterdir())
    if holds_files and not is_ours and not overwrite:
        raise FoldwiseError(
            f"{folder}: this folder holds other files. Choose a new or empty --out, or write beside them with "
            "--overwrite."
        )
