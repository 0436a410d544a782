"""Which files under a folder may be samples."""

import os
from collections.abc import Iterator
from pathlib import Path

from foldwise.errors import FoldwiseError, out_of_reach
from foldwise.names import printable

JUNK = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "$recycle.bin", "system volume information"}
TABLE_FILES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")


def walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[list[Path]]:
    """Each folder's files, without junk. Links are followed, except in a circle."""
    real = folder.resolve()
    if real in ancestors:
        return
    try:
        with os.scandir(folder) as listing:
            entries = [it for it in listing if not it.name.startswith((".", "~$")) and it.name.lower() not in JUNK]
    except OSError as error:
        unreadable = FoldwiseError(f"{printable(folder)}: {error.strerror}. Make the folder readable, or move it.")
        raise out_of_reach(error) or unreadable from error
    entries.sort(key=lambda entry: entry.name)
    # A link to nothing is kept, to be listed as broken.
    yield [folder / it.name for it in entries if it.is_file() or (it.is_symlink() and not Path(it).exists())]
    for entry in entries:
        if entry.is_dir():
            yield from walk(folder / entry.name, ancestors | {real})
