"""A written mask lies on its scan, as another library reads the two, and has the training masks' values."""

from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from data.writers import find, noise, read, series
from PIL import Image
from pydicom import uid
from scipy.spatial.transform import Rotation

from foldwise.data.masks.learnt import labels_of
from foldwise.data.masks.schema import MaskSchema, Structure
from foldwise.data.masks.writing import mask_file, mask_names

SCHEMA = MaskSchema((Structure("bright", 7),))
VOLUME = noise(6, 9, 11, high=1000, dtype=np.int16)
TURNS = [np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]
OBLIQUE = Rotation.from_euler("xyz", (12, -20, 8), degrees=True).as_matrix()


def written(data, path):
    (source,) = find(data).sources
    path.write_bytes(mask_file((source.load().values > 500).astype(np.uint8), source, SCHEMA))
    return path


def assert_lies_on(scan, path):
    mask = sitk.ReadImage(path)
    for what in (sitk.Image.GetSize, sitk.Image.GetSpacing, sitk.Image.GetOrigin, sitk.Image.GetDirection):
        assert what(mask) == pytest.approx(what(scan), abs=1e-3)
    assert np.array_equal(sitk.GetArrayFromImage(mask), 7 * (sitk.GetArrayFromImage(scan) > 500))


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
def test_a_volume_of_any_orientation(tmp_path, ending):
    for turn in TURNS:
        scan = sitk.GetImageFromArray(VOLUME)
        scan.SetSpacing((0.7, 0.9, 3))
        scan.SetOrigin((-40, 15, 100))
        scan.SetDirection((OBLIQUE @ turn).ravel())
        sitk.WriteImage(scan, path := tmp_path / f"scan{ending}")
        assert_lies_on(scan, written(path, tmp_path / "mask.nii.gz"))


def test_a_dicom_series_of_any_orientation(tmp_path):
    for at, turn in enumerate(TURNS[::3]):
        folder = series(
            tmp_path / str(at), VOLUME, turn @ OBLIQUE * [[3], [0.9], [0.7]], SOPClassUID=uid.CTImageStorage
        )
        scan = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))
        assert_lies_on(scan, written(folder, tmp_path / "mask.nii.gz"))


@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (1, 4)])
def test_an_odd_nifti_header_is_kept_without_its_text(tmp_path, codes):
    scan = nibabel.Nifti1Image(VOLUME, None)
    scan.set_qform(np.diag([2, -3, 4, 1]), codes[0])
    scan.set_sform(nibabel.affines.from_matvec(OBLIQUE * [2, 3, 4], [5, 6, 7]), codes[1])
    scan.header["descrip"] = "Jane Roe"
    nibabel.save(scan, path := tmp_path / "scan.nii")
    assert_lies_on(sitk.ReadImage(path), mask := written(path, tmp_path / "mask.nii.gz"))
    assert np.allclose(nibabel.load(mask).affine, nibabel.load(path).affine)
    assert b"Roe" not in nibabel.load(mask).to_bytes()


def test_a_tilted_nifti_gets_its_mask_on_its_own_grid(tmp_path):
    affine = np.array([[1.0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 3, 0], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(VOLUME, affine), path := tmp_path / "scan.nii")
    assert find(path).sources[0].header.place.resampled
    assert np.array_equal(nibabel.load(written(path, tmp_path / "mask.nii.gz")).dataobj, 7 * (VOLUME > 500))


def with_palette(labels):
    (picture := Image.fromarray(np.uint8([0, 1, 5])[labels])).putpalette([0, 0, 0, 200, 0, 0, *[9] * 9, 0, 90, 0])
    return picture


@pytest.mark.parametrize(
    "saved",
    [
        with_palette,
        lambda it: Image.fromarray(np.uint8([0, 2, 4])[it]),
        lambda it: Image.fromarray(np.uint8([255, 0, 0])[it]),
        lambda it: Image.fromarray(np.uint16([0, 420, 600])[it]),
        lambda it: Image.fromarray(np.uint8([[0, 0, 0], [255, 0, 0], [255, 255, 255]])[it]),
    ],
)
def test_a_pictures_mask_is_written_as_the_training_masks_were(tmp_path, saved):
    labels = np.zeros((30, 40), np.uint8)
    labels[5:15, 5:15], labels[18:26, 20:30] = 1, 2
    for at in range(3):
        Image.fromarray(noise(30, 40, seed=at)).save(tmp_path / f"{at}.png")
        saved(labels).save(tmp_path / f"{at}_mask.png")
    dataset = read(tmp_path, target="masks")
    (member,) = dataset.members(0)
    (path := tmp_path / "written").write_bytes(
        mask_file(labels_of(member.region, member.region.schema), member.source, dataset.layout.mask_schema)
    )
    with Image.open(path) as picture:
        assert np.array_equal(picture, saved(labels))
        assert np.array_equal(picture.convert("RGB"), saved(labels).convert("RGB"))


def test_names_stay_in_the_folder_and_apart():
    names = mask_names(["../../a.jpg", "/etc/a.png", "C:\\b", "x/a.png", "x_a.jpg", "X_A.png", "..", "nul"], "image")
    assert len({it.lower() for it in names}) == 8
    assert not any(set(it) & set("/\\:") or it.startswith(".") for it in names)
