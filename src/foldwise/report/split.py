"""The files of a split's output folder, and the split as folders/PART/CLASS/FILE."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import tifffile
from PIL import Image

from foldwise.checks.duplicates import Joining
from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, grouping_warning
from foldwise.data.formats.stored import StoredFile
from foldwise.data.scan import Scan, Source
from foldwise.display.blocks import Block, Page, Section, Text
from foldwise.display.page import write_page
from foldwise.errors import LONGEST_PATH, WINDOWS, FoldwiseError
from foldwise.evaluation.splitting import leaks_in_given_split
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.jobs.files import write_csv, write_json
from foldwise.jobs.progress import progress
from foldwise.names import EXTENSION, safe_names, stem
from foldwise.options.verbs import Split
from foldwise.report.answer_tables import excluded_table
from foldwise.report.outputs import data_summary, duplicates_table, folds_table
from foldwise.report.result import Plan
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section, missing_classes
from foldwise.splitters.folds import Folds
from foldwise.splitters.registry import balanced_columns
from foldwise.words import listed, paragraph, tr, translated

LONGEST_CLASS_AND_NAME = 150  # so that the folders can still be copied to a deeper place, or from Linux to Windows
SHORTEST_CLASS_AND_NAME = 16
ENDING = len("-99999.ome.tif")  # the most that follows a shortened name


def write_folders(dataset: Dataset, folds: Folds, out: Path) -> list[str]:
    """Returns each sample's new path, relative to `out`."""
    parts = {name: name if folds.is_holdout else f"fold-{name}" for name in folds.order}
    room = _room(out / "folders" / max(parts.values(), key=len))
    # A class keeps its start, and so its place in the alphabet. A file keeps its end, where its number usually is.
    starts = (it.encode(errors="replace")[: room // 2].decode(errors="ignore") for it in dataset.classes)
    classes = dict(zip(dataset.classes, safe_names(starts), strict=True))
    if dataset.classes != dataset.target.names:  # a rarest finding, or a range of values, would pass for the label
        classes = dict.fromkeys(classes, "")
    names = safe_names(map(stem, dataset.ids), room - max(map(len, classes.values())))
    # Trainers number the classes by their folders, so a missing folder would quietly shift the labels.
    for part in parts.values():
        for name in set(classes.values()):
            (out / "folders" / part / name).mkdir(parents=True)
    files = Counter(it.path for it in dataset.sources if isinstance(it, StoredFile))
    samples = zip(dataset.sources, folds.names, np.array(dataset.classes)[dataset.codes()], names, strict=True)
    paths = []
    with progress("Writing folders", len(dataset)) as advance:
        for source, fold, label, name in samples:
            written = _write(source, files, out / "folders" / parts[fold] / classes[label] / name)
            paths.append(written.relative_to(out).as_posix())
            advance(1)
    return paths


def _room(part: Path) -> int:
    """The characters that a class's name and a file's name may take between them, inside the folder `part`."""
    used = len(str(part.absolute()).encode("utf-16-le", errors="replace")) // 2
    room = LONGEST_PATH - used - len("//_") - ENDING
    if room < SHORTEST_CLASS_AND_NAME and WINDOWS:
        raise FoldwiseError("--out lies too deep for Windows' limit of 260 characters a path. Choose a shorter one.")
    return min(max(room, SHORTEST_CLASS_AND_NAME), LONGEST_CLASS_AND_NAME)


def _write(source: Source, files: Counter[Path], target: Path) -> Path:
    # DICOM is never copied, since its headers name the patient.
    if isinstance(source, StoredFile) and "DICOM" not in source.header.file_type:
        extension = EXTENSION.search(source.path.name)
        if extension and files[source.path] == 1 and not source.companions:
            # A copy, not a link: a trainer that rewrites a file must not reach the original.
            return Path(shutil.copyfile(source.path, f"{target}{extension[0]}"))
    return _write_decoded(source.load(), target)


def _write_decoded(scan: Scan, target: Path) -> Path:
    values = scan.values
    is_volume = scan.header.kind == "volume"
    if values.ndim == 4 if is_volume else values.shape[-1] not in (1, 3):
        return _write_channels(scan, Path(f"{target}.ome.tif"))
    if is_volume:
        # Our volumes run [z, y, x] towards the head, the back and the left; NIfTI's x and y point the other way.
        deep, high, wide = scan.header.spacing or (1, 1, 1)
        path = Path(f"{target}.nii.gz")
        voxels = values.T if values.dtype in (np.uint8, np.int16, np.uint16) else values.T.astype(np.float32)
        nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-wide, -high, deep, 1])), path)
        return path
    values = values[..., 0] if values.shape[-1] == 1 else values
    if values.dtype == np.uint8:
        Image.fromarray(values).save(path := Path(f"{target}.png"))
    else:
        tifffile.imwrite(path := Path(f"{target}.tif"), values, photometric="rgb" if values.ndim == 3 else "minisblack")
    return path


