from itertools import permutations

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
from data.writers import as_format_2_saw, find, inputs, load, nifti, noise, read, reasons, series
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

VOLUME = noise(5, 6, 7, high=2000, dtype=np.int16)


@given(
    shape=st.tuples(*[st.integers(2, 7)] * 3),
    spacing=st.tuples(*[st.sampled_from([0.5, 0.7, 1.25, 3.0])] * 3),
    order=st.sampled_from(list(permutations(range(3)))),
    flips=st.tuples(*[st.booleans()] * 3),
    degrees=st.sampled_from([0, 12]),
)
def test_a_volume_reads_back_the_same_from_every_form(tmp_path_factory, shape, spacing, order, flips, degrees):
    folder = tmp_path_factory.mktemp("forms")
    truth = noise(*shape, high=2000, dtype=np.int16) - 1000
    turn = Rotation.from_rotvec([degrees, degrees / 2, 0], degrees=True).as_matrix()
    steps = (np.diag(spacing)[:, ::-1] @ turn)[list(order)] * np.where(flips, -1, 1)[:, None]
    stored = np.flip(truth.transpose(order), tuple(np.flatnonzero(flips)))

    series(folder / "dicom", stored, steps)
    image, lengths = SimpleITK.GetImageFromArray(stored), np.linalg.norm(steps, axis=1)
    image.SetSpacing(lengths[::-1].tolist())
    image.SetDirection((steps / lengths[:, None])[::-1].T.ravel().tolist())
    for name in ("a.nii", "b.nii.gz", "c.nrrd", "d.nhdr", "e.mha", "f.mhd", "g.hdr"):
        SimpleITK.WriteImage(image, folder / name, useCompression=degrees > 0)
    nrrd.write(str(folder / "ras.nrrd"), stored, {"space": "RAS", "space directions": steps * [-1, -1, 1]})

    dataset = find(folder)
    assert (len(dataset), dataset.excluded, dataset.notes) == (9, (), ())
    for name, source in zip(dataset.ids, dataset.sources, strict=True):
        assert (source.header.shape, source.header.spacing) == (shape, pytest.approx(spacing)), name
        assert np.array_equal(source.load().values, truth), name
    _, prepared = inputs(dataset)
    assert (prepared == prepared[0]).all()


def test_a_tilted_scan_is_the_same_as_dicom_and_as_nifti(tmp_path):
    steps = np.array([(0, 0.8, 3), (0, 1, 0), (1, 0, 0)])
    affine = np.eye(4)
    affine[:3, :3] = (steps[::-1] * [-1, -1, 1]).T
    nibabel.save(nibabel.Nifti1Image(VOLUME.T.astype(np.float32), affine), tmp_path / "a.nii")
    np.testing.assert_allclose(load(tmp_path / "a.nii").values, load(series(tmp_path / "d", VOLUME, steps)).values)


def test_nifti_scaling_units_and_a_spare_axis(tmp_path):
    image = nibabel.Nifti1Image(VOLUME.T[..., None], np.diag([-500, -500, 2000, 1]))
    image.header.set_slope_inter(0.5, -1024)
    image.header.set_xyzt_units("micron")
    nibabel.save(image, tmp_path / "扫描.nii.gz")
    scan = load(tmp_path / "扫描.nii.gz")
    assert scan.header.spacing == (2, 0.5, 0.5)
    assert (scan.values == VOLUME * 0.5 - 1024).all()


def as_itk_reads(path):
    image = SimpleITK.ReadImage(path)
    image = SimpleITK.DICOMOrient(image[:, :, :, 0] if image.GetDimension() == 4 else image, "LPS")
    return SimpleITK.GetArrayFromImage(image), image.GetSpacing()[::-1]


def one_time_point(path):
    image = SimpleITK.GetImageFromArray(VOLUME)
    image.SetSpacing((0.5, 0.7, 3))
    image.SetDirection((-1, 0, 0, 0, 1, 0, 0, 0, -1))
    SimpleITK.WriteImage(SimpleITK.JoinSeries([image]), path)


