"""The result in plain words, the same on screen and at the top of the report."""

from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.checks.audit import findings
from foldwise.data.description import data_line, grouping_warning, sample_noun
from foldwise.evaluation.scorecard import Scorecard, Sources
from foldwise.report.account import Account
from foldwise.report.numbers import headline, value, with_interval
from foldwise.report.sections.folds import missing_classes
from foldwise.stats.intervals import ROUGH_BELOW_UNITS
from foldwise.targets.contract import Target
from foldwise.words import capitalised, counted, figure

MOST_NAMED = 8


@dataclass(frozen=True)
class Verdict:
    grouping: str | None
    data: str
    measured: str | None  # on what, and how
    score: str | None
    context: list[str]  # further scores that change how the headline reads
    cautions: list[str]  # limits of the measurement
    to_fix: list[str]

    def lines(self) -> list[str]:
        score = self.score and f"{self.measured}: {self.score}."
        said = [self.grouping, self.data, score, *self.context, *self.cautions]
        return [line for line in said if line] + [f"Check: {line}" for line in self.to_fix]


def verdict(account: Account) -> Verdict:
    dataset, card = account.dataset, account.card
    to_fix = findings(account.audit, dataset) if account.audit else []
    cautions = [*account.warnings, *(account.kept.warnings if account.kept else ())]
    if account.folds:
        cautions += [*account.folds.notes, *missing_classes(dataset, account.folds)[:3]]
    if card is None:
        return Verdict(grouping_warning(dataset), data_line(dataset), None, None, [], cautions, to_fix)
    return Verdict(
        grouping_warning(dataset),
        data_line(dataset),
        _how_measured(account, card),
        headline(dataset.target, card.scores.metrics),
        [*_other_scores(dataset.target, card, sample_noun(dataset)), *_decisions(card)],
        [*_cautions(dataset.target, card), *cautions],
        to_fix,
    )


def _how_measured(account: Account, card: Scorecard) -> str:
    folds, noun, samples = account.folds, sample_noun(account.dataset), card.scores.samples
    if folds is None:
        return f"On {counted(samples, f'outside {noun}')}, with 95 % intervals"
    who = "A quick model, on" if account.verb == "audit" else "On"
    unseen = f"unseen {'groups' if account.dataset.groups is not None else noun + 's'}"
    if folds.is_holdout:
        whose = "your" if folds.method == "given" else "the"
        return f"{who} {whose} {folds.rounds()[0].name} part ({counted(samples, noun)}, 95 % intervals)"
    if card.held_out:
        return f"The mean within {len(folds.order)} sources, each held out in turn (95 % intervals)"
    return f"{who} {unseen} ({len(folds.order)} folds, 95 % intervals)"


def _other_scores(target: Target, card: Scorecard, noun: str) -> Iterator[str]:
    metrics, main = card.scores.metrics, target.metrics[target.main].title
    if guesses := [f"{target.metrics[it].title} {value(metrics[guess])}" for it, guess in target.baselines.items()]:
        yield f"Always guessing the mean gives {' and '.join(guesses)}."
    if card.held_out:
        each = [f"{name} {with_interval(it.metrics[target.main])}" for name, it in card.held_out.items()]
        yield f"{capitalised(main)} in each source: {_some(each, '; ')}."
    if card.with_crossing and card.with_crossing.samples == card.scores.samples:
        yield f"This score is leaky: every tested {noun} has its patient or a copy in the training part."
    elif card.with_crossing:
        yield (
            f"Left out of that score: {counted(card.crossing, noun)} with a patient or a copy in the training data. "
            f"Counting them gives {headline(target, card.with_crossing.metrics)}."
        )
    if card.sources:
        yield _sources_line(card.sources, target)
    if card.leakage and (card.leakage.gain.low or 0) > 0:
        leaky, honest = (it.metrics[target.leaks_into] for it in (card.leakage.random, card.leakage.grouped))
        yield (
            f"A plain random split, which leaks, would have claimed {target.metrics[target.leaks_into].title} "
            f"{value(leaky)} for the default model in place of {value(honest)}."
        )


def _decisions(card: Scorecard) -> Iterator[str]:
    if card.wanted_sensitivity and card.positive:
        measured = card.scores.per_class[card.positive]
        yield (
            f'With the threshold set to find {card.wanted_sensitivity:.1%} of "{card.positive}" (--positive): '
            f"sensitivity {with_interval(measured['sensitivity'])}, "
            f"specificity {with_interval(measured['specificity'])}."
        )
        for it in card.thresholds:
            yield (
                f'The kept model answers "{it["name"]}" from a probability of {figure(it["probability"])}. The margin '
                f"that makes its sensitivity {it['confidence']:.0%} sure takes specificity on held-out training "
                f"groups from {it['specificity_without_margin']:.3f} to {it['specificity']:.3f}."
            )
    if card.clinic:
        yield (
            f'Where {100 * card.clinic.prevalence:g}% are "{card.positive}" (--positive): positive predictive value '
            f"{with_interval(card.clinic.positive_predictive_value)}, negative predictive value "
            f"{with_interval(card.clinic.negative_predictive_value)}."
        )


def _sources_line(sources: Sources, target: Target) -> str:
    within = f"{target.metrics[target.main].title} is {with_interval(sources.within_score)}"
    line = f'"{sources.column}" predicts the label by itself. Within its values, {within}'
    held_out = [score for it in sources.held_out.values() if (score := it.metrics[target.main].value) is not None]
    if not held_out:
        return f"{line}; with a value held out, it could not be measured."
    span = f"{min(held_out):.3f}" + (f" to {max(held_out):.3f}" if len(held_out) > 1 else "")
    return f"{line}; on a value held out of training, the default model scores {span}."


def _cautions(target: Target, card: Scorecard) -> Iterator[str]:
    scores, main = card.scores, target.metrics[target.main]
    if (low := scores.metrics[target.main].low) is not None and low <= (main.chance or 0):
        yield f"The interval of {main.title} reaches {main.chance:g}: this is no evidence that the model beats chance."
    if scores.groups < ROUGH_BELOW_UNITS:
        yield f"With only {counted(scores.groups, 'independent group')}, the intervals are rough."
    elif scores.effective_groups < ROUGH_BELOW_UNITS:
        yield (
            f"A few groups hold much of the data, so the {scores.groups:,} say only as much as "
            f"{scores.effective_groups:.0f} equal ones would, and the intervals are rough."
        )
    unmeasured = [name for name, it in scores.per_class.items() if it["sensitivity"].value is None]
    if unmeasured and "auc" in scores.metrics:
        names = _some([f'"{it}"' for it in unmeasured], ", ")
        yield f"Not measurable, for want of groups to both learn and test on, and left out of the means: {names}."
    if partly := [f'"{name}"' for name in card.unlearnt if name not in unmeasured]:
        yield f"Where no training group had the class, it is left out of that fold's means: {_some(partly, ', ')}."


def _some(items: list[str], separator: str) -> str:
    return separator.join(items[:MOST_NAMED]) + f" and {len(items) - MOST_NAMED} more" * (len(items) > MOST_NAMED)
