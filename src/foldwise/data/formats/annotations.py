"""What annotation tools save: labelme, COCO, Label Studio, Pascal VOC and YOLO."""

import base64
import io
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.sample import decoding
from foldwise.data.scan import MAX_TABLE_BYTES, check_shape, check_unpacked
from foldwise.errors import UnreadableSample
from foldwise.names import tidy

ANNOTATION_FILES = (".json", ".xml", ".txt")
# Where one set was saved in several, the first tells most.
TOOLS = ("labelme", "COCO", "Label Studio", "Pascal VOC", "YOLO")
CORNERS_OF_A_CIRCLE = 72

Polygon = tuple[tuple[float, float], ...]  # of (x, y), where (0, 0) is the picture's top left corner


@dataclass(frozen=True)
class AnnotatedShape:
    name: str
    box: Polygon  # its corners, or any points that reach as far
    polygons: tuple[Polygon, ...] = ()  # none for a mere box
    bitmap: Callable[[tuple[int, ...]], Array] | None = None  # from the picture's height and width
    holes: tuple[Polygon, ...] = ()

    @property
    def filled(self) -> tuple[Polygon, ...]:
        extent = *np.min(self.box, axis=0).tolist(), *np.max(self.box, axis=0).tolist()
        return self.polygons or (self.box if len(self.box) == 4 else rectangle(*extent),)


@dataclass(frozen=True)
class Annotation:
    """One picture's marks."""

    tool: str
    file: Path
    names: tuple[str, ...]  # what the picture may be called, the surest first
    marks: tuple[AnnotatedShape, ...] = ()
    size: tuple[int, int] | None = None  # the height and width that it was drawn on, if stated
    in_fractions: bool = False  # of the picture's sides
    problem: str | None = None


def read_annotations(path: Path) -> list[Annotation]:
    """None from a file that holds something else. A damaged one stands for the picture of its name."""
    tool, read = {".json": ("labelme", _json), ".xml": ("Pascal VOC", _voc), ".txt": ("YOLO", _yolo)}[
        path.suffix.lower()
    ]
    try:
        with decoding("annotation"):
            check_unpacked(path.stat().st_size, MAX_TABLE_BYTES)
            return list(read(path))
    except UnreadableSample as error:
        return [Annotation(tool, path, (path.stem,), problem=str(error))]


def rectangle(left: float, top: float, right: float, bottom: float) -> Polygon:
    return (left, top), (right, top), (right, bottom), (left, bottom)


def turned(corner: Floats, sides: Floats, degrees: float) -> Polygon:
    """A box, turned clockwise about its top left corner."""
    (left, top), (width, height) = corner.tolist(), sides.tolist()
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return tuple((left + x * cos - y * sin, top + x * sin + y * cos) for x, y in rectangle(0, 0, width, height))


def _points(numbers: Any) -> Polygon:
    return tuple(map(tuple, np.asarray(numbers, dtype=float).reshape(-1, 2).tolist()))


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    size = int(float(height or 0)), int(float(width or 0))
    if min(size) <= 0:
        return None
    check_shape(size)
    return size


def _json(path: Path) -> Iterator[Annotation]:
    try:
        content = json.loads(path.read_bytes())
    except UnicodeError:
        raise UnreadableSample("it is not UTF-8 text, as JSON must be") from None
    if isinstance(content, dict) and "shapes" in content:
        marks: tuple[AnnotatedShape, ...] = ()
        # labelme's own two names: one rubs out what was drawn before it, and the other marks no structure.
        for mark in filter(None, map(_labelme_shape, content["shapes"])):
            if mark.name == "_background_":
                marks = tuple(replace(it, holes=it.holes + mark.filled) for it in marks)
            elif mark.name != "__ignore__":
                marks += (mark,)
        size = _size(content.get("imageHeight"), content.get("imageWidth"))
        # The stated path goes stale when the pair is renamed.
        yield Annotation("labelme", path, (path.stem, content.get("imagePath") or ""), marks, size)
    elif isinstance(content, dict) and {"images", "annotations"} <= set(content):
        yield from _coco(path, content)
    elif isinstance(content, list) and all(
        isinstance(it, dict) and {"data", "annotations"} <= set(it) for it in content
    ):
        yield from (_label_studio(path, task) for task in content)


