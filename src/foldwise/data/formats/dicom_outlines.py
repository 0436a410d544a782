"""DICOM SEG and RT structure sets: masks that name their structures, and the series that they outline."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.pixels import iter_pixels

from foldwise.arrays import Array, Floats
from foldwise.data.formats.dicom_tags import FrameTags, read_tags, without_header_text
from foldwise.data.formats.dicom_values import plugin_for
from foldwise.data.formats.stored import StoredFile
from foldwise.data.geometry import plane_at
from foldwise.data.masks.grids import polygon
from foldwise.data.masks.schema import Mark
from foldwise.data.masks.values import outline_of
from foldwise.data.regions import Outline, Segments, within
from foldwise.data.sample import Sample
from foldwise.data.scan import MAX_FRAMES, Header, Place, check_shape
from foldwise.errors import UnreadableSample

DAMAGED = "its outlines are damaged or cut short"
SAME_PLANE, THICKEST_SLICE = 0.1, 10.5  # millimetres
# A treatment plan outlines these to compute the dose.
PLANNING_TYPES = {"EXTERNAL", "SUPPORT", "FIXATION", "BOLUS", "MARKER", "ISOCENTER", "REGISTRATION"}
PLANNING_NAMES = re.compile(r"body|external|patient|outer contour|table|couch.*", re.IGNORECASE)

Parts = Iterator[tuple[int, Outline | None, Header]]


def masks_in(path: Path, dataset: Any) -> list[Sample]:
    """One, unless a SEG outlines several flat pictures."""
    patient, issuer, study = (
        str(dataset.get(tag) or "").strip() for tag in ("PatientID", "IssuerOfPatientID", "StudyInstanceUID")
    )
    mask = Sample("", is_mask=True, patient=patient, issuer=issuer, study=study, refers_to=_references(dataset))
    try:
        with without_header_text(DAMAGED):
            return (
                _segmentations(path, dataset, mask) if dataset.Modality == "SEG" else [_contours(path, dataset, mask)]
            )
    except UnreadableSample as error:
        return [replace(mask, problem=str(error))]


def outlined_by(masks: Sequence[Sample], images: Sequence[Sample]) -> list[list[Sample]]:
    """Each image's masks. One that names no image of the data goes to the only series of its study or patient."""
    by_id: dict[str, list[int]] = defaultdict(list)
    for at, image in enumerate(images):
        for name in {it for part in (image, *image.slices) for it in part.header_ids if it}:
            by_id[name].append(at)
    found: list[list[Sample]] = [[] for _ in images]
    for mask in masks:
        # A series may be divided into several samples, of which the mask names its own images too.
        named = [by_id[it] for it in mask.refers_to if it in by_id]
        own = {at for it in named if len(it) == 1 for at in it} or {at for it in named for at in it}
        for holder in (mask.study, mask.patient) if not own else ():
            near = [at for at in by_id.get(holder or "", ()) if images[at].patient == mask.patient]
            if len({images[at].header_ids[2] for at in near}) == 1 and (holder == mask.study or not mask.refers_to):
                own = own or set(near)
        for at in own:
            found[at].append(mask)
    return found


def _references(dataset: Any) -> tuple[str, ...]:
    places = ("ReferencedSeriesSequence", "StudiesContainingOtherReferencedInstancesSequence")
    items = (it for name in (*places, "ReferencedFrameOfReferenceSequence") for it in dataset.get(name) or ())
    wanted = ("SeriesInstanceUID", "ReferencedSOPInstanceUID")
    found = {str(it.value) for item in items for it in item.iterall() if it.keyword in wanted}
    # An RT structure set refers to its study as if that were an image.
    return tuple(sorted(found - {str(dataset.get("StudyInstanceUID"))}))


def _source(path: Path, header: Header, segments: Segments, part: str = "") -> StoredFile:
    def refuse(_: Path) -> Array:
        raise UnreadableSample("this DICOM file is a mask, not an image")

    return StoredFile(header, path, refuse, part=part, segments=segments)