def matrix_alone(path):
    head = "NDims = 3\nDimSize = 7 6 5\nTransformMatrix = -1 0 0 0 0 1 0 1 0\nElementType = MET_SHORT\n"
    path.write_bytes(f"{head}BinaryData = True\nElementDataFile = LOCAL\n".encode() + VOLUME.tobytes())


def no_form_codes(path):
    image = nibabel.Nifti1Image(VOLUME.T, None)
    image.header.set_zooms((0.5, 0.7, 3))
    nibabel.save(image, path)


@pytest.mark.parametrize(
    ("name", "write", "earlier"),
    [("a.nrrd", one_time_point, VOLUME), ("a.mha", matrix_alone, VOLUME), ("a.nii", no_form_codes, VOLUME[:, ::-1])],
)
def test_sparse_headers_are_read_as_itk_reads_them(tmp_path, name, write, earlier):
    write(tmp_path / name)
    scan, (values, spacing) = load(tmp_path / name), as_itk_reads(tmp_path / name)
    assert np.array_equal(scan.values, values)
    assert scan.header.spacing == pytest.approx(spacing)
    assert ["no stated orientation" in note for note in find(tmp_path).notes] == [True] * (name == "a.nii")
    assert np.array_equal(as_format_2_saw(tmp_path / name, "volume"), as_format_2_saw([earlier], "volume"))


def test_tiff_stacks_from_several_writers(tmp_path):
    volume = VOLUME.astype(np.uint16)
    first, *others = map(Image.fromarray, volume)
    first.save(tmp_path / "pillow.tif", save_all=True, append_images=others)
    for plane in volume:
        tifffile.imwrite(tmp_path / "appended.tif", plane, append=True)
    tifffile.imwrite(tmp_path / "shaped.tif", volume, compression="zlib")
    imagej = {"axes": "ZYX", "spacing": 2, "unit": "mm"}
    tifffile.imwrite(tmp_path / "with-imagej.tif", volume, imagej=True, resolution=(2, 4), metadata=imagej)
    ome = {"axes": "ZYX", "PhysicalSizeZ": 2000, "PhysicalSizeY": 250, "PhysicalSizeX": 500}
    tifffile.imwrite(tmp_path / "with.ome.tif", volume, metadata=ome)
    sources = find(tmp_path).sources
    assert [source.header.spacing for source in sources] == [None] * 3 + [(2, 0.25, 0.5)] * 2
    assert all(np.array_equal(source.load().values, volume) for source in sources)


@pytest.mark.parametrize("name", ["a.mhd", "a.nhdr", "a.hdr"])
def test_editing_a_detached_data_file_changes_the_digest(tmp_path, name):
    digests = set()
    for volume in (VOLUME, VOLUME + 1):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(volume), tmp_path / name)
        digests.add(find(tmp_path).sources[0].digest())
    assert len(digests) == 2


def test_time_series_and_lost_data_files_are_listed(tmp_path):
    nifti(tmp_path / "good.nii", VOLUME)
    nifti(tmp_path / "time.nii", np.stack([VOLUME] * 3))
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOLUME), tmp_path / "lost.mhd")
    (tmp_path / "lost.raw").unlink()
    excluded = reasons(find(tmp_path))
    assert "time point" in excluded["time.nii"] and "missing" in excluded["lost.mhd"]


def test_an_sform_that_holds_only_directions_leaves_the_spacing_to_pixdim(tmp_path):
    image = nibabel.Nifti1Image(VOLUME.T, np.diag([-1, -1, 1, 1]))
    image.header["pixdim"][1:4] = 1.5, 1.25, 10
    image.to_filename(tmp_path / "heart.nii")
    spacing = SimpleITK.ReadImage(tmp_path / "heart.nii").GetSpacing()[::-1]
    assert find(tmp_path).sources[0].header.spacing == spacing == (10, 1.25, 1.5)


def test_lidc(real_data):
    dataset = read(real_data / "lidc/nodules", labels=real_data / "lidc/labels.csv")
    assert (len(dataset), dataset.group_origin) == (994, 'column "patient"')
    assert list(reasons(dataset).values()) == ["its row has no file"] * 2
    assert inputs(dataset.take(np.arange(0, 994, 40)))[0].window == (-1000, 400)
