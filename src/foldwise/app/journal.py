"""The corrections file, as the app adds to it. Several tabs and several servers may do so at once."""

import csv
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from foldwise.corrections.decisions import COLUMNS, Decision, decisions_in, read_rows
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import atomic
from foldwise.jobs.tables import as_text


class Journal:
    def __init__(self, path: Path, ids: list[str], encoding: str | None = None) -> None:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise FoldwiseError(
                f"{path}: the app cannot add to a workbook. Save it as CSV, and name that with --corrections."
            )
        self.path, self._ids, self._encoding = path, ids, encoding
        self._threads = threading.RLock()
        self._stamp: tuple[int, ...] | None = ()
        self._decisions: list[Decision] = []
        self._columns, self._text = list(COLUMNS), ""

    def decisions(self) -> list[Decision]:
        with self._threads:
            if (stamp := self._now()) != self._stamp:
                self._read(stamp)
            return self._decisions

    @contextmanager
    def held(self) -> Iterator[list[Decision]]:
        """The decisions so far, to which nobody else adds meanwhile."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._threads, FileLock(self.path.with_name(f".{self.path.name}.lock")):
            yield self.decisions()

    def add(self, decision: Decision) -> None:
        """Within `held`. The file is replaced whole, so a kill leaves no half line."""
        cells = decision.cells()
        text = self._text + _lines([[cells.get(name, "") for name in self._columns]])
        with atomic(self.path) as scratch:
            scratch.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")
        self._text, self._decisions, self._stamp = text, [*self._decisions, decision], self._now()

    def _now(self) -> tuple[int, ...] | None:
        if not self.path.exists():
            return None
        found = self.path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns

    def _read(self, stamp: tuple[int, ...] | None) -> None:
        """Columns that a person added are kept."""
        has_rows = stamp and len(self.path.read_bytes().strip().splitlines()) > 1
        table = read_rows(self.path, self._encoding) if has_rows else None
        self._decisions = decisions_in(table, self._ids) if table else []
        columns = {name: [""] * len(self._decisions) for name in COLUMNS} | (table.columns if table else {})
        self._columns = list(columns)
        self._text, self._stamp = _lines([self._columns, *map(list, zip(*columns.values(), strict=True))]), stamp


def _lines(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    return text.getvalue()
