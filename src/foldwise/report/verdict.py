"""The result in plain words, the same on screen and at the top of the report."""

from dataclasses import dataclass

from foldwise.checks.audit import findings
from foldwise.data.description import data_line, grouping_warning, sample_noun
from foldwise.report.account import Account
from foldwise.report.numbers import with_interval
from foldwise.report.sections.folds import missing_classes
from foldwise.stats.intervals import ROUGH_BELOW_UNITS
from foldwise.stats.scorecard import Scorecard, Scores, Sources
from foldwise.words import counted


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
    dataset = account.dataset
    to_fix = findings(account.audit, dataset) if account.audit else []
    cautions = list(account.warnings)
    if account.folds:
        cautions += [*account.folds.notes, *missing_classes(dataset, account.folds)[:3]]
    if account.tested is None:
        return Verdict(grouping_warning(dataset), data_line(dataset), None, None, [], cautions, to_fix)
    card = account.tested.scorecard
    return Verdict(
        grouping_warning(dataset),
        data_line(dataset),
        _how_measured(account, card.scores),
        headline(card.scores),
        _context(account, card),
        _cautions(card.scores) + cautions,
        to_fix,
    )


def headline(scores: Scores) -> str:
    names = {"auc": "AUC", "accuracy": "accuracy", "balanced_accuracy": "balanced accuracy"}
    return ", ".join(f"{title} {with_interval(scores.metrics[name])}" for name, title in names.items())


def _how_measured(account: Account, scores: Scores) -> str:
    folds, noun = account.folds, sample_noun(account.dataset)
    if folds is None:
        return f"On {counted(scores.samples, f'outside {noun}')}, with 95 % intervals"
    who = "A quick model, on" if account.verb == "audit" else "On"
    unseen = f"unseen {'groups' if account.dataset.groups is not None else noun + 's'}"
    if folds.is_holdout:
        whose = "your" if folds.method == "given" else "the"
        return f"{who} {whose} {folds.rounds()[0].name} part ({counted(scores.samples, noun)}, 95 % intervals)"
    if folds.method == "holdout-by":
        return f"{who} each of {len(folds.order)} sources, held out in turn (95 % intervals)"
    return f"{who} {unseen} ({len(folds.order)} folds, 95 % intervals)"


def _context(account: Account, card: Scorecard) -> list[str]:
    lines = []
    noun = sample_noun(account.dataset)
    if card.with_crossing and card.with_crossing.samples == card.scores.samples:
        lines.append(f"This score is leaky: every tested {noun} has its patient or a copy in the training part.")
    elif card.with_crossing:
        lines.append(
            f"Left out of that score: {counted(card.crossing, noun)} with a patient or a copy in the training data. "
            f"Counting them gives {headline(card.with_crossing)}."
        )
    if card.sources:
        lines.append(_sources_line(card.sources))
    if card.wanted_sensitivity and card.positive:
        measured = card.scores.per_class[card.positive]
        lines.append(
            f'With the threshold set to find {card.wanted_sensitivity:.1%} of "{card.positive}" (--positive): '
            f"sensitivity {with_interval(measured['sensitivity'])}, "
            f"specificity {with_interval(measured['specificity'])}."
        )
    if card.clinic:
        lines.append(
            f'Where {100 * card.clinic.prevalence:g}% are "{card.positive}" (--positive): positive predictive value '
            f"{with_interval(card.clinic.positive_predictive_value)}, negative predictive value "
            f"{with_interval(card.clinic.negative_predictive_value)}."
        )
    if card.leakage:
        leaky, honest = (it.metrics["balanced_accuracy"].value for it in (card.leakage.random, card.leakage.grouped))
        if leaky is not None and honest is not None and leaky - honest >= 0.005:
            lines.append(
                f"A plain random split, which leaks, would have claimed balanced accuracy {leaky:.3f} "
                f"for the default model in place of {honest:.3f}."
            )
    return lines


def _sources_line(sources: Sources) -> str:
    within = with_interval(sources.within_auc)
    line = f'"{sources.column}" predicts the label by itself. Within its values, AUC is {within}'
    held_out = [auc for it in sources.held_out.values() if (auc := it.metrics["auc"].value) is not None]
    if not held_out:
        return f"{line}; with a value held out, it could not be measured."
    span = f"{min(held_out):.3f}" + (f" to {max(held_out):.3f}" if len(held_out) > 1 else "")
    return f"{line}; on a value held out of training, the default model scores {span}."


def _cautions(scores: Scores) -> list[str]:
    lines = []
    if (low := scores.metrics["auc"].low) is not None and low <= 0.5:
        lines.append("The AUC's interval reaches 0.5: this is no evidence that the model beats chance.")
    if scores.groups < ROUGH_BELOW_UNITS:
        lines.append(f"With only {counted(scores.groups, 'independent group')}, the intervals are rough.")
    if untested := [f'"{name}"' for name, count in scores.class_counts.items() if not count]:
        lines.append(f"No tested sample is {' or '.join(untested)}, so averages over classes omit that.")
    return lines
