"""From the files that a person dropped to a data set that a model can answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from werkzeug.sansio.multipart import Data, Epilogue, Field, File, MultipartDecoder, NeedData
from werkzeug.security import safe_join

from foldwise.app.guards import MOST_MESSAGE_BYTES, MOST_UPLOAD_FILES
from foldwise.data import formats, read_dataset
from foldwise.data.dataset import Dataset, Member
from foldwise.data.layout import AUTO, FOLDER, Layout
from foldwise.data.losses import require_samples
from foldwise.data.names import printable, quoted
from foldwise.data.reading import find_samples
from foldwise.data.sample import decoding
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.models.model import Model
from foldwise.options.data import DataOptions
from foldwise.words import tr

MOST_SAMPLES, MOST_NAMED = 20, 4
ONE_CASE = "case"
AS_THEY_LIE = DataOptions(ignore_split=True)


def receive(body: IO[bytes], boundary: str, folder: Path) -> dict[str, str]:
    """Save a form's files under their own names, which pair an image with its mask, and return its other fields.

    Werkzeug's own parser would hold a file open for each slice of a series.
    """
    decoder = MultipartDecoder(boundary.encode(), max_parts=MOST_UPLOAD_FILES)
    fields: dict[str, bytes] = {}
    paths: list[Path] = []
    part: Field | File | None = None
    for event in _events(body, decoder):
        if isinstance(event, Field | File):
            part = event
            if isinstance(part, File):
                paths.append(_create(folder, part.filename))
        elif isinstance(part, File):
            with paths[-1].open("ab") as file:
                file.write(event.data)
        elif part:
            fields[part.name] = (fields.get(part.name, b"") + event.data)[:MOST_MESSAGE_BYTES]
    if not paths:
        raise FoldwiseError(tr("No file was dropped."))
    for path in paths:
        if any(folder.resolve() not in it.resolve().parents for it in _companions(path)):
            raise FoldwiseError(
                tr("{name} takes its values from a file that was not dropped. Drop both.", name=quoted(path.name))
            )
    return {name: it.decode(errors="replace") for name, it in fields.items()}


def is_one_case(layout: Layout) -> bool:
    """Files that only a table could tell apart are one case."""
    return layout.has_cases and not (layout.case_pattern or layout.cases_are_folders)


def read_dropped(model: Model, folder: Path) -> Dataset:
    layout = _without_a_table(model.layout)
    images = read_dataset(folder, AS_THEY_LIE, labelled=False, kind=model.preprocessing.kind, layout=layout)
    require_samples(images)
    return images


def remarks_on(model: Model, folder: Path) -> dict[str, str]:
    """What reading had to correct or assume, by the image's id."""
    reading, _ = find_samples(folder, AS_THEY_LIE, model.preprocessing.kind, _without_a_table(model.layout))
    return {it.id: it.remark for it in reading.usable if it.remark}


def as_dropped(name: str) -> str:
    return printable(name.removeprefix(f"{ONE_CASE}/"))


def names_of(members: Sequence[Member]) -> str:
    """So that the person sees which files were taken together."""
    names = [as_dropped(it.id) for it in members]
    return ", ".join(names[:MOST_NAMED]) + f" … ({len(names):,})" * (len(names) > MOST_NAMED)


def without_flags(message: str) -> str:
    """The app has none, so advice that names one is left out. Names in quotes are the user's, and stay."""
    flag = r'(?<![\w"-])--[a-z]'
    message = re.sub(rf"{flag}[a-z-]*: ", "", message)
    return re.sub(rf" \([^()]*{flag}[^()]*\)|(, or|;) [^.;]*{flag}[^.]*|(?<=\.) [^.]*{flag}[^.]*\.", "", message)


def _events(body: IO[bytes], decoder: MultipartDecoder) -> Iterator[Field | File | Data]:
    try:
        while not isinstance(event := decoder.next_event(), Epilogue):
            if isinstance(event, NeedData):
                decoder.receive_data(body.read(2**18) or None)
            elif isinstance(event, Field | File | Data):
                yield event
    except ValueError:
        raise FoldwiseError(tr("The files did not arrive whole. Drop them again.")) from None


def _create(folder: Path, name: str) -> Path:
    if (inside := safe_join(str(folder), name)) is None or printable(name) != name or not name:
        raise FoldwiseError(tr("{name} is no name for a dropped file. Rename it.", name=quoted(name)))
    try:
        (path := Path(inside)).parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
    except OSError as error:
        raise FoldwiseError(tr("{name} cannot be taken: {cause}.", name=quoted(name), cause=error.strerror)) from error
    return path


def _without_a_table(layout: Layout) -> Layout:
    plain = replace(layout, view_columns=(), masks=layout.masks and AUTO, clinical=())
    if is_one_case(layout):
        return replace(plain, case=None, case_pattern=f"^{ONE_CASE}(?=/)")
    return replace(plain, case=FOLDER) if layout.has_cases and not layout.case_pattern else plain


def _companions(path: Path) -> tuple[Path, ...]:
    """A detached header can name any file on this machine as its data."""
    with suppress(UnreadableSample), decoding("image"):
        if (module := formats.format_of(path)) not in (None, "dicom"):
            return formats.open_file(str(module), path).companions
    return ()
