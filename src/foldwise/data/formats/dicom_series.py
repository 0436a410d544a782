"""Which DICOM files of a folder are pictures, and which form volumes."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.data.formats.arrays import SCOUT
from foldwise.data.formats.dicom import AXIAL, DicomFile, Frame, read_file
from foldwise.data.formats.dicom_values import as_viewed, decode_frames
from foldwise.data.formats.dicom_variants import divide
from foldwise.data.formats.stored import StoredFile
from foldwise.data.geometry import Geometry, from_slices, plane_at
from foldwise.data.sample import Sample
from foldwise.data.scan import Header
from foldwise.errors import UnreadableSample
from foldwise.words import later

SAME_PLACE = 0.01  # millimetres
SAME_DIRECTION = 0.005
# Radiographs and ultrasound may carry positions, yet are never slices of a volume.
PROJECTIONS = ("CR", "DX", "MG", "XA", "RF", "ES", "XC", "PX", "IO", "OP")

Item = TypeVar("Item")
Stacks = dict[str, list[Frame]]  # that cover the same places, by name; a lone one has none


def samples_in_folder(folder_id: str, paths: dict[str, Path]) -> list[Sample]:
    """A volume takes its folder's id, with #2 for the second; a picture or an enhanced file keeps its own.

    Volumes that cover the same places add their names: #water, #echo-2.
    """
    samples, masks, files = [], [], {}
    for name, path in paths.items():
        try:
            if isinstance(read := read_file(path), DicomFile):
                files[name] = read
            else:
                masks += _named(name, [[it] for it in read])
        except UnreadableSample as error:
            samples.append(Sample(name, problem=str(error)))
    stackable = [name for name, file in files.items() if _is_slice(file)]
    stacked: set[str] = set()
    volumes: list[list[Sample]] = []
    for series in _grouped(stackable, lambda name: (files[name].patient, files[name].issuer, files[name].series)):
        by_path = {files[name].frames[0].path: name for name in series}
        sets = [
            stacks
            for sized in _grouped(series, lambda name: (files[name].header.shape, files[name].header.channels))
            for stacks in _stacks(_without_copies([files[name] for name in sized]))
        ]
        copies: set[Hashable] = set()
        for stacks in sets:
            volumes.append([])
            for ending, stack in stacks.items():
                members = {by_path[frame.path]: files[by_path[frame.path]] for frame in stack}
                volume = _volume(ending, list(members.values()), stack, _are_several(sets), damage_nearby=bool(samples))
                volume.slices = tuple(_alone(name, file)[0] for name, file in sorted(members.items()))
                volumes[-1].append(volume)
                copies |= set(map(_identity, members.values()))
        stacked |= {name for name in series if _identity(files[name]) in copies}
    samples += [sample for name, file in files.items() if name not in stacked for sample in _alone(name, file)]
    return samples + _named(folder_id, volumes) + masks


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _named(name: str, sets: list[list[Sample]]) -> list[Sample]:
    """So far, each sample's id is its name within its set."""
    for number, samples in enumerate(sets, start=1):
        for sample in samples:
            sample.id = "#".join([name, *[str(number)] * (number > 1), *filter(None, [sample.id])])
    return [sample for samples in sets for sample in samples]


def _are_several(sets: list[Stacks]) -> bool:
    return sum(map(len, sets)) > 1


def _is_placed(frame: Frame) -> bool:
    return frame.position is not None


def _is_slice(file: DicomFile) -> bool:
    placed = len(file.frames) == 1 and _is_placed(file.frames[0])
    return placed and not file.scout and file.header.modality not in PROJECTIONS


def _identity(file: DicomFile) -> Hashable:
    frame = file.frames[0]
    return file.instance or frame.path, frame.position, frame.orientation, frame.variant


def _without_copies(files: list[DicomFile]) -> list[Frame]:
    return [copies[0].frames[0] for copies in _grouped(files, _identity)]


def _directions(frame: Frame) -> Floats:
    """Along a row, then down a column."""
    return np.reshape(frame.orientation or AXIAL, (2, 3))


def _heights(frames: list[Frame]) -> Floats:
    return np.array([frame.position for frame in frames]) @ np.cross(*_directions(frames[0]))


def _places(frames: list[Frame]) -> Ints:
    """Each frame's number among the distinct heights."""
    heights = _heights(frames)
    ordered = np.sort(heights)
    return np.searchsorted(ordered[1:][np.diff(ordered) > SAME_PLACE], heights, side="right")


def _stacks(frames: list[Frame]) -> list[Stacks]:
    """Sets of parallel frames at several heights, each in order."""
    stacks = []
    while frames:
        layouts = np.array([(*_directions(frame).ravel(), *(frame.pixel_spacing or (1, 1))) for frame in frames])
        alike = np.abs(layouts - layouts[0]).max(axis=1) < SAME_DIRECTION
        parallel = [frame for frame, taken in zip(frames, alike, strict=True) if taken]
        frames = [frame for frame, taken in zip(frames, alike, strict=True) if not taken]
        if _places(parallel).max() > 0:
            ordered = [parallel[at] for at in np.argsort(_heights(parallel), kind="stable")]
            stacks.append(_variants(ordered, _places(ordered).tolist(), fewest=2) or {"": ordered})
    return stacks


def _variants(frames: list[Frame], places: list[int], fewest: int) -> Stacks:
    parts = divide([frame.variant for frame in frames], places, fewest) or {}
    return {name: [frames[at] for at in part] for name, part in parts.items()}


