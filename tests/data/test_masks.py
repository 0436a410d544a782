"""What masks mean and where they lie, against planted answers, SimpleITK and highdicom."""

import json

import highdicom
import nibabel
import nrrd
import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK
import tifffile
from PIL import Image, ImageFilter
from pydicom.sr.codedict import codes

import foldwise
from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.data.formats import tiff
from foldwise.data.layout import Layout
from foldwise.data.masks.files import Drawing, MaskFiles, Shape
from foldwise.data.masks.fit import misfit
from foldwise.data.scan import Header
from foldwise.errors import UnreadableSample
from foldwise.options.data import DataOptions

SPACE = {"space": "left-posterior-superior", "space directions": np.eye(3), "space origin": np.zeros(3)}
OBLIQUE = (0.8, 0.6, 0, -0.6, 0.8, 0)


def ball(shape, centre, radius):
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape), centre, strict=True)) <= radius**2


def grey(bright, seed=0):
    return (np.random.default_rng(seed).normal(70, 12, bright.shape) + 110 * bright).clip(0, 255).astype(np.uint8)


def read(data, layout=None, **options):
    """With a layout, as a model that was stored with it reads."""
    layout = layout and Layout.from_json(json.loads(json.dumps(layout.to_json())))
    return read_dataset(data, DataOptions(**{"masks": "auto"} | options), labelled=False, layout=layout)


def structures(dataset, row=0):
    region = dataset.members(row)[0].region
    mask, outline = region.mask(), region.outline()
    return {name: mask == code for code, name in enumerate(outline.names if outline else (), 1)}


def sizes(dataset, row=0):
    return {name: int(it.sum()) for name, it in structures(dataset, row).items()}


def pictures(folder, masks, images=None, kind="png"):
    folder.mkdir(exist_ok=True)
    for n, mask in enumerate(masks):
        Image.fromarray(grey(images[n] if images else np.zeros(mask.shape[:2]), n)).save(folder / f"k{n}.png")
        Image.fromarray(mask).save(folder / f"k{n}_mask.{kind}")
    return folder


