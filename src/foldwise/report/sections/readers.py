"""The model against readers."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum

from foldwise.display.blocks import Block, Section, Table, Text
from foldwise.display.lines import Line, Rank
from foldwise.display.numbers import value, with_interval
from foldwise.evaluation.readers import Paired, ReaderScores
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.numbers import metric_of
from foldwise.report.result import RunResult
from foldwise.report.sections.subgroups import FEWEST_PATIENTS
from foldwise.targets.contract import Target
from foldwise.words import capitalised, counted, later, listed, paragraph, tr

MOST_IN_THE_VERDICT = 2


class ReaderOutcome(Enum):
    """What is said of one reader, and how a panel's readers of that kind are counted."""

    WORSE = later('The model beats "{reader}": {figures}.'), later("the model beats {count}")
    BETTER = later('"{reader}" beats the model: {figures}.'), later("the model is beaten by {count}")
    LEVEL = (
        later('"{reader}" and the model cannot be told apart here: {figures}.'),
        later("it cannot be told apart from {count}"),
    )
    INPUT = (
        later('The model is given "{reader}", so this only shows what it adds to that reader: {figures}.'),
        later("it is given the answers of {count}"),
    )
    REVERSED = (
        later(
            '"{reader}" falls as the label rises ({metric} {score}). If its low ratings mean positive, give '
            '--readers "{reader}:reversed".'
        ),
        later("the scale seems reversed for {count}"),
    )
    FEW = (
        later('"{reader}" answered too few of the tested samples to be compared with the model.'),
        later("there are too few answers from {count}"),
    )


def readers_line(result: RunResult, card: Scorecard) -> Iterator[Line]:
    each = [_outcome(result.dataset.target, *it) for it in card.readers.items()]
    if len(each) > MOST_IN_THE_VERDICT:
        counts = Counter(outcome for outcome, _ in each)
        tally = listed(tr(it.value[1], count=counts[it]) for it in ReaderOutcome if counts[it])
        yield Line(
            Rank.ANSWER, tr("Of {count} readers, each compared on their own, {tally}.", count=len(each), tally=tally)
        )
        yield from (Line(Rank.DETAIL, said) for _, said in each)
    elif each:
        yield Line(Rank.ANSWER, paragraph(said for _, said in each))


def seems_reversed(scores: ReaderScores) -> bool:
    name, first = next(iter(scores.metrics.items()), ("", None))
    is_below_chance = first is not None and (first.reader.high or 1) < 0.5
    return name in ("auc", "balanced_accuracy") and is_below_chance and len(scores.points) < 2


def readers_to_publish(card: Scorecard) -> list[str]:
    """To beat a scale that was read upside down is no result."""
    return [name for name, it in card.readers.items() if it.samples >= FEWEST_PATIENTS and not seems_reversed(it)]


def _outcome(target: Target, reader: str, scores: ReaderScores) -> tuple[ReaderOutcome, str]:
    name, first = next(iter(scores.metrics.items()), ("", None))
    if first is None or first.model_minus_reader.value is None:
        return ReaderOutcome.FEW, tr(ReaderOutcome.FEW.value[0], reader=reader)
    metric, difference = metric_of(target, name, len(scores.points)), first.model_minus_reader
    title = tr(metric.title)
    if len(scores.points) == 1 and len(target.names) > 2:
        title = tr('{metric} for "{name}"', metric=title, name=next(iter(scores.points)))
    figures = tr(
        "on {samples}, {metric} is {theirs} for the reader and {ours} for the model; model minus reader {gap}",
        metric=title,
        theirs=value(first.reader),
        ours=value(first.model),
        samples=counted(scores.samples, "sample"),
        gap=with_interval(difference),
    )
    above, below = (difference.low or 0) > 0, (difference.high or 0) < 0
    if seems_reversed(scores):
        outcome = ReaderOutcome.REVERSED
    elif scores.is_input:
        outcome = ReaderOutcome.INPUT
    elif above or below:
        outcome = ReaderOutcome.WORSE if above == metric.is_score else ReaderOutcome.BETTER
    else:
        outcome = ReaderOutcome.LEVEL
    return outcome, tr(outcome.value[0], reader=reader, figures=figures, metric=title, score=value(first.reader))


def readers_section(target: Target, card: Scorecard) -> Section:
    def row(reader: str, scores: ReaderScores, name: str, it: Paired) -> list[str]:
        title = capitalised(tr(metric_of(target, name, len(scores.points)).title))
        return [reader, f"{scores.samples:,}", title, *map(with_interval, (it.reader, it.model, it.model_minus_reader))]

    rows = [row(reader, scores, *it) for reader, scores in card.readers.items() for it in scores.metrics.items()]
    header = [tr("Reader"), tr("Samples"), tr("Metric"), tr("The reader"), tr("The model"), tr("Model minus reader")]
    caption = tr(
        "The model against each reader, on the samples that the reader answered. The 95 % interval of each difference "
        "is paired: it resamples the same groups for both."
    )
    blocks: list[Block] = [Table(header, rows, caption)] if rows else []
    for reader, scores in card.readers.items():
        blocks += _how_read(reader, scores) + _cut_points(reader, scores)
    return Section(tr("Against readers"), blocks)


def _how_read(reader: str, scores: ReaderScores) -> list[Block]:
    said = [tr('"{reader}" is also an input of the model, which is no rival to that reader.', reader=reader)]
    said *= scores.is_input
    if scores.order and scores.points:
        said.append(
            tr(
                '"{reader}" was read as a scale for {labels}, lowest first: {order}.',
                reader=reader,
                labels=listed(f'"{it}"' for it in scores.points),
                order=listed(scores.order),
            )
        )
    if scores.unread:
        samples = counted(scores.unread, "tested sample")
        said.append(tr('Left out for having no answer of "{reader}": {samples}.', reader=reader, samples=samples))
    return [Text(paragraph(said))] if said else []


def _cut_points(reader: str, scores: ReaderScores) -> list[Block]:
    if len(scores.order) < 3 or len(scores.points) != 1:
        return []
    (points,) = scores.points.values()
    rows = [[it.level, f"{it.sensitivity:.3f}", f"{it.specificity:.3f}"] for it in points]
    caption = tr('Sensitivity and specificity of "{reader}" at each cut point.', reader=reader)
    return [Table([tr("Positive from"), tr("Sensitivity"), tr("Specificity")], rows, caption)]
