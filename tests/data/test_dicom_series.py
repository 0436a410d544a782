from itertools import product

import numpy as np
import pytest
import SimpleITK
from data.writers import as_format_2_saw, dicom, find, item, load, noise, read, reasons, series
from pydicom import uid

from foldwise.data.formats.arrays import CAPTURE, SCOUT
from foldwise.errors import FoldwiseError

VOLUME = noise(3, 8, 10, high=2000, dtype=np.uint16)
CT = {"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}
NM = {"SOPClassUID": uid.NuclearMedicineImageStorage, "Modality": "NM", "PixelSpacing": [4, 4]}


def offsets(dataset):
    """What was added to VOLUME in each sample."""
    found = {name: np.unique(it.load().values - VOLUME) for name, it in zip(dataset.ids, dataset.sources, strict=True)}
    return {name: values.item() for name, values in found.items()}


@pytest.mark.parametrize("beside", ["", "other/"])
def test_scouts_and_screen_captures_are_never_samples(tmp_path, beside):
    expected = {}
    for name in ("a/1", "b/2"):
        ids = {"PatientID": name, "StudyInstanceUID": f"1.{name[-1]}"}
        series(tmp_path / name, VOLUME, **CT, **ids)
        extras = f"{name}/{beside}"
        series(tmp_path / extras, VOLUME[:2], prefix="s", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **CT, **ids)
        for at in range(6):
            dicom(tmp_path / f"{extras}c{at}", noise(8, 8, 3), "RGB", SeriesInstanceUID="1.8", **ids)
        expected |= {f"{extras}s{at}": SCOUT for at in range(2)} | {f"{extras}c{at}": CAPTURE for at in range(6)}
    dataset = read(tmp_path)
    assert (dataset.ids, reasons(dataset)) == (("a/1", "b/2"), expected)
    assert len(find(tmp_path, kind="image")) == 6
    assert find([tmp_path / "a/1", tmp_path / "b/2"]).ids == dataset.ids


def test_a_capture_in_a_study_without_a_volume_is_a_sample(tmp_path):
    series(tmp_path / "ct", VOLUME, **CT)
    dicom(tmp_path / "photo", noise(8, 8), StudyInstanceUID="1.5")
    assert find(tmp_path).ids == ("ct", "photo")


def test_a_mosaic_is_refused(tmp_path):
    dicom(tmp_path / "a", noise(24, 24), Modality="MR", ImageType=["ORIGINAL", "PRIMARY", "M", "ND", "MOSAIC"])
    with pytest.raises(FoldwiseError, match=r"MOSAIC.*dcm2niix"):
        find(tmp_path)


def test_the_issuer_of_a_patient_id_keeps_series_apart(tmp_path):
    for at, issuer in enumerate("AB"):
        series(tmp_path / "p", VOLUME + at, prefix=issuer, IssuerOfPatientID=issuer)
    assert offsets(find(tmp_path)) == {"p": 0, "p#2": 1}


def typed(*words):
    return {"ImageType": ["DERIVED", "PRIMARY", *words]}


@pytest.mark.parametrize(
    "variants",
    [
        {"water": typed("M", "WATER"), "fat": typed("M", "FAT"), "in-phase": typed("IP", "IP")},
        {"echo-2": {"EchoNumbers": 2}, "echo-1": {"EchoNumbers": 1}},
        {
            f"{name}-echo-{echo}": typed(word, "ND") | {"EchoTime": 4.6 * echo}
            for (name, word), echo in product([("phase", "P"), ("magnitude", "M")], (1, 2))
        },
        {"cardiac-02": {"TriggerTime": 100}, "cardiac-01": {"TriggerTime": 20}},
        {"b-0": {"DiffusionBValue": 0}, "b-1000": {"DiffusionBValue": 1000}},
        {"type-1": typed("SECRET"), "type-2": typed("SECRETER")},
    ],
)
def test_volumes_that_cover_the_same_places_are_named(tmp_path, variants):
    for at, tags in enumerate(variants.values()):
        series(tmp_path / "p", VOLUME + at, prefix=f"{at}-", **tags)
    assert offsets(find(tmp_path)) == {f"p#{name}": at for at, name in enumerate(variants)}


def test_cardiac_phases_whose_times_follow_the_heart_rate(tmp_path):
    for at, phase in product(range(3), range(3)):
        tags = {"ImagePositionPatient": [0, 0, at], "TriggerTime": phase * (30 + at)}
        dicom(tmp_path / f"p/{at}{phase}", VOLUME[at] + phase, **tags)
    assert offsets(find(tmp_path)) == {"p#cardiac-01": 0, "p#cardiac-02": 1, "p#cardiac-03": 2}
    (tmp_path / "p/11").unlink()
    with pytest.raises(FoldwiseError, match="lack a slice"):
        find(tmp_path)


def test_an_enhanced_file_of_magnitude_and_phase_through_the_heartbeat(tmp_path):
    order = list(product((2, 0, 1), ("PHASE", "MAGNITUDE"), (0, 400)))
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, at])],
            MRImageFrameTypeSequence=[item(ComplexImageComponent=component)],
            CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=delay)],
        )
        for at, component, delay in order
    ]
    values = np.stack([VOLUME[at] + len(component) + delay for at, component, delay in order])
    dicom(tmp_path / "a", values, PerFrameFunctionalGroupsSequence=frames)
    dataset = find(tmp_path)
    names = [f"a#{component}-cardiac-0{phase}" for component in ("magnitude", "phase") for phase in (1, 2)]
    assert offsets(dataset) == dict(zip(names, (9, 409, 5, 405), strict=True))
    assert len({source.digest() for source in dataset.sources}) == 4


