"""One DICOM file's header: what it is, whose it is, and where its frames lie."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

from foldwise.data.formats.arrays import RECORD
from foldwise.data.formats.dicom_outlines import masks_in
from foldwise.data.formats.dicom_tags import FrameTags, Numbers, read_tags, without_header_text
from foldwise.data.formats.dicom_values import needs_correction
from foldwise.data.formats.dicom_variants import Variant, variant_of
from foldwise.data.sample import Sample
from foldwise.data.scan import MAX_FRAMES, Header, check_shape, check_unpacked
from foldwise.errors import UnreadableSample

PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
MODALITIES = {"CT", "MR", "PT", "NM", "US", "CR", "DX", "MG", "XA", "RF", "ES", "OP", "OPT", "XC", "SM", "PX", "IO"}
RECORDS = ("RTDOSE", "RTPLAN", "RTRECORD", "SR", "PR", "KO", "REG", "RWV", "DOC")
AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
# Nuclear medicine's image types whose frames follow each other in time or in angle.
NUCLEAR_CLIPS = {"DYNAMIC", "GATED", "TOMO", "GATED TOMO"}
NUCLEAR_STILLS = {"STATIC", "WHOLE BODY"}
SIDES = ("RL", "AP", "FH")  # from where to where each of the patient's axes runs


@dataclass(frozen=True, slots=True)
class Frame:
    path: Path
    index: int
    position: Numbers | None
    orientation: Numbers | None
    pixel_spacing: Numbers | None
    variant: Variant


@dataclass(frozen=True, slots=True)
class DicomFile:
    header: Header  # of one frame
    frames: tuple[Frame, ...]
    slice_step: float | None
    scout: bool
    stills: bool  # each frame is a picture of its own
    corrected: bool  # its values are not simply pydicom's
    series: str = field(repr=False)
    instance: str = field(repr=False)
    patient: str = field(repr=False)
    issuer: str = field(repr=False)
    study: str = field(repr=False)
    number: float | None = None  # InstanceNumber


def read_file(path: Path) -> DicomFile | list[Sample]:
    """A SEG or an RT structure set is no image, and comes as masks."""
    with without_header_text("not a DICOM file, or its header is damaged"):
        dataset = read_tags(path)
        if dataset.get("Modality") in ("SEG", "RTSTRUCT"):
            return masks_in(path, dataset)
        _check_image(dataset)
        count, shape = int(dataset.get("NumberOfFrames") or 1), (int(dataset.Rows), int(dataset.Columns))
        check_shape(shape)
        check_shape((count, *shape))
        if count > MAX_FRAMES:
            raise UnreadableSample(f"{count:,} frames is over the limit of {MAX_FRAMES:,}")
        check_unpacked(count * shape[0] * shape[1] * dataset.get("SamplesPerPixel", 1) * dataset.BitsAllocated // 8)
        views = [FrameTags(dataset, index) for index in range(count)]
        patient, issuer, study, series, instance = (
            str(dataset.get(tag) or "").strip()
            for tag in ("PatientID", "IssuerOfPatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
        )
        frames = [_frame(path, tags) for tags in views]
        step, image_type = views[0].number("SpacingBetweenSlices"), set(views[0].image_type)
        step = views[0].number("SliceThickness") if step is None else step
        nuclear = dataset.get("Modality") == "NM" and count > 1 and not image_type & NUCLEAR_CLIPS
        stills = nuclear and bool(image_type & NUCLEAR_STILLS or not (step or "SliceVector" in dataset))
        return DicomFile(
            header=_header(dataset, views, shape),
            frames=tuple(_reconstructed(frames, views, step) if nuclear and step and not stills else frames),
            slice_step=abs(step) if step else None,
            scout="LOCALIZER" in map(str.strip, views[0].values("ImageType")),
            stills=stills,
            corrected=needs_correction(dataset),
            series=series or f"{patient} {study} {dataset.get('SeriesNumber')}",
            instance=instance,
            patient=patient,
            issuer=issuer,
            study=study,
            number=views[0].number("InstanceNumber"),
        )


def _check_image(dataset: Any) -> None:
    if dataset.get("Modality") in RECORDS:
        raise UnreadableSample(RECORD)
    if "Rows" not in dataset or not any(tag in dataset for tag in PIXEL_TAGS):
        raise UnreadableSample("this DICOM file has no pixels, or is cut short")
    if "MOSAIC" in FrameTags(dataset).image_type:
        raise UnreadableSample(
            "it is a Siemens MOSAIC, a volume's slices tiled in one picture; convert it with dcm2niix"
        )
    _check_syntax(dataset.file_meta.TransferSyntaxUID)


def _check_syntax(syntax: Any) -> None:
    try:
        get_decoder(syntax)
    except NotImplementedError:
        name = syntax.name if syntax.type else "a private one"
        raise UnreadableSample(
            f"its transfer syntax ({name}) is retired or not supported; export it uncompressed"
        ) from None


def _header(dataset: Any, views: list[FrameTags], shape: tuple[int, int]) -> Header:
    tags = views[0]
    palette = dataset.get("PhotometricInterpretation") == "PALETTE COLOR"
    colour = palette or dataset.get("SamplesPerPixel", 1) > 1
    bits = int(dataset.get("BitsStored") or dataset.BitsAllocated)
    plain = all(view.rescale == (1, 0) for view in views) and not dataset.get("ModalityLUTSequence")
    display = None
    if tags.window:
        centre, width = tags.window
        middle = centre if tags.inversion is None else tags.inversion - centre
        display = middle - width / 2, middle + width / 2
    elif plain and bits < 16 and dataset.get("Modality") not in ("CT", "MR"):
        display = 0.0, 2.0**bits - 1
    return Header(
        kind="image",
        shape=shape,
        channels=3 if colour else 1,
        file_type="DICOM",
        eight_bit=palette or (bits <= 8 and (colour or (plain and not dataset.get("PixelRepresentation")))),
        spacing=_pixel_size(tags),
        modality=str(dataset.Modality) if str(dataset.get("Modality")) in MODALITIES else None,
        bits=bits,
        display=display,
        voi=not colour and bits > 1 and (tags.window is not None or tags.lookup_table is not None),
        capture=str(dataset.get("SOPClassUID")).split(".")[:10] == uid.SecondaryCaptureImageStorage.split(".")
        or "SCREEN SAVE" in tags.image_type,
        sides=_sides(tags) if len(views) == 1 else "",
    )


def _sides(tags: FrameTags) -> str:
    """Both attributes first say where a row runs to (PS3.3 C.7.6.1.1.1). Animals have other letters."""
    if tags.get("AnatomicalOrientationType") == "QUADRUPED":
        return ""
    if any(across := (tags.numbers("ImageOrientationPatient", 6) or ())[:3]):
        axis = int(np.abs(across).argmax())
        return SIDES[axis][:: 1 if across[axis] > 0 else -1]
    towards = "".join(map(str, tags.values("PatientOrientation")[:1])).strip()[:1]
    return next((it for axis in SIDES for it in (axis, axis[::-1]) if it[1] == towards), "")


def _pixel_size(tags: FrameTags) -> Numbers | None:
    """In the patient if that is stated, and otherwise at the detector, less the stated magnification."""
    at_detector, zoom = tags.numbers("ImagerPixelSpacing", 2), tags.number("EstimatedRadiographicMagnificationFactor")
    # Ultrasound states it in centimetres (3) for each part of the screen that shows tissue in two dimensions (1).
    scales = {
        tuple(10 * abs(float(it.get(f"PhysicalDelta{axis}") or 0)) for axis in "YX")
        for it in tags.get("SequenceOfUltrasoundRegions") or ()
        if (it.get("RegionSpatialFormat"), it.get("PhysicalUnitsXDirection"), it.get("PhysicalUnitsYDirection"))
        == (1, 3, 3)
    }
    stated = (
        tags.numbers("PixelSpacing", 2),
        at_detector and tuple(it / max(zoom or 1, 1) for it in at_detector),
        scales.pop() if len(scales) == 1 else None,
        tags.numbers("NominalScannedPixelSpacing", 2),
    )
    return next((tuple(float(f"{step:.5g}") for step in it) for it in stated if it and min(it) > 0), None)


def _frame(path: Path, tags: FrameTags) -> Frame:
    spacing = tags.numbers("PixelSpacing", 2)
    orientation = tags.numbers("ImageOrientationPatient", 6)
    return Frame(
        path,
        tags.index,
        position=tags.numbers("ImagePositionPatient", 3),
        orientation=orientation if orientation and any(orientation[:3]) and any(orientation[3:]) else None,
        pixel_spacing=spacing if spacing and min(spacing) > 0 else None,
        variant=variant_of(tags),
    )


def _reconstructed(frames: list[Frame], views: list[FrameTags], step: float) -> list[Frame]:
    """SPECT states only its first slice's place. The sign of the step says which way the rest lie (PS3.3 C.8.4.15)."""
    if len({frame.position for frame in frames}) > 1:
        return frames
    detector = _frame(frames[0].path, FrameTags(next(iter(views[0].get("DetectorInformationSequence") or []), {})))
    orientation = detector.orientation or frames[0].orientation or AXIAL
    along = step * np.cross(orientation[:3], orientation[3:])
    slices = [tags.number("SliceVector") or tags.index + 1 for tags in views]
    return [
        replace(frame, position=tuple((number * along).tolist()), orientation=orientation)
        for frame, number in zip(frames, slices, strict=True)
    ]
