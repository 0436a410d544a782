"""The corrected run, started from the app as a command of its own."""

import glob
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from foldwise.app.opened_run import OpenedRun
from foldwise.app.originals import present
from foldwise.corrections.decisions import Decision, digest_of_review
from foldwise.errors import FoldwiseError
from foldwise.jobs.job import STATE, SUMMARY
from foldwise.jobs.result import Result, open_result
from foldwise.names import typed
from foldwise.options.request import NOT_OF_THE_RESULT
from foldwise.options.verbs import Run
from foldwise.report.trail import find_trail
from foldwise.words import language, tr

LINES_SHOWN = 12
NOT_REPEATED = (*NOT_OF_THE_RESULT, "corrections")


class Rerun:
    def __init__(self, run: OpenedRun) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._reader = threading.Thread()
        self._lines: deque[str] = deque(maxlen=LINES_SHOWN)
        self._started: list[str] = []

    @property
    def obstacle(self) -> str | None:
        origin = self._run.origin
        if "adaptation" in self._run.result.summary:
            return tr("This model was adapted. Correct the table of labels, and run foldwise adapt again.")
        if origin.lacks == ("labels",) and origin.root and not (self._run.trail and self._run.trail.in_memory):
            return tr("The table of labels was not found. Start the app again with --labels.")
        if origin.root is None or origin.lacks or not isinstance(origin.settings["labels"], list | tuple | None):
            return tr("This run was given data from Python. Call foldwise.run again with corrections= this file.")
        return None

    def start(self) -> None:
        """Asked twice, it starts once."""
        with self._lock:
            if obstacle := self.obstacle:
                raise FoldwiseError(obstacle)
            if self._reader.is_alive():
                return
            self._started = self._words(_free_folder(self._run.result.folder))
            self._lines.clear()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", "foldwise", *self._started],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
            self._reader = threading.Thread(target=self._follow, args=[self._process], daemon=True)
            self._reader.start()

    def stop(self) -> None:
        """Started again, it goes on from where it was."""
        if self._process:
            self._process.terminate()
            self._reader.join()

    def finished(self) -> Result | None:
        """The newest corrected run beside this one that applied this file, whoever started it."""
        folder, found = self._run.result.folder, []
        for place in {folder, *folder.parent.glob(f"{glob.escape(_stem(folder))}*")}:
            with suppress(FoldwiseError, OSError):
                if "review" in (result := open_result(place)).summary and self._has_applied_the_file(result):
                    found.append(((place / SUMMARY).stat().st_mtime_ns, result))
        return max(found, key=lambda it: it[0])[1] if found else None

    def state(self, decisions: list[Decision]) -> dict[str, Any]:
        with self._lock:
            is_running, lines = self._reader.is_alive(), list(self._lines)
            if is_running or (self._process and self._process.returncode):
                command = " ".join(["foldwise", *map(typed, self._started)])
                return {"state": "running" if is_running else "failed", "lines": lines, "command": command}
        if (result := self.finished()) is None:
            return {"state": "idle", "obstacle": self.obstacle}
        review = result.summary["review"]
        return {
            "state": "done",
            "obstacle": self.obstacle,
            "outdated": review.get("digest") != digest_of_review(decisions),
            "lines": review.get("verdicts", {}).get(language(), result.summary["verdict"]),
            "folder": str(result.folder),
            "command": " ".join(["foldwise", *map(typed, self._words(result.folder))]),
        }

    def _has_applied_the_file(self, result: Result) -> bool:
        """The two may have moved together."""
        if (trail := find_trail(result.folder)) is None:
            return False
        places = present(trail.settings["corrections"], [(trail.folder, result.folder)])
        return any(it.resolve() == self._run.corrections.resolve() for it in places)

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in process.stderr or ():
                with self._lock:
                    self._lines.append(line.rstrip())

    def _words(self, out: Path) -> list[str]:
        run, words = self._run, []
        for field in fields(Run):
            value, flag = run.origin.settings.get(field.name), field.name.replace("_", "-")
            if not field.kw_only or field.name in NOT_REPEATED or value in (None, [], field.default):
                continue
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif field.name == "labels":
                words += [f"--labels={it}" for it in value]
            else:
                words.append(f"--{flag}={','.join(map(str, value)) if isinstance(value, list) else value}")
        return ["run", str(run.origin.root), *words, f"--corrections={run.corrections}", f"--out={out}"]


def _stem(folder: Path) -> str:
    return folder.name.split("-corrected")[0]


def _free_folder(folder: Path) -> Path:
    """A finished result is never replaced, and one that was stopped is taken up again."""
    name = f"{_stem(folder)}-corrected"
    places = (folder.with_name(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(it for it in places if not it.exists() or ((it / STATE).is_dir() and not (it / SUMMARY).exists()))
