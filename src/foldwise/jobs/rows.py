import tempfile

import numpy as np

from foldwise.arrays import Array
from foldwise.jobs.cache import cache_folder

IN_MEMORY_BYTES = 512 * 2**20


class Rows:
    """Equal arrays, gathered one by one into a single array that is mapped from disk if it is large."""

    def __init__(self) -> None:
        # Writing, not mapping, makes a full disk an error instead of a crash. The system's temporary folder
        # is often in memory, so the file goes beside the cache.
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(cache_folder()))  # noqa: SIM115
        self._example = np.empty(0, dtype=np.float32)
        self._count = 0

    def append(self, row: Array) -> None:
        self._file.write(row.tobytes())
        self._example = row
        self._count += 1

    def finish(self) -> Array:
        shape, dtype = (self._count, *self._example.shape), self._example.dtype
        with self._file as file:
            if file.tell() > IN_MEMORY_BYTES:
                file.flush()
                return np.memmap(file, dtype=dtype, mode="r", shape=shape)
            rows = np.empty(shape, dtype=dtype)
            file.seek(0)
            file.readinto(rows.reshape(-1).view(np.uint8).data)
            return rows
