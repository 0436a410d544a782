import gzip
import io
import struct
import tracemalloc
import zipfile
import zlib

import nibabel
import numpy as np
import pytest
import tifffile
from data.writers import dicom, find, load, noise

from foldwise.errors import FoldwiseError


def png(path, side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b""))


def tiff(path):
    tifffile.imwrite(path, noise(8, 8), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(60000)


def nifti(path):
    header = nibabel.Nifti1Header()
    header.set_data_dtype(np.uint8)
    header.set_data_shape((1200, 1200, 1200))
    path.write_bytes(gzip.compress(header.binaryblock + bytes(100)))


def npz(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (10**8, 28, 28)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("images.npy", header.getvalue())


NRRD = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: {0} {0} {0}\nencoding: gzip\n\n"
OVERSIZED = {
    "large.png": lambda path: png(path, 12000),
    "huge.png": lambda path: png(path, 60000),
    "a.tif": tiff,
    "a.dcm": lambda path: dicom(path, noise(8, 8), Rows=60000, Columns=60000),
    "frames.dcm": lambda path: dicom(path, noise(8, 8), NumberOfFrames=5_000_000),
    "a.nii.gz": nifti,
    "a.nrrd": lambda path: path.write_text(NRRD.format(2000)),
    "a.mha": lambda path: path.write_text("DimSize = 999 999 999\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"),
    "a.npz": npz,
    "train-images-idx3-ubyte": lambda path: path.write_bytes(struct.pack(">4I", 0x803, 10**8, 28, 28)),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_oversized_file_is_refused_from_its_header(tmp_path, name):
    OVERSIZED[name](tmp_path / name)
    with pytest.raises(FoldwiseError, match="over the limit"):
        find(tmp_path / name)


def test_a_stream_larger_than_its_header_states_is_not_unpacked(tmp_path):
    (tmp_path / "a.nrrd").write_bytes(NRRD.format(8).encode() + gzip.compress(bytes(2**20)) * 200)
    find(tmp_path)
    tracemalloc.start()
    with pytest.raises(FoldwiseError, match="more than its header states"):
        load(tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 * 2**20
