"""Settings and tensors in one safetensors file: the form of everything that foldwise stores."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from foldwise.arrays import Array
from foldwise.jobs.files import atomic

State = tuple[dict[str, Any], dict[str, Array]]


def write_tensors(path: Path, tensors: Mapping[str, Array], metadata: dict[str, str] | None = None) -> None:
    # Written by Python, so that a full disk is an OSError like any other.
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: np.require(it, requirements="C") for name, it in tensors.items()}, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    with safe_open(path, framework="numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118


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
        return self.folder is not None and self._path(name).is_file()

    def read(self, name: str) -> State:
        tensors, metadata = read_tensors(self._path(name))
        return json.loads(metadata["settings"]), tensors

    def write(self, name: str, state: State) -> None:
        if self.folder is not None:
            settings, tensors = state
            write_tensors(self._path(name), tensors, {"settings": json.dumps(settings)})

    def _path(self, name: str) -> Path:
        assert self.folder is not None
        return self.folder / f"{name}.safetensors"
