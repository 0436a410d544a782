"""The cache that all runs share. Its keys come from content and settings, so nothing in it goes stale."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from foldwise.errors import FoldwiseError

SECONDS_TO_WAIT_FOR_ANOTHER_RUN = 120


def cache_folder() -> Path:
    folder = Path(os.environ.get("FOLDWISE_CACHE") or user_cache_path("foldwise", appauthor=False)).expanduser()
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)  # it holds thumbnails of patients' images
    return folder


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class Cache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, key: str) -> bytes | None:
        row = self._connection.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return None if row is None else row[0]

    def put(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """All or nothing, even if the process is killed."""
        with self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?)", entries)


@contextmanager
def open_cache() -> Iterator[Cache]:
    path = cache_folder() / "features.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=SECONDS_TO_WAIT_FOR_ANOTHER_RUN)) as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
            yield Cache(connection)
    except sqlite3.Error as error:
        raise FoldwiseError(
            f"{path}: the feature cache cannot be used ({error}). Free some space, delete the file, or move the "
            "cache with FOLDWISE_CACHE; then run the same command again."
        ) from error