def dicom(path, pixels=None, modality="CT", sop_class=pydicom.uid.CTImageStorage, patient="p", **tags):
    data = pydicom.Dataset()
    data.file_meta = pydicom.dataset.FileMetaDataset()
    data.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    if pixels is not None:
        data.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    data.SOPClassUID, data.SOPInstanceUID = sop_class, pydicom.uid.generate_uid(entropy_srcs=[str(path)])
    data.Modality, data.PatientID = modality, patient
    for name in ("StudyInstanceUID", "FrameOfReferenceUID"):
        setattr(data, name, pydicom.uid.generate_uid(entropy_srcs=[patient, name]))
    data.SeriesInstanceUID = pydicom.uid.generate_uid(entropy_srcs=[str(path.parent), modality])
    for name in (
        "PatientName",
        "PatientBirthDate",
        "PatientSex",
        "StudyID",
        "StudyDate",
        "StudyTime",
        "AccessionNumber",
    ):
        setattr(data, name, "")
    for name, value in tags.items():
        setattr(data, name, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return data


def series(folder, values, orientation=(1, 0, 0, 0, 1, 0), step=-2.0, **tags):
    """Its files run against the normal, unless the step is positive."""
    normal = np.cross(orientation[:3], orientation[3:])
    tags |= {"ImageOrientationPatient": list(orientation), "PixelSpacing": [0.8, 0.5], "SliceThickness": 2}
    places = ((np.array([5, -7, 30]) + at * step * normal).round(4).tolist() for at in range(len(values)))
    return [
        dicom(folder / f"{at + 1}.dcm", plane.astype(np.uint16), InstanceNumber=at + 1, ImagePositionPatient=it, **tags)
        for at, (plane, it) in enumerate(zip(values, places, strict=True))
    ]


def organ_and_lesion(shape=(10, 24, 32)):
    organ, lesion = ball(shape, (4, 10, 18), 4.2), ball(shape, (3, 9, 19), 1.5)
    lesion[8, 20:23, 3:5] = True  # apart, so that a SEG leaves frames out
    return organ, lesion, np.where(lesion, 2, organ).astype(np.uint8)


def assert_marks_its_own_values(dataset, names, row=0):
    """The image holds the planted labels, so wherever the reader turns it, the mask must follow."""
    found, values = structures(dataset, row), dataset.sources[row].load().values
    assert set(found) == set(names)
    for value, name in enumerate(names, 1):
        np.testing.assert_array_equal(found[name], values.reshape(found[name].shape) == value)


@pytest.mark.parametrize("is_white", [True, False])
def test_polarity_is_the_sets(is_white, tmp_path):
    tissue = [~ball((48, 48), (24, 20), 5), *(ball((48, 48), (24, 20 + n), 15) for n in range(3))]
    dataset = read(pictures(tmp_path, [np.uint8(255 * (it == is_white)) for it in tissue]))
    assert [sum(sizes(dataset, row).values()) for row in range(4)] == [it.sum() for it in tissue]
    alone = read(tmp_path / "k0.png", dataset.layout)
    assert sizes(alone) == sizes(dataset)


def test_a_model_without_a_schema_judges_each_file_as_it_did(tmp_path):
    hole = ball((48, 48), (24, 20), 5)
    assert sizes(read(pictures(tmp_path, [np.uint8(255 * ~hole)]), Layout(masks="auto"))) == {"255": hole.sum()}


def test_smoothed_masks_are_one_structure_however_few_their_levels(tmp_path):
    discs = [ball((64, 64), (30, 30), it) for it in (12, 9)] + [np.pad(np.ones((10, 10), bool), 27)]
    masks = [np.array(Image.fromarray(np.uint8(255 * it)).filter(ImageFilter.BoxBlur(1))) for it in discs]
    dataset = read(pictures(tmp_path, masks))
    assert [sizes(dataset, row) for row in range(3)] == [{"255": (it > 127).sum()} for it in masks]


def test_lines_are_filled_even_with_a_gap_and_rings_and_nets_are_not(tmp_path):
    disc = ball((96, 96), (48, 44), 30)
    line, ring = (np.uint8(255 * (disc & ~ball((96, 96), (48, 44), it))) for it in (28, 22))
    broken, net = line.copy(), line.copy()
    broken[46:50, :44], net[::8] = 0, 255 * disc[::8]
    lines = read(pictures(tmp_path / "lines", [line, broken]))
    assert sizes(lines) == {"255": disc.sum()}
    assert sizes(lines, 1)["255"] == pytest.approx(disc.sum(), rel=0.02)
    for name, mask in {"ring": ring, "net": net}.items():
        dataset = read(pictures(tmp_path / name, [mask]))
        assert sizes(dataset) == {"255": (mask > 0).sum()} and dataset.layout.mask_schema.hollow


def test_a_new_mask_must_fit_the_schema(tmp_path):
    two = np.uint8(ball((32, 32), (16, 16), 9)) + ball((32, 32), (16, 16), 3)
    one, both = (read(pictures(tmp_path / name, [it])).layout for name, it in {"a": 255 * (two // 2), "b": two}.items())
    assert [it.value for it in both.mask_schema.structures] == [1, 2]
    assert sizes(read(pictures(tmp_path / "c", [two // 2]), one)) == {"255": 29}
    with pytest.raises(UnreadableSample, match='does not know: "100" and "200"'):
        sizes(read(pictures(tmp_path / "d", [100 * two]), both))
    assert sizes(read(tmp_path / "b", structures="2")) == {"2": 29}
    with pytest.raises(FoldwiseError, match='no mask has "liver"'):
        read(tmp_path / "b", structures="liver")


def test_labels_that_were_stored_with_a_slope(tmp_path):
    labels = organ_and_lesion()[2]
    nibabel.save(nibabel.Nifti1Image(labels, np.eye(4)), tmp_path / "x.nii")
    nibabel.save(nibabel.Nifti1Image(labels.astype(float), np.eye(4), dtype=np.uint8), tmp_path / "x_seg.nii")
    assert_marks_its_own_values(read(tmp_path), "12")


def slicer(path, layers, segments):
    header = SPACE | {f"Segment{at}_{key}": str(it) for at, own in enumerate(segments) for key, it in own.items()}
    if layers.ndim == 4:
        header |= {"kinds": ["list", *["domain"] * 3], "space directions": np.vstack([[np.nan] * 3, np.eye(3)])}
    nrrd.write(str(path), layers.astype(np.uint8), header)
    path.write_bytes(path.read_bytes().replace(b":=lesion", ":=病灶".encode()))


def test_slicers_segments_go_by_name_in_any_order_and_layer(tmp_path):
    organ, lesion, labels = organ_and_lesion()
    forms = [
        (labels, [{"Name": "organ", "LabelValue": 1}, {"Name": "lesion", "LabelValue": 2}]),
        ((3 - labels) % 3, [{"Name": "lesion", "LabelValue": 1}, {"Name": "Organ", "LabelValue": 2}]),
        (np.stack([lesion, organ]), [{"Name": "organ", "LabelValue": 1, "Layer": 1}, {"Name": "lesion", "Layer": 0}]),
        (np.stack([organ, lesion, 0 * organ]), [{"Name": "organ"}, {"Name": "lesion"}]),
    ]
    for n, form in enumerate(forms):
        nrrd.write(str(tmp_path / f"k{n}.nrrd"), labels, dict(SPACE))
        slicer(tmp_path / f"k{n}.seg.nrrd", *form)
    dataset = read(tmp_path)
    for row in range(len(forms)):
        assert_marks_its_own_values(dataset, ["organ", "病灶"], row)


def test_a_name_that_one_patient_has_is_not_stored(tmp_path):
    labels = organ_and_lesion()[2]
    for n in range(5):
        nrrd.write(str(tmp_path / f"k{n}.nrrd"), labels, dict(SPACE))
        segments = [{"Name": "organ", "LabelValue": 1}, {"Name": f"Smith {n}", "LabelValue": 2}]
        slicer(tmp_path / f"k{n}.seg.nrrd", labels, segments)
    dataset = read(tmp_path)
    assert "Smith" not in str(dataset.layout.to_json())
    assert_marks_its_own_values(dataset, ["organ", "other names"])


@pytest.mark.parametrize("writer", ["itk", "itk, cropped", "nibabel"])
def test_a_mask_follows_the_position_that_its_writer_took(writer, tmp_path):
    labels, registered = organ_and_lesion()[2], np.eye(4)
    registered[:3, 3] = 1, -2, 3
    scan = nibabel.Nifti1Image(labels, None)
    scan.set_qform(np.eye(4), 1)
    scan.set_sform(registered, 2)
    nibabel.save(scan, tmp_path / "x.nii")
    if writer == "nibabel":
        nibabel.save(nibabel.Nifti1Image(labels, scan.affine), tmp_path / "x_seg.nii")
    else:
        mask = SimpleITK.ReadImage(tmp_path / "x.nii")
        SimpleITK.WriteImage(mask[:, 2:, 1:] if "cropped" in writer else mask, tmp_path / "x_seg.nrrd")
    assert_marks_its_own_values(read(tmp_path), "12")


@pytest.mark.parametrize(("kind", "crop"), [("nii.gz", 0), ("nrrd", 0), ("nrrd", 4)])
@pytest.mark.parametrize("orientation", [None, (0, 1, 0, 0, 0, -1)])
def test_one_slice_that_itk_drew_on_a_flat_dicom(kind, crop, orientation, tmp_path):
    tags = {"ImageOrientationPatient": list(orientation), "ImagePositionPatient": [3, 4, 5]} if orientation else {}
    dicom(
        tmp_path / "x.dcm", organ_and_lesion()[2][3], "MR", pydicom.uid.MRImageStorage, PixelSpacing=[0.3, 0.2], **tags
    )
    itk = SimpleITK.ReadImage(tmp_path / "x.dcm")
    SimpleITK.WriteImage(itk[crop:, crop:, :], tmp_path / f"x_mask.{kind}")
    dataset = read(tmp_path)
    assert_marks_its_own_values(dataset, "12")
    assert dataset.sources[0].header.spacing == itk.GetSpacing()[1::-1]


@pytest.mark.parametrize("kind", ["nii", "nrrd", "mha"])
def test_a_flat_picture_has_the_spacing_that_simpleitk_wrote(kind, tmp_path):
    picture = SimpleITK.GetImageFromArray(np.zeros((20, 30), np.uint8))
    picture.SetSpacing((0.2, 0.3))
    SimpleITK.WriteImage(picture, tmp_path / f"x.{kind}")
    assert read(tmp_path, masks=None).sources[0].header.spacing == (0.3, 0.2)


def test_radiographs_and_ultrasound_state_their_spacing_in_their_own_ways(tmp_path):
    region = pydicom.Dataset()
    region.RegionSpatialFormat, region.PhysicalUnitsXDirection, region.PhysicalUnitsYDirection = 1, 3, 3
    region.PhysicalDeltaX, region.PhysicalDeltaY = 0.02, 0.03
    pixels = np.zeros((8, 8), np.uint8)
    dicom(tmp_path / "a.dcm", pixels, "US", SequenceOfUltrasoundRegions=[region])
    dicom(tmp_path / "b.dcm", pixels, "MG", ImagerPixelSpacing=[0.6, 0.4], EstimatedRadiographicMagnificationFactor=2)
    assert [it.header.spacing for it in read(tmp_path, masks=None).sources] == [(0.3, 0.2)] * 2


@pytest.mark.parametrize("order", ["files", "positions"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0), "boxes"])
def test_the_images_show_how_arrays_and_boxes_count_a_series(order, axes, tmp_path):
    lesion, rows = ball((18, 24, 24), (4, 8, 15), 3), ["id,xmin,xmax,ymin,ymax,zmin,zmax"]
    (tmp_path / "masks").mkdir()
    for n in range(2):
        series(tmp_path / f"scans/k{n}", grey(lesion, n), patient=f"k{n}")
        rows.append(f"k{n},12,19,5,12," + ("1,8" if order == "files" else "10,17"))
        saved = np.uint8(lesion if order == "files" else lesion[::-1])
        np.save(tmp_path / f"masks/k{n}.npy", saved if axes == "boxes" else saved.transpose(axes))
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    given = {"masks": None, "boxes": tmp_path / "boxes.csv"} if axes == "boxes" else {"masks": tmp_path / "masks"}
    dataset = read(tmp_path / "scans", **given)
    assert dataset.layout.mask_schema.slice_order == order
    assert dataset.members(0)[0].region.mask()[lesion[::-1]].all()


def test_an_order_that_the_images_do_not_show_is_asked_for(tmp_path):
    lesion = ball((18, 24, 24), (4, 8, 15), 3)
    series(tmp_path / "scans/k", grey(0 * lesion))
    (tmp_path / "masks").mkdir()
    np.save(tmp_path / "masks/k.npy", np.uint8(lesion))
    with pytest.raises(FoldwiseError, match="--slice-order"):
        read(tmp_path / "scans", masks=tmp_path / "masks")
    dataset = read(tmp_path / "scans", masks=tmp_path / "masks", slice_order="files")
    np.testing.assert_array_equal(structures(dataset)["1"], lesion[::-1])


def segmentation(path, images, pixels, kind):
    tissue = codes.SCT.Tissue
    described = [
        highdicom.seg.SegmentDescription(at, name, tissue, tissue, "MANUAL")
        for at, name in enumerate(("organ", "GTV"), 1)
    ]
    ids = {"series_instance_uid": highdicom.UID(), "sop_instance_uid": highdicom.UID(), "series_number": 9}
    device = dict.fromkeys(
        ("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"), "x"
    )
    path.parent.mkdir(exist_ok=True)
    highdicom.seg.Segmentation(images, pixels, kind, described, instance_number=1, **ids, **device).save_as(path)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("orientation", [OBLIQUE, (0, 1, 0, 0, 0, -1)])
def test_a_seg_that_highdicom_wrote_lies_on_its_own_series(kind, orientation, tmp_path):
    organ, lesion, labels = organ_and_lesion((10, 23, 31))  # so that frames of bits do not end on whole bytes
    images = series(tmp_path / "a", labels, orientation)
    series(tmp_path / "b", labels, orientation)
    pixels = {
        "BINARY": np.stack([organ, lesion], -1),
        "FRACTIONAL": 0.9 * np.stack([organ, lesion], -1),
        "LABELMAP": labels,
    }
    segmentation(tmp_path / "seg/1.dcm", images, pixels[kind], kind)
    dataset = read(tmp_path)
    assert dataset.ids == ("a", "b") and dataset.members(1)[0].region is None
    assert_marks_its_own_values(dataset, ["organ", "GTV"])
    slices = read(tmp_path, slices=True)
    assert_marks_its_own_values(slices, ["organ", "GTV"], slices.ids.index("a/4.dcm"))


def test_a_seg_of_a_radiograph(tmp_path):
    labels = organ_and_lesion()[2][3]
    kind = pydicom.uid.DigitalXRayImageStorageForPresentation
    image = dicom(tmp_path / "x.dcm", labels, "DX", kind, PatientOrientation=["L", "F"])
    del image.FrameOfReferenceUID
    segmentation(tmp_path / "seg/1.dcm", [image], labels, "BINARY")
    assert_marks_its_own_values(read(tmp_path), ["organ", "GTV"])


def item(**tags):
    found = pydicom.Dataset()
    for name, value in tags.items():
        setattr(found, name, value)
    return found


@pytest.mark.parametrize("orientation", [OBLIQUE, (1, 0, 0, 0, 0, -1)])
def test_contours_are_filled_where_simpleitk_has_their_points(orientation, tmp_path):
    labels = np.zeros((8, 24, 32), np.uint8)
    labels[2:5, 4:14, 6:20], labels[3, 7:10, 9:12], labels[6, 18:21, 25:30] = 1, 0, 2
    images = series(tmp_path / "ct", labels, orientation, step=2.0)
    itk = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "ct")))

    def contour(z, top, bottom, left, right):
        corners = ((left, top), (right, top), (right, bottom), (left, bottom))
        points = [itk.TransformContinuousIndexToPhysicalPoint((x - 0.5, y - 0.5, z)) for x, y in corners]
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=np.round(points, 2).ravel().tolist())

    rois = {
        "GTV": [*(contour(z, 4, 14, 6, 20) for z in (2, 3, 4)), contour(3, 7, 10, 9, 12)],
        "node": [contour(6, 18, 21, 25, 30)],
        "BODY": [contour(z, 0, 24, 0, 32) for z in range(8)],
    }
    outlined = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=images[0].SeriesInstanceUID)])
    dicom(
        tmp_path / "rs.dcm",
        modality="RTSTRUCT",
        sop_class=pydicom.uid.RTStructureSetStorage,
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[outlined])],
        StructureSetROISequence=[item(ROINumber=at, ROIName=it) for at, it in enumerate(rois)],
        ROIContourSequence=[item(ReferencedROINumber=at, ContourSequence=it) for at, it in enumerate(rois.values())],
    )
    assert_marks_its_own_values(read(tmp_path), ["GTV", "node"])
    assert_marks_its_own_values(read(tmp_path, structures="gtv"), ["GTV"])


