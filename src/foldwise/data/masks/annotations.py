"""Pairing pictures with what an annotation tool saved of them."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.formats import walk
from foldwise.data.formats.annotations import ANNOTATION_FILES, TOOLS, Annotation, Polygon, read_annotations
from foldwise.data.layout import AUTO
from foldwise.data.masks.files import Drawing, MaskFiles, Shape
from foldwise.data.masks.recognition import name_of, refuse_shared
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.matching import Likeness, Matcher
from foldwise.data.tables.merging import Given
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.names import folded, listed, part_named, printable, quoted, stem
from foldwise.words import counted, later

KNOWN = "labelme, COCO, Label Studio, Pascal VOC and YOLO"


def annotation_files(reading: Reading, asked: str | Path) -> list[Path]:
    """Those among the images, in a folder, or the one that is named."""
    path = Path(asked).expanduser()
    if str(asked) == AUTO or not path.exists():
        files = reading.other_files
    else:
        files = [it for files in walk(path) for it in files] if path.is_dir() else [path]
    return [it for it in files if it.suffix.lower() in ANNOTATION_FILES]


def annotated(reading: Reading, files: list[Path]) -> dict[int, Annotation]:
    """By the sample's position, and all from the one tool that covers the most samples."""
    by_tool = defaultdict(list)
    for annotation in (it for path in files for it in read_annotations(path)):
        by_tool[annotation.tool].append(annotation)
    found = [_paired(reading, by_tool[it]) for it in TOOLS if it in by_tool]
    if (best := max(found, key=_marked, default={})) and _marked(best):
        return _one_each(reading, best)
    return {}


def _marked(paired: dict[int, list[Annotation]]) -> int:
    return sum(any(it.marks for it in own) for own in paired.values())


def _paired(reading: Reading, annotations: list[Annotation]) -> dict[int, list[Annotation]]:
    """Names repeat in train/ and val/, so an annotation's folders and its file's name must fit the picture's."""
    samples, matcher = reading.samples, Matcher(reading.samples, reading.folder_name)
    by_name = defaultdict(list)
    for at, sample in enumerate(samples):
        by_name[name_of(sample)].append(at)
    places = [_place([reading.folder_name, *it.folders]) for it in samples]
    everywhere = frozenset.intersection(*places)
    telling = frozenset.union(*places) - everywhere
    found: dict[int, list[tuple[int, Annotation]]] = defaultdict(list)
    for annotation in annotations:
        for name in filter(None, annotation.names):
            *folders, last = re.split(r"[/\\]", name)
            if not (fitting := by_name.get(folded(stem(last)), [])):
                match = matcher.match_column([name]).get(name)
                fitting = list(match.samples) if match and match.likeness > Likeness.CASE else []
            if not fitting:
                continue
            own = _place([*_folders(annotation.file, reading.root), part_named(annotation.file.stem) or "", *folders])
            for at in (it for it in fitting if own & telling <= places[it]):
                found[at].append((len(own & places[at]), annotation))
            break
    return {at: [it for fit, it in own if fit == max(fit for fit, _ in own)] for at, own in found.items()}


def _place(folders: list[str]) -> frozenset[str]:
    return frozenset(part_named(it) or folded(it) for it in folders)


def _folders(file: Path, root: Path | None) -> list[str]:
    """Below the folder that it shares with the data."""
    folders, others = file.absolute().parent.parts, root.parts if root else ()
    return [it for at, it in enumerate(folders) if folders[: at + 1] != others[: at + 1]]


def _one_each(reading: Reading, paired: dict[int, list[Annotation]]) -> dict[int, Annotation]:
    takers = defaultdict(list)
    for at, own in paired.items():
        takers[id(own[0])].append(reading.samples[at].id)
        if len({(it.size, tuple(mark.box for mark in it.marks)) for it in own}) > 1:
            raise FoldwiseError(
                f"{listed((it.file.as_posix() for it in own), 3)} each annotate {quoted(reading.samples[at].id)}, and "
                "differ. Name the one file or folder to use."
            )
    refuse_shared(takers.values(), "annotation")
    return {at: own[0] for at, own in paired.items()}


