import re
import shutil
import subprocess
import sys
from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest
from data.writers import compress, dicom, find, item, labels_of, load, noise, read, reasons, series
from pydicom import uid

from foldwise.errors import FoldwiseError, UnreadableSample

VOLUME = noise(6, 8, 10, high=2000, dtype=np.int16)


def test_found_without_extension_or_preamble(tmp_path):
    dataset = dicom(tmp_path / "IM0001", VOLUME[0])
    bare = pydicom.Dataset(dataset)
    bare.save_as(tmp_path / "1.2.840.5", implicit_vr=True, little_endian=True)
    (tmp_path / "README").write_text("not an image")
    found = find(tmp_path)
    assert (found.ids, found.excluded) == (("1.2.840.5", "IM0001"), ())
    assert all((source.load().values[..., 0] == VOLUME[0]).all() for source in found.sources)


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.uint8), (12, np.uint16)])
def test_monochrome1_equals_its_monochrome2_twin(tmp_path, bits, dtype):
    values = noise(8, 8, high=2**bits, dtype=dtype)
    dicom(tmp_path / "a.dcm", 2**bits - 1 - values, "MONOCHROME1", bits)
    assert (load(tmp_path / "a.dcm").values[..., 0] == values).all()


def test_ybr_red_is_red(tmp_path):
    dicom(tmp_path / "a.dcm", np.full((8, 8, 3), (76, 85, 255), np.uint8), "YBR_FULL")
    assert np.abs(load(tmp_path / "a.dcm").values.astype(int) - [255, 0, 0]).max() <= 1


def test_palette(tmp_path):
    colours, indices, tags = noise(256, 3), noise(8, 8), {}
    for name, column in zip(("Red", "Green", "Blue"), colours.T, strict=True):
        tags[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{name}PaletteColorLookupTableData"] = (column.astype("<u2") * 257).tobytes()
    dicom(tmp_path / "a.dcm", indices, "PALETTE COLOR", **tags)
    assert (load(tmp_path / "a.dcm").values == colours[indices]).all()


@pytest.mark.parametrize(
    ("syntax", "photometric", "encode"),
    [
        (uid.JPEGBaseline8Bit, "YBR_FULL_422", partial(imagecodecs.jpeg8_encode, level=95)),
        (uid.JPEGExtended12Bit, "YBR_FULL_422", partial(imagecodecs.jpeg8_encode, level=95)),
        (uid.JPEGLosslessSV1, "RGB", partial(imagecodecs.jpeg8_encode, lossless=True)),
        (uid.JPEGLSLossless, "RGB", imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, "YBR_RCT", partial(imagecodecs.jpeg2k_encode, codecformat="j2k", mct=True)),
    ],
)
def test_compressed_colour(tmp_path, syntax, photometric, encode):
    values = np.full((16, 24, 3), (200, 90, 30), np.uint8)
    dicom(tmp_path / "a.dcm", values, "RGB")
    compress(tmp_path / "a.dcm", syntax, encode(values), PhotometricInterpretation=photometric)
    assert np.abs(load(tmp_path / "a.dcm").values.astype(int) - values).max() <= 2


def test_transfer_syntaxes(real_data):
    dataset = find(real_data / "formats/dicom-syntaxes")
    assert {name.split("Transfer")[0] for name in reasons(dataset)} == {
        "JPEGProcess6_8",
        "JPEGProcess10_12",
        "no-pixel-data.dcm",
    }
    values = {
        name.split("Transfer")[0]: it.load().values for name, it in zip(dataset.ids, dataset.sources, strict=True)
    }
    plain = pydicom.dcmread(next((real_data / "formats/dicom-syntaxes").glob("LittleEndianExplicit*")))
    truth = (plain.pixel_array + float(plain.RescaleIntercept))[..., None]
    slices = {name: it for name, it in values.items() if it.shape == truth.shape}
    lossy = {"JPEG2000": 3, "JPEGLSLossy": 3, "JPEGProcess1": 30, "JPEGProcess2_4": 5}
    assert len(slices) == 13
    for name, decoded in slices.items():
        assert np.abs(decoded - truth).mean() <= lossy.get(name, 0), name
    # Left as YBR, its black background would be (0, 128, 128).
    assert np.median(values["US-YBR_FULL_422-EVRLE.dcm"], axis=(0, 1)).max() < 5


def test_a_cut_compressed_file_is_refused(real_data, tmp_path):
    for path in (real_data / "formats/dicom-syntaxes").glob("*Lossless*"):
        (tmp_path / "cut.dcm").write_bytes(path.read_bytes()[:50_000])
        with pytest.raises(FoldwiseError, match="cut short"):
            load(tmp_path / "cut.dcm")


def test_each_slice_has_its_own_rescale(tmp_path):
    for at in range(3):
        tags = {"RescaleSlope": at + 1, "RescaleIntercept": -1000 * at, "ImagePositionPatient": [0, 0, at]}
        dicom(tmp_path / f"{at}.dcm", VOLUME[at], **tags)
    assert (load(tmp_path).values == [VOLUME[at] * (at + 1) - 1000 * at for at in range(3)]).all()


def test_enhanced_frames_are_ordered_by_position(tmp_path):
    order = [3, 0, 5, 1, 4, 2]
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 3 * at])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-at)],
        )
        for at in order
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.7])],
    )
    dicom(
        tmp_path / "a", VOLUME[order], PerFrameFunctionalGroupsSequence=frames, SharedFunctionalGroupsSequence=[shared]
    )
    scan = load(tmp_path / "a")
    assert scan.header.spacing == (3, 0.5, 0.7)
    assert (scan.values == VOLUME - np.arange(6)[:, None, None]).all()


