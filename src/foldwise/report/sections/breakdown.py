"""Whether the score holds for each patient and source, and what leakage would have claimed."""

from collections.abc import Mapping

from foldwise.display.blocks import Block, Section, Table, Text
from foldwise.display.numbers import with_interval
from foldwise.evaluation.scorecard import Scorecard, Scores, Sources
from foldwise.targets.contract import Target
from foldwise.words import capitalised, later, paragraph, tr

ONE_CLASS = later("A score that compares labels is not measurable where only one occurs.")


def breakdown_section(target: Target, card: Scorecard, noun: str) -> Section:
    ways = {tr("Each {noun} (the headline)", noun=tr(noun)): card.scores}
    captions = [tr("The scores under each way of counting, with 95 % intervals.")]
    if card.per_group:
        ways[tr("Each group, as one case")] = card.per_group
        captions.append(tr("A group's answer is the vote of its samples, and its score is their mean."))
    if card.with_crossing:
        ways[tr("Leaky: with patients and copies that were trained on")] = card.with_crossing
    if card.leakage:
        if card.leakage.grouped != card.scores:
            ways[tr("Quick model, groups kept whole")] = card.leakage.grouped
        ways[tr("Leaky: quick model, plain random split")] = card.leakage.random
        captions.append(tr("A random split puts one patient on both sides, so it rewards recognising the patient."))
    blocks: list[Block] = [scores_table(target, tr("Counting"), ways, paragraph(captions))] if len(ways) > 1 else []
    if spread := card.group_accuracy:
        said = tr(
            "Some groups hold several labels, so they have no one label to score. The share of right answers in a "
            "group runs from {lowest:.2f} to {highest:.2f}, with a median of {median:.2f}.",
            **spread,
        )
        blocks.append(Text(said))
    blocks += [held_out_table(target, tr("Held-out source"), card.held_out)] if card.held_out else []
    blocks += _sources(target, card.sources) if card.sources else []
    return Section(tr("Where the score holds"), blocks, folded=not card.held_out)


def held_out_table(target: Target, first: str, rows: Mapping[str, Scores]) -> Table:
    caption = [tr("The scores in each source when it was held out, with 95 % intervals."), ONE_CLASS]
    return scores_table(target, first, rows, paragraph([*caption, *over_other_findings(target)]))


def over_other_findings(target: Target) -> list[str]:
    said = tr("Each mean is over the findings that can be measured in that row, which may be fewer than in all.")
    return [said] * target.is_several


def _sources(target: Target, sources: Sources) -> list[Block]:
    title = target.metrics[target.main].title

    def main(scores: Scores | None) -> str:
        return with_interval(scores.metrics[target.main]) if scores else tr("not measurable")

    rows = [
        [name, f"{scores.samples:,}", _make_up(scores), main(scores), main(sources.held_out.get(name))]
        for name, scores in sources.within.items()
    ]
    said = tr(
        'The labels are spread unevenly over "{column}", so a model can gain by recognising that instead of the '
        "disease. Comparing only samples that share a value, {metric} is {score}.",
        column=sources.column,
        metric=title,
        score=with_interval(sources.within_score),
    )
    scored = (
        tr("{metric} within it", metric=capitalised(title)),
        tr("{metric} when held out", metric=capitalised(title)),
    )
    caption = tr(
        'The score within each value of "{column}". The last column, from a quick model, is the best guide to a '
        "new source.",
        column=sources.column,
    )
    header = [sources.column, tr("Tested"), tr("Commonest"), *scored]
    return [Text(said), Table(header, rows, paragraph([caption, ONE_CLASS, *over_other_findings(target)]))]


def _make_up(scores: Scores) -> str:
    name, count = max(scores.class_counts.items(), key=lambda item: item[1])
    return tr("{name}, {share:.0%}", name=name, share=count / scores.samples)


def scores_table(target: Target, first: str, rows: Mapping[str, Scores], caption: str) -> Table:
    metrics = target.headline
    cells = [
        [name, f"{it.samples:,}", *(with_interval(it.metrics[each]) for each in metrics)] for name, it in rows.items()
    ]
    return Table([first, tr("Tested"), *(capitalised(target.metrics[it].title) for it in metrics)], cells, caption)
