"""Which DICOM files of a folder are pictures, and which form volumes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Header
from foldwise.data.formats.dicom import DicomFile, Frame, decode_frames, read_file
from foldwise.data.formats.stored import StoredFile
from foldwise.data.geometry import Geometry, from_slices
from foldwise.data.sample import Sample
from foldwise.errors import UnreadableSample

SAME_PLACE = 0.01  # millimetres
SAME_DIRECTION = 0.005
# Radiographs and ultrasound may carry positions, yet are never slices of a volume.
PROJECTIONS = ("CR", "DX", "MG", "XA", "RF", "ES", "XC", "PX", "IO", "OP")

Item = TypeVar("Item")


def samples_in_folder(folder_id: str, paths: dict[str, Path]) -> list[Sample]:
    """A volume takes its folder's id, with #2 for the second; a picture or an enhanced file keeps its own."""
    samples, files = [], {}
    for name, path in paths.items():
        try:
            files[name] = read_file(path)
        except UnreadableSample as error:
            samples.append(Sample(name, problem=str(error)))
    stackable = [name for name, file in files.items() if _is_slice(file)]
    stacked: set[str] = set()
    volumes: list[Sample] = []
    for series in _grouped(stackable, lambda name: (files[name].patient, files[name].series)):
        by_path = {files[name].frames[0].path: name for name in series}
        stacks = [
            stack
            for sized in _grouped(series, lambda name: (files[name].header.shape, files[name].header.channels))
            for stack in _stacks(_without_copies([files[name] for name in sized]))
        ]
        for stack in stacks:
            members = {by_path[frame.path]: files[by_path[frame.path]] for frame in stack}
            volume = _volume(list(members.values()), stack, divided=len(stacks) > 1, damage_nearby=bool(samples))
            volume.slices = tuple(_alone(name, file)[0] for name, file in sorted(members.items()))
            volumes.append(volume)
            copies = {_identity(file) for file in members.values()}
            stacked |= {name for name in series if _identity(files[name]) in copies}
    samples += [sample for name, file in files.items() if name not in stacked for sample in _alone(name, file)]
    return samples + _numbered(folder_id, volumes)


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _numbered(name: str, samples: list[Sample]) -> list[Sample]:
    for number, sample in enumerate(samples, start=1):
        sample.id = name if number == 1 else f"{name}#{number}"
    return samples


def _is_placed(frame: Frame) -> bool:
    return frame.position is not None


def _is_slice(file: DicomFile) -> bool:
    return len(file.frames) == 1 and _is_placed(file.frames[0]) and file.header.modality not in PROJECTIONS


def _identity(file: DicomFile) -> Hashable:
    frame = file.frames[0]
    return file.instance or frame.path, frame.position, frame.orientation, frame.repeat


def _without_copies(files: list[DicomFile]) -> list[Frame]:
    return [copies[0].frames[0] for copies in _grouped(files, _identity)]


def _directions(frame: Frame) -> Floats:
    """Along a row, then down a column."""
    return np.reshape(frame.orientation or (1.0, 0, 0, 0, 1.0, 0), (2, 3))


def _heights(frames: list[Frame]) -> Floats:
    return np.array([frame.position for frame in frames]) @ np.cross(*_directions(frames[0]))


def _places(frames: list[Frame]) -> int:
    return 1 + int((np.diff(np.sort(_heights(frames))) > SAME_PLACE).sum())


def _stacks(frames: list[Frame]) -> list[list[Frame]]:
    """Sets of parallel frames at several heights, each in order."""
    stacks = []
    while frames:
        layouts = np.array([(*_directions(frame).ravel(), *(frame.pixel_spacing or (1, 1))) for frame in frames])
        alike = np.abs(layouts - layouts[0]).max(axis=1) < SAME_DIRECTION
        parallel = [frame for frame, taken in zip(frames, alike, strict=True) if taken]
        frames = [frame for frame, taken in zip(frames, alike, strict=True) if not taken]
        if _places(parallel) > 1:
            stacks += [[it[at] for at in np.argsort(_heights(it), kind="stable")] for it in _repeats(parallel)]
    return stacks


