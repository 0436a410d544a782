"""Whether the score holds for each patient, subgroup and source, and what leakage would have claimed."""

from collections.abc import Mapping

from foldwise.report.blocks import Block, Section, Table, Text
from foldwise.report.numbers import with_interval
from foldwise.stats.scorecard import Scorecard, Scores, Sources

ONE_CLASS = "AUC is not measurable where only one class occurs."


def breakdown_section(card: Scorecard, noun: str) -> Section:
    ways = {f"Each {noun} (the headline)": card.scores}
    captions = []
    if card.per_group:
        ways["Each group, as one case"] = card.per_group
        captions.append("A group's class is the vote of its samples, and its score is their mean.")
    if card.with_crossing:
        ways["Leaky: with patients and copies that were trained on"] = card.with_crossing
    if card.leakage:
        if card.leakage.grouped != card.scores:
            ways["Quick default model, groups kept whole"] = card.leakage.grouped
        ways["Leaky: default model, plain random split"] = card.leakage.random
        captions.append("A random split puts one patient on both sides, so it rewards recognising the patient.")
    blocks: list[Block] = [_table("Counting", ways, " ".join(captions))] if len(ways) > 1 else []
    if spread := card.group_accuracy:
        blocks.append(
            Text(
                "Some groups hold several classes, so a group has no one label to score. Accuracy within a group runs "
                f"from {spread['lowest']:.2f} to {spread['highest']:.2f}, with a median of {spread['median']:.2f}."
            )
        )
    blocks += _sources(card.sources) if card.sources else []
    blocks += [_table(name, values, ONE_CLASS) for name, values in card.subgroups.items()]
    return Section("Where the score holds", blocks)


def _sources(sources: Sources) -> list[Block]:
    def auc(scores: Scores | None) -> str:
        return with_interval(scores.metrics["auc"]) if scores else "not measurable"

    rows = [
        [name, f"{scores.samples:,}", _make_up(scores), auc(scores), auc(sources.held_out.get(name))]
        for name, scores in sources.within.items()
    ]
    return [
        Text(
            f'The classes are spread unevenly over "{sources.column}", so a model can gain by recognising that instead '
            f"of the disease. Comparing only samples that share a value, AUC is {with_interval(sources.within_auc)}."
        ),
        Table(
            [sources.column, "Tested", "Largest class", "AUC within it", "AUC when held out of training"],
            rows,
            f"The last column, from the default model, is the best guide to a new source. {ONE_CLASS}",
        ),
    ]


def _make_up(scores: Scores) -> str:
    name, count = max(scores.class_counts.items(), key=lambda item: item[1])
    return f"{name}, {count / scores.samples:.0%}"


def _table(first: str, rows: Mapping[str, Scores], caption: str) -> Table:
    metrics = ("auc", "accuracy", "balanced_accuracy")
    cells = [
        [name, f"{it.samples:,}", *(with_interval(it.metrics[each]) for each in metrics)] for name, it in rows.items()
    ]
    return Table([first, "Tested", "AUC", "Accuracy", "Balanced accuracy"], cells, caption)
