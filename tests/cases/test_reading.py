"""Which images make a case, and which mask or box belongs to each."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK
from PIL import Image
from workbench import save

from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.data.description import data_line
from foldwise.options.data import DataOptions

SQUARE = np.zeros((20, 30), np.uint8)
SQUARE[4:9, 10:18] = 1


def files(folder, *names):
    for name in names:
        is_mask = any(word in name for word in ("mask", "seg", "labels", "tumor"))
        save(folder / name, 255 * SQUARE if is_mask else np.random.default_rng(0).integers(256, size=SQUARE.shape))
    return folder


def read(data, labelled=True, **options):
    return read_dataset(data, DataOptions(**options), labelled=labelled)


def cases_of(dataset):
    cases = dataset.by_case()
    return {name: [(it.view, it.id) for it in cases.members(row)] for row, name in enumerate(cases.ids)}


def masks_of(dataset):
    members = (dataset.members(row)[0] for row in range(len(dataset)))
    return {it.id: it.region and ["/".join(file.path.parts[-2:]) for _, file in it.region.files] for it in members}


PATIENTS = pd.DataFrame({"patient": ["P1", "P10"], "label": ["a", "b"]})
FILES = ["P1_base/t1.png", "P1_base/t2.png", "P10_base/t1.png", "P10_base/t2.png"]
EACH_FILE = pd.DataFrame({"file": FILES, "exam": list("xxyy"), "kind": ["T1", "t2", "T1", "t2"], "label": list("aabb")})
WIDE = pd.DataFrame({"t1": FILES[::2], "t2": FILES[1::2], "label": ["a", "b"]})


@pytest.mark.parametrize(
    "options",
    [
        {"labels": PATIENTS, "case": "patient", "view_pattern": r"t\d"},
        {"labels": PATIENTS, "view_pattern": r"t\d"},
        {"labels": PATIENTS, "case": "folder", "view_pattern": r"t\d"},
        {"labels": EACH_FILE, "case": "exam", "view": "kind"},
        {"labels": EACH_FILE, "case_pattern": r"P\d+", "view": "kind"},
        {"labels": EACH_FILE, "view_pattern": r"t\d"},
        {"labels": WIDE, "id": "t1,t2"},
    ],
)
def test_every_way_to_name_cases_and_views_gives_the_same(options, tmp_path):
    dataset = read(files(tmp_path, *FILES), **options)
    found = sorted([(view.lower(), name) for view, name in it] for it in cases_of(dataset).values())
    assert found == [[("t1", FILES[2]), ("t2", FILES[3])], [("t1", FILES[0]), ("t2", FILES[1])]]
    assert dict(zip(dataset.ids, dataset.labels, strict=True)) == dict(zip(FILES, "aabb", strict=True))
    assert len(set(dataset.groups)) == 2


def test_one_name_in_a_folder_for_each_view(tmp_path):
    files(tmp_path, *(f"{view}/{exam}.png" for view in ("axial", "coronal") for exam in (1, 2)))
    dataset = read(tmp_path, labels=pd.DataFrame({"id": [1, 2], "label": ["a", "b"]}), case="id", view="folder")
    assert cases_of(dataset)["2"] == [("axial", "axial/2.png"), ("coronal", "coronal/2.png")]


def test_a_case_stays_whole_even_with_no_groups(tmp_path):
    assert len(set(read(files(tmp_path, *FILES), labels=EACH_FILE, case="exam", group="none").groups)) == 2


def test_images_with_labels_of_their_own_are_no_case(tmp_path):
    with pytest.raises(FoldwiseError, match=r"different labels.*--group"):
        read(files(tmp_path, *FILES), labels=EACH_FILE.assign(label=list("abab")), case="exam")


def test_a_case_has_the_mean_of_its_images_numbers(tmp_path):
    table = EACH_FILE.assign(zoom=["1,5", "2,5", "3", ""])
    cases = read(files(tmp_path, *FILES), labels=table, label="label", case="exam", clinical="zoom").by_case()
    assert dict(zip(cases.ids, cases.values("zoom"), strict=True)) == {"x": 2, "y": 3}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a/1.png", "b/1.png", "b/1_mask.png"], {"a/1.png": None, "b/1.png": ["b/1_mask.png"]}),
        (["d/1.png", "d/10.png", "d/1_tumor.png"], {"d/1.png": ["d/1_tumor.png"], "d/10.png": None}),
        (["d/1.png", "d/1_mask.png", "d/1_mask_1.png"], {"d/1.png": ["d/1_mask.png", "d/1_mask_1.png"]}),
        (["images/1.png", "masks/1.png"], {"images/1.png": ["masks/1.png"]}),
        (["p/p_t1.png", "p/p_t2.png", "p/p_seg.png"], {"p/p_t1.png": ["p/p_seg.png"], "p/p_t2.png": ["p/p_seg.png"]}),
        (["p/ct.png", "p/seg.png", "q/ct.png", "q/seg.png"], {"p/ct.png": ["p/seg.png"], "q/ct.png": ["q/seg.png"]}),
    ],
)
def test_masks_are_paired_by_name(names, expected, tmp_path):
    assert masks_of(read(files(tmp_path, *names), labelled=False, masks="auto")) == expected


def test_masks_come_from_a_folder_a_column_a_list_or_beside_one_file(tmp_path):
    files(tmp_path, "imagesTr/c_1_0000.png", "labelsTr/c_1.png", "one/x.png", "one/x_tumor.png", "one/y_tumor.png")
    table = pd.DataFrame({"file": ["c_1_0000.png"], "outline": ["labelsTr/c_1.png"]})
    expected = {"c_1_0000.png": ["labelsTr/c_1.png"]}
    assert masks_of(read(tmp_path / "imagesTr", False, masks=tmp_path / "labelsTr")) == expected
    assert masks_of(read(tmp_path / "imagesTr", False, labels=table, masks="outline")) == expected
    assert masks_of(read(tmp_path / "one/x.png", False, masks="auto")) == {"x.png": ["one/x_tumor.png"]}
    given = read([SQUARE * 7, SQUARE * 9], False, masks=[None, SQUARE > 0])
    assert given.members(0)[0].region is None
    np.testing.assert_array_equal(given.members(1)[0].region.mask(), SQUARE)


def test_one_mask_for_namesakes_is_refused(tmp_path):
    files(tmp_path, "data/a/1.png", "data/b/1.png", "masks/1.png")
    with pytest.raises(FoldwiseError, match="One mask fits"):
        read(tmp_path / "data", masks=tmp_path / "masks")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("png", SQUARE),
        ("png", SQUARE > 0),
        ("png", 255 - 255 * SQUARE),
        ("png", np.dstack([255 * SQUARE] * 4)),
        ("png", np.dstack([0 * SQUARE] * 3 + [255 * SQUARE])),
        ("png", np.dstack([200 * SQUARE, 0 * SQUARE, 0 * SQUARE])),
        ("png", 255 * SQUARE.repeat(3, axis=0).repeat(3, axis=1)),
        ("jpg", 255 * SQUARE),
        ("tif", 0.9 * SQUARE.astype(np.float32) + 0.01),
    ],
    ids=["ones", "bits", "inverse", "white on clear", "black on clear", "red", "finer", "lossy", "probabilities"],
)
def test_a_mask_however_it_is_saved(name, values, tmp_path):
    Image.fromarray(values).save(files(tmp_path, "x.png") / f"x_mask.{name}")
    np.testing.assert_array_equal(read(tmp_path, False, masks="auto").members(0)[0].region.mask(), SQUARE)


def scan_and_mask():
    values = np.zeros((12, 20, 30), np.int16)
    values[3:6, 4:9, 10:18], values[7:9, 12:14, 2:6] = 1, 2
    scan = SimpleITK.GetImageFromArray(values)
    scan.SetSpacing((0.5, 0.8, 3.0))
    scan.SetOrigin((-40.0, 12.0, 300.0))
    scan.SetDirection((0, 1, 0, -1, 0, 0, 0, 0, -1))
    return scan, SimpleITK.Cast(scan, SimpleITK.sitkUInt8)


@pytest.mark.parametrize("kind", ["nii.gz", "nrrd", "mha"])
def test_a_mask_on_another_grid_lands_where_simpleitk_has_it(kind, tmp_path):
    scan, mask = scan_and_mask()
    SimpleITK.WriteImage(scan, tmp_path / "x.nii.gz")
    other = SimpleITK.DICOMOrient(
        SimpleITK.Expand(mask[1:25, 2:18, 2:11], [2, 2, 3], SimpleITK.sitkNearestNeighbor), "ASL"
    )
    SimpleITK.WriteImage(other, tmp_path / f"x_seg.{kind}")
    (member,) = read(tmp_path, False, masks="auto").members(0)
    np.testing.assert_array_equal(member.region.mask(), member.source.load().values)


def test_a_nifti_mask_lies_on_its_dicom_series(real_data):
    truths = sorted((real_data / "formats/dicom-series").glob("[gp]*/**/*_ground_truth.nii.gz"))
    assert truths
    for path in truths:
        (scan,) = read(path.with_name(path.name.removesuffix("_ground_truth.nii.gz")), False).sources
        (truth,) = read(path, False).sources
        np.testing.assert_allclose(scan.header.place.matrix, truth.header.place.matrix, atol=0.05)


def test_a_mask_that_lost_its_header_is_not_laid_over_the_scan(tmp_path):
    scan, mask = scan_and_mask()
    SimpleITK.WriteImage(scan, tmp_path / "x.nii.gz")
    nibabel.save(nibabel.Nifti1Image(SimpleITK.GetArrayFromImage(mask).T, np.eye(4)), tmp_path / "x_seg.nii.gz")
    with pytest.raises(Exception, match="lies elsewhere"):
        read(tmp_path, False, masks="auto").members(0)[0].region.mask()


@pytest.mark.parametrize(
    "table",
    [
        "file,xmin,ymin,xmax,ymax,width,height\nx.png,10,4,18,9,30,20",
        "Image Index,Bbox [x,y,w,h]\nx.png,10.0,4.0,8.0,5.0",
        "name;x_center;y_center;width;height\nx;14;6,5;8;5",
        "file,x0,y0,x1,y1\nx.png,10,4,18,9\ny.png,,,,",
    ],
)
def test_boxes_however_they_are_headed(table, tmp_path):
    (tmp_path / "boxes.csv").write_text(table)
    dataset = read(files(tmp_path / "d", "x.png", "y.png"), False, boxes=tmp_path / "boxes.csv")
    np.testing.assert_array_equal(dataset.members(0)[0].region.mask(), SQUARE)
    assert dataset.members(1)[0].region is None


def test_a_box_in_a_volume_counts_along_the_files_own_axes(tmp_path):
    (tmp_path / "d").mkdir()
    SimpleITK.WriteImage(scan_and_mask()[0], tmp_path / "d/x.nii.gz")
    (tmp_path / "boxes.csv").write_text("file,xmin,xmax,ymin,ymax,zmin,zmax\nx.nii.gz,10,18,4,9,3,6")
    (member,) = read(tmp_path / "d", False, boxes=tmp_path / "boxes.csv").members(0)
    np.testing.assert_array_equal(member.region.mask(), member.source.load().values == 1)


def test_each_box_is_a_sample_when_the_boxes_have_the_labels(tmp_path):
    (tmp_path / "b.csv").write_text("file,label,x,y,w,h\nx.png,b,20,2,4,4\nx.png,a,10,4,8,5\ny.png,a,1,1,5,5")
    dataset = read(files(tmp_path / "d", "x.png", "y.png"), labels=tmp_path / "b.csv", boxes=tmp_path / "b.csv")
    assert (dataset.ids, dataset.labels) == (("x.png#box-1", "x.png#box-2", "y.png#box-1"), tuple("baa"))
    assert dataset.groups[0] == dataset.groups[1] != dataset.groups[2]
    assert data_line(dataset).startswith("3 regions in 2 classes")
    (member,), whole = dataset.members(1), np.array(Image.open(tmp_path / "d/x.png"))
    np.testing.assert_array_equal(member.source.load().values[member.region.mask() > 0, 0], whole[SQUARE > 0])
