"""The corrected run, started from the app as a command of its own."""

import subprocess
import sys
import threading
from collections import deque
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from foldwise.app.study import Study
from foldwise.data.names import typed
from foldwise.errors import FoldwiseError
from foldwise.jobs.job import STATE, SUMMARY
from foldwise.jobs.result import open_result
from foldwise.options.request import NOT_OF_THE_RESULT
from foldwise.options.verbs import Run

LINES_SHOWN = 12
NOT_REPEATED = (*NOT_OF_THE_RESULT, "corrections")


class Rerun:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._reader = threading.Thread()
        self._lines: deque[str] = deque(maxlen=LINES_SHOWN)
        self.folder: Path | None = None

    @property
    def obstacle(self) -> str | None:
        origin = self._study.origin
        if origin.lacks == ("labels",) and origin.root and not (self._study.trail and self._study.trail.in_memory):
            return "The table of labels was not found. Start the app again with --labels."
        if origin.root is None or origin.lacks or not isinstance(origin.settings["labels"], list | tuple | None):
            return "This run was given data from Python. Call foldwise.run again, and add corrections= with this file."
        return None

    def start(self) -> None:
        with self._lock:
            if self.obstacle or self._reader.is_alive():
                raise FoldwiseError(self.obstacle or "The corrected run is under way already.")
            self.folder = _free_folder(self._study.result.folder)
            self._lines.clear()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", "foldwise", *self._words(self.folder)],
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

    def state(self) -> dict[str, Any]:
        with self._lock:
            if self._process is None or self.folder is None:
                return {"state": "idle", "obstacle": self.obstacle}
            state = "running" if self._reader.is_alive() else "failed" if self._process.returncode else "done"
            return {
                "state": state,
                "lines": open_result(self.folder).summary["verdict"] if state == "done" else list(self._lines),
                "folder": str(self.folder),
                "command": " ".join(["foldwise", *map(typed, self._words(self.folder))]),
            }

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in process.stderr or ():
                with self._lock:
                    self._lines.append(line.rstrip())

    def _words(self, out: Path) -> list[str]:
        study, words = self._study, []
        for field in fields(Run):
            value, flag = study.origin.settings.get(field.name), field.name.replace("_", "-")
            if not field.kw_only or field.name in NOT_REPEATED or value in (None, [], field.default):
                continue
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif field.name == "labels":
                words += [f"--labels={it}" for it in value]
            else:
                words.append(f"--{flag}={','.join(map(str, value)) if isinstance(value, list) else value}")
        return ["run", str(study.origin.root), *words, f"--corrections={study.corrections}", f"--out={out}"]


def _free_folder(run: Path) -> Path:
    """A finished result is never replaced, and one that was stopped is taken up again."""
    name = run.name.split("-corrected")[0] + "-corrected"
    places = (run.with_name(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(it for it in places if not it.exists() or ((it / STATE).is_dir() and not (it / SUMMARY).exists()))
