"""The flow diagram: a column of boxes for each study."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from foldwise.data.dataset import Dataset
from foldwise.data.description import sample_noun
from foldwise.display.blocks import Chart
from foldwise.display.plots import Canvas
from foldwise.evaluation.scorecard import Scorecard
from foldwise.manuscript.parts import breadth
from foldwise.manuscript.study import People, Step
from foldwise.report.result import RunResult
from foldwise.report.sections.data import exclusion_counts
from foldwise.report.sections.methods import group_noun, label_counts
from foldwise.words import capitalised, counted, tr

WIDTH, WIDEST, BETWEEN = 6.6, 3.6, 0.15  # inches
LINE, PADDING, GAP, ASIDE = 0.16, 0.08, 0.26, 0.45
LETTERS_AN_INCH = 15
MOST_COLUMNS, MOST_LINES = 3, 8


def flow_steps(result: RunResult, card: Scorecard, validation: str, parts: Sequence[People]) -> list[Step]:
    dataset = result.dataset
    (kept, lost), reasons = kept_and_lost(dataset), exclusion_counts(dataset)
    if others := lost - sum(count for _, count in reasons):
        reasons.append((tr("other reasons"), others))
    images = capitalised(tr(f"{'region' if dataset.layout.each_box else dataset.sources[0].header.kind}s"))
    leaving = [n(tr("Excluded"), lost), *(n(capitalised(name), count) for name, count in reasons)] * bool(lost)
    found = Step([n(tr("{images} assessed for eligibility", images=images), kept + lost)], leaving)

    lines = [tr("Included: {samples}", samples=counted(len(dataset), sample_noun(dataset)))]
    lines += [n(images, kept)] * dataset.are_cases
    if dataset.patients and len(set(dataset.patients)) < len(dataset):
        lines.append(n(capitalised(tr(f"{group_noun(dataset)}s")), len(set(dataset.patients))))
    if len(counts := label_counts(dataset)) < MOST_LINES and not dataset.target.is_amount:
        lines += [n(name, count) for name, count in counts]
    uncounted = card.with_crossing.samples - card.scores.samples if card.with_crossing and result.folds else 0
    leaving = [n(tr("Not scored: patient or duplicate in the training data"), uncounted)] * bool(uncounted)
    tested = [n(it.name, it.samples) for it in parts] if len(parts) <= MOST_LINES else []
    how = capitalised(validation or tr("testing of the fixed model"))
    return [found, Step(lines, leaving), Step([how, *(tested or [n(tr("Tested"), card.scores.samples)])])]


def kept_and_lost(dataset: Dataset) -> tuple[int, int]:
    """In images, even where they form cases."""
    return sum(len(dataset.members(row)) for row in range(len(dataset))), sum(it.images for it in dataset.excluded)


def n(what: str, count: int) -> str:
    return tr("{what} (n = {count:,})", what=what, count=count).replace("n = ", "n\u00a0=\u00a0")


def flow_chart(studies: Mapping[str, list[Step]]) -> Chart:
    """By each study's name."""
    columns = min(len(studies), MOST_COLUMNS)
    width = min(WIDEST, WIDTH / columns - BETWEEN)
    strokes: list[tuple[str, tuple[Any, ...]]] = []  # the figure's height is known only once all are placed
    start = bottom = 0.0
    for at, (name, steps) in enumerate(studies.items()):
        start = start if at % columns else bottom + 0.1
        left = at % columns * (width + BETWEEN) + BETWEEN / 2
        strokes.append(("title", (left + width / 2, start + LINE / 2, name)))
        bottom = max(bottom, _column(steps, left, start + 1.5 * LINE, width, strokes))
    canvas = Canvas(columns * (width + BETWEEN), bottom + 0.05)
    for kind, it in strokes:
        if kind in ("title", "text"):
            canvas.text(*it, weight="bold" if kind == "title" else "normal")
        elif kind == "line":
            canvas.line(*it)
        else:
            canvas.area(*it, facecolor="black")
    return Chart("flow", canvas.figure, tr("Flow diagram of the study."))


def _column(steps: list[Step], left: float, top: float, width: float, strokes: list[tuple[str, Any]]) -> float:
    """Returns its lower edge."""

    def box(lines: list[str], left: float, right: float, top: float) -> float:
        wrapped = [it for line in lines for it in _wrapped(line, right - left - PADDING)]
        bottom = top + LINE * len(wrapped) + 2 * PADDING
        strokes.append(("line", ([left, right, right, left, left], [top, top, bottom, bottom, top])))
        for number, line in enumerate(wrapped):
            strokes.append(("text", ((left + right) / 2, top + PADDING + LINE * (number + 0.5), line)))
        return bottom

    for step in steps[:-1]:
        bottom, trunk = box(step.lines, left, left + width, top), left + (ASIDE / 2.5 if step.leaving else width / 2)
        top = bottom + GAP
        if step.leaving:
            last = box(step.leaving, side := left + ASIDE, left + width, bottom + GAP / 2)
            middle, top = (bottom + GAP / 2 + last) / 2, last + GAP / 2
            strokes.append(("line", ([trunk, side], [middle, middle])))
            strokes.append(("head", ([side, side - 0.07, side - 0.07], [middle, middle - 0.03, middle + 0.03])))
        strokes.append(("line", ([trunk, trunk], [bottom, top])))
        strokes.append(("head", ([trunk, trunk - 0.03, trunk + 0.03], [top, top - 0.07, top - 0.07])))
    return box(steps[-1].lines, left, left + width, top)


def _wrapped(line: str, inches: float) -> list[str]:
    return textwrap.wrap(line, max(int(inches * LETTERS_AN_INCH * len(line) / breadth(line)), 1))
