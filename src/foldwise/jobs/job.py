"""The output folder: one writer at a time, and no earlier result lost.

A job writes into `staging`. Its files replace those of an earlier result only when all of them are ready.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.jobs.formats import VERSION
from foldwise.jobs.ledger import Inputs, Ledger, find_inputs
from foldwise.jobs.progress import say
from foldwise.jobs.result import Result, open_result
from foldwise.jobs.tensors import Stages
from foldwise.jobs.workers import cluster
from foldwise.options.verbs import JobRequest, Paper
from foldwise.words import counted

STATE = ".foldwise"
SUMMARY = "summary.json"
ALWAYS_WRITTEN = (SUMMARY, "report.html", "plan.json")
LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass
class Job:
    folder: Path
    overwrite: bool
    ledger: Ledger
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
        if not self.overwrite and self.holds_result():
            if self.ledger.record.key != self.key:
                raise FoldwiseError(
                    f"{self.folder}: this folder holds a finished result from other data or settings, or from another "
                    "version of foldwise. Choose another --out, or replace it with --overwrite."
                )
            if finished := self._review():
                return finished
        self.ledger.require_room(ALWAYS_WRITTEN, self._edited())  # before the long work, as far as it can be known
        if self.work.is_dir():
            say("Going on from where this job stopped.")
        shutil.rmtree(self.staging, ignore_errors=True)
        return None

    def publish(self) -> Result:
        self.ledger.publish(self.staging, last=SUMMARY, key=self.key, leaving=self._edited())
        return self._finish()

    def holds_result(self) -> bool:
        """Whole or in part."""
        return (self.folder / SUMMARY).exists() or len(self.ledger.missing()) < len(self.ledger.record.files)

    def _review(self) -> Result | None:
        """The result that the folder holds, unless it has to be completed."""
        if changed := self.ledger.changed():
            say(
                f"Left alone {counted(len(changed), 'file')} that changed since foldwise wrote this result, such as "
                f"{self.folder / changed[0]}. If one is damaged, delete it and run the same command again."
            )
        if missing := self.ledger.missing():
            say(f"Completing this result, which lacks {counted(len(missing), 'file')}, such as {missing[0]}.")
            return None
        say(f"{self.folder} already holds this result.")
        return self._finish()

    def _edited(self) -> list[str]:
        """When a result is only being completed, its changed files stay."""
        return self.ledger.changed() if self.ledger.record.key == self.key and not self.overwrite else []

    def _finish(self) -> Result:
        for scratch in (self.staging, self.work.parent):
            shutil.rmtree(scratch, ignore_errors=True)
        return open_result(self.folder)


def job_ledger(folder: Path, inputs: Inputs) -> Ledger:
    return Ledger(folder, folder / STATE / "job.json", inputs)


@contextmanager
def open_job(request: JobRequest | Paper, *read: Any) -> Iterator[Job]:
    """`read` is whatever the job reads that the request does not name."""
    folder, overwrite = request.path, request.overwrite
    inputs = find_inputs(folder, *read, *request.inputs())
    _check_folder(folder, inputs, overwrite)
    is_new = not (folder / STATE).exists()
    existed = folder.exists()
    try:
        (folder / STATE).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / STATE / "lock")
        lock.acquire(blocking=False)
    except Timeout as error:
        raise FoldwiseError(f"{folder}: another job is writing here. Wait for it, or choose another --out.") from error
    try:
        with cluster(request.ray):
            yield Job(folder, overwrite, job_ledger(folder, inputs))
    finally:
        lock.release()
        if is_new and {path.name for path in (folder / STATE).iterdir()} <= {"lock"}:
            shutil.rmtree(folder / STATE, ignore_errors=True)  # a refused job leaves nothing behind
            if not existed:
                with suppress(OSError):
                    folder.rmdir()


def _check_folder(folder: Path, inputs: Inputs, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise FoldwiseError(f"{folder}: this is a file. Give --out a new or empty folder.")
    if inputs.hold(folder):
        raise FoldwiseError(f"{folder}: this is inside the data, which is never written to. Choose --out elsewhere.")
    scratch = (folder / STATE).resolve()
    if inside := next((it for it in inputs.paths if scratch in it.parents), None):
        raise FoldwiseError(f"{inside}: this input lies among the job's work files, which are deleted. Move it.")
    is_ours = (folder / STATE).is_dir()
    holds_files = folder.is_dir() and any(path.name not in LEFT_BY_FILE_MANAGERS for path in folder.iterdir())
    if holds_files and not is_ours and not overwrite:
        raise FoldwiseError(
            f"{folder}: this folder holds other files. Choose a new or empty --out, or write beside them with "
            "--overwrite."
        )
