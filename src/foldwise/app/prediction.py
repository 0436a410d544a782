"""The model's answer for dropped files, which lie in a private folder with their features."""

import base64
import json
import re
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pandas as pd

from foldwise.app.exploring import Explorer
from foldwise.app.once import once
from foldwise.app.opened_run import OpenedRun
from foldwise.app.uploads import Scratch, receive
from foldwise.app.viewing import is_oriented, small_picture
from foldwise.arrays import Array, Floats, Pixels
from foldwise.data import conversion_notes, read_dataset
from foldwise.data.columns.inference import as_trained
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import Dataset, Exclusion, Member
from foldwise.data.exclusions import require_samples
from foldwise.data.formats.stored import StoredFile
from foldwise.data.layout import AUTO, FOLDER, Layout
from foldwise.data.masks.files import Drawing, MaskFiles
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.reading.pipeline import find_samples
from foldwise.embeddings.blocks import MAIN
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.jobs.cache import features_kept_in
from foldwise.models.model import Model, inputs_of
from foldwise.models.outlining.answers import outline_images, worded_outline
from foldwise.names import printable
from foldwise.options.data import DataOptions
from foldwise.report.case_answers import Leads, leads_of, to_explain
from foldwise.report.causes import plain_cause
from foldwise.report.clinician_page import guide_to, lacks, outline_pictures, warnings_on
from foldwise.report.heat_maps import jpeg, overlay
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import WordedAnswer
from foldwise.words import language, tr, translated

HEIGHT = 448
MOST_LEFT_OUT = 10

MOST_SAMPLES, MOST_NAMED = 20, 4
ONE_CASE = "case"
AS_THEY_LIE = DataOptions(ignore_split=True)


@dataclass(frozen=True)
class Answered:
    cases: Dataset
    answers: Predictions
    leads: Leads | None
    readings: list[WordedAnswer]
    said: dict[str, Any]
    outlines: list[LearntMask]


