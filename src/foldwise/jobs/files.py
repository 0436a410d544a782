"""Writing files, tables and summaries whole or not at all, and telling whether a file has changed."""

import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.errors import WINDOWS

OWNER_ONLY = 0o600
SECONDS_BETWEEN_TRIES = (0.05, 0.1, 0.25, 0.6)

FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


@contextmanager
def atomic(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(scratch_name() + path.suffix)
    try:
        if private:
            scratch.touch(OWNER_ONLY)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        move(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def scratch_name() -> str:
    """Short, since it counts towards Windows' limit on a path."""
    return f".{secrets.token_hex(5)}.partial"


def move(source: Path, target: Path) -> None:
    """Windows refuses while any program has either file open, as a virus scanner has every new one for a moment."""
    for seconds in SECONDS_BETWEEN_TRIES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def require_closed(path: Path) -> None:
    """Raises what replacing or deleting the file would, if another program has it open."""
    if WINDOWS:
        move(path, path)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def checksum(path: Path) -> str | None:
    """SHA-256, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    """Of every file under `folder`, by its relative path."""
    found = {path.relative_to(folder).as_posix(): checksum(path) for path in sorted(folder.rglob("*"))}
    return {name: it for name, it in found.items() if it}


def as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def csv_text(table: pd.DataFrame, *, header: bool = True) -> str:
    safe = table.rename(columns=as_text)
    for name, column in safe.items():
        if pd.api.types.is_bool_dtype(column):
            safe[name] = column.map({True: "true", False: "false"})
        elif not pd.api.types.is_numeric_dtype(column):
            safe[name] = column.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    text = csv_text(table)
    with atomic(path) as scratch:
        # Excel needs a byte-order mark to read UTF-8; plain ASCII is kinder to other readers without one.
        scratch.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def read_csv(path: Path) -> pd.DataFrame:
    """A table that `write_csv` wrote, as text."""
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig").map(from_text)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")
