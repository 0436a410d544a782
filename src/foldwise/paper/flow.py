"""The flow diagram, from what was found to what was analysed."""

import textwrap
from dataclasses import dataclass, field

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from foldwise.data.dataset import Dataset
from foldwise.data.description import sample_noun
from foldwise.paper.participants import part_name
from foldwise.paper.parts import breadth
from foldwise.report.account import Account
from foldwise.report.blocks import Chart
from foldwise.report.sections.data import exclusion_counts
from foldwise.report.sections.methods import label_counts
from foldwise.words import capitalised, counted, tr

WIDTH, LINE, PADDING, GAP = 6.3, 0.18, 0.1, 0.28  # inches
TRUNK, BOX = 1.6, 3.1  # the middle and the width of the main boxes
ASIDE = 2.9
LETTERS_AN_INCH = 14
MOST_LABELS = 7


@dataclass(frozen=True)
class Step:
    lines: list[str]
    leaving: list[str] = field(default_factory=list)  # on the way to the next step


def flow_chart(account: Account) -> Chart:
    caption = tr("Flow of the data, from what was found to what was analysed.")
    return Chart("flow", _draw([_found(account), *_analysed(account)]), caption)


def kept_and_lost(dataset: Dataset) -> tuple[int, int]:
    """In images, even where they form cases."""
    return sum(len(dataset.members(row)) for row in range(len(dataset))), sum(it.images for it in dataset.excluded)


def _found(account: Account) -> Step:
    (kept, lost), reasons = kept_and_lost(account.dataset), exclusion_counts(account.dataset)
    if others := lost - sum(count for _, count in reasons):
        reasons.append((tr("other reasons"), others))
    leaving = [_n(tr("Excluded"), lost), *(_n(capitalised(name), count) for name, count in reasons)]
    return Step([_n(tr("Files and table rows found"), kept + lost)], leaving)


def _analysed(account: Account) -> list[Step]:
    dataset, folds, card = account.dataset, account.folds, account.card
    assert card is not None
    lines = [tr("Analysed: {samples}", samples=counted(len(dataset), sample_noun(dataset)))]
    if dataset.are_cases:
        lines.append(_n(capitalised(tr(f"{dataset.sources[0].header.kind}s")), kept_and_lost(dataset)[0]))
    if dataset.patients and len(set(dataset.patients)) < len(dataset):
        lines.append(_n(tr("Patients or lesions"), len(set(dataset.patients))))
    if len(counts := label_counts(dataset)) <= MOST_LABELS and dataset.target.kind != "values":
        lines += [_n(name, count) for name, count in counts]
    if folds is None:
        return [Step(lines), Step([_n(tr("Tested with the fixed model"), card.scores.samples)])]
    leaving = []
    if folds.is_holdout:
        tested = folds.rounds()[0].name
        leaving = [_n(part_name(account, it), int((folds.names == it).sum())) for it in folds.order if it != tested]
        how = tr("One split")
    elif folds.titles:
        how = tr("Each of {count} sources held out in turn", count=len(folds.order))
    else:
        how = tr("{count}-fold cross-validation", count=len(folds.order))
    if card.with_crossing and (uncounted := card.with_crossing.samples - card.scores.samples):
        leaving.append(_n(tr("Not counted: a patient or a copy was trained on"), uncounted))
    return [Step(lines, leaving), Step([how, _n(tr("Tested"), card.scores.samples)])]


def _n(what: str, count: int) -> str:
    return tr("{what} (n = {count:,})", what=what, count=count).replace("n = ", "n\u00a0=\u00a0")


def _draw(steps: list[Step]) -> Figure:
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH))
    axes.set_axis_off()

    def box(lines: list[str], middle: float, width: float, top: float) -> float:
        """Returns its lower edge."""
        wrapped = [it for line in lines for it in _wrapped(line, width)]
        height = LINE * len(wrapped) + 2 * PADDING
        axes.add_patch(Rectangle((middle - width / 2, top), width, height, fill=False, linewidth=0.8))
        for number, line in enumerate(wrapped):
            at = top + PADDING + LINE * (number + 0.5)
            axes.text(middle, at, line, ha="center", va="center", fontsize=8.5, parse_math=False)
        return top + height

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        look = {"arrowstyle": "-|>", "color": "black", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", end, start, arrowprops=look)

    top = bottom = 0.05
    for step in steps:
        bottom = box(step.lines, TRUNK, BOX, top)
        top = bottom + GAP
        if step.leaving:
            first, left = bottom + GAP / 2, WIDTH - ASIDE - 0.05
            last = box(step.leaving, left + ASIDE / 2, ASIDE, first)
            arrow((TRUNK, (first + last) / 2), (left, (first + last) / 2))
            top = last + GAP / 2
        if step is not steps[-1]:
            arrow((TRUNK, bottom), (TRUNK, top))
    axes.set_ylim(bottom + 0.05, 0)
    figure.set_size_inches(WIDTH, bottom + 0.05)
    return figure


def _wrapped(line: str, inches: float) -> list[str]:
    return textwrap.wrap(line, int(inches * LETTERS_AN_INCH * len(line) / breadth(line)))