def _labelme_shape(shape: dict[str, Any]) -> AnnotatedShape | None:
    """Points and lines, such as calipers, enclose nothing, unless a line ends where it began."""
    name, kind, points = tidy(str(shape["label"])), shape.get("shape_type") or "polygon", _points(shape["points"])
    if kind == "mask":
        (left, top), (right, bottom) = np.rint(points).astype(int).tolist()
        return AnnotatedShape(
            name, ((left, top), (right + 1, bottom + 1)), bitmap=partial(_patch, shape["mask"], left, top)
        )
    if kind == "rectangle":
        return AnnotatedShape(name, points)
    if kind == "circle":
        angles = np.linspace(0, 2 * np.pi, CORNERS_OF_A_CIRCLE, endpoint=False)
        points = _points(points[0] + math.dist(*points) * np.column_stack([np.cos(angles), np.sin(angles)]))
    if kind == "linestrip" and math.dist(points[0], points[-1]) < np.ptp(points, axis=0).min() / 4:
        kind = "polygon"
    return None if kind.startswith(("point", "line")) or len(points) < 3 else AnnotatedShape(name, points, (points,))


def _patch(png: str, left: int, top: int, size: tuple[int, ...]) -> Array:
    from PIL import Image

    whole = Image.new("L", (size[1], size[0]))
    with decoding("annotation"), Image.open(io.BytesIO(base64.b64decode(png))) as patch:
        check_shape(patch.size)
        whole.paste(patch.convert("L"), (left, top))
    return np.asarray(whole) > 0


