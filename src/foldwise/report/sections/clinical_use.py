"""What acting on the model would do: its rates, the decision curve, and the calibration of its probabilities."""

import numpy as np

from foldwise.display.blocks import Block, Chart, Section, Table, Text
from foldwise.display.charts import GREY, Panels, colour, literal
from foldwise.display.numbers import interval, likelihood_ratio, value, with_interval
from foldwise.display.plots import round_limit
from foldwise.evaluation.clinical_use import Use
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.sections.label_charts import chart_title
from foldwise.stats.metrics import THRESHOLDS, benefit_of_treating_all
from foldwise.targets.contract import Target
from foldwise.words import capitalised, figure, later, listed, paragraph, tr

SHARES = {
    "sensitivity": (later("Sensitivity (recall)"), later("Of those who have it, the share that is found.")),
    "specificity": (later("Specificity"), later("Of those who do not, the share that is cleared.")),
    "precision": (
        later("Positive predictive value (precision)"),
        later("The share of positive answers that is right."),
    ),
    "negative_predictive_value": (
        later("Negative predictive value"),
        later("The share of negative answers that is right."),
    ),
    "f1": (later("F1 score"), later("The harmonic mean of precision and recall.")),
}
RATIOS = {
    "positive_likelihood_ratio": (
        later("Positive likelihood ratio"),
        later("A positive answer multiplies the odds by this."),
    ),
    "negative_likelihood_ratio": (
        later("Negative likelihood ratio"),
        later("A negative answer multiplies the odds by this."),
    ),
}
INTERVALS = later("95 % intervals are in brackets.")
RESTATED = later(
    "That is restated for --prevalence, as the probabilities of foldwise predict are. Those scored here are not."
)
AT_THIS_PREVALENCE = later("Predictive values hold only where the label is as common as here.")


def clinical_section(target: Target, card: Scorecard) -> Section:
    uses = card.clinical_use
    blocks: list[Block] = []
    if len(uses) == 1:
        blocks.append(_one(card, *next(iter(uses.items()))))
    elif uses:
        blocks += _several(target, uses)
    return Section(tr("Clinical use"), [*blocks, *_decision_curve(uses)], folded=True)


def _one(card: Scorecard, name: str, use: Use) -> Table:
    rows = [
        [tr(title), value(use.metrics[it]), interval(use.metrics[it]), tr(said)] for it, (title, said) in SHARES.items()
    ]
    rows += [[tr(title), *likelihood_ratio(use.metrics[it]), tr(said)] for it, (title, said) in RATIOS.items()]
    if clinic := card.clinic:
        where = tr("Where {percent:g}% have it (--prevalence).", percent=100 * clinic.prevalence)
        restated = (clinic.positive_predictive_value, clinic.negative_predictive_value)
        titles = (SHARES[it][0] for it in ("precision", "negative_predictive_value"))
        rows += [[tr(title), value(it), interval(it), where] for title, it in zip(titles, restated, strict=True)]
    caption = [
        tr(
            'Accuracy of the decisions for "{name}", which {share:.1%} of the samples have.',
            name=name,
            share=use.prevalence,
        ),
        tr(
            "There were {true_positives:,} true and {false_positives:,} false positives, and {true_negatives:,} true "
            "and {false_negatives:,} false negatives.",
            **use.counts,
        ),
    ]
    if use.threshold is not None:
        said = tr(
            "Each tested model's threshold was set inside its training part. The kept model's is a probability of {p}.",
            p=figure(use.threshold),
        )
        caption += [said, *[RESTATED] * bool(card.clinic)]
    header = [tr("Measure"), tr("Value"), tr("95 % interval"), tr("Meaning")]
    return Table(header, rows, paragraph([*caption, AT_THIS_PREVALENCE]))


def _several(target: Target, uses: dict[str, Use]) -> list[Block]:
    noun, thresholds = capitalised(tr(target.noun)), any(it.threshold is not None for it in uses.values())

    def threshold(use: Use) -> list[str]:
        return ["–" if use.threshold is None else figure(use.threshold)] * thresholds

    def ratios(use: Use) -> list[str]:
        return ["{} ({})".format(*likelihood_ratio(use.metrics[it])) for it in RATIOS]

    found = [
        [
            name,
            *threshold(it),
            *(with_interval(it.metrics[each]) for each in ("sensitivity", "specificity")),
            *ratios(it),
        ]
        for name, it in uses.items()
    ]
    values = ("precision", "negative_predictive_value", "f1", "average_precision")
    trusted = [
        [name, f"{it.prevalence:.1%}", *(with_interval(it.metrics[each]) for each in values)]
        for name, it in uses.items()
    ]
    how = (
        tr(
            "Each tested model's thresholds were set inside its training part. Those shown are the kept model's, as "
            "probabilities."
        )
        if thresholds
        else tr("The answer is the class that is likeliest for how common it is, so no one threshold decides.")
    )
    return [
        Table(
            [
                noun,
                *[tr("Threshold")] * thresholds,
                tr("Sensitivity (recall)"),
                tr("Specificity"),
                *(tr(it[0]) for it in RATIOS.values()),
            ],
            found,
            paragraph([chart_title(tr("Accuracy of the decisions"), list(uses)), INTERVALS, how]),
        ),
        Table(
            [noun, tr("Prevalence"), *(tr(SHARES[it][0]) for it in values[:3]), tr("Average precision")],
            trusted,
            paragraph([chart_title(tr("Predictive values"), list(uses)), INTERVALS, AT_THIS_PREVALENCE]),
        ),
    ]


