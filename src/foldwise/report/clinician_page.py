"""The page of `predict --report`: each case with its pictures, its answer and any warning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foldwise.cases.reader import OUTLINE, REGION, Lack
from foldwise.cases.thumbnails import with_legend
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.scan import Source
from foldwise.display.page import render
from foldwise.jobs.files import write_text
from foldwise.jobs.progress import progress
from foldwise.models.familiarity import drift
from foldwise.models.model import Model
from foldwise.models.outlining.answers import worded_outline
from foldwise.models.predictor import TOO_FEW_TO_SHARE
from foldwise.names import printable
from foldwise.report.case_answers import Item, Leads, to_explain
from foldwise.report.causes import plain_cause
from foldwise.report.close_ups import CloseUps
from foldwise.report.heat_maps import jpeg, overlay
from foldwise.report.outlines import side_by_side
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import WordedAnswer, percent
from foldwise.words import capitalised, counted, language, listed, tr, translated

MOST_WITH_PICTURES = 500  # beyond this, a browser struggles
HEIGHT = 448


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    caption: str
    is_wide: bool  # it takes a row to itself


@dataclass(frozen=True)
class Case:
    id: str
    reading: WordedAnswer
    is_unfamiliar: bool
    pictures: list[Picture]


def write_case_page(
    path: Path,
    model: Model,
    dataset: Dataset,
    answers: Predictions,
    notes: Sequence[str],
    leads: Leads | None,
    outlines: Sequence[LearntMask] = (),
) -> None:
    """`answers` has a row for each of the data set's. `notes` say how these pictures differ from those of training."""
    cases, evidence = [], model.target.evidence(answers)
    whole = CloseUps(dataset, leads.previews, model.backbone.preprocessing) if leads else None
    with progress("Drawing heat maps", min(len(dataset), MOST_WITH_PICTURES)) as advance:
        for row, reading in enumerate(model.target.worded(model.predictor.rule, answers)):
            pictures = []
            reading = worded_outline(model, outlines[row]) if outlines else reading
            if outlines and row < MOST_WITH_PICTURES:
                pictures += outline_pictures(model, dataset.sources[row], outlines[row])
                advance(1)
            elif row < MOST_WITH_PICTURES:
                shown = to_explain(model, dataset, row, leads)
                pictures += [_portrait(whole.of(row), leads.name(dataset.ids[row]))] if whole and leads else []
                pictures += _pictures(*shown, reading, evidence[row]) if shown else []
                advance(1)
            own = [*lacks(leads.missing[row]), *map(translated, leads.doubts[row])] if leads else []
            reading = replace(reading, doubts=[*own, *reading.doubts])
            cases.append(Case(printable(dataset.ids[row]), reading, bool(answers.unfamiliar[row]), pictures))
    page = render(
        "cases.html",
        cases=cases,
        count=counted(len(cases), "case"),
        warnings=[*notes, *warnings_on(model, dataset, answers)],
        guide=list(guide_to(model)),
        unread=[(printable(it.id), _cause(it.reason)) for it in dataset.excluded],
        percent=percent,
    )
    write_text(path, page)


def outline_pictures(model: Model, source: Source, mask: LearntMask) -> list[Picture]:
    assert mask.schema
    plain, marked = side_by_side(source, (None, mask), mask.schema, model.preprocessing, HEIGHT)
    return [Picture(plain, "", False), Picture(marked, with_legend(tr("The model's outline"), mask.schema), False)]


def _portrait(picture: bytes, lead: str) -> Picture:
    return Picture(picture, tr("The whole case. Its answer rests most on: {lead}.", lead=lead), True)


def lacks(missing: list[Lack]) -> Iterator[str]:
    names = [
        tr("view {name}", name=it.name) if it.kind == "view" else tr("region") if it == REGION else str(it)
        for it in missing
        if it != OUTLINE
    ]
    if names:
        yield tr("Missing for this case, so its answer is less reliable: {names}.", names=listed(names))
    if OUTLINE in missing:
        yield tr("An outline is empty for this case, so its answer is less reliable.")


def _pictures(model: Model, item: Item, reading: WordedAnswer, signs: dict[int, float]) -> list[Picture]:
    pixels, heat = model.evidence(item.source, signs)
    drawn = {caption: overlay(pixels, heat[it], HEIGHT) for it, caption in reading.outputs.items()}
    plain = {printable(translated(item.name)): next(iter(drawn.values()))[0]}
    shown = plain | {caption: it[1] for caption, it in drawn.items()}
    return [Picture(jpeg(it), caption, it.width >= 2 * it.height) for caption, it in shown.items()]


def _cause(reason: str) -> str:
    return capitalised(printable(reason) if language() == "en" else plain_cause(reason))


def warnings_on(model: Model, dataset: Dataset, answers: Predictions) -> Iterator[str]:
    if drift(model.familiarity, answers, dataset.ids).drifted:
        yield tr(
            "Taken together, these pictures differ from those that the model learnt from, as they would with another "
            "device or other patients. Every answer here is less reliable than the model's scores suggest."
        )
    if model.familiarity.threshold == float("inf"):
        yield tr("The model learnt from too few samples to tell when a picture is unlike them.")
    yield from (tr(it) for it in model.predictor.record.warnings if it != TOO_FEW_TO_SHARE)  # which is for its owner
    if len(dataset) > MOST_WITH_PICTURES:
        yield tr("Only the first {count:,} cases are shown with pictures.", count=MOST_WITH_PICTURES)


def guide_to(model: Model) -> Iterator[str]:
    yield model.target.guide(model.predictor.rule)
    if not model.target.is_drawn:
        yield tr(
            "In a heat map, orange marks the places that the answer rests on most. It is not the outline of a lesion."
        )
    yield tr("The model knows only the labels that it was taught, and answers for any picture that it is given.")
