"""The cache that all runs share. Its keys come from content and settings, so nothing in it goes stale."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from platformdirs import user_cache_path
from safetensors.numpy import load, save

from foldwise.arrays import Array
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import OWNER_ONLY
from foldwise.jobs.formats import VERSION
from foldwise.jobs.progress import say
from foldwise.stats.projection import blocks

SECONDS_TO_WAIT_FOR_ANOTHER_RUN = 120
CHECKED = "checked:"  # keeps these entries apart from those of versions that store no checksum
CHECKSUM_BYTES = 32
# A plain SQLITE_ERROR from our fixed statements means that the table is no longer the one that we made.
DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

Answer = TypeVar("Answer")
_features_folder: ContextVar[Path | None] = ContextVar("features_folder", default=None)

CACHE_VERSION = 1  # raise it when any work of `cached_arrays` gives another answer


def cache_folder(part: str = "") -> Path:
    """The cache, or a private folder inside it. It holds thumbnails of patients' images."""
    folder = Path(os.environ.get("FOLDWISE_CACHE") or user_cache_path("foldwise", appauthor=False)).expanduser()
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if part:  # the folder itself may be one that the user shares, so its rights are not ours to change
        (folder / part).mkdir(exist_ok=True, mode=0o700)
        _restrict(folder / part, 0o700)
    return folder / part


def _restrict(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # another user's, or on a disk that has no rights
        path.chmod(mode)


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


class Cache:
    """A damaged entry counts as absent, and a damaged database is started again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    def get(self, key: str) -> bytes | None:
        query = "SELECT CAST(value AS BLOB) FROM entries WHERE key = ?"
        row = self._use(lambda connection: connection.execute(query, (CHECKED + key,)).fetchone())
        stored: bytes = (row and row[0]) or b""
        value = stored[CHECKSUM_BYTES:]
        return value if stored[:CHECKSUM_BYTES] == _checksum(key, value) else None

    def put(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """All or nothing, even if the process is killed."""
        rows = [(CHECKED + key, _checksum(key, value) + value) for key, value in entries]
        self._use(lambda connection: connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows))

    def get_or_compute(self, key: str, work: Callable[..., Any], *arguments: Any) -> Any:
        """`work(*arguments)` as JSON gives it back, so a tuple comes as a list and a dataclass as a dict."""
        if (entry := self.get(key)) is None:
            self.put([(key, entry := json.dumps(work(*arguments), default=asdict).encode())])
        return json.loads(entry)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _use(self, action: Callable[[sqlite3.Connection], Answer]) -> Answer:
        try:
            return self._transact(action)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote the damaged bytes
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in DAMAGE:
                raise
        say(f"{self._path} is damaged, so the cache starts again.")
        self.close()
        os.truncate(self._path, 0)  # not deleted, since another run may have it open
        return self._transact(action)

    def _transact(self, action: Callable[[sqlite3.Connection], Answer]) -> Answer:
        if self._connection is None:
            if not self._path.exists():
                self._path.touch(OWNER_ONLY)
            _restrict(self._path, OWNER_ONLY)  # SQLite gives its journal the same rights
            self._connection = sqlite3.connect(self._path, timeout=SECONDS_TO_WAIT_FOR_ANOTHER_RUN)
            self._connection.execute("PRAGMA synchronous = OFF")  # what a power cut spoils is found, and made again
            self._connection.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
        with self._connection:
            return action(self._connection)


def _checksum(key: str, value: bytes) -> bytes:
    return hashlib.sha256(key.encode() + value).digest()


@contextmanager
def features_kept_in(folder: Path) -> Iterator[None]:
    """For samples that must leave nothing in the shared cache."""
    token = _features_folder.set(folder)
    try:
        yield
    finally:
        _features_folder.reset(token)


@contextmanager
def open_cache() -> Iterator[Cache]:
    path = (_features_folder.get() or cache_folder()) / "features.sqlite"
    try:
        with closing(Cache(path)) as cache:
            yield cache
    except sqlite3.Error as error:
        raise FoldwiseError(
            f"{path}: the feature cache cannot be used ({error}). Free some space, delete the file, or move the "
            "cache with FOLDWISE_CACHE; then run the same command again."
        ) from error


def cached_arrays(name: str, inputs: Iterable[Array], work: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
    """`inputs` are all that decides the work's answer."""
    digest = hashlib.sha256()
    for values in inputs:
        digest.update(f"{values.dtype} {values.shape}".encode())
        for some in blocks(len(values)):
            digest.update(np.ascontiguousarray(values[some]).data)
    key = key_of(name, VERSION, CACHE_VERSION, digest.hexdigest())
    with open_cache() as cache:
        if (entry := cache.get(key)) is None:
            entry = save({name: np.ascontiguousarray(it) for name, it in work().items()})
            cache.put([(key, entry)])
    return load(entry)
