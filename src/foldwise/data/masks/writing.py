"""A mask as a file that lies on its image, with the values of the training masks."""

import gzip
import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from foldwise.arrays import Array, Floats, Pixels
from foldwise.data.formats.stored import StoredFile
from foldwise.data.geometry import FROM_RAS
from foldwise.data.masks.labels import Channels
from foldwise.data.masks.schema import COLOUR, MaskSchema
from foldwise.data.scan import Header, Kind, Source
from foldwise.names import safe_names, stem

ENDINGS = {"image": ".png", "volume": ".nii.gz"}
LONGEST_NAME = 120  # bytes
TO_RAS = np.diag([*FROM_RAS, 1])
OF_POSITION = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def mask_names(ids: Iterable[str], kind: Kind) -> list[str]:
    return [name + ENDINGS[kind] for name in safe_names(map(stem, ids), LONGEST_NAME)]


def mask_file(labels: Pixels, source: Source, schema: MaskSchema) -> bytes:
    """`labels` has the source's shape, and holds 0 or one more than a structure's place in the schema."""
    values = np.array([schema.background, *(it.value for it in schema.structures)])
    if source.header.kind == "image":
        _picture(labels, values, dict(schema.palette)).save(file := io.BytesIO(), "PNG")
        return file.getvalue()
    return _volume(values.astype(np.min_scalar_type(values.max()))[labels], source)


def _picture(labels: Pixels, values: Array, indices: dict[int, int]) -> Image.Image:
    colours = np.where(values[:, None] >= COLOUR, values[:, None] >> [16, 8, 0], values[:, None]).astype(np.uint8)
    if indices:
        own, palette = np.array([indices[it] for it in values], np.uint8), np.zeros((256, 3), np.uint8)
        palette[own] = colours
        (picture := Image.fromarray(own[labels])).putpalette(palette.tobytes())
        return picture
    if values.max() >= COLOUR:
        return Image.fromarray(colours[labels])
    return Image.fromarray(values.astype(np.uint8 if values.max() < 256 else np.uint16)[labels])


def _volume(values: Array, source: Source) -> bytes:
    import nibabel  # slow to load

    stored, affine = _as_stored(values, source.header)
    image: Any = nibabel.Nifti1Image(stored, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    source = source.views[0] if isinstance(source, Channels) else source
    if isinstance(source, StoredFile) and source.header.file_type == "NIfTI":
        scan: Any = nibabel.load(source.path)
        if "srow_x" in scan.header:
            image = _like(
                scan, stored, affine, is_resampled=bool(source.header.place and source.header.place.resampled)
            )
    return gzip.compress(image.to_bytes(), 3, mtime=0)


def _as_stored(values: Array, header: Header) -> tuple[Array, Floats]:
    """Along the file's own x, y and z, with the matrix from those indices to NIfTI's millimetres."""
    if not (place := header.place):
        return values.T, TO_RAS @ np.diag([*(header.spacing or (1.0,) * 3)[::-1], 1])
    to_oriented = np.diag([0.0, 0, 0, 1])
    for at, (axis, backwards) in enumerate(zip(place.file_axes, place.backwards, strict=True)):
        to_oriented[at, [axis, 3]] = (-1, values.shape[at] - 1) if backwards else (1, 0)
    stored = np.flip(values, tuple(np.flatnonzero(place.backwards))).transpose(np.argsort(place.file_axes))
    return stored, TO_RAS @ place.matrix @ to_oriented


def _like(scan: Any, stored: Array, affine: Floats, *, is_resampled: bool) -> Any:
    """Viewers disagree on an odd header, but agree on two files that have the same. Its free text is left behind."""
    import nibabel

    if is_resampled:  # a tilt was corrected on reading
        from scipy.ndimage import affine_transform

        stored = affine_transform(
            stored, np.linalg.solve(affine, scan.affine), 0, scan.shape[:3], order=0, mode="nearest"
        )
    image: Any = nibabel.Nifti1Image(stored, None)
    for name in OF_POSITION:
        image.header[name] = scan.header[name]
    return image
