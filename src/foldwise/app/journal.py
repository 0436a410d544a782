"""The corrections file, as the app adds to it. Several tabs and several servers may do so at once."""

import csv
import io
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from foldwise.corrections.decisions import COLUMNS, Decision, decisions_in, is_header, read_rows
from foldwise.data.tables.cells import DELIMITERS
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import atomic
from foldwise.jobs.tables import as_text


class Journal:
    def __init__(self, path: Path, labels: Mapping[str, str], encoding: str | None = None) -> None:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise FoldwiseError(
                f"{path}: the app cannot add to a workbook. Save it as CSV, and name that with --corrections."
            )
        self.path, self._labels, self._encoding = path, labels, encoding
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

    def add(self, *added: Decision) -> None:
        """Within `held`. The file is replaced whole, in UTF-8, so a kill leaves no half line."""
        text = self._text + _lines([[it.cells().get(name, "") for name in self._columns] for it in added])
        with atomic(self.path) as scratch:
            scratch.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")
        last = self._decisions[-1].line if self._decisions else 0
        self._decisions = [*self._decisions, *(replace(it, line=at) for at, it in enumerate(added, last + 1))]
        self._text, self._stamp = text, self._now()

    def _now(self) -> tuple[int, ...] | None:
        if not self.path.exists():
            return None
        found = self.path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns

    def _read(self, stamp: tuple[int, ...] | None) -> None:
        """Columns that a person added are kept, and so are lines above the header."""
        lines = self._content().splitlines() if stamp else []
        cells = [[it.strip('" ') for it in re.split(f"[{DELIMITERS}]", line)] for line in lines]
        top = next((at for at, it in enumerate(cells) if is_header(it)), len(lines))
        # Lines of several cells with no header above them are some other table, which is refused.
        has_rows = any(map(any, cells[top + 1 :])) if lines[top:] else sum(len(it) > 1 for it in cells) > 1
        table = read_rows(self.path, self._encoding) if has_rows else None
        self._decisions = decisions_in(table, self._labels) if table else []
        columns = {name: [""] * len(self._decisions) for name in COLUMNS} | (table.columns if table else {})
        self._columns, above = list(columns), "".join(f"{it}\n" for it in lines[:top])
        self._text = above + _lines([self._columns, *map(list, zip(*columns.values(), strict=True))])
        self._stamp = stamp

    def _content(self) -> str:
        try:
            return self.path.read_text("utf-8-sig")
        except UnicodeError:
            read_rows(self.path, self._encoding)  # which refuses it, with the remedy, unless --encoding fits
            return self.path.read_text(self._encoding).lstrip("\ufeff")


def _lines(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    return text.getvalue()