def _segmentations(path: Path, dataset: Any, mask: Sample) -> list[Sample]:
    count, shape = int(dataset.get("NumberOfFrames") or 1), (int(dataset.Rows), int(dataset.Columns))
    check_shape(shape)
    if count > MAX_FRAMES:
        raise UnreadableSample(f"{count:,} frames is over the limit of {MAX_FRAMES:,}")
    names = {int(it.SegmentNumber): str(it.get("SegmentLabel") or "") for it in dataset.get("SegmentSequence") or ()}
    marks = tuple(Mark(number, name) for number, name in (names or {1: ""}).items() if number)
    is_placed = bool(FrameTags(dataset).numbers("ImagePositionPatient", 3))
    pictures: dict[str, list[int]] = defaultdict(list)
    for index in range(count):
        drawn_on = None if is_placed else next(iter(FrameTags(dataset, index).get("SourceImageSequence") or ()), None)
        if drawn_on and "ReferencedFrameNumber" in drawn_on:
            raise UnreadableSample("it outlines frames of a clip, and states no positions; convert it to NIfTI")
        pictures[str(drawn_on.ReferencedSOPInstanceUID) if drawn_on else ""].append(index)
    samples = []
    for picture, frames in pictures.items():
        depth = 1 if is_placed or picture else len(frames) // len(marks)
        header = (
            Header("volume", (depth, *shape), 1, "DICOM SEG") if depth > 1 else Header("image", shape, 1, "DICOM SEG")
        )
        source = _source(path, header, Segments(marks, partial(_draw_frames, path, header, marks, frames)), picture)
        samples.append(replace(mask, source=source, refers_to=(picture,) if picture else mask.refers_to))
    return samples


def _draw_frames(
    path: Path, header: Header, marks: tuple[Mark, ...], frames: list[int], image: Header, wanted: Collection[int]
) -> Parts:
    with without_header_text(DAMAGED):
        dataset = read_tags(path, defer_size=None)
        views = [FrameTags(dataset, it) for it in frames]
        grids, drawn = _frame_grids(views, header, image), dict.fromkeys(wanted, 0)
        kind, half = dataset.get("SegmentationType"), (dataset.get("MaximumFractionalValue") or 0) / 2
        decoded = iter_pixels(dataset, indices=frames, decoding_plugin=plugin_for(dataset.file_meta.TransferSyntaxUID))
        for tags, grid, pixels in zip(views, grids, decoded, strict=True):
            number = tags.number("ReferencedSegmentNumber") or marks[0].value
            for at in (it for it in wanted if kind == "LABELMAP" or marks[it].value == number):
                marked = pixels == marks[at].value if kind == "LABELMAP" else pixels > half
                is_stacked = grid is header and header.kind == "volume"
                yield at, outline_of(marked[None], [drawn[at], 0, 0]) if is_stacked else outline_of(marked), grid
                drawn[at] += 1


def _frame_grids(views: list[FrameTags], header: Header, image: Header) -> list[Header]:
    """Each frame is a slab of its own, since empty ones are left out and the rest come in any order."""
    first, place = views[0], image.place or image.plane
    orientation, spacing = first.numbers("ImageOrientationPatient", 6), first.numbers("PixelSpacing", 2)
    if not (orientation and spacing and first.numbers("ImagePositionPatient", 3)):
        return [header] * len(views)
    if place is None:
        if image.kind == "volume":
            raise UnreadableSample("its image states no position in the patient")
        return [header] * len(views)
    across, down = np.reshape(orientation, (2, 3)) * np.array(spacing)[::-1, None]
    corners = np.array([it.numbers("ImagePositionPatient", 3) for it in views])
    normal = np.cross(orientation[:3], orientation[3:])
    own_step = abs(normal @ place.matrix[:3, :3]).max()
    stated = abs(first.number("SpacingBetweenSlices") or first.number("SliceThickness") or own_step)
    thickness = min(stated, _least_gap(corners @ normal))
    return [_slab(header.shape, corner, down, across, thickness, place) for corner in corners]


def _least_gap(heights: Floats) -> float:
    gaps = np.diff(np.sort(heights))
    return float(gaps[gaps > SAME_PLANE].min(initial=np.inf))