def test_a_polygon_takes_the_pixels_whose_centres_it_holds():
    drawing = Drawing((Shape("cyst", ((20, 8), (36, 8), (36, 18), (20, 18))),), (40, 60), "")
    expected = np.zeros((20, 30), np.uint8)
    expected[4:9, 10:18] = 1
    np.testing.assert_array_equal(MaskFiles(Header("image", (20, 30), 1, "PNG"), (("", drawing),)).mask(), expected)


@pytest.mark.parametrize(
    ("move", "said"),
    [
        (lambda mask, n: mask, None),
        (lambda mask, n: np.roll(mask, 1, 0), None),
        (lambda mask, n: mask[::-1], "flipped top to bottom,"),
        (lambda mask, n: mask.T, "rows and columns are exchanged"),
        (lambda mask, n: np.roll(mask, 9, 1), "shifted about 9 pixels left,"),
        (lambda mask, n: mask != n % 3 // 2, "inverted"),
    ],
)
def test_masks_that_fit_better_when_moved_are_named(move, said, tmp_path):
    lesions = [ball((64, 64), (12 + n, 48 - 2 * n), 5 + n % 4) for n in range(10)]
    dataset = read(pictures(tmp_path, [np.uint8(255 * move(it, n)) for n, it in enumerate(lesions)], lesions))
    fault = misfit([(it.source, it.region) for (it,) in dataset.held])
    assert said in fault if said else fault is None


def test_of_a_pyramid_the_finest_level_within_the_limit_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "MAX_PIXELS", 100 * 100)
    with tifffile.TiffWriter(tmp_path / "slide.tif") as file:
        for side in (256, 64, 16):
            level = np.full((side, side, 3), side // 2, np.uint8)
            file.write(level, tile=(16, 16), subfiletype=int(side < 256), metadata=None)
    dataset = read(tmp_path, masks=None)
    np.testing.assert_array_equal(dataset.sources[0].load().values, np.full((64, 64, 3), 32))
    assert "1/4 of the full width" in dataset.notes[0]
    (printed,) = (it for it in dataset.all_notes if "pyramid" in it)
    assert "slide.tif" in printed


def test_a_box_that_is_a_sample_is_cut_where_the_files_have_it(tmp_path):
    lesion = ball((30, 24, 24), (4, 8, 15), 3)
    for n in range(2):
        series(tmp_path / f"scans/k{n}", grey(lesion, n), patient=f"k{n}")
    table = tmp_path / "boxes.csv"
    table.write_text("id,label,xmin,xmax,ymin,ymax,zmin,zmax\nk0,a,12,19,5,12,1,8\nk1,b,12,19,5,12,1,8")
    (member,) = read_dataset(tmp_path / "scans", DataOptions(labels=table, boxes=table)).members(0)
    assert (member.source.load().values[member.region.mask() > 0] > 125).sum() == lesion.sum()


def test_countless_values_are_one_structure_unless_some_are_chosen(tmp_path):
    pictures(tmp_path, [np.arange(40, dtype=np.uint8).repeat(40).reshape(40, 40)])
    assert sizes(read(tmp_path)) == {"1": 39 * 40}
    assert sizes(read(tmp_path, structures="5,30")) == {"5": 40, "30": 40}


def test_a_stack_that_lacks_slices_is_not_stretched(tmp_path):
    labels = organ_and_lesion()[2]
    tifffile.imwrite(tmp_path / "x.tif", labels)
    tifffile.imwrite(tmp_path / "x_mask.tif", labels[:8])
    with pytest.raises(UnreadableSample, match="other proportions"):
        sizes(read(tmp_path))


def test_a_run_stops_at_flipped_masks_and_its_model_keeps_the_schema(tmp_path):
    lesions = [ball((48, 48), (10 + n % 5, 12 + n), 4 + n % 3) for n in range(20)]
    pictures(tmp_path / "set", [np.uint8(255 * ~it[::-1]) for it in lesions], lesions)
    labels = pd.DataFrame({"id": [f"k{n}" for n in range(20)], "label": list("ab" * 10)})
    options = {"labels": labels, "masks": "auto", "backbone": "pixels", "group": "none", "folds": 2, "effort": "fast"}
    with pytest.raises(FoldwiseError, match=r"flipped top to bottom.*--trust-masks"):
        foldwise.run(tmp_path / "set", out=tmp_path / "stopped", **options)
    foldwise.run(tmp_path / "set", out=tmp_path / "run", trust_masks=True, **options)
    section = (tmp_path / "run/report.html").read_text("utf-8").split("<h2>The regions</h2>")[1].split("</section>")[0]
    assert section.count("<figure>") == 16 and "background of 255" in section and "was not checked" in section
    stored = json.loads((tmp_path / "run/model/model.json").read_text("utf-8"))["cases"]["layout"]["mask_schema"]
    assert (stored["background"], stored["structures"][0]["value"]) == (255, 0)


@pytest.mark.parametrize("first", [0, 1])
def test_a_channel_for_each_structure_with_or_without_one_for_the_background(first, tmp_path):
    labels = organ_and_lesion()[2]
    nibabel.save(nibabel.Nifti1Image(labels, np.eye(4)), tmp_path / "x.nii")
    channels = np.stack([labels == it for it in range(first, 3)], axis=-1)
    nibabel.save(nibabel.Nifti1Image(np.uint8(channels), np.eye(4)), tmp_path / "x_seg.nii")
    assert_marks_its_own_values(read(tmp_path), "12")


@pytest.mark.parametrize("is_white", [True, False])
def test_a_new_mask_of_the_other_polarity_is_not_turned_inside_out(is_white, tmp_path):
    disc = ball((48, 48), (24, 20), 9)
    layout = read(pictures(tmp_path / "a", [np.uint8(255 * (disc == is_white))])).layout
    new = pictures(tmp_path / "b", [np.uint8(255 * (disc != is_white))])
    with pytest.raises(UnreadableSample, match=f"background of {255 * is_white}, and the model's"):
        sizes(read(new, layout))
    assert list(sizes(read(new, layout, trust_masks=True)).values()) == [(~disc).sum()]


def test_a_line_is_filled_among_solid_masks_and_open_lines_are_named(tmp_path):
    disc = ball((96, 96), (48, 44), 30)
    solid, line = np.uint8(255 * disc), np.uint8(255 * (disc & ~ball((96, 96), (48, 44), 28)))
    mixed = read(pictures(tmp_path / "mixed", [line] + [solid] * 11))
    new = read(pictures(tmp_path / "new", [line]), read(pictures(tmp_path / "solid", [solid])).layout)
    assert sizes(mixed) == sizes(new) == {"255": disc.sum()}
    arc, speck = line * (np.indices(line.shape)[0] < 48), np.uint8(255 * ball((96, 96), (9, 9), 2))
    said = [
        read(pictures(tmp_path / f"o{n}", [it])).layout.mask_schema.describe()
        for n, it in enumerate((arc, speck, solid))
    ]
    assert ["open lines" in " ".join(it) for it in said] == [True, False, False]


@pytest.mark.parametrize(("opacity", "inner"), [(1, -1), (0.4, -1), (1, 18)])
def test_colour_that_was_painted_on_the_scan_is_the_mask(opacity, inner, tmp_path):
    disc, bone = ball((96, 96), (40, 50), 20), ball((96, 96), (80, 20), 12)
    paint = opacity * (disc & ~(ball((96, 96), (40, 50), inner) & (inner > 0)))[..., None]
    copy = np.uint8(grey(disc | bone)[..., None] * (1 - paint) + paint * [255, 0, 0])
    assert sizes(read(pictures(tmp_path, [copy], [disc | bone]))) == {"#ff0000": disc.sum()}


def block_at(folder, heights, marked):
    """A series with a square in some of its slices, and the square's corners in each of those."""
    labels = np.zeros((len(heights), 16, 16), np.uint16)
    labels[np.isin(heights, marked), 4:8, 4:8] = 1
    tags = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [1, 1], "SliceThickness": 2}
    images = [
        dicom(folder / f"{z}.dcm", plane, ImagePositionPatient=[0, 0, z], **tags)
        for z, plane in zip(heights, labels, strict=True)
    ]
    rings = [[3.5, 3.5, z, 7.5, 3.5, z, 7.5, 7.5, z, 3.5, 7.5, z] for z in marked]
    return images, labels, [item(ContourGeometricType="CLOSED_PLANAR", ContourData=it) for it in rings]


