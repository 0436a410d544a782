"""How well the model does: the tables, and each kind of label's charts."""

from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.blocks import Block, Section, Table, Text
from foldwise.report.numbers import interval, value, with_interval
from foldwise.report.sections.label_charts import class_charts, finding_charts, grade_charts
from foldwise.report.sections.value_charts import value_charts
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.words import capitalised, figure

CHARTS = {"classes": class_charts, "findings": finding_charts, "grades": grade_charts, "values": value_charts}
HEADINGS = {"auc": "AUC", "auc_at_least": "AUC of this grade or more"}


def performance_section(target: Target, card: Scorecard, tested: Predictions) -> Section:
    scores = card.scores
    overall = [
        [capitalised(it.title), value(scores.metrics[name]), interval(scores.metrics[name]), it.meaning]
        for name, it in target.metrics.items()
    ]
    blocks: list[Block] = [Table(["Metric", "Value", "95 % interval", "Meaning"], overall)]
    if scores.per_class:
        blocks.append(_each_name(target, card))
    blocks += CHARTS[target.kind](target, card, tested)
    if card.candidates:
        coverage = [share for share in card.candidates.coverage.values() if share is not None]
        blocks.append(
            Text(
                f"Each prediction comes with candidates, meant to hold the true {target.noun} at least 90 % of the "
                f"time for every {target.noun}. Here they did for {min(coverage):.1%} to {max(coverage):.1%}, with "
                f"{card.candidates.mean_size:.2f} candidates on average."
            )
        )
    return Section("Scores", blocks)


def _each_name(target: Target, card: Scorecard) -> Table:
    each, counts = card.scores.per_class, card.scores.class_counts
    header = [HEADINGS.get(it, capitalised(it.replace("_", " "))) for it in next(iter(each.values()))]
    rows = [[name, f"{counts[name]:,}", *map(with_interval, it.values())] for name, it in each.items()]
    caption = f"Each {target.noun} against the rest."
    if card.thresholds:
        kept = ", ".join(f"{it['name']} {figure(it['probability'])}" for it in card.thresholds)
        caption += f" Thresholds were set inside training. The kept model's are at these probabilities: {kept}."
    return Table([capitalised(target.noun), "Tested", *header], rows, caption)