def test_views_of_one_series_without_distinct_positions_stay_pictures(tmp_path):
    for at in range(2):
        dicom(tmp_path / f"unplaced{at}", VOLUME[at])
        dicom(tmp_path / f"one-place{at}", VOLUME[at], ImagePositionPatient=[0, 0, 0], SeriesInstanceUID="1.9")
    assert [source.header.kind for source in find(tmp_path).sources] == ["image"] * 4


def test_two_series_in_a_folder_are_two_samples(tmp_path):
    series(tmp_path / "p", VOLUME, prefix="a")
    series(tmp_path / "p", VOLUME + 1, prefix="b", SeriesInstanceUID="1.9")
    dataset = find(tmp_path)
    assert dataset.ids == ("p", "p#2")
    assert all((source.load().values == VOLUME + at).all() for at, source in enumerate(dataset.sources))


def test_a_copied_slice_counts_once_but_a_rival_slice_is_refused(tmp_path):
    series(tmp_path, VOLUME)
    shutil.copy(tmp_path / "im2", tmp_path / "im2 copy")
    assert (load(tmp_path).values == VOLUME).all()
    series(tmp_path, VOLUME[:1], prefix="rival")
    with pytest.raises(FoldwiseError, match="several images at one position"):
        find(tmp_path)


def test_a_missing_slice_is_interpolated_and_named(tmp_path):
    heights = np.array([0, 2, 4, 8, 10])
    ramp = np.ones((5, 8, 8), np.int16) * heights[:, None, None].astype(np.int16)
    series(tmp_path, ramp, positions=[(0, 0, z) for z in heights])
    assert load(tmp_path).values[:, 0, 0].tolist() == [0, 2, 4, 6, 8, 10]
    assert "missing or uneven slices" in find(tmp_path).notes[0]


def test_a_wide_gap_or_a_broken_slice_is_never_filled(tmp_path):
    series(tmp_path / "good", VOLUME)
    series(tmp_path / "gap", VOLUME, positions=[(0, 0, z) for z in (0, 1, 2, 40, 41, 42)])
    series(tmp_path / "broken", VOLUME, positions=[(0, 0, z) for z in (0, 1, 2, 4, 5, 6)])
    (tmp_path / "broken/3.dcm").write_bytes(b"")
    dataset = find(tmp_path)
    assert dataset.ids == ("good",)
    assert set(reasons(dataset)) == {"gap", "broken", "broken/3.dcm"}


def test_tilt_is_corrected(tmp_path):
    rod = np.zeros((5, 16, 8), np.int16)
    rod[np.arange(5), 10 - np.arange(5), 4] = 100  # upright in the patient, since each slice starts one row later
    series(tmp_path, rod, steps=[(0, 1, 3), (0, 1, 0), (1, 0, 0)])
    scan = load(tmp_path)
    assert scan.header.spacing == (3, 1, 1)
    assert scan.values[:, 10, 4].tolist() == [100] * 5
    assert "tilt" in find(tmp_path).notes[0]