def _write_channels(scan: Scan, path: Path) -> Path:
    """In other formats, a second or fourth channel would be taken for transparency."""
    axes = "ZYX"[-len(scan.header.shape) :]
    metadata: dict[str, str | float] = {"axes": f"{axes[:-2]}CYX"}
    for axis, step in zip(axes, scan.header.spacing or (), strict=False):
        metadata |= {f"PhysicalSize{axis}": float(step), f"PhysicalSize{axis}Unit": "mm"}
    tifffile.imwrite(path, np.moveaxis(scan.values, -1, -3), photometric="minisblack", metadata=metadata, ome=True)
    return path


def write_split(embedded: EmbeddedDataset, folds: Folds, request: Split, folder: Path) -> None:
    dataset, units, plan = embedded.dataset, embedded.units, Plan.of(embedded, request, folds)
    table = folds_table(dataset, folds, units)
    if request.folders:
        images, rows = dataset.by_image()
        table["path"] = write_folders(images, replace(folds, names=folds.names[rows]), folder)
    write_json(folder / "plan.json", plan.to_json())
    write_csv(folder / "folds.csv", table)
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    write_csv(folder / "duplicates.csv", duplicates_table(dataset, embedded.duplicates))

    sizes = {name: int((folds.names == name).sum()) for name in folds.order}
    outcome = _outcome(embedded, folds, sizes)
    leaks = leaks_in_given_split(embedded) if folds.method == "given" else ()
    warnings = [line for line in (grouping_warning(dataset), *leaks) if line]
    verdict: list[Block] = [*(Text(line, "warning") for line in warnings), Text(outcome, "lead")]
    sections = [
        Section(tr("Verdict"), verdict),
        folds_section(dataset, folds, units, embedded.embedding.features, balanced_columns(request)),
        data_section(dataset),
        plan_section(plan),
    ]
    write_page(Page(tr("Split"), data_line(dataset), sections), folder, pictures=request.pictures)
    said = [*warnings, data_line(dataset), outcome, *folds.notes, *missing_classes(dataset, folds)[:3]]
    lines = list(map(translated, said))
    write_json(folder / "summary.json", data_summary("split", dataset, units, lines) | {"folds": sizes})


def _outcome(embedded: EmbeddedDataset, folds: Folds, sizes: dict[str, int]) -> str:
    if folds.is_holdout or folds.titles:
        told = listed(f"{folds.titles.get(name) or tr(name)} {size:,}" for name, size in sizes.items())
    else:
        told = tr(
            "{count} folds of {sizes} samples", count=len(sizes), sizes=listed(f"{it:,}" for it in sizes.values())
        )
    if folds.method == "given":
        return tr("Your own split was kept: {sizes}.", sizes=told)
    split = tr("Split by {splitter}: {sizes}.", splitter=folds.method, sizes=told)
    joining = Joining.of(embedded.dataset, embedded.duplicates, embedded.units)
    return paragraph([split, joining.sentence, tr("Each of these is kept whole.")])