@pytest.mark.parametrize(
    ("kind", "heights", "marked", "slices"),
    [
        *((it, [0, 2, 4, 6, 8, 10, 14, 20, 26], [6, 8, 10, 14, 20], range(3, 12)) for it in ("RT", "SEG")),
        ("RT", [0, 2, 4, 8, 10, 12], [2, 4, 8, 10], range(1, 6)),
        ("RT", range(0, 40, 2), [4, 18, 34], [2, 9, 17]),
    ],
)
def test_outlines_fill_the_gaps_between_uneven_slices_and_no_others(kind, heights, marked, slices, tmp_path):
    images, labels, contours = block_at(tmp_path / "ct", list(heights), marked)
    if kind == "SEG":
        segmentation(tmp_path / "seg/1.dcm", images, labels.astype(np.uint8), "BINARY")
    else:
        rois = {"StructureSetROISequence": [item(ROINumber=1, ROIName="organ")]}
        rois["ROIContourSequence"] = [item(ReferencedROINumber=1, ContourSequence=contours)]
        dicom(tmp_path / "rs.dcm", modality="RTSTRUCT", sop_class=pydicom.uid.RTStructureSetStorage, **rois)
    found = structures(read(tmp_path))["organ"].sum(axis=(1, 2))
    assert found.tolist() == [16 * (at in slices) for at in range(len(found))]


