"""Whether the score holds for each patient, subgroup and source, and what leakage would have claimed."""

from collections.abc import Mapping

from foldwise.evaluation.scorecard import Scorecard, Scores, Sources
from foldwise.report.blocks import Block, Section, Table, Text
from foldwise.report.numbers import with_interval
from foldwise.targets.contract import Target
from foldwise.words import capitalised

ONE_CLASS = "A score that compares labels is not measurable where only one occurs."


def breakdown_section(target: Target, card: Scorecard, noun: str) -> Section:
    ways = {f"Each {noun} (the headline)": card.scores}
    captions = []
    if card.per_group:
        ways["Each group, as one case"] = card.per_group
        captions.append("A group's answer is the vote of its samples, and its score is their mean.")
    if card.with_crossing:
        ways["Leaky: with patients and copies that were trained on"] = card.with_crossing
    if card.leakage:
        if card.leakage.grouped != card.scores:
            ways["Quick default model, groups kept whole"] = card.leakage.grouped
        ways["Leaky: default model, plain random split"] = card.leakage.random
        captions.append("A random split puts one patient on both sides, so it rewards recognising the patient.")
    blocks: list[Block] = [scores_table(target, "Counting", ways, " ".join(captions))] if len(ways) > 1 else []
    if spread := card.group_accuracy:
        blocks.append(
            Text(
                "Some groups hold several labels, so they have no one label to score. The share of right answers in a "
                f"group runs from {spread['lowest']:.2f} to {spread['highest']:.2f}, "
                f"with a median of {spread['median']:.2f}."
            )
        )
    blocks += [scores_table(target, "Held-out source", card.held_out, ONE_CLASS)] if card.held_out else []
    blocks += _sources(target, card.sources) if card.sources else []
    blocks += [scores_table(target, name, values, ONE_CLASS) for name, values in card.subgroups.items()]
    return Section("Where the score holds", blocks)


def _sources(target: Target, sources: Sources) -> list[Block]:
    title = target.metrics[target.main].title

    def main(scores: Scores | None) -> str:
        return with_interval(scores.metrics[target.main]) if scores else "not measurable"

    rows = [
        [name, f"{scores.samples:,}", _make_up(scores), main(scores), main(sources.held_out.get(name))]
        for name, scores in sources.within.items()
    ]
    return [
        Text(
            f'The labels are spread unevenly over "{sources.column}", so a model can gain by recognising that instead '
            f"of the disease. Comparing only samples that share a value, {title} is "
            f"{with_interval(sources.within_score)}."
        ),
        Table(
            [
                sources.column,
                "Tested",
                "Commonest",
                *(f"{capitalised(title)} {it}" for it in ("within it", "when held out")),
            ],
            rows,
            f"The last column, from the default model, is the best guide to a new source. {ONE_CLASS}",
        ),
    ]


def _make_up(scores: Scores) -> str:
    name, count = max(scores.class_counts.items(), key=lambda item: item[1])
    return f"{name}, {count / scores.samples:.0%}"


def scores_table(target: Target, first: str, rows: Mapping[str, Scores], caption: str) -> Table:
    metrics = target.headline
    cells = [
        [name, f"{it.samples:,}", *(with_interval(it.metrics[each]) for each in metrics)] for name, it in rows.items()
    ]
    return Table([first, "Tested", *(capitalised(target.metrics[it].title) for it in metrics)], cells, caption)
