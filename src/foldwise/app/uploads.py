"""Dropped files: receiving them, into private folders that must not outlive the app however it ends."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock
from werkzeug.sansio.multipart import Data, Epilogue, Field, File, MultipartDecoder, NeedData
from werkzeug.security import safe_join

from foldwise.app.guards import MOST_MESSAGE_BYTES, MOST_UPLOAD_FILES
from foldwise.data import formats
from foldwise.data.masks.recognition import looks_like_mask
from foldwise.data.reading.finding import find_in_list
from foldwise.data.sample import decoding
from foldwise.errors import WINDOWS, FoldwiseError, UnreadableSample
from foldwise.names import printable, quoted
from foldwise.words import tr

PREFIX, LOCK, AGAIN = "foldwise-dropped-", ".in-use", ".again"


class Scratch:
    def __init__(self) -> None:
        self._in_use: set[Path] = set()
        # An app that was killed outright has left its folder, but no longer holds the lock.
        for lock in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{LOCK}"):
            with suppress(OSError):
                if len(list(lock.parent.iterdir())) > 1:  # an empty one may be another app's, about to be locked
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


def receive(body: IO[bytes], boundary: str, folder: Path) -> dict[str, str]:
    """Save a form's files under their own names, which pair an image with its mask, and return its other fields.

    Werkzeug's own parser would hold a file open for each slice of a series.
    """
    decoder = MultipartDecoder(boundary.encode(), max_parts=MOST_UPLOAD_FILES)
    fields: dict[str, bytes] = {}
    paths: list[Path] = []
    namesakes: list[tuple[Path, Path]] = []
    firsts: dict[str, Path] = {}
    part: Field | File | None = None
    for event in _events(body, decoder):
        if isinstance(event, Field | File):
            part = event
            if isinstance(part, File):
                first = firsts.get(part.filename)
                paths.append(_create(folder / AGAIN / str(len(paths)) if first else folder, part.filename))
                if first:
                    namesakes.append((first, paths[-1]))
                else:
                    firsts[part.filename] = paths[-1]
        elif isinstance(part, File):
            with paths[-1].open("ab") as file:
                file.write(event.data)
        elif part:
            fields[part.name] = (fields.get(part.name, b"") + event.data)[:MOST_MESSAGE_BYTES]
    if not paths:
        raise FoldwiseError(tr("No file was dropped."))
    _require_whole(paths, folder)
    for first, second in namesakes:
        _require_whole(_place_namesake(first, second), folder)
    shutil.rmtree(folder / AGAIN, ignore_errors=True)
    return {name: it.decode(errors="replace") for name, it in fields.items()}


def _place_namesake(first: Path, second: Path) -> list[Path]:
    """A mask from a folder of its own has its image's name. Any other file replaces the earlier one of its name."""
    kinds = {_is_mask(it): it for it in (first, second)}
    if kinds.keys() != {True, False}:
        return [second.replace(first)]
    (masks := first.parent / "masks").mkdir(exist_ok=True)
    return [kinds[True].replace(masks / first.name), kinds[False].replace(first)]


def _is_mask(path: Path) -> bool | None:
    found = find_in_list([path])
    return next(map(looks_like_mask, (*found.samples, *found.masks)), None)


def _require_whole(paths: list[Path], folder: Path) -> None:
    for path in paths:
        if any(folder.resolve() not in it.resolve().parents for it in _companions(path)):
            raise FoldwiseError(
                tr("{name} takes its values from a file that was not dropped. Drop both.", name=quoted(path.name))
            )


def _events(body: IO[bytes], decoder: MultipartDecoder) -> Iterator[Field | File | Data]:
    try:
        while not isinstance(event := decoder.next_event(), Epilogue):
            if isinstance(event, NeedData):
                decoder.receive_data(body.read(2**18) or None)
            elif isinstance(event, Field | File | Data):
                yield event
    except ValueError:
        raise FoldwiseError(tr("The files did not arrive whole. Drop them again.")) from None


def _create(folder: Path, name: str) -> Path:
    names_a_drive = WINDOWS and ":" in name
    if (inside := safe_join(str(folder), name)) is None or printable(name) != name or not name or names_a_drive:
        raise FoldwiseError(tr("{name} is no name for a dropped file. Rename it.", name=quoted(name)))
    try:
        (path := Path(inside)).parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
    except OSError as error:
        raise FoldwiseError(tr("{name} cannot be taken: {cause}.", name=quoted(name), cause=error.strerror)) from error
    return path


def _companions(path: Path) -> tuple[Path, ...]:
    """A detached header can name any file on this machine as its data."""
    with suppress(UnreadableSample), decoding("image"):
        if (module := formats.format_of(path)) not in (None, "dicom"):
            return formats.open_file(str(module), path).companions
    return ()
