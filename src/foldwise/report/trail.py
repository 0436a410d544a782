"""What a job leaves among its own files so that `review` finds the data again.

It holds paths, but no picture and no cell of the table, which may name a patient.
"""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Dataset, Member
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import key_of
from foldwise.jobs.files import checksum
from foldwise.jobs.job import STATE, Job, job_ledger
from foldwise.jobs.ledger import Inputs
from foldwise.jobs.tensors import has_work, read_work, write_work
from foldwise.options.request import NOT_OF_THE_RESULT, Request
from foldwise.stats.projection import FITTING_ROWS, Scaling, blocks, main_directions, some_rows

FILE = Path(STATE, "trail.safetensors")
DIRECTIONS = 64


@dataclass(frozen=True)
class Sketch:
    """The samples along their main directions: enough for a map, and to find neighbours."""

    centre: Floats
    directions: Floats
    places: Floats

    @classmethod
    def of(cls, features: Floats) -> "Sketch":
        scaling = Scaling.of(features)
        main = main_directions(scaling(features[some_rows(len(features), FITTING_ROWS)]), DIRECTIONS)
        places = np.concatenate([scaling(features[some]) @ main for some in blocks(len(features))])
        return cls(scaling.centre, main / scaling.scale[:, None], places)

    def place(self, features: Array) -> Floats:
        return (features - self.centre) @ self.directions


@dataclass(frozen=True)
class Trail:
    key: str  # of the job
    folder: str  # where the job's folder lay, so that data which moved with it is still found
    data: str | None  # None for data in memory
    settings: dict[str, Any]  # the job's keywords, with whole paths
    in_memory: list[str]  # the keywords that were no plain values
    tables: list[str | None]  # the checksum of each label table
    digests: dict[str, str]
    groups: list[int] | None
    used_regions: bool
    sketch: Sketch


def leave_trail(job: Job, request: Request, data: Any, read: Dataset, kept: Dataset, features: Floats) -> None:
    """`read` is the data set before anything was decoded or corrected. The features are those of `kept`."""
    cases = read.by_case()
    given = {it.name: getattr(request, it.name) for it in fields(request) if it.kw_only}
    given = {name: it for name, it in given.items() if name not in NOT_OF_THE_RESULT}
    settings = {name: _located(name, it) for name, it in given.items() if _is_plain(name, it)}
    trail = {
        "key": job.key,
        "folder": _whole(job.folder),
        "data": _whole(data) if isinstance(data, str | os.PathLike) else None,
        "settings": settings,
        "in_memory": [name for name in given if name not in settings],
        "tables": [checksum(Path(it)) for it in settings.get("labels") or ()],
        "digests": {name: digest_of(cases.members(row)) for row, name in enumerate(cases.ids)},
        "groups": kept.groups and np.unique(kept.groups, return_inverse=True)[1].tolist(),
        "used_regions": kept.layout.has_regions or kept.layout.masks_are_label,
    }
    write_work(job.folder / FILE, (trail, asdict(Sketch.of(features))))


def find_trail(folder: Path) -> Trail | None:
    """None for the result of an earlier foldwise, or one that was copied without its hidden files."""
    if has_work(folder / FILE):
        stored, tensors = read_work(folder / FILE)
        if stored["key"] == job_ledger(folder, Inputs()).record.key:
            return Trail(**stored, sketch=Sketch(**tensors))
    return None


def digest_of(members: Sequence[Member]) -> str:
    """Of all that a reviewer sees of one sample or case."""
    try:
        return key_of([(it.source.digest(), it.region and it.region.digest()) for it in members])[:16]
    except UnreadableSample:
        return ""


def _is_plain(name: str, value: Any) -> bool:
    if isinstance(value, tuple) and name in ("labels", "group", "masks"):  # anything but tables is one for each sample
        return name == "labels" and all(isinstance(it, Path) for it in value)
    return isinstance(value, str | int | float | Path | tuple | None)


def _located(name: str, value: Any) -> Any:
    if isinstance(value, tuple):
        return [_located(name, it) for it in value]
    is_folder = name in ("backbone", "masks") and value not in (None, "auto", "pixels") and os.path.isdir(value)  # noqa: PTH112
    return _whole(value) if is_folder or isinstance(value, Path) else value


def _whole(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(Path(path).expanduser())  # noqa: PTH100 (a link keeps its name)