@pytest.mark.parametrize("step", [5, -5])
@pytest.mark.parametrize("orientation", [[1, 0, 0, 0, 1, 0], [-1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1]])
def test_spect_is_as_itk_orients_it(tmp_path, step, orientation):
    detector = item(ImageOrientationPatient=orientation, ImagePositionPatient=[0, 0, 0])
    tags = {"DetectorInformationSequence": [detector], "SpacingBetweenSlices": step, "SliceVector": [1, 2, 3]}
    dicom(tmp_path / "a.dcm", VOLUME, ImageType=["ORIGINAL", "PRIMARY", "RECON TOMO", "EMISSION"], **NM, **tags)
    scan, truth = load(tmp_path / "a.dcm"), SimpleITK.DICOMOrient(SimpleITK.ReadImage(tmp_path / "a.dcm"), "LPS")
    assert np.array_equal(scan.values, SimpleITK.GetArrayFromImage(truth))
    assert scan.header.spacing == truth.GetSpacing()[::-1]
    earlier = [as_format_2_saw(it, "volume", intensity="percentiles") for it in (tmp_path, [VOLUME[..., None]])]
    assert np.array_equal(*earlier)


def test_gated_spect(tmp_path):
    tags = {"SpacingBetweenSlices": 5, "SliceVector": [1, 2, 3] * 2, "TimeSlotVector": [1, 1, 1, 2, 2, 2]}
    dicom(tmp_path / "a", np.concatenate([VOLUME, VOLUME + 1]), **typed("RECON GATED TOMO"), **NM, **tags)
    assert offsets(find(tmp_path)) == {"a#cardiac-01": 0, "a#cardiac-02": 1}


def test_a_planar_scan_from_two_detectors_is_two_pictures(tmp_path):
    dicom(tmp_path / "a", VOLUME[:2], DetectorVector=[1, 2], SliceThickness=1, **typed("WHOLE BODY"), **NM)
    dataset = find(tmp_path)
    assert dataset.ids == ("a#detector-1", "a#detector-2")
    assert np.array_equal([source.load().values[..., 0] for source in dataset.sources], VOLUME[:2])
    assert len({source.digest() for source in dataset.sources}) == 2


def test_an_archives_plans_doses_and_reports_are_no_loss_to_a_class(tmp_path):
    for name in ("a/1", "b/2"):
        series(tmp_path / name, VOLUME, **CT, PatientID=name)
        for kind in ("RTDOSE", "RTPLAN", "SR", "PR"):
            dicom(tmp_path / name / kind, noise(8, 8), Modality=kind, PatientID=name)
    dataset = read(tmp_path)
    assert (dataset.ids, [it.label for it in dataset.excluded]) == (("a/1", "b/2"), [""] * 8)