class DroppedFiles:
    def __init__(self, run: OpenedRun, explorer: Explorer, scratch: Scratch) -> None:
        self._run, self._explorer, self._scratch = run, explorer, scratch
        self._one_at_a_time = threading.Lock()
        self.prepare = once(self._prepare)

    def answer(self, body: IO[bytes], boundary: str) -> Generator[dict[str, Any], None, None]:
        """The answers first, and then each one's heat maps, which take longer.

        The form's field `case` asks for that case alone, with the clinical values in `values`. With `marked`, the
        drop is refused unless more images than that have a mask.
        """
        model = self._run.model()
        if model.layout.boxes:
            raise FoldwiseError(
                tr("This model looks at boxes, which come in a table. Use the command foldwise predict.")
            )
        with self._scratch.folder() as folder:
            root = folder / "scan"  # the name of a series whose slices were dropped loose
            inside = root / ONE_CASE if is_one_case(model.layout) else root
            asked = receive(body, boundary, inside)
            images = self._read(root, asked)
            with self._one_at_a_time, features_kept_in(folder), _reworded(root):
                answered = self._answers(images, root)
            yield answered.said
            for row in range(len(answered.cases)):
                maps = []
                # The files are gone if the app is stopping.
                with self._one_at_a_time, suppress(UnreadableSample), features_kept_in(folder):
                    maps = list(self._heat_maps(answered, row))
                yield {"row": row, "heat_maps": maps}

    def _prepare(self) -> dict[str, Any]:
        """A backbone's first answer takes seconds, which can pass while the person looks for a file."""
        model = self._run.model()
        plan, layout = model.backbone.preprocessing, model.layout
        with self._one_at_a_time:
            model.backbone.features(np.zeros((1, plan.views, *plan.size, plan.channels), np.uint8))
        columns = model.reader.columns if model.reader else ()
        form = list(map(_entry, columns))
        return {
            "cases": layout.has_cases,
            "views": layout.views,
            "masks": bool(layout.masks) and not layout.masks_are_label,
            "form": form,
        }

    def _read(self, root: Path, asked: dict[str, str]) -> Dataset:
        model = self._run.model()
        with _reworded(root):
            images = read_dropped(model, root)
        cases = images.by_case()
        if len(cases) > MOST_SAMPLES:
            said = tr(
                "These are {count:,} samples. Drop up to {most}, or use the command foldwise predict.",
                count=len(cases),
                most=MOST_SAMPLES,
            )
            raise FoldwiseError(said)
        if "marked" in asked and _marked(images) <= int(asked["marked"]):
            raise FoldwiseError(tr("These files add no mask."))
        if "case" in asked:
            images = images.take(np.flatnonzero(np.array(cases.ids)[images.case_of] == asked["case"]))
        if not (model.reader and (names := model.layout.clinical)):
            return images
        values = json.loads(asked.get("values", "{}")) if "case" in asked else {}
        columns = pd.DataFrame({it: [_cell(values.get(it, []))] * len(images) for it in names}, dtype=str)
        with _reworded(root):
            filled = replace(images, columns=columns, layout=replace(images.layout, clinical=names))
            return as_trained(filled, model.reader.columns)

    def _answers(self, images: Dataset, root: Path) -> Answered:
        run, model = self._run, self._run.model()
        conversion_notes(images, model.preprocessing)  # which refuses a scale that it could only guess
        embedded, outlines = model.embed(images), list[LearntMask]()
        inputs = (
            model.reader.inputs(embedded)
            if model.reader
            else inputs_of(embedded.embedding.records, embedded.network_inputs)
        )
        if model.target.is_drawn:
            cases, answers, outlines = outline_images(model, embedded.images)
            read = [worded_outline(model, it) for it in outlines]
        else:
            cases, answers = embedded.images.by_case(), model.answer(inputs)
            read = list(model.target.worded(model.predictor.rule, answers))
        leads, places = leads_of(model, embedded, answers), self._explorer.sketch().place(inputs[MAIN])
        remarks = remarks_on(model, root) if images.notes else {}
        columns = model.reader.columns if model.reader else ()
        shared = [*warnings_on(model, cases, answers), *_left_out(_strays(cases)), *_notes(cases)]
        each = [
            {
                **asdict(replace(reading, outputs={}, bars=[])),
                "bars": [(it.name, float(it.probability)) for it in reading.bars],
                "case": cases.ids[row],
                "id": names_of(cases.members(row)),
                "outline": _origin_of_outlines(cases.members(row), root) if model.layout.has_regions else None,
                "warnings": [
                    *lacks(leads.missing[row] if leads else []),
                    *map(translated, leads.doubts[row] if leads else ()),
                    *self._warnings(cases.take(np.array([row])), remarks),
                    *shared,
                ],
                "used": [(it.title, _as_read(it, cases.columns[it.name].iloc[[row]])) for it in columns],
                "unfamiliar": bool(answers.unfamiliar[row]),
                "driven_by": leads and as_dropped(translated(leads.name(cases.ids[row]))),
                "picture": _inline(jpeg(small_picture(cases.members(row)[0], run))),
                "similar": self._explorer.nearest(places[row], run.trained_on),
            }
            for row, reading in enumerate(read)
        ]
        said = {"answers": each, "marked": _marked(embedded.images), "guide": list(guide_to(model))}
        return Answered(cases, answers, leads, read, said, outlines)

    def _warnings(self, case: Dataset, remarks: dict[str, str]) -> Iterator[str]:
        for member in case.members(0):
            if remark := remarks.get(member.id):
                yield tr("{name} had {remark}.", name=as_dropped(member.id), remark=remark)
        yield from map(translated, conversion_notes(case.by_image()[0], self._run.model().preprocessing))
        yield from _left_out([it for it in case.excluded if _folder(it.id) in _folders(case)])

    def _heat_maps(self, answered: Answered, row: int) -> Iterator[dict[str, Any]]:
        model = self._run.model()
        if answered.outlines:
            bare, lined = outline_pictures(model, answered.cases.sources[row], answered.outlines[row])
            yield {"caption": lined.caption, "plain": _inline(bare.jpeg), "marked": _inline(lined.jpeg)}
            return
        if not (shown := to_explain(model, answered.cases, row, answered.leads)):
            return
        (explainer, item), signs = shown, model.target.evidence(answered.answers)[row]
        pixels, heat = explainer.evidence(item.source, signs)
        for output, caption in answered.readings[row].outputs.items():
            plain, marked = (_inline(jpeg(it)) for it in overlay(pixels, heat[output], HEIGHT))
            found: dict[str, Any] = {"caption": caption, "plain": plain, "marked": marked}
            if explainer.preprocessing.kind == "volume":
                sources = (it.source for it in answered.cases.members(row))
                found["stacks"] = list(_stacks(pixels, heat[output], explainer.preprocessing.planes))
                found["oriented"] = all(map(is_oriented, sources))
            yield found


