"""Outlines and boxes, as annotation tools save them."""

import base64
import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools import mask as coco
from workbench import save

import foldwise
from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.options.data import DataOptions

HEIGHT, WIDTH = 200, 300
SQUARE = np.zeros((HEIGHT, WIDTH), bool)
SQUARE[40:90, 100:180] = True
CORNERS = [[100, 40], [180, 40], [180, 90], [100, 90]]
PERCENT = {"x": 100 / 3, "y": 20, "width": 80 / 3, "height": 25}


def read(data, labelled=False, **options):
    return read_dataset(data, DataOptions(**options), labelled=labelled)


def marked(dataset, row=0):
    return dataset.members(row)[0].region.mask() > 0


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.fixture
def images(tmp_path):
    for name in ("x", "y"):
        save(tmp_path / f"images/{name}.png", np.random.default_rng(0).integers(256, size=SQUARE.shape))
    return tmp_path / "images"


def labelme(kind, points, scale=1, **more):
    shape = {"label": "cyst", "shape_type": kind, "points": (np.array(points) * scale).tolist(), **more}
    caliper = {"label": "width", "shape_type": "line", "points": [[0, 0], [9, 9]]}
    size = {"imageHeight": HEIGHT * scale, "imageWidth": WIDTH * scale}
    return {"shapes": [shape, caliper], "imagePath": "..\\before renaming.png", **size}


def patch():
    Image.fromarray(np.ones((50, 80), np.uint8)).save(file := io.BytesIO(), "png")
    return base64.b64encode(file.getvalue()).decode()


def as_coco(file="x.png", **mark):
    return {
        "images": [{"id": 7, "file_name": file, "height": HEIGHT, "width": WIDTH}, {"id": 8, "file_name": "y.png"}],
        "annotations": [{"image_id": 7, "category_id": 3, **mark}],
        "categories": [{"id": 3, "name": "cyst"}],
    }


def run_lengths(values):
    return {"size": list(values.shape), "counts": coco.encode(np.asfortranarray(values, np.uint8))["counts"].decode()}


def label_studio(kind, value):
    result = {"type": kind, "original_width": WIDTH, "original_height": HEIGHT, "value": {**value, kind: ["cyst"]}}
    return [{"data": {"image": "/data/upload/1/0a1b2c3d-x.png"}, "annotations": [{"result": [result]}]}]


VOC = f"""<annotation><filename>x.png</filename><size><width>{WIDTH}</width><height>{HEIGHT}</height></size><object>
<name>cyst</name><bndbox><xmin>101</xmin><ymin>41</ymin><xmax>180</xmax><ymax>90</ymax></bndbox></object></annotation>"""
FORMS = {
    "labelme polygon": ("x.json", labelme("polygon", CORNERS)),
    "labelme rectangle, backwards": ("x.json", labelme("rectangle", CORNERS[::-2])),
    "labelme on a larger copy": ("x.json", labelme("polygon", CORNERS, scale=2)),
    "labelme bitmap": ("x.json", labelme("mask", [[100, 40], [179, 89]], mask=patch())),
    "COCO box": ("all.json", as_coco(bbox=[100, 40, 80, 50], segmentation=[])),
    "COCO polygon": ("all.json", as_coco("C:\\old\\x.jpg", segmentation=[np.ravel(CORNERS).tolist()])),
    "COCO run lengths": ("all.json", as_coco(segmentation=run_lengths(SQUARE))),
    "Label Studio box": ("all.json", label_studio("rectanglelabels", PERCENT)),
    "Label Studio polygon": (
        "all.json",
        label_studio("polygonlabels", {"points": (CORNERS / np.array([3, 2])).tolist()}),
    ),
    "VOC": ("x.xml", VOC),
    "YOLO box": ("x.txt", "1 0.466667 0.325 0.266667 0.25\r\n"),
    "YOLO box with a confidence": ("x.txt", "1 0.466667 0.325 0.266667 0.25 0.9"),
    "YOLO polygon": ("x.txt", "1 0.333333 0.2 0.6 0.2 0.6 0.45 0.333333 0.45"),
}


