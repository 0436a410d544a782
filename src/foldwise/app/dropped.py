"""From the files that a person dropped to a data set that a model can answer."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import pandas as pd
from werkzeug.security import safe_join

from foldwise.data import formats, read_dataset
from foldwise.data.dataset import Dataset, Member
from foldwise.data.layout import AUTO, FOLDER, Layout
from foldwise.data.losses import require_samples
from foldwise.data.names import quoted
from foldwise.data.sample import decoding
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.models.model import Model
from foldwise.options.data import DataOptions

MOST_SAMPLES, MOST_NAMED = 20, 4
ONE_CASE = "case"
Upload = tuple[str, IO[bytes]]


def read_dropped(files: list[Upload], cells: dict[str, str], model: Model, folder: Path) -> Dataset:
    """`cells` are the clinical columns. Files that only a table could tell apart are one case."""
    layout = model.layout
    if not files:
        raise FoldwiseError("No file was dropped.")
    if layout.boxes:
        raise FoldwiseError("This model looks at boxes, which come in a table. Use foldwise predict with --boxes.")
    is_one_case = layout.has_cases and not (layout.case_pattern or layout.cases_are_folders)
    _save(files, folder / ONE_CASE if is_one_case else folder)
    images = read_dataset(
        folder,
        DataOptions(ignore_split=True),
        labelled=False,
        kind=model.preprocessing.kind,
        layout=_without_a_table(layout, is_one_case),
    )
    require_samples(images)
    if (count := len(images.by_case())) > MOST_SAMPLES:
        raise FoldwiseError(f"These are {count:,} samples. Drop up to {MOST_SAMPLES}, or use foldwise predict.")
    if not layout.clinical:
        return images
    columns = pd.DataFrame({name: [cells.get(name, "").strip()] * len(images) for name in layout.clinical}, dtype=str)
    return replace(images, columns=columns, layout=replace(images.layout, clinical=layout.clinical))


def names_of(members: Sequence[Member]) -> str:
    """So that the person sees which files were taken together."""
    names = [it.id.removeprefix(f"{ONE_CASE}/") for it in members]
    return ", ".join(names[:MOST_NAMED]) + f" … ({len(names):,})" * (len(names) > MOST_NAMED)


def _without_a_table(layout: Layout, is_one_case: bool) -> Layout:
    plain = replace(layout, view_columns=(), masks=layout.masks and AUTO, clinical=())
    if is_one_case:
        return replace(plain, case=None, case_pattern=f"^{ONE_CASE}(?=/)")
    return replace(plain, case=FOLDER) if layout.has_cases and not layout.case_pattern else plain


def _save(files: list[Upload], folder: Path) -> None:
    """Under their own names, which pair an image with its mask and tell a case's views."""
    paths = []
    for name, content in files:
        if (inside := safe_join(str(folder), name)) is None or not name.isprintable() or not name:
            raise FoldwiseError(f"{quoted(name)} is no name for a dropped file. Rename it.")
        paths.append(Path(inside))
        try:
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            with paths[-1].open("xb") as file:
                shutil.copyfileobj(content, file)
        except OSError as error:
            raise FoldwiseError(f"{quoted(name)} cannot be taken: {error.strerror}.") from error
    for path in paths:
        if any(folder.resolve() not in it.resolve().parents for it in _companions(path)):
            raise FoldwiseError(f"{quoted(path.name)} takes its values from a file that was not dropped. Drop both.")


def _companions(path: Path) -> tuple[Path, ...]:
    """A detached header can name any file on this machine as its data."""
    with suppress(UnreadableSample), decoding("image"):
        if (module := formats.format_of(path)) not in (None, "dicom"):
            return formats.open_file(str(module), path).companions
    return ()
