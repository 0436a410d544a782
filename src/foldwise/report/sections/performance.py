"""How well the model does: the tables, and each kind of label's charts."""

from foldwise.display.blocks import Block, Section, Table, Text
from foldwise.display.numbers import interval, value, with_interval
from foldwise.display.plots import plot_chart
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.sections.label_charts import precision_recall_charts, roc_charts
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.words import capitalised, later, paragraph, tr

HEADINGS = {
    "auc": later("AUC"),
    "auc_at_least": later("AUC of this grade or more"),
    "average_precision": later("Average precision"),
    "sensitivity": later("Sensitivity (recall)"),
    "specificity": later("Specificity"),
    "precision": later("Precision"),
}


def performance_section(target: Target, card: Scorecard, tested: Predictions) -> Section:
    own: list[Block] = [plot_chart([it]) for it in target.plots(tested, card.particulars)]
    own += [*target.figures(tested, card.particulars), *target.tables(card.particulars)]
    blocks: list[Block] = [*roc_charts(card, tested), *own, *precision_recall_charts(card), _overall(target, card)]
    if card.scores.per_class:
        blocks.append(_each_name(target, card))
    if card.candidates:
        coverage = [share for share in card.candidates.coverage.values() if share is not None]
        said = tr(
            "Each prediction comes with candidates, meant to hold the true {noun} at least 90 % of the time for every "
            "{noun}. Here they did for {low:.1%} to {high:.1%}, with {size:.2f} candidates on average.",
            noun=target.noun,
            low=min(coverage),
            high=max(coverage),
            size=card.candidates.mean_size,
        )
        blocks.append(Text(said))
    return Section(tr("Scores"), blocks)


def _overall(target: Target, card: Scorecard) -> Table:
    metrics, meanings = card.scores.metrics, {name: tr(it.meaning) for name, it in target.metrics.items()}
    if perfect := card.perfect_calibration_error:
        said = tr("On this many samples a perfect model would show {error:.3f}.", error=perfect.mean)
        meanings["calibration_error"] = paragraph([meanings["calibration_error"], said])
    rows = [
        [capitalised(it.title), value(metrics[name]), interval(metrics[name]), meanings[name]]
        for name, it in target.metrics.items()
    ]
    header = [tr("Metric"), tr("Value"), tr("95 % interval"), tr("Meaning")]
    return Table(header, rows, tr("Performance of the model over all tested samples."))


def _each_name(target: Target, card: Scorecard) -> Table:
    each, counts = card.scores.per_class, card.scores.class_counts
    header = [capitalised(HEADINGS.get(it) or target.metrics[it].title) for it in next(iter(each.values()))]
    rows = [[name, f"{counts[name]:,}", *map(with_interval, it.values())] for name, it in each.items()]
    caption = tr("Performance for each {noun}, with 95 % intervals.", noun=target.noun)
    return Table([capitalised(target.noun), tr("Tested"), *header], rows, caption)
