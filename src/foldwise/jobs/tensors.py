"""Arrays on disk: rows that may outgrow memory, and settings with their tensors in one safetensors file."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from foldwise.arrays import Array
from foldwise.jobs.cache import cache_folder
from foldwise.jobs.files import atomic
from foldwise.jobs.progress import say

State = tuple[dict[str, Any], dict[str, Array]]

IN_MEMORY_BYTES = 512 * 2**20


def write_tensors(path: Path, tensors: Mapping[str, Array], metadata: dict[str, str] | None = None) -> None:
    # Written by Python, so that a full disk is an OSError like any other.
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: np.require(it, requirements="C") for name, it in tensors.items()}, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    with safe_open(path, framework="numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118


def write_work(path: Path, state: State) -> None:
    """A file of work in progress, which carries its own checksum."""
    settings, tensors = json.dumps(state[0]), state[1]
    write_tensors(path, tensors, {"settings": settings, "checksum": _checksum(settings, tensors)})


def read_work(path: Path) -> State:
    tensors, metadata = read_tensors(path)
    return json.loads(metadata["settings"]), tensors


def has_work(path: Path) -> bool:
    """Whether the file is there, and whole. A damaged one is deleted."""
    if not path.is_file():
        return False
    with suppress(SafetensorError, KeyError, TypeError, ValueError):
        tensors, metadata = read_tensors(path)
        if metadata["checksum"] == _checksum(metadata["settings"], tensors):
            return True
    say(f"{path} is damaged, so that work is done again.")
    path.unlink()
    return False


def _checksum(settings: str, tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(settings.encode())
    for name in sorted(tensors):
        values = np.asarray(tensors[name])
        digest.update(f"{name} {values.dtype.name} {values.shape}".encode())
        digest.update(values.tobytes())
    return digest.hexdigest()


def prefixed(prefix: str, tensors: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": it for name, it in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(f"{prefix}."): it for name, it in tensors.items() if name.startswith(f"{prefix}.")}


@dataclass(frozen=True)
class Stages:
    """Finished stages of one job, so that an interrupted job goes on from there. With no folder, nothing is kept."""

    folder: Path | None = None

    def within(self, name: str) -> "Stages":
        return Stages(self.folder and self.folder / name)

    def has(self, name: str) -> bool:
        return self.folder is not None and has_work(self._path(name))

    def read(self, name: str) -> State:
        return read_work(self._path(name))

    def write(self, name: str, state: State) -> None:
        if self.folder is not None:
            write_work(self._path(name), state)

    def _path(self, name: str) -> Path:
        assert self.folder is not None
        return self.folder / f"{name}.safetensors"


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
