"""Which files under a folder may be samples."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from foldwise.data.names import printable, stem, words
from foldwise.data.sample import Reading
from foldwise.errors import FoldwiseError

JUNK = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "$recycle.bin", "system volume information"}
TABLE_FILES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
MASK_NAME = re.compile(r"(?:^|(?P<image>.*?)[-_ .]+)(?P<word>masks?|seg|segmentation|superpixels|gt|label)[-_ ]*\d*")
MASK_PREFIX = re.compile(r"(?:mask|seg|segmentation)[-_ ]+(?P<image>.+)")
MASK_FOLDERS = {"mask", "masks", "seg", "segs", "segmentation", "segmentations", "labels", "gt", "annotations"}
IMAGE_FOLDERS = {"image", "images", "img", "imgs", "scans", "volumes"}


def walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[list[Path]]:
    """Each folder's files, without junk. Links are followed, except in a circle."""
    real = folder.resolve()
    if real in ancestors:
        return
    try:
        with os.scandir(folder) as listing:
            entries = [it for it in listing if not it.name.startswith((".", "~$")) and it.name.lower() not in JUNK]
    except OSError as error:
        raise FoldwiseError(f"{printable(folder)}: {error.strerror}. Make the folder readable, or move it.") from error
    entries.sort(key=lambda entry: entry.name)
    # A link to nothing is kept, to be listed as broken.
    yield [folder / it.name for it in entries if it.is_file() or (it.is_symlink() and not Path(it).exists())]
    for entry in entries:
        if entry.is_dir():
            yield from walk(folder / entry.name, ancestors | {real})


def set_masks_aside(reading: Reading) -> None:
    places = [(sample.id.rpartition("/")[0], stem(sample.id.rpartition("/")[2]).lower()) for sample in reading.samples]
    images: dict[str, set[str]] = defaultdict(set)
    for folder, name in places:
        if not MASK_NAME.fullmatch(name):
            images[folder].add(name)
    everywhere = set().union(*images.values())
    mask_folders = _mask_folders({folder for folder, _ in places})

    def is_mask(folder: str, name: str) -> bool:
        beside = images.get(folder, set())
        if folder in mask_folders:
            return True
        if match := MASK_NAME.fullmatch(name):
            # "scan_label_1" may well be a sample of class 1.
            if (match["word"] in ("gt", "label", "seg") and name[-1].isdigit()) or match["word"] == "label":
                return match["image"] in beside or (match["image"] is None and bool(beside))
            return bool(beside) or match["image"] in everywhere
        return bool((match := MASK_PREFIX.fullmatch(name)) and match["image"] in beside)

    masks = {sample.id for sample, place in zip(reading.samples, places, strict=True) if is_mask(*place)}
    reading.masks = [sample for sample in reading.samples if sample.id in masks]
    reading.samples = [sample for sample in reading.samples if sample.id not in masks]


def _mask_folders(folders: set[str]) -> set[str]:
    """Folders in or under a `masks` that stands beside `images`, or beside the images themselves."""
    holds_images = set()
    for folder in folders:
        parts = folder.split("/")
        holds_images |= {"/".join(parts[:at]) for at, part in enumerate(parts) if IMAGE_FOLDERS & set(words(part))}
    return {
        folder
        for folder in folders
        for parts in [folder.split("/")]
        for at, part in enumerate(parts)
        if MASK_FOLDERS & set(words(part))
        and ("/".join(parts[:at]) in holds_images or (part.lower() == "masks" and "/".join(parts[:at]) in folders))
    }