def _repeats(frames: list[Frame]) -> list[list[Frame]]:
    """Echoes or phases that cover the same places, each by itself, if one attribute tells them apart."""
    if _places(frames) < len(frames):
        for tag in range(len(frames[0].repeat)):
            parts = _grouped(frames, lambda frame, tag=tag: frame.repeat[tag])  # type: ignore[misc]
            if all(_places(part) == len(part) > 1 for part in parts):
                return parts
    return [frames]


def _sample(name: str, files: list[DicomFile]) -> Sample:
    first = files[0]
    header_ids = first.patient, first.study, first.series, first.instance if len(files) == 1 else ""
    return Sample(name, patient=first.patient, study=first.study, header_ids=header_ids)


def _alone(name: str, file: DicomFile) -> list[Sample]:
    """One file's samples: a picture, the volumes of an enhanced file, or a clip's frames in order."""
    frames = list(file.frames)
    if len(frames) > 1 and all(map(_is_placed, frames)) and (stacks := _stacks(frames)):
        return _numbered(name, [_volume([file], stack, divided=len(stacks) > 1) for stack in stacks])
    sample, header = _sample(name, [file]), file.header
    if len(frames) > 1:
        spacing = (file.slice_step, *frames[0].pixel_spacing) if file.slice_step and frames[0].pixel_spacing else None
        header = replace(
            header, kind="volume", shape=(len(frames), *header.shape), channels=1, spacing=spacing, display=None
        )
    sample.source = StoredFile(header, frames[0].path, partial(_decode, frames=frames, header=header, geometry=None))
    return [sample]


def _volume(files: list[DicomFile], stack: list[Frame], divided: bool, damage_nearby: bool = False) -> Sample:
    sample, first = _sample("", files), files[0].header
    try:
        if _places(stack) < len(stack):
            raise UnreadableSample("its series has several images at one position; keep one phase, or give --slices")
        across, down = _directions(stack[0]) * np.array(stack[0].pixel_spacing or (1, 1))[::-1, None]
        positions = np.array([frame.position for frame in stack])
        geometry = from_slices((first.shape[0], first.shape[1]), down, across, positions, thickness=1.0)
        if damage_nearby and geometry.sources is not None:
            raise UnreadableSample("its series has a gap, and its folder has a file that cannot be read")
        header = geometry.header("DICOM", all(file.header.eight_bit for file in files))
        header = replace(header, modality=first.modality, bits=first.bits)
        header = header if stack[0].pixel_spacing else replace(header, spacing=None)
        path, *companions = dict.fromkeys(frame.path for frame in stack)
        decode = partial(_decode, frames=stack, header=header, geometry=geometry)
        # Two volumes of one file must not share a key in the cache.
        part = "" if companions else str([frame.index for frame in stack])
        sample.source = StoredFile(header, path, decode, tuple(companions), part=part)
        division = "a series of mixed orientations, echoes or phases, divided into one volume for each"
        sample.remark = geometry.remark or (division if divided else None)
    except UnreadableSample as error:
        sample.problem = str(error)
    return sample


def _decode(_: Path, *, frames: list[Frame], header: Header, geometry: Geometry | None) -> Array:
    planes = (
        plane
        for of_file in _grouped(frames, lambda frame: frame.path)
        for plane in decode_frames(of_file[0].path, [frame.index for frame in of_file])
    )
    first = next(planes)
    if header.kind == "image":
        return first.astype(np.uint8) if header.eight_bit else first
    values = np.empty((len(frames), *first.shape), np.uint8 if header.eight_bit else np.float32)
    values[0] = first
    for at, plane in enumerate(planes, start=1):
        values[at] = plane
    return geometry.orient(values) if geometry else values