@pytest.mark.parametrize("option", ["masks", "boxes"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_marks_the_same_pixels(form, option, images):
    name, content = FORMS[form]
    file = put(images.parent / "drawn" / name, content)
    put(images.parent / "data.yaml", "names: [vessel, cyst]")
    for data, asked in ((images, file), (images, file.parent), (images.parent, "auto")):
        dataset = read(data, **{option: asked})
        np.testing.assert_array_equal(marked(dataset), SQUARE)
        assert (len(dataset), dataset.members(1)[0].region, dataset.excluded) == (2, None, ())
    assert dataset.members(0)[0].region.outline().names == (("cyst",) if option == "masks" else ("box",))


def test_run_lengths_and_polygons_agree_with_pycocotools(images):
    blobs = np.kron(np.random.default_rng(1).random((20, 30)) > 0.7, np.ones((10, 10), bool))
    file = put(images.parent / "a.json", as_coco(segmentation=run_lengths(blobs)))
    np.testing.assert_array_equal(marked(read(images, masks=file)), blobs)
    polygon = [[30.2, 20.7, 250.4, 60.1, 120.6, 90.3, 80.9, 180.5]]
    ours = marked(read(images, masks=put(file, as_coco(segmentation=polygon))))
    theirs, own = coco.frPyObjects(polygon, HEIGHT, WIDTH), coco.encode(np.asfortranarray(ours, np.uint8))
    assert coco.iou([own], theirs, [0]) > 0.99


def test_a_circle(images):
    put(images / "x.json", labelme("circle", [[150, 100], [150, 140]]))
    rows, columns = np.indices(SQUARE.shape) + 0.5
    assert (marked(read(images / "x.png", masks="auto")) ^ (np.hypot(rows - 100, columns - 150) < 40)).sum() < 20


def test_a_folder_of_annotations_may_hold_copies_of_the_pictures(images):
    put(images.parent / "work/x.json", labelme("polygon", CORNERS))
    (images.parent / "work/x.png").write_bytes((images / "x.png").read_bytes())
    np.testing.assert_array_equal(marked(read(images, masks=images.parent / "work")), SQUARE)


def test_namesakes_in_train_and_val_keep_their_own(tmp_path):
    for part, centre in (("train", 0.25), ("val", 0.75), ("test", None)):
        save(tmp_path / f"images/{part}/1.png", np.random.default_rng(0).integers(256, size=(40, 40)))
        if centre:
            put(tmp_path / f"labels/{part}/1.txt", f"0 {centre} 0.5 0.1 0.1")
    for data, asked in ((tmp_path, "auto"), (tmp_path / "images", tmp_path / "labels")):
        regions = [it.region and it.region.boxes[0][1] for (it,) in read(data, boxes=asked).held]
        assert regions == [None, (8, 12), (28, 32)]
    assert read(tmp_path / "images/val", boxes=tmp_path / "labels").held[0][0].region.boxes[0][1] == (28, 32)


def test_the_classes_of_the_boxes_may_be_the_labels(images):
    put(images / "x.txt", "0 0.2 0.2 0.1 0.1\n1 0.6 0.6 0.1 0.1")
    put(images / "y.txt", "1 0.5 0.5 0.2 0.2")
    put(images / "classes.txt", "benign\nmalignant\n")
    dataset = read(images, True, boxes="auto", label="label")
    assert dataset.labels == ("benign", "malignant", "malignant") and not len(dataset.columns.columns)


def test_a_damaged_annotation_excludes_its_picture_and_an_unknown_kind_is_named(images):
    put(images / "x.json", labelme("polygon", CORNERS))
    put(images / "y.json", '{"shapes": [')
    (lost,) = read(images, masks="auto").excluded
    assert lost.id == "y.png" and lost.reason.startswith("its mask cannot be used")
    with pytest.raises(FoldwiseError, match="labelme, COCO"):
        read(images, boxes=put(images.parent / "via.json", {"x.png1": {"regions": []}}))


@pytest.mark.parametrize(
    "row",
    [
        PERCENT | {"rotation": 0, "original_width": WIDTH, "original_height": HEIGHT},
        {
            "x": 60,
            "y": 20,
            "width": 50 / 3,
            "height": 40,
            "rotation": 90,
            "original_width": 300,
            "original_height": 200,
        },
        {f"{name} (%)": it for name, it in PERCENT.items()},
        {"x_center": 140 / 300, "y_center": 0.325, "w": 80 / 300, "h": 0.25},
        {"xmin": 200, "ymin": 80, "xmax": 360, "ymax": 180, "width": 600, "height": 400},
        {"xmin": 100, "ymin": 40, "xmax": 180, "ymax": 90, "width": 80, "height": 50},
        {"bbox_x": 100, "bbox_y": 40, "bbox_width": 80, "bbox_height": 50, "width": 300, "height": 200},
    ],
)
def test_a_table_of_boxes_in_any_unit(row, images):
    pd.DataFrame([{"file": "x.png", **row}]).to_csv(table := images.parent / "boxes.csv", index=False)
    np.testing.assert_array_equal(marked(read(images, boxes=table)), SQUARE)


def test_boxes_that_may_be_percentages_are_asked_about(images):
    table = put(images.parent / "boxes.csv", "file,x,y,w,h\nx.png,33.4,20,26.6,25")
    with pytest.raises(FoldwiseError, match='"x %" or "x px"'):
        read(images, boxes=table)
    put(table, table.read_text().replace(",x,", ",x px,"))
    assert read(images, boxes=table).held[0][0].region.boxes == (((20, 45), (33, 60)),)


def test_a_row_of_totals_and_decimal_commas_change_no_box(images):
    rows = "x.png;33,334;20;26,666;25,000;300;200\ny.png;1,5;2;3;4;300;200\nTotal;534;22;29;29;600;400"
    table = put(images.parent / "boxes.csv", f"file;x;y;width;height;original_width;original_height\n{rows}")
    np.testing.assert_array_equal(marked(read(images, boxes=table)), SQUARE)


def test_labelmes_background_is_a_hole_and_a_closed_line_an_outline(images):
    content = labelme("linestrip", [*CORNERS, CORNERS[0]])
    for name, points in {"_background_": [[110, 50], [120, 60]], "__ignore__": [[0, 0], [9, 9]]}.items():
        content["shapes"].append({"label": name, "shape_type": "rectangle", "points": points})
    put(images / "x.json", content)
    expected = SQUARE.copy()
    expected[50:60, 110:120] = False
    np.testing.assert_array_equal(marked(read(images, masks="auto")), expected)


def test_annotations_in_another_encoding_are_named_as_the_cause(images):
    (images / "x.json").write_bytes(json.dumps(labelme("polygon", CORNERS)).replace("cyst", "结节").encode("gbk"))
    with pytest.raises(FoldwiseError, match=r"x\.json: it is not UTF-8"):
        read(images, masks="auto")


def test_boxes_with_no_other_label_are_recommended_as_samples(images):
    for number, name in enumerate("xy"):
        put(images / f"{name}.txt", f"{number} 0.5 0.5 0.2 0.2")
    with pytest.raises(FoldwiseError, match="--boxes auto --label label"):
        foldwise.inspect(images)