def _coco(path: Path, content: dict[str, Any]) -> Iterator[Annotation]:
    names = {it["id"]: tidy(str(it["name"])) for it in content.get("categories") or ()}
    marks: dict[str, list[AnnotatedShape]] = defaultdict(list)
    for item in content["annotations"]:
        outline, bitmap = item.get("segmentation") or [], None
        polygons: tuple[Polygon, ...] = ()
        if isinstance(outline, dict):
            bitmap = partial(_run_lengths, outline["counts"], tuple(outline["size"]))
        else:
            polygons = tuple(_points(it) for it in (outline if np.ndim(outline[:1]) > 1 else [outline]) if len(it) >= 6)
        if item.get("bbox"):
            left, top, width, height = map(float, item["bbox"][:4])
            box: Polygon = rectangle(left, top, left + width, top + height)
        elif bitmap:
            rows, columns = np.nonzero(bitmap(()))
            box = rectangle(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if len(rows) else ()
        else:
            box = sum(polygons, ())
        name = names.get(item.get("category_id"), str(item.get("category_id", 1)))
        marks[str(item["image_id"])] += [AnnotatedShape(name, box, polygons, bitmap)] * bool(box)
    for image in content["images"]:
        size = _size(image.get("height"), image.get("width"))
        yield Annotation("COCO", path, (image["file_name"],), tuple(marks[str(image["id"])]), size)


def _run_lengths(counts: str | list[int], size: tuple[int, int], _: tuple[int, ...]) -> Array:
    """Runs of background and of the structure in turn, down each column.

    As text, a run is a signed number in characters of five bits, the lowest first, where a sixth bit says that more
    follow. From the fourth on it is the difference from the run two before.
    """
    check_shape(size)
    runs: list[int] = [] if isinstance(counts, str) else counts
    number = shift = 0
    for code in (ord(it) - 48 for it in counts) if isinstance(counts, str) else ():
        number, shift = number + ((code & 31) << shift), shift + 5
        if code < 32:
            runs.append(number - ((code >> 4) << shift) + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    if min(runs, default=0) < 0 or sum(runs) != size[0] * size[1]:
        raise UnreadableSample("its run lengths do not add up to the picture")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size, order="F")


def _label_studio(path: Path, task: dict[str, Any]) -> Annotation:
    """Places are percentages. Of several people's annotations, the last that was not skipped counts."""
    names = tuple(it for it in (task.get("file_upload"), *task["data"].values()) if isinstance(it, str))
    done = [it["result"] for it in task["annotations"] if not it.get("was_cancelled")]
    marks, size, problem = [], None, None
    for result in (it for it in (done[-1] if done else ()) if "original_width" in it):
        value, size = result["value"], _size(result["original_height"], result["original_width"])
        scale = np.array([result["original_width"], result["original_height"]]) / 100
        name = tidy("".join(value.get(result["type"], ())[:1])) or "1"
        if result["type"].startswith("polygon"):
            marks.append(AnnotatedShape(name, points := _points(value["points"] * scale), (points,)))
        elif result["type"].startswith("rectangle"):
            corner, sides = scale * [value["x"], value["y"]], scale * [value["width"], value["height"]]
            marks.append(AnnotatedShape(name, turned(corner, sides, value.get("rotation") or 0)))
        elif result["type"].startswith(("brush", "ellipse")):
            problem = "Label Studio's brush strokes and ellipses are not read; export them as PNG or COCO"
    return Annotation("Label Studio", path, names, tuple(marks), size, problem=problem)


def _voc(path: Path) -> Iterator[Annotation]:
    root = ElementTree.fromstring(path.read_bytes())
    if root.tag != "annotation":
        return
    marks = []
    for item in root.findall("object[bndbox]"):
        # Pixels count from 1, and the last one is inside the box.
        left, top, right, bottom = (float(item.findtext(f"bndbox/{it}", "")) for it in ("xmin", "ymin", "xmax", "ymax"))
        corners = [float(it.text or "") for it in item.findall("polygon/*") if it.tag[0] in "xy"]
        polygons = (_points(corners),) if len(corners) >= 6 else ()
        marks.append(
            AnnotatedShape(tidy(item.findtext("name", "1")), rectangle(left - 1, top - 1, right, bottom), polygons)
        )
    size = _size(root.findtext("size/height"), root.findtext("size/width"))
    yield Annotation("Pascal VOC", path, (path.stem, root.findtext("filename", "")), tuple(marks), size)


def _yolo(path: Path) -> Iterator[Annotation]:
    """A line is a class, then a box's centre and sides or a polygon's corners, and perhaps a confidence."""
    try:
        rows = [[float(it) for it in line.split()] for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except ValueError:
        return
    if any(len(it) < 5 or it[0] % 1 for it in rows):
        return
    if any(max(it[1:5]) > 1.5 for it in rows):
        raise UnreadableSample("YOLO's numbers are fractions of the picture, and these are larger")
    names, has_keypoints = _yolo_project(path.absolute().parent)
    marks = []
    for number, *numbers in rows:
        name = names.get(int(number), str(int(number)))
        if len(numbers) < 6 or has_keypoints or max(numbers) > 1.5:
            x, y, width, height = numbers[:4]
            marks.append(AnnotatedShape(name, rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
        else:
            marks.append(AnnotatedShape(name, points := _points(numbers[: len(numbers) // 2 * 2]), (points,)))
    yield Annotation("YOLO", path, (path.stem,), tuple(marks), in_fractions=True)


def _yolo_project(folder: Path) -> tuple[dict[int, str], bool]:
    """The classes' names, and whether boxes are followed by keypoints."""
    for near in (folder, *folder.parents[:2]):
        for path in _settings_in(near, near.stat().st_mtime_ns):
            with suppress(Exception):  # any file may be called so
                if found := _yolo_settings(path, path.stat().st_mtime_ns):
                    return found
    return {}, False


@lru_cache(8)
def _settings_in(folder: Path, _modified: int) -> list[Path]:
    return [it for pattern in ("*.yaml", "*.yml", "classes.txt", "*.names") for it in sorted(folder.glob(pattern))]


@lru_cache(8)
def _yolo_settings(path: Path, _modified: int) -> tuple[dict[int, str], bool] | None:
    import yaml

    text = path.read_text("utf-8-sig")
    settings = yaml.safe_load(text) if path.suffix in (".yaml", ".yml") else {"names": text.splitlines()}
    names = settings.get("names") or {}
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return ({int(at): tidy(str(it)) for at, it in pairs}, "kpt_shape" in settings) if names else None
