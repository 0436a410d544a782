"""Whether the model serves every subgroup alike."""

from collections.abc import Iterator

import numpy as np

from foldwise.display.blocks import Block, Chart, Section, Table
from foldwise.display.charts import GREY, colour, literal, new_chart
from foldwise.display.lines import Line, Rank
from foldwise.display.numbers import with_interval
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.numbers import metric_of
from foldwise.report.result import RunResult
from foldwise.report.sections.breakdown import ONE_CLASS, over_other_findings
from foldwise.stats.intervals import Estimate
from foldwise.targets.contract import Metric, Target
from foldwise.words import capitalised, listed, paragraph, tr

MOST_IN_THE_VERDICT = 2
FEWEST_PATIENTS = 5  # for the verdict to judge a subgroup, and for a paper to show anything of them
BIAS = "bias"


def tiny_sites(result: RunResult, card: Scorecard) -> Iterator[str]:
    """A paper does not show them, so its overall score would not follow from the sites that it shows."""
    scored = [it for it in card.held_out.values() if it.metrics[result.dataset.target.main].value is not None]
    if 0 < (count := sum(it.groups < FEWEST_PATIENTS for it in scored)) < len(scored):
        yield tr(
            "The mean over the sites gave those with fewer than five patients ({count} of {total}) as much weight as "
            "the others.",
            count=count,
            total=len(scored),
        )


def subgroups_line(result: RunResult, card: Scorecard) -> Iterator[Line]:
    metrics = _metrics(result.dataset.target, card)
    gaps = [
        (column, name, metric, it.minus_others)
        for column, values in card.subgroup_gaps.items()
        for name, own in values.items()
        for metric, it in own.items()
        if it.minus_others.low is not None and card.subgroups[column][name].groups >= FEWEST_PATIENTS
    ]
    if not gaps:
        return
    shortfalls = {it: _shortfall(it[2], it[3], metrics) for it in gaps}
    worse = sorted((it for it in gaps if shortfalls[it] > 0), key=lambda it: -shortfalls[it])
    said = [
        tr(
            'Where "{column}" is {name}, the model answers too {way} compared with the rest: the gap in bias is {gap}.'
            if metric == BIAS
            else 'Where "{column}" is {name}, {metric} is worse than in the rest: the gap is {gap}.',
            column=column,
            name=name,
            way=tr("high" if (gap.value or 0) > 0 else "low"),
            metric=tr(metrics[metric].title),
            gap=with_interval(gap),
        )
        for column, name, metric, gap in worse
    ]
    if not said:
        yield Line(
            Rank.ANSWER, tr("No subgroup is clearly worse served than the rest, though small ones can hide a gap.")
        )
        return
    among = tr(
        "Clearly for the worse: {clear} of the {count} gaps tested, where chance alone gives about {expected:.1f}.",
        expected=sum(0.05 if it[2] == BIAS else 0.025 for it in gaps),
        count=len(gaps),
        clear=len(said),
    )
    yield Line(Rank.ANSWER, paragraph([*said[:MOST_IN_THE_VERDICT], among]))


def _shortfall(metric: str, gap: Estimate, metrics: dict[str, Metric]) -> float:
    """By how much the gap is worse at the least. A bias does harm either way."""
    below, above = -(gap.high or 0), gap.low or 0
    return max(below, above) if metric == BIAS else below if metrics[metric].is_score else above


def _metrics(target: Target, card: Scorecard) -> dict[str, Metric]:
    names = (name for values in card.subgroup_gaps.values() for own in values.values() for name in own)
    return {name: metric_of(target, name, len(card.clinical_use)) for name in names}


def subgroups_section(target: Target, card: Scorecard) -> Section:
    if not (metrics := _metrics(target, card)):
        return Section(tr("Subgroups"), [])
    header = [tr("Column"), tr("Subgroup"), tr("Tested"), *(capitalised(tr(it.title)) for it in metrics.values())]

    def rows(field: str) -> list[list[str]]:
        return [
            [
                column,
                name,
                f"{card.subgroups[column][name].samples:,}",
                *(with_interval(getattr(it, field)) for it in own.values()),
            ]
            for column, values in card.subgroup_gaps.items()
            for name, own in values.items()
        ]

    scores = paragraph(
        [tr("Scores in each subgroup, with 95 % intervals."), ONE_CLASS, *_subject(card), *over_other_findings(target)]
    )
    gaps = [
        tr("Each subgroup minus all other samples, with 95 % intervals that are not widened for the number of gaps.")
    ]
    gaps += [tr("A gap in a mean compares only the labels that occur on both sides.")] * (len(card.clinical_use) > 1)
    blocks: list[Block] = [_forest(card, metrics), Table(header, rows("own"), scores)]
    return Section(tr("Subgroups"), [*blocks, Table(header, rows("minus_others"), paragraph(gaps))])


def _subject(card: Scorecard) -> list[str]:
    names = listed(f'"{it}"' for it in card.clinical_use)
    if len(card.clinical_use) > 1:
        return [tr("Sensitivity and specificity are means over {names}.", names=names)]
    return [tr("Sensitivity and specificity are for {names}.", names=names)] * bool(names)


def _forest(card: Scorecard, metrics: dict[str, Metric]) -> Chart:
    places, names, rows, at = [], [], [], 0.0
    for column, values in card.subgroup_gaps.items():
        for name, own in values.items():
            places.append(at := at + 1)
            names.append(f"{literal(column)}: {literal(name)} (n = {card.subgroups[column][name].samples:,})")
            rows.append(own)
        at += 0.5
    figure, panels = new_chart(9.2, 1.0 + 0.28 * at, columns=len(metrics))
    for axes, (name, metric) in zip(np.ravel(panels), metrics.items(), strict=True):
        value, low, high = np.array([list(vars(it[name].own).values()) for it in rows], dtype=float).T
        axes.hlines(places, low, high, color=colour(0), linewidth=1.4)
        axes.plot(value, places, "s", color=colour(0), markersize=5, clip_on=False)
        if (overall := _overall(card, name)) is not None:
            axes.axvline(overall, color=GREY, linewidth=0.9, linestyle="--")
        axes.set(xlabel=capitalised(tr(metric.title)), ylim=(at + 0.1, 0.4), yticks=[])
        axes.locator_params("x", nbins=4)
    figure.axes[0].set_yticks(places, names)
    caption = tr(
        "Forest plot of the scores in each subgroup, with 95 % intervals. The dashed line is the score of all samples."
    )
    return Chart("subgroups", figure, caption)


def _overall(card: Scorecard, metric: str) -> float | None:
    if metric in card.scores.metrics:
        return card.scores.metrics[metric].value
    each = [found for it in card.clinical_use.values() if (found := it.metrics[metric].value) is not None]
    return float(np.mean(each)) if each else None
