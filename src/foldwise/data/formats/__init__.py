"""Which files under a folder may be samples, and in which format. A format's module is imported only when needed."""

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from foldwise.data.formats.stored import StoredFile
from foldwise.errors import FoldwiseError, out_of_reach
from foldwise.names import printable

JUNK = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "$recycle.bin", "system volume information"}
TABLE_FILES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")

# Content decides before the name does: a PNG named .jpg is a PNG. Each signature is (offset, bytes).
SIGNATURES = {
    "dicom": [(128, b"DICM")],
    "pictures": [(0, b"\x89PNG"), (0, b"\xff\xd8\xff"), (8, b"WEBP"), (0, b"GIF8")],
    "tiff": [(0, b"II*\0"), (0, b"MM\0*"), (0, b"II+\0"), (0, b"MM\0+")],
    "nrrd": [(0, b"NRRD000")],
}
EXTENSIONS = {
    "dicom": (".dcm", ".dicom", ".ima"),
    "pictures": (".png", ".jpg", ".jpeg", ".jfif", ".jp2", ".bmp", ".webp", ".gif", ".pbm", ".pgm", ".ppm", ".avif"),
    "tiff": (".tif", ".tiff"),
    "nifti": (".nii", ".nii.gz", ".hdr"),
    "nrrd": (".nrrd", ".nhdr"),
    "metaimage": (".mha", ".mhd"),
    "arrays": (".npy", ".npz"),
}
# Images that foldwise cannot read: the user should hear of them.
UNSUPPORTED = {
    "foldwise does not read video; save the frames that matter as pictures": (
        "mp4 m4v avi mov wmv mpeg mpg mkv webm flv mts m2ts 3gp ogv"
    ),
    "foldwise does not read whole slides; export regions or tiles as pictures": (
        "svs ndpi mrxs scn vsi vms vmu bif isyntax svslide kfb sdpc"
    ),
    "it is an archive; unpack it": "zip 7z rar tar tgz gz bz2 xz zst iso",
    "foldwise does not read this format; convert it to PNG, TIFF or NIfTI": (
        "heic heif jxl j2k jpx psd exr dng cr2 cr3 nef arw czi nd2 lif lsm oib oif oir ims dv mrc dm3 dm4 mgz mgh mnc "
        "rec brik gipl vtk vti e2e fda fds h5 hdf5 hdf mat pt pth pkl pickle tfrecord tfrecords parquet"
    ),
}
REFUSALS = {f".{ending}": reason for reason, endings in UNSUPPORTED.items() for ending in endings.split()}
# Old DICOM has no preamble, and starts with a low element of group 0002 or 0008.
BARE_DICOM = tuple(bytes([group, 0, element, 0]) for group in (2, 8) for element in (0, 1, 5, 8, 0x16))
PAYLOADS = (".raw", ".zraw", ".img")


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


def format_of(path: Path) -> str | None:
    name = path.name.lower()
    if name.endswith(PAYLOADS) and any(path.with_suffix(header).exists() for header in (".mhd", ".nhdr", ".hdr")):
        return None
    with path.open("rb") as file:
        head = file.read(132)
    for module, signatures in SIGNATURES.items():
        if any(head.startswith(signature, offset) for offset, signature in signatures):
            return module
    return format_by_name(name) or ("dicom" if head.startswith(BARE_DICOM) else None)


def refusal_of(path: Path) -> str | None:
    name = path.name.lower()
    return None if is_paperwork(name) or format_by_name(name) else REFUSALS.get(path.suffix.lower())


def is_paperwork(name: str) -> bool:
    """What lies among images and is plainly not one. Any other file that is not read is counted on screen."""
    others = ".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".names", ".bval", ".bvec"
    return name.lower().removesuffix(".gz").endswith((*TABLE_FILES, *PAYLOADS, *others))


def format_by_name(name: str) -> str | None:
    return next((module for module, endings in EXTENSIONS.items() if name.lower().endswith(endings)), None)


def open_file(module: str, path: Path) -> StoredFile:
    source: StoredFile = import_module(f"{__name__}.{module}").open_file(path)
    return source