def _stacks(pixels: Pixels, heat: Floats, planes: tuple[int, ...]) -> Iterator[dict[str, Any]]:
    """The planes that the model saw across each axis, with their evidence, which is on a coarser grid."""
    if pixels.ndim == 5:
        pixels, heat = pixels[:1], heat.sum(axis=0, keepdims=True)
        cut = [[np.moveaxis(it[0][:: -1 if axis else 1], axis, 0) for it in (pixels, heat)] for axis in range(3)]
    else:  # separate channels repeat the planes, after their blend
        ends, heat = np.cumsum(planes), heat.reshape(-1, sum(planes), *heat.shape[1:]).sum(axis=0)
        cut = [[it[end - count : end] for it in (pixels, heat)] for count, end in zip(planes, ends, strict=True)]
    peak = max(float(heat.max()), 1e-12)
    for axis, (values, evidence) in enumerate(cut):
        if len(values):
            evidence = evidence[np.arange(len(values)) * len(evidence) // len(values)]
            yield {"axis": axis, "values": _packed(values), "heat": _packed(255 * (evidence / peak).clip(0, 1))}


def _packed(values: Array) -> dict[str, Any]:
    return {"shape": values.shape, "bytes": base64.b64encode(values.astype(np.uint8).tobytes()).decode()}


def _inline(content: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def _entry(column: Column) -> dict[str, Any]:
    """Grades and categories are ticked. What the model does not name is typed."""
    is_typed = column.kind == "amount" or column.has_others
    return {
        "name": column.name,
        "title": column.title,
        "choices": column.categories,
        "several": column.kind == "category",
        "hint": translated(column.meaning()) if column.kind == "amount" else tr("another value") * is_typed,
    }


def _as_read(column: Column, cell: pd.Series) -> str:
    """What the model made of it, which for "1.2 cm" may be 12. It is empty for a gap."""
    (value,) = column.values(cell)
    return "" if pd.isna(value) else f"{value:.10g}" if isinstance(value, float) else str(value)


def _cell(given: list[str]) -> str:
    return printable("; ".join(filter(None, map(str.strip, given))))


def _marked(images: Dataset) -> int:
    regions = (it.region for row in range(len(images)) for it in images.members(row))
    return sum(it is not None and not isinstance(it, LearntMask) for it in regions)


def _origin_of_outlines(members: Sequence[Member], root: Path) -> str | None:
    """So that the person sees a mask that was paired wrongly, or not at all."""
    regions = [it.region for it in members if it.region]
    files = [file for it in regions if isinstance(it, MaskFiles) for _, file in it.files]
    paths = (it.path.relative_to(root).as_posix() for it in files if isinstance(it, StoredFile))
    names = [as_dropped(it) for it in dict.fromkeys(paths)]
    names += [tr("the annotations")] * any(isinstance(it, Drawing) for it in files)
    names += [tr("the model's own outline")] * any(isinstance(it, LearntMask) for it in regions)
    return tr("Mask: {names}", names=_first_few(names)) if names else None


def _folder(name: str) -> str:
    return PurePosixPath(name).parent.as_posix()


def _folders(cases: Dataset) -> set[str]:
    """Those that the images lie in. A series is a folder itself."""
    names = [it.id for row in range(len(cases)) for it in cases.members(row)]
    return {*names, *map(_folder, names)}


def _notes(cases: Dataset) -> Iterator[str]:
    """What `predict` would print. Each card has its own images' remarks already."""
    for it in cases.all_notes:
        if "remark" not in getattr(it, "values", ()):
            yield without_flags(translated(it))


def _strays(cases: Dataset) -> list[Exclusion]:
    """What was left out and lay with no case. It may have belonged to any."""
    return [it for it in cases.excluded if _folder(it.id) not in _folders(cases)]


def _left_out(excluded: list[Exclusion]) -> Iterator[str]:
    for it in excluded[:MOST_LEFT_OUT]:
        cause = without_flags(it.reason) if language() == "en" else plain_cause(it.reason)
        yield tr("{name} was left out: {cause}.", name=as_dropped(it.id), cause=cause.rstrip("."))
    if more := len(excluded[MOST_LEFT_OUT:]):
        yield tr("Further files that were left out: {count:,}.", count=more)


@contextmanager
def _reworded(root: Path) -> Iterator[None]:
    """The readers' refusals are in English, and are written for the command line."""
    try:
        yield
    except FoldwiseError as error:
        said = str(error).replace(f"{root}: no", "No").replace(str(root), "The dropped files")
        said = without_flags(said.replace(f'"{ONE_CASE}/', '"'))
        if "needs masks" in said:
            said = tr("The model needs an image and its mask, named as in x_mask.png. Drop the other one now.")
        elif language() != "en":
            cause = plain_cause(said.rpartition('": ')[2])
            said = tr("These files cannot be used: {cause}. ({detail})", cause=cause, detail=said)
        raise FoldwiseError(said) from error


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
    return _first_few([as_dropped(it.id) for it in members])


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + f" … ({len(names):,})" * (len(names) > MOST_NAMED)


def without_flags(message: str) -> str:
    """The app has none, so advice that names one is left out. Names in quotes are the user's, and stay."""
    flag = r'(?<![\w"-])--[a-z]'
    message = re.sub(rf"{flag}[a-z-]*: ", "", message)
    return re.sub(rf" \([^()]*{flag}[^()]*\)|(, or|;) [^.;]*{flag}[^.]*|(?<=\.) [^.]*{flag}[^.]*\.", "", message)


def _without_a_table(layout: Layout) -> Layout:
    plain = replace(layout, view_columns=(), masks=layout.masks and AUTO, clinical=())
    if is_one_case(layout):
        return replace(plain, case=None, case_pattern=f"^{ONE_CASE}(?=/)")
    return replace(plain, case=FOLDER) if layout.has_cases and not layout.case_pattern else plain
