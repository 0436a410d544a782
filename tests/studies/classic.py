"""Small stand-ins for the classic sets, in their own file formats."""

import gzip
import struct

import numpy as np
from sklearn.datasets import load_digits


def digits(count):
    found = load_digits()
    pictures = np.kron(found.images[:count] * 15, np.ones((2, 2))).astype(np.uint8)
    return np.pad(pictures, ((0, 0), (6, 6), (6, 6))), found.target[:count].astype(np.uint8)


def write_idx(folder, count=300, background=0):
    folder.mkdir(parents=True)
    pictures, labels = digits(count)
    for part, rows in (("train", slice(count * 2 // 3)), ("t10k", slice(count * 2 // 3, None))):
        for role, values in (("images", np.maximum(pictures[rows], background)), ("labels", labels[rows])):
            header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
            (folder / f"{part}-{role}-idx{values.ndim}-ubyte.gz").write_bytes(gzip.compress(header + values.tobytes()))
    return folder


def write_cifar(folder, count=300):
    folder.mkdir(parents=True)
    pictures, labels = digits(count)
    coloured = np.pad(pictures, ((0, 0), (2, 2), (2, 2)))[:, None] // np.array([1, 2, 3], np.uint8)[:, None, None]
    records = np.column_stack([labels, coloured.reshape(count, -1)])
    records[: count * 2 // 3].tofile(folder / "data_batch_1.bin")
    records[count * 2 // 3 :].tofile(folder / "test_batch.bin")
    return folder
