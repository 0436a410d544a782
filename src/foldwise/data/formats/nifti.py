"""NIfTI-1, NIfTI-2 and Analyze."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from foldwise.arrays import Array
from foldwise.data.formats.gridded import gridded_file
from foldwise.data.formats.stored import StoredFile
from foldwise.data.geometry import FROM_RAS
from foldwise.data.scan import check_unpacked

MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the header's code for metres and microns
MOST_CHANNELS = 8  # more volumes in one file are a series in time


def open_file(path: Path) -> StoredFile:
    image: Any = nibabel.load(path, mmap=False)
    proxy, dtype = image.dataobj, image.get_data_dtype()
    shape = tuple(int(side) for side in image.shape)
    check_unpacked(math.prod(shape) * dtype.itemsize)
    slope, intercept = float(proxy.slope), float(proxy.inter)
    scaled = (slope, intercept) != (1, 0)
    # The Decathlon keeps a case's channels along the fourth axis, and ITK along the fifth.
    depth = math.prod(shape[3:])
    has_channels = 1 < depth <= MOST_CHANNELS and depth in shape[3:] and not dtype.names

    def read() -> Array:
        values = proxy.get_unscaled()
        if dtype.names:
            return structured_to_unstructured(values)
        if scaled:
            values = values.astype(np.float32)
            values *= slope
            values += intercept
        return values

    codes = [int(image.header[name]) for name in ("qform_code", "sform_code") if name in image.header]
    millimetres = MILLIMETRES.get(unit := int(image.header.get("xyzt_units", 0)) & 7, 1.0)
    steps = image.affine[:3, :3].T * FROM_RAS * millimetres
    with_steps = partial(
        gridded_file,
        path,
        "NIfTI",
        read,
        shape=shape[:3] if has_channels else shape,
        origin=image.affine[:3, 3] * FROM_RAS * millimetres if any(codes) else 0.0,
        eight_bit=bool(dtype.names) or (dtype == np.uint8 and not scaled and depth != 3),
        colours=depth if has_channels else len(dtype.names or "1"),
        alpha=len(dtype.names or ()) == 4,
        oriented=any(codes),
        has_unit=bool(unit),
        companions=(Path(image.file_map["image"].filename),) if "header" in image.file_map else (),
    )
    # Some writers put only the directions in the sform. ITK takes the spacing from pixdim.
    zooms = np.resize(image.header.get_zooms(), 3)[:, None]
    if any(codes) and np.allclose(np.linalg.norm(image.affine[:3, :3], axis=0), 1) and not np.allclose(zooms, 1):
        return replace(with_steps(steps=steps * zooms), earlier=with_steps(steps=steps))
    if any(codes) or not codes:
        return _with_qform(with_steps(steps=steps), image, millimetres) if any(codes) else with_steps(steps=steps)
    # With both codes 0, nibabel assumes Analyze's axes. ITK, and so most viewers, leave the array as it is.
    return replace(with_steps(steps=np.abs(steps)), earlier=with_steps(steps=steps))


def _with_qform(stored: StoredFile, image: Any, millimetres: float) -> StoredFile:
    """A mask that was drawn on this file has been given one of its two positions."""
    if (place := stored.header.place) is None:
        return stored
    place = replace(place, registered=int(image.header["sform_code"]) > 1)
    try:
        qform, code = image.header.get_qform(coded=True)
    except (ValueError, nibabel.spatialimages.HeaderDataError):  # a broken one matters to no reader of the sform
        code = 0
    if code and not np.allclose(qform, image.affine, atol=1e-3):
        to_ours = np.diag([*FROM_RAS * millimetres, 1])
        matrix = to_ours @ qform @ np.linalg.solve(to_ours @ image.affine, place.matrix)
        place = replace(place, qform=tuple(map(tuple, matrix[:3].tolist())))
    return replace(stored, header=replace(stored.header, place=place))
