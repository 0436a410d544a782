"""Private folders for dropped files, which must not outlive the app however it ends."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX, LOCK = "foldwise-dropped-", ".in-use"


class Scratch:
    def __init__(self) -> None:
        self._in_use: set[Path] = set()
        # An app that was killed outright has left its folder, but no longer holds the lock.
        for lock in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{LOCK}"):
            with suppress(OSError):
                FileLock(lock, timeout=0).acquire().lock.release()
                _delete(lock.parent)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        self._in_use.add(folder := Path(tempfile.mkdtemp(prefix=PREFIX)))
        try:
            with FileLock(folder / LOCK, thread_local=False):
                yield folder
        finally:
            if _delete(folder):
                self._in_use.discard(folder)

    def clear(self) -> None:
        """Even while an answer is under way."""
        for folder in list(self._in_use):
            _delete(folder)


def _delete(folder: Path) -> bool:
    """Windows keeps a file that any program has open. The folder is then marked, for the next start to find."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        (folder / LOCK).touch()
    return not folder.exists()