@pytest.mark.parametrize(
    "colours",
    [
        [(0, 0, 0), (128, 0, 0), (0, 128, 0)],
        [(255, 255, 255), (255, 0, 0), (0, 0, 255)],
        [(0, 0, 0), (255, 128, 0), (0, 128, 255)],
        [(68, 1, 84), (32, 144, 140), (253, 231, 36)],
    ],
)
def test_a_jpeg_has_no_structures_where_its_colours_meet(colours, tmp_path):
    labels = 1 * ball((96, 128), (44, 60), 24) + ball((96, 128), (40, 62), 12)
    masks = [np.array(colours, np.uint8)[it] for it in (labels, labels, labels, 0 * labels)]
    dataset = read(pictures(tmp_path, masks, kind="jpg"))
    assert sorted(sizes(dataset).values()) == pytest.approx([(labels == 2).sum(), (labels == 1).sum()], rel=0.06)
    assert not sizes(dataset, 3)


def test_one_structure_is_one_however_each_file_holds_it(tmp_path):
    disc = ball((24, 32), (12, 16), 8).astype(np.uint8)
    scaled = read(pictures(tmp_path / "scaled", [disc * it for it in (255, 254, 255)]))
    assert sizes(scaled, 1) == {"255": disc.sum()}
    two = disc + ball((24, 32), (12, 16), 3)
    in_red = read(pictures(tmp_path / "red", [np.dstack([it, 0 * it, 0 * it]) for it in (disc, two)]))
    assert [list(sizes(in_red, row)) for row in (0, 1)] == [["1"], ["1", "2"]]