def require_annotated(reading: Reading, asked: str | Path, option: str) -> dict[int, Annotation]:
    files = annotation_files(reading, asked)
    if found := annotated(reading, files):
        tool = next(iter(found.values())).tool
        reading.notes.append(
            later("Read {tool} annotations for {samples}.", tool=tool, samples=counted(len(found), "sample"))
        )
        return found
    read = [it for path in files[:20] for it in read_annotations(path)]
    cause = f"it holds no annotations that foldwise reads, which are {KNOWN}. Export them as one of these"
    if not any(it.marks for it in read) and (damage := first_problem(files)):
        cause = damage
    elif marked := next((it for it in read if it.marks), None):
        cause = (
            f"its annotations are of {quoted(marked.names[0])} and the like, and the pictures are named like "
            f"{quoted(reading.samples[0].id)}. Check that they belong together"
        )
    elif read:
        cause = "nothing is marked in it but points and lines. Outline the regions, or draw boxes"
    raise FoldwiseError(f"--{option} {printable(asked)}: {cause}.")


def first_problem(files: list[Path]) -> str | None:
    broken = (it for path in files[:20] for it in read_annotations(path) if it.problem)
    return next((f"{printable(it.file.name)}: {it.problem}. Export it again" for it in broken), None)


def _holds_annotations(path: Path, option: str) -> bool:
    if str(path) == AUTO:
        return True
    if not path.exists():
        raise FoldwiseError(f"{printable(path)}: there is no such table. Check the path after --{option}.")
    # A .txt may as well be a table.
    return (
        path.is_dir()
        or path.suffix.lower() in (".json", ".xml")
        or bool(path.suffix == ".txt" and read_annotations(path))
    )


def give_drawings(reading: Reading, asked: str | Path) -> None:
    for at, annotation in require_annotated(reading, asked, "masks").items():
        if problem := _problem(sample := reading.samples[at], annotation):
            sample.exclude(f"its mask cannot be used: {problem}")
        elif sample.source and annotation.marks:
            header = sample.source.header
            sample.region = MaskFiles(header, (("", _drawing(annotation, annotation.size or header.shape)),))


def _drawing(annotation: Annotation, size: tuple[int, ...]) -> Drawing:
    """A box is filled."""
    shapes = []
    scale = size[::-1] if annotation.in_fractions else (1, 1)
    for mark in annotation.marks:
        if mark.bitmap:
            shapes.append(Shape(mark.name, bitmap=partial(mark.bitmap, size)))
            continue
        for polygon in mark.filled:
            shapes.append(Shape(mark.name, tuple((x * scale[0], y * scale[1]) for x, y in polygon), holes=mark.holes))
    content = [(it.name, it.box, it.polygons, getattr(it.bitmap, "args", None), *it.holes) for it in annotation.marks]
    return Drawing(tuple(shapes), size, key_of(content, annotation.in_fractions))


def as_table(reading: Reading, asked: Given, option: str) -> Given:
    """Annotations become a row for each box, in pixels of the picture that it was drawn on. A table stays as it is."""
    if not isinstance(asked, Path) or not _holds_annotations(asked, option):
        return asked
    rows = []
    for at, annotation in sorted(require_annotated(reading, asked, option).items()):
        sample = reading.samples[at]
        if problem := _problem(sample, annotation):
            sample.exclude(f"its box cannot be used: {problem}")
        elif sample.source:
            height, width = annotation.size or sample.source.header.shape
            scale = (width, height) * 2 if annotation.in_fractions else 1
            for mark in annotation.marks:
                # Six decimals of a fraction must not tip a side into the next pixel.
                numbers = *(_extent(mark.box) * scale).round(2).tolist(), width, height
                rows.append((sample.id, mark.name, *(f"{it:.2f}" for it in numbers)))
    headings = "file", "label", "xmin_px", "ymin_px", "xmax_px", "ymax_px", "image_width", "image_height"
    columns = {name: [row[at] for row in rows] for at, name in enumerate(headings)}
    return TextTable(printable(asked), columns, list(range(len(rows))))


def _problem(image: Sample, annotation: Annotation) -> str | None:
    is_volume = image.source and image.source.header.kind == "volume"
    return annotation.problem or (f"{annotation.tool} marks pictures, and this is a volume" if is_volume else None)


def _extent(points: Polygon) -> Floats:
    return np.concatenate([np.min(points, axis=0), np.max(points, axis=0)]).astype(float)