def _sample(name: str, files: list[DicomFile]) -> Sample:
    first = files[0]
    header_ids = first.patient, first.study, first.series, first.instance if len(files) == 1 else ""
    return Sample(name, patient=first.patient, issuer=first.issuer, study=first.study, header_ids=header_ids)


def _alone(name: str, file: DicomFile) -> list[Sample]:
    """One file's samples: a picture or several, the volumes of an enhanced file, or a clip's frames in order."""
    frames = list(file.frames)
    if file.scout:
        return [replace(_sample(name, [file]), problem=SCOUT)]
    if file.stills:
        stills = _variants(frames, [0] * len(frames), fewest=1) or {f"frame-{it.index + 1}": [it] for it in frames}
        return _named(
            name, [[replace(_sample(end, [file]), source=_as_stored(file, it)) for end, it in stills.items()]]
        )
    if len(frames) > 1 and all(map(_is_placed, frames)) and (sets := _stacks(frames)):
        return _named(
            name, [[_volume(end, [file], it, _are_several(sets)) for end, it in each.items()] for each in sets]
        )
    return [replace(_sample(name, [file]), source=_as_stored(file, frames))]


def _as_stored(file: DicomFile, frames: list[Frame]) -> StoredFile:
    """One frame as a picture, or several in their stored order."""
    first, header = frames[0], file.header
    if len(frames) == 1:
        view = partial(as_viewed, frame_path=first.path, index=first.index) if header.voi else None
        if first.position and first.pixel_spacing:
            across, down = _directions(first) * np.array(first.pixel_spacing)[::-1, None]
            header = replace(header, plane=plane_at(np.array(first.position), down, across, file.slice_step or 1.0))
        return replace(_source([file], frames, header, None), view=view)
    spacing = (file.slice_step, *first.pixel_spacing) if file.slice_step and first.pixel_spacing else None
    header = replace(header, kind="volume", shape=(len(frames), *header.shape), channels=1, spacing=spacing)
    return _source([file], frames, replace(header, display=None, voi=False), None)


def _source(files: list[DicomFile], frames: list[Frame], header: Header, geometry: Geometry | None) -> StoredFile:
    path, *companions = dict.fromkeys(frame.path for frame in frames)
    decode = partial(_decode, frames=frames, header=header, geometry=geometry)
    # Two samples of one file must not share a key in the cache.
    part = "" if companions else str([frame.index for frame in frames])
    source = StoredFile(header, path, decode, tuple(companions), part=part)
    if header.modality == "NM" and geometry and not companions:
        whole = _as_stored(files[0], list(files[0].frames))
        return replace(source, earlier=whole.earlier or whole)
    if any(file.corrected for file in files):
        return replace(source, earlier=replace(source, decode=partial(decode, corrected=False)))
    return source


def _volume(
    name: str, files: list[DicomFile], stack: list[Frame], divided: bool, damage_nearby: bool = False
) -> Sample:
    sample, first = _sample(name, files), files[0].header
    try:
        if _places(stack).max() + 1 < len(stack):
            raise UnreadableSample(
                "its series has several images at one position, and no header tells them apart, "
                "or some phases lack a slice; export the series again, each phase by itself"
            )
        across, down = _directions(stack[0]) * np.array(stack[0].pixel_spacing or (1, 1))[::-1, None]
        positions = np.array([frame.position for frame in stack])
        geometry = from_slices((first.shape[0], first.shape[1]), down, across, positions, thickness=1.0)
        if damage_nearby and geometry.sources is not None:
            raise UnreadableSample("its series has a gap, and its folder has a file that cannot be read")
        header = geometry.header("DICOM", all(file.header.eight_bit for file in files))
        header = replace(header, modality=first.modality, bits=first.bits, capture=first.capture)
        header = header if stack[0].pixel_spacing else replace(header, spacing=None)
        header = replace(header, place=header.place and replace(header.place, against_files=_runs_back(files, stack)))
        sample.source = _source(files, stack, header, geometry)
        division = later("a series of mixed orientations, echoes or phases, divided into one volume for each")
        sample.remark = geometry.remark or (division if divided else None)
    except UnreadableSample as error:
        sample.problem = str(error)
    return sample


def _runs_back(files: list[DicomFile], stack: list[Frame]) -> bool:
    """Whether the files' numbers or their names, or one file's frames, count from the last slice to the first."""
    names = [re.sub(r"\d+", lambda it: it[0].zfill(20), frame.path.name) for frame in stack]
    numbers = [it.number or 0 for it in files] if len(files) > 1 else [frame.index for frame in stack]
    return bool((np.diff(numbers) < 0).all()) or names[::-1] == sorted(set(names))


def _decode(
    _: Path, *, frames: list[Frame], header: Header, geometry: Geometry | None, corrected: bool = True
) -> Array:
    planes = (
        np.nan_to_num(plane).astype(np.uint8) if header.eight_bit else plane
        for of_file in _grouped(frames, lambda frame: frame.path)
        for plane in decode_frames(of_file[0].path, [frame.index for frame in of_file], corrected)
    )
    first = next(planes)
    if header.kind == "image":
        return first
    values = np.empty((len(frames), *first.shape), np.uint8 if header.eight_bit else np.float32)
    values[0] = first
    for at, plane in enumerate(planes, start=1):
        values[at] = plane
    return geometry.orient(values) if geometry else values
