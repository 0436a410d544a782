"""What of a job may be published: values of named columns only, and none that fewer than five patients share."""

from collections.abc import Mapping

import numpy as np

from foldwise.arrays import Flags, Ints
from foldwise.evaluation.scorecard import Scorecard, Scores
from foldwise.manuscript.study import Stratum
from foldwise.names import folded
from foldwise.report.result import RunResult
from foldwise.report.sections.subgroups import FEWEST_PATIENTS
from foldwise.splitters.columns import EMPTY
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


def patients_in(members: Flags, units: Ints) -> int:
    return len(np.unique(units[members]))


def describable(sets: list[Flags], units: Ints) -> list[bool]:
    """The smallest sets are hidden until they hold five patients, or the total less the others would give theirs."""
    hidden, shown = np.zeros(len(units), dtype=bool), [True] * len(sets)
    for count, at in sorted((patients_in(it, units), at) for at, it in enumerate(sets)):
        if count < FEWEST_PATIENTS or 0 < patients_in(hidden, units) < FEWEST_PATIENTS:
            hidden, shown[at] = hidden | sets[at], False
    return shown


def source_names(result: RunResult) -> dict[str, str]:
    """Of the held-out sources, by fold. One of too few patients has a number in place of its name."""
    folds = result.folds
    return {
        fold: name if patients_in(folds.names == fold, result.units) >= FEWEST_PATIENTS else _numbered(int(fold) + 1)
        for fold, name in (folds.titles.items() if folds else ())
        if folds
    }


def sites_and_subgroups(result: RunResult, card: Scorecard) -> tuple[list[Stratum], list[Stratum]]:
    """A column that the audit found to be a source has its values numbered, unless the user named it."""
    sources = {folded(name) for name, it in result.dataset.schema.items() if it.role == "source"}
    sites, subgroups = _strata(card.held_out), list[Stratum]()
    for column, values in card.subgroup_gaps.items():
        if folded(column) == folded(str(result.plan.options.get("holdout_by"))):
            continue
        (sites if folded(column) in sources else subgroups).extend(
            Stratum(
                column,
                tr("Missing") if name == EMPTY else name,
                card.subgroups[column][name].samples,
                card.subgroups[column][name].metrics | {metric: it.own for metric, it in own.items()},
                {metric: it.minus_others for metric, it in own.items()},
            )
            for name, own in values.items()
            if card.subgroups[column][name].groups >= FEWEST_PATIENTS
        )
    if not sites and (found := card.sources) and folded(found.column) not in map(folded, card.subgroups):
        within = {name: it for name, it in found.within.items() if it.groups >= FEWEST_PATIENTS}
        if folded(found.column) not in named_columns(result):
            within = {_numbered(at): it for at, it in enumerate(within.values(), 1)}
        sites = _strata(within)
    return sites, subgroups


def _strata(scores: Mapping[str, Scores]) -> list[Stratum]:
    return [Stratum("", name, it.samples, it.metrics) for name, it in scores.items() if it.groups >= FEWEST_PATIENTS]


def _numbered(number: int) -> str:
    return tr("source {number}", number=number)
