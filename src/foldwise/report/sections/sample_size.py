"""Whether there is enough data."""

from collections.abc import Iterator

import numpy as np

from foldwise.display.blocks import Block, Chart, Section, Table, Text
from foldwise.display.charts import colour, new_chart
from foldwise.display.lines import Line, Rank
from foldwise.display.numbers import with_interval
from foldwise.evaluation.sample_size import Growth
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.numbers import metric_of
from foldwise.report.result import RunResult
from foldwise.targets.contract import Metric, Target
from foldwise.words import capitalised, counted, figure, later, paragraph, tr

OF_QUESTIONS = {"auc": Metric(later("AUC"), "", chance=0.5), "mean_auc": Metric(later("mean AUC"), "", chance=0.5)}
NEGLIGIBLE_GAIN = 0.01


def enough_lines(result: RunResult, card: Scorecard) -> Iterator[Line]:
    target, asked = result.dataset.target, result.plan.options.get("interval_width")
    first = target.headline[0]
    if asked and (needed := card.groups_needed.get(first)):
        told = {"metric": tr(target.metrics[first].title), "width": figure(needed.width), "wanted": asked}
        if (count := needed.groups[f"{asked:.3g}"]) == card.scores.groups:
            said = tr("The interval of {metric} is {width} wide, which is within the {wanted:g} asked for.", **told)
        else:
            said = tr(
                "The interval of {metric} is {width} wide. A width of {wanted:g} takes about {needed:,} independent "
                "patients, against {groups:,} here.",
                needed=count,
                groups=card.scores.groups,
                **told,
            )
        yield Line(Rank.ANSWER, said)
    if growth := card.learning_curve:
        is_news = (growth.last_gain.low or 0) > 0 and growth.sizes[-1] == growth.available
        yield Line(Rank.NEWS if is_news else Rank.DETAIL, _rise(growth, target))


def _metric(growth: Growth, target: Target) -> Metric:
    return OF_QUESTIONS.get(growth.metric) or target.metrics[growth.metric]


def _rise(growth: Growth, target: Target) -> str:
    gain, metric = growth.last_gain, _metric(growth, target)
    found = tr(
        "From {half:,} to {all:,} training samples, a quick model's {metric} changed by {gain}.",
        half=growth.sizes[-2],
        all=growth.sizes[-1],
        metric=metric.title,
        gain=with_interval(gain),
    )
    if growth.sizes[-1] < growth.available:
        meaning = tr("The curve stops short of your {count:,}: compare --sizes draws the rest.", count=growth.available)
    elif (gain.low or 0) > 0:
        meaning = tr("It is still rising, so more data should help.")
    elif (growth.scores[-1].low or 0) <= (metric.chance or 0):
        meaning = tr("It does not beat chance, so its curve says nothing about more data.")
    elif gain.high is not None and gain.high < NEGLIGIBLE_GAIN:
        meaning = tr("It has levelled off, so more of the same data will add little.")
    else:
        meaning = tr("Too few samples were tested to tell whether it is still rising.")
    return paragraph([found, meaning])


def enough_section(target: Target, card: Scorecard) -> Section:
    blocks: list[Block] = []
    if needed := card.groups_needed:
        rows = [
            [
                capitalised(tr(metric_of(target, name, 1).title)),
                figure(it.width),
                *(tr("reached") if count == card.scores.groups else f"{count:,}" for count in it.groups.values()),
            ]
            for name, it in needed.items()
        ]
        wanted = [tr("For a width of {width}", width=it) for it in next(iter(needed.values())).groups]
        caption = tr(
            "Independent patients needed for a 95 % interval of each width. This run tested {groups}. The figures "
            "assume the same mix of labels, as many samples for each patient, and a model as good as this one.",
            groups=counted(card.scores.groups, "group"),
        )
        blocks.append(Table([tr("Metric"), tr("Width now"), *wanted], rows, caption))
    if growth := card.learning_curve:
        blocks += [Text(_rise(growth, target)), _chart(growth, target)]
    return Section(tr("Enough data?"), blocks, folded=True)


def _chart(growth: Growth, target: Target) -> Chart:
    value, low, high = np.array([list(vars(it).values()) for it in growth.scores], dtype=float).T
    chart, axes = new_chart(4.6, 3.4)
    axes.fill_between(growth.sizes, low, high, color=colour(0), alpha=0.18, linewidth=0)
    axes.plot(growth.sizes, value, marker="o", color=colour(0), linewidth=1.7)
    score = capitalised(_metric(growth, target).title)
    axes.set(xlabel=tr("Training samples"), ylabel=score, xlim=(0, None))
    axes.locator_params(nbins=5)
    caption = tr(
        "Learning curve, with 95 % intervals. A quick, untuned model on the pictures alone was trained on ever more of "
        "the training data, so its level may differ from the headline."
    )
    return Chart("learning-curve", chart, caption)