def test_sample_series_equal_their_ground_truth(real_data):
    truths = list((real_data / "formats/dicom-series").rglob("*_ground_truth.nii.gz"))
    assert len(truths) == 3
    for path in truths:
        truth, scan = load(path), load(path.with_name(path.name.split("_ground")[0]))
        assert scan.header.spacing == pytest.approx(truth.header.spacing, rel=1e-4)
        np.testing.assert_allclose(scan.values, truth.values, rtol=1e-6)


def test_sample_faults_are_named(real_data):
    notes = " ".join(find(real_data / "formats/dicom-series/failing").notes)
    assert "gantry tilt" in notes and "mixed orientations" in notes


@pytest.mark.filterwarnings("ignore:.*(VR|value length)")
def test_patients_become_pseudonyms_and_no_header_text_comes_out(tmp_path):
    for at, patient in enumerate(["SECRET-9", "SECRET" * 20, "SECRET-9", "SECRET" * 20, ""]):
        tags = {"PatientID": patient, "PatientName": "SECRET^Ann", "PatientBirthDate": "19551105"}
        dicom(tmp_path / "ab"[at % 2] / f"{at}.dcm", VOLUME[at], **tags)
    dicom(tmp_path / "a/bad.dcm", VOLUME[0], PatientID="SECRET-2", RescaleSlope="123456")
    (tmp_path / "a/bad.dcm").write_bytes((tmp_path / "a/bad.dcm").read_bytes().replace(b"123456", b"SECRET"))
    dataset = read(tmp_path)
    assert dataset.groups == ("patient-0001", "patient-0001", "patient-0002", "patient-0002")
    assert dataset.groups_are_pseudonyms
    assert set(reasons(dataset)) == {"a/4.dcm", "a/bad.dcm"}
    # In a process of its own, since pytest would catch the warnings.
    script = (
        "import sys; from foldwise.options.data import DataOptions; from foldwise.data import read_dataset;"
        "dataset = read_dataset(sys.argv[1], DataOptions()); print(dataset, [it.load() for it in dataset.sources])"
    )
    run = subprocess.run([sys.executable, "-c", script, "."], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "patient-0001" in run.stdout
    assert not re.search("SECRET|19551105", run.stdout + run.stderr)


def test_studies_are_the_groups_when_patient_ids_were_blanked(tmp_path):
    for at in range(4):
        dicom(tmp_path / "ab"[at % 2] / f"{at}.dcm", VOLUME[at], PatientID="ANON", StudyInstanceUID=f"1.{at // 2}")
    assert read(tmp_path).groups == ("study-0001", "study-0002") * 2


def two_patients(root):
    for number in (1, 2):
        series(root / f"ct/{number}", VOLUME[:3], prefix="", PatientID=f"H{number}", SeriesInstanceUID=f"1.9.{number}")
    return root / "ct"


@pytest.mark.parametrize("names", [("1", "2"), ("H1", "H2"), ("1.9.1", "1.9.2"), ("ct\\1\\", "ct\\2\\")])
def test_a_table_names_series_by_folder_patient_or_uid(tmp_path, names):
    (tmp_path / "t.csv").write_text(f"case,label\n{names[0]},a\n{names[1]},b\n0,c\n")
    dataset = read(two_patients(tmp_path), labels=tmp_path / "t.csv")
    assert labels_of(dataset) == {"1": "a", "2": "b"}
    assert reasons(dataset) == {"0": "its row has no file"}


def test_a_table_of_slices_or_a_model_of_pictures_keeps_slices_apart(tmp_path):
    labels = {f"{number}/{at}": "ab"[at % 2] for number in (1, 2) for at in range(3)}
    (tmp_path / "t.csv").write_text("file,label\n" + "".join(f"{name},{it}\n" for name, it in labels.items()))
    dataset = read(two_patients(tmp_path), labels=tmp_path / "t.csv")
    assert labels_of(dataset) == labels
    assert len(set(dataset.groups)) == 2
    assert find(tmp_path / "ct", kind="image").ids == read(tmp_path / "ct", slices=True).ids == dataset.ids


def test_rle_and_a_short_pixel_block(tmp_path):
    dataset = dicom(tmp_path / "short.dcm", VOLUME[0])
    dataset.compress(uid.RLELossless, encoding_plugin="pydicom")
    dataset.save_as(tmp_path / "rle.dcm")
    assert (load(tmp_path / "rle.dcm").values[..., 0] == VOLUME[0]).all()
    (tmp_path / "short.dcm").write_bytes((tmp_path / "short.dcm").read_bytes()[:-20])
    with pytest.raises(UnreadableSample):
        load(tmp_path / "short.dcm")
