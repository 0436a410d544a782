"""MetaImage (.mha, .mhd). It is read here because SimpleITK cannot open non-ASCII paths on Windows."""

import math
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from foldwise.arrays import Array
from foldwise.data.formats.gridded import companion, gridded_file
from foldwise.data.formats.stored import StoredFile
from foldwise.data.scan import check_unpacked
from foldwise.errors import UnreadableSample

ELEMENT_TYPES = {
    **{"MET_CHAR": "i1", "MET_SHORT": "i2", "MET_INT": "i4", "MET_LONG": "i4", "MET_LONG_LONG": "i8"},
    **{"MET_UCHAR": "u1", "MET_USHORT": "u2", "MET_UINT": "u4", "MET_ULONG": "u4", "MET_ULONG_LONG": "u8"},
    **{"MET_FLOAT": "f4", "MET_DOUBLE": "f8"},
}
SYNONYMS = {
    "Orientation": "TransformMatrix",
    "Origin": "Offset",
    "Position": "Offset",
    "Rotation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}
MOST_HEADER_LINES = 2000
ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def open_file(path: Path) -> StoredFile:
    fields, header_end = _read_header(path)

    def is_set(name: str, default: str = "False") -> bool:
        return fields.get(name, default)[:1] in ("T", "t", "1")

    if not is_set("BinaryData", "True"):
        raise UnreadableSample("its values are stored as text; save it as binary MetaImage")
    shape = tuple(int(side) for side in fields["DimSize"].split())
    colours = int(fields.get("ElementNumberOfChannels", 1))
    dtype = np.dtype((">" if is_set("BinaryDataByteOrderMSB") else "<") + ELEMENT_TYPES[fields["ElementType"]])
    size = math.prod(shape) * colours * dtype.itemsize
    check_unpacked(size)
    local = fields["ElementDataFile"].upper() == "LOCAL"
    payload = path if local else companion(path, fields["ElementDataFile"])
    skip = int(fields.get("HeaderSize", 0))

    def read() -> Array:
        with payload.open("rb") as file:
            file.seek(payload.stat().st_size - size if skip < 0 else skip or header_end * local)
            content = file.read(size + size // 100 + 1024 if is_set("CompressedData") else size)
        if is_set("CompressedData"):
            content = zlib.decompressobj(ZLIB_OR_GZIP).decompress(content, size)
        if len(content) < size:
            raise UnreadableSample("the file is cut short")
        return np.moveaxis(np.frombuffer(content, dtype).reshape(*shape[::-1], colours).T, 0, -1)

    spacing, matrix = fields.get("ElementSpacing", fields.get("ElementSize")), fields.get("TransformMatrix")
    steps = None
    if spacing or matrix:
        directions = np.array(matrix.split() if matrix else np.eye(len(shape)), dtype=float).reshape(len(shape), -1)
        steps = (directions * np.array((spacing or "1").split(), dtype=float)[:, None])[:3, :3]
    with_steps = partial(
        gridded_file,
        path,
        "MetaImage",
        read,
        shape=shape,
        origin=np.resize(np.array(fields.get("Offset", "0").split(), dtype=float), 3),
        eight_bit=dtype == np.uint8,
        colours=colours,
        oriented=bool(matrix),
        companions=() if local else (payload,),
    )
    return replace(with_steps(steps=steps), earlier=with_steps(steps=None) if matrix and not spacing else None)


def _read_header(path: Path) -> tuple[dict[str, str], int]:
    fields = {}
    with path.open("rb") as file:
        for _ in range(MOST_HEADER_LINES):
            name, _equals, value = (
                it.strip() for it in file.readline(2**16).decode(errors="surrogateescape").partition("=")
            )
            fields[SYNONYMS.get(name, name)] = value
            if name == "ElementDataFile":
                return fields, file.tell()
    raise UnreadableSample("it has no MetaImage header")
