"""What of a job may be published: values of named columns only, and none that fewer than five patients share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from foldwise.evaluation.scorecard import Scorecard, Sources
from foldwise.names import folded
from foldwise.report.result import RunResult
from foldwise.report.sections.subgroups import FEWEST_PATIENTS
from foldwise.words import tr

OPTIONS_WITH_COLUMNS = ("subgroups", "balance")


def named_columns(result: RunResult) -> set[str]:
    """Their folded headings. A subgroup may carry its bands, as in age:40,65."""
    options = result.plan.options
    named = [it for name in OPTIONS_WITH_COLUMNS for it in options.get(name) or ()]
    named += [
        *(name for name, it in result.dataset.schema.items() if it.named),
        *(it.partition(":")[0] for it in named),
    ]
    return set(map(folded, named))


def publishable(result: RunResult) -> RunResult:
    """`result` itself, where it has nothing to hide."""
    card, folds = result.card, result.folds
    assert card is not None
    shown = _without_rare_subgroups(card)
    if card.sources:
        shown = replace(shown, sources=_sources(card.sources, folded(card.sources.column) in named_columns(result)))
    if folds and folds.titles:
        rare = [it for it in folds.titles if len(set(result.units[folds.names == it])) < FEWEST_PATIENTS]
        # Each counts in the mean, so it keeps its row, under a number.
        numbered = {folds.titles[it]: tr("source {number}", number=int(it) + 1) for it in rare}
        shown = replace(shown, held_out=_renamed(card.held_out, numbered))
        folds = replace(folds, titles={it: numbered.get(name, name) for it, name in folds.titles.items()})
    if shown == card and (not folds or not result.folds or folds.titles == result.folds.titles):
        return result
    return replace(result, card=shown, folds=folds)


def _without_rare_subgroups(card: Scorecard) -> Scorecard:
    def common(by_column: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
        each = {
            column: {name: it for name, it in own.items() if card.subgroups[column][name].groups >= FEWEST_PATIENTS}
            for column, own in by_column.items()
        }
        return {column: own for column, own in each.items() if own}

    return replace(card, subgroups=common(card.subgroups), subgroup_gaps=common(card.subgroup_gaps))


def _sources(sources: Sources, is_named: bool) -> Sources:
    within = {name: it for name, it in sources.within.items() if it.groups >= FEWEST_PATIENTS}
    held_out = {name: it for name, it in sources.held_out.items() if name in within}
    numbered = {} if is_named else {it: tr("source {number}", number=at) for at, it in enumerate(within, 1)}
    return replace(sources, within=_renamed(within, numbered), held_out=_renamed(held_out, numbered))


def _renamed(scores: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(name, name): it for name, it in scores.items()}