def _decision_curve(uses: dict[str, Use]) -> list[Block]:
    curves = {name: (it, it.net_benefit) for name, it in uses.items() if it.net_benefit}
    if not curves:
        return []
    alone = len(curves) == 1
    panels = Panels(
        len(curves), tr("Threshold probability"), tr("Net benefit") if alone else tr("Standardised net benefit")
    )
    for name, (use, curve) in curves.items():
        scale, top = (1, 1.1 * use.prevalence) if alone else (1 / use.prevalence, 1)
        panel = panels.add(literal(name), (0, round_limit(max(4 * use.prevalence, 0.2))), (-0.15 * top, top))
        panel.curve(curve, tr("Model"), scale)
        everyone = scale * benefit_of_treating_all(use.prevalence)
        panel.line(THRESHOLDS, everyone, color=colour(1), linewidth=1.2, linestyle="--", label=tr("Treat all"))
        panel.guide([0, 1], [0, 0], color="black", linestyle="-", label=tr("Treat none"))
    caption = [
        chart_title(tr("Decision curve"), list(curves)),
        tr(
            "Net benefit counts true positives for each sample, less false ones weighed by the odds of the threshold, "
            "at the prevalence of these data."
        ),
        *[tr("It is divided by the prevalence, so that 1 is a perfect model.")] * (not alone),
        tr("The band is a pointwise 95 % interval."),
    ]
    return [Chart("decision-curve", panels.finish("upper right"), paragraph(caption)), Text(_where_it_helps(uses))]


def _where_it_helps(uses: dict[str, Use]) -> str:
    spans = {name: span for name, it in uses.items() if (span := _helpful_span(it))}
    if not spans:
        return tr("At no threshold is the model clearly better than both treating all and treating none.")
    if len(uses) == 1:
        return tr(
            "By a paired 95 % interval, the model beats both treating all and none at thresholds from {span}.",
            span=next(iter(spans.values())),
        )
    return tr(
        "By a paired 95 % interval, the model beats both treating all and none at these thresholds: {spans}.",
        spans=listed(f"{name} ({it})" for name, it in spans.items()),
    )


def _helpful_span(use: Use) -> str | None:
    """The longest unbroken one."""
    if use.net_benefit_gain is None:
        return None
    helps = np.flatnonzero(np.array(use.net_benefit_gain.low) > 0)
    run = max(np.split(helps, np.flatnonzero(np.diff(helps) > 1) + 1), key=len)
    if len(run) < 2:
        return None
    return tr("{low} to {high}", low=f"{THRESHOLDS[run[0]]:.2f}", high=f"{THRESHOLDS[run[-1]]:.2f}")


def calibration_section(target: Target, card: Scorecard) -> Section:
    uses = card.clinical_use
    blocks: list[Block] = [*_chart(uses), _table(target, uses)] if uses else []
    return Section(tr("Calibration"), blocks, folded=True)


def _table(target: Target, uses: dict[str, Use]) -> Table:
    def errors(use: Use) -> list[str]:
        perfect = use.perfect_calibration_error
        usual = tr("{mean} (up to {high})", mean=f"{perfect.mean:.3f}", high=f"{perfect.high:.3f}")
        return [f"{use.calibration_error:.3f}", usual]

    rows = [
        [name, with_interval(it.calibration.slope), with_interval(it.calibration.intercept), *errors(it)]
        for name, it in uses.items()
    ]
    header = [tr("Slope"), tr("Intercept"), tr("Calibration error"), tr("Error of a perfect model")]
    caption = tr(
        "Calibration slope and intercept, with 95 % intervals. A slope below 1 means that the probabilities are too "
        "extreme, and an intercept above 0 that they are too low on the whole. By chance alone, a perfectly calibrated "
        "model would show the last column's error on this many samples: on average, and at most in 95 % of studies."
    )
    return Table([capitalised(tr(target.noun)), *header], rows, caption)


def _chart(uses: dict[str, Use]) -> list[Chart]:
    curves = {name: (it, it.calibration.curve) for name, it in uses.items() if it.calibration.curve}
    if not curves:
        return []
    panels = Panels(len(curves), tr("Stated probability"), tr("Observed share"))
    for name, (use, curve) in curves.items():
        top = round_limit(max(curve.x[-1], *curve.value))
        panel = panels.add(literal(name), (0, top), (0, top))
        panel.guide([0, 1], [0, 1], label=tr("Perfect"))
        panel.curve(curve, tr("Model"))
        edges = np.repeat(np.linspace(0, use.highest_probability, len(use.spread) + 1), 2)
        heights = np.r_[0, np.repeat(use.spread, 2), 0] * 0.1 * top / max(use.spread)
        panel.line(edges, heights, color=GREY, linewidth=0.7, label=tr("Samples"))
        if (slope := use.calibration.slope.value) is not None and panel.is_small:
            panel.note(tr("Slope {slope}", slope=figure(slope)), 0.04 * top, 0.9 * top)
    said = tr(
        "The curve is a restricted cubic spline, and the band a pointwise 95 % interval. On the diagonal, "
        "probabilities mean what they say. The histogram shows where the samples lie."
    )
    caption = paragraph([chart_title(tr("Calibration curve"), list(curves)), said])
    return [Chart("calibration", panels.finish("upper left"), caption)]