def _slab(
    shape: tuple[int, ...], corner: Floats, down: Floats, across: Floats, thickness: float, image: Place
) -> Header:
    """On one of a series' uneven slices, it reaches halfway to the next, so that no even slice falls between two."""
    normal = np.cross(across, down) / np.linalg.norm(np.cross(across, down))
    heights = np.sort((np.reshape(image.uneven, (-1, 3)) - corner) @ normal)
    for at in np.flatnonzero(abs(heights) < SAME_PLANE)[:1]:
        beside = heights[max(at - 1, 0) : at + 2]
        low, high = min(beside[0], -thickness) / 2, max(beside[-1], thickness) / 2
        corner, thickness = corner + normal * (low + high) / 2, high - low + SAME_PLANE
    return Header("volume", (1, *shape), 1, "DICOM", place=plane_at(corner, down, across, thickness))


def _contours(path: Path, dataset: Any, mask: Sample) -> Sample:
    types = {
        it.ReferencedROINumber: it.get("RTROIInterpretedType") for it in dataset.get("RTROIObservationsSequence") or ()
    }
    drawn = {it.ReferencedROINumber for it in dataset.get("ROIContourSequence") or () if _closed(it)}
    names = {
        it.ROINumber: str(it.get("ROIName") or it.ROINumber) for it in dataset.get("StructureSetROISequence") or ()
    }
    kept = [
        number
        for number, name in names.items()
        if number in drawn and types.get(number) not in PLANNING_TYPES and not PLANNING_NAMES.fullmatch(name.strip())
    ]
    segments = Segments(tuple(Mark(None, names[it]) for it in kept), partial(_draw_contours, path, kept))
    return replace(mask, source=_source(path, Header("image", (1, 1), 1, "RT structure set"), segments))


def _closed(roi: Any) -> list[Any]:
    return [it for it in roi.get("ContourSequence") or () if str(it.get("ContourGeometricType")).startswith("CLOSED")]


def _draw_contours(path: Path, numbers: list[int], image: Header, wanted: Collection[int]) -> Parts:
    """Contours are filled on the image's own rows and columns, as these fall on their plane."""
    if not wanted:
        return
    if (place := image.place or image.plane) is None:
        raise UnreadableSample("its image states no position in the patient")
    steps, origin, shape = place.matrix[:3, :3].T, place.matrix[:3, 3], (1, *image.shape)[-3:]
    with without_header_text(DAMAGED):
        rois = {it.ReferencedROINumber: it for it in read_tags(path, defer_size=None).ROIContourSequence}
        rings = [
            (at, np.reshape(it.ContourData, (-1, 3)) - origin) for at in wanted for it in _closed(rois[numbers[at]])
        ]
        axis, normal = _facing([it for _, it in rings], steps)
    along, size = steps[axis] / (steps[axis] @ normal), tuple(np.delete(shape, axis).tolist())
    down, across = (it - (it @ normal) * along for it in np.delete(steps, axis, axis=0))
    to_plane = np.linalg.inv([down, across, along])
    heights = np.array([it.mean(axis=0) @ normal for _, it in rings])
    ordered = np.sort(heights)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLANE]
    # Two planes alone, or any that lie far apart, are lesions and not the slices of a coarser series.
    are_slices = len(levels) > 2 and _least_gap(levels) < THICKEST_SLICE
    thickness = _least_gap(levels) if are_slices else abs(steps[axis] @ normal)
    by_plane = defaultdict(list)
    for (at, ring), level in zip(rings, np.searchsorted(levels, heights, "right") - 1, strict=True):
        by_plane[at, level].append(ring)
    for (at, level), own in by_plane.items():
        marked = np.zeros(size, np.uint8)
        for part in filter(None, (polygon((it @ to_plane)[:, :2], size) for it in own)):
            marked[within(part.box)] ^= part.labels  # one inside another is a hole
        yield at, outline_of(marked > 0), _slab(size, origin + levels[level] * along, down, across, thickness, place)


def _facing(rings: list[Floats], steps: Floats) -> tuple[int, Floats]:
    """The image's axis that most nearly crosses the contours, and their normal: exactly a slice's, if nearly so."""
    centred = np.concatenate([it - it.mean(axis=0) for it in rings])
    normal, units = np.linalg.eigh(centred.T @ centred)[1][:, 0], steps / np.linalg.norm(steps, axis=1, keepdims=True)
    axis = int(abs(units @ normal).argmax())
    return axis, units[axis] if abs(units[axis] @ normal) > np.cos(np.radians(0.5)) else normal
