"""From all that a job found to its `Study`, in each language."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from foldwise.arrays import Flags
from foldwise.cases.leaks import gives_away
from foldwise.cases.measures import SIZE
from foldwise.cases.reader import OUTLINE
from foldwise.cases.thumbnails import with_legend
from foldwise.data.description import grouping_warning, sample_noun
from foldwise.display.blocks import Table
from foldwise.display.numbers import value, with_ci
from foldwise.evaluation.added_value import CHART, IMAGES, WITH_REGIONS
from foldwise.evaluation.appraisal import appraise
from foldwise.evaluation.associations import Association, associations
from foldwise.evaluation.scorecard import Scorecard
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.transfer import Change
from foldwise.manuscript.curves import calibration_plots, decision_plots, roc_plots
from foldwise.manuscript.disclosure import FEWEST_PATIENTS, sites_and_subgroups, source_names
from foldwise.manuscript.flow import flow_steps, kept_and_lost
from foldwise.manuscript.participants import Characteristic, characteristics, people
from foldwise.manuscript.parts import for_readers
from foldwise.manuscript.reproducing import Origin, reproduction
from foldwise.manuscript.study import OWN_INPUTS, Cohort, Decision, Example, Study
from foldwise.manuscript.terms import term
from foldwise.options.common import ScoreOptions
from foldwise.report.result import RunResult
from foldwise.report.sections.data import plan_section
from foldwise.report.sections.methods import (
    PART_NAMES,
    group_noun,
    label_name,
    methods,
    named_shortcuts,
    validation_name,
)
from foldwise.report.sections.readers import readers_to_publish, seems_reversed
from foldwise.report.sections.regions import manual_masks_tested
from foldwise.report.sections.review import review_section
from foldwise.report.sections.subgroups import tiny_sites
from foldwise.report.sections.transfer import (
    adaptation_losses,
    of_shared_labels,
    transfer_limitations,
    transfer_section,
    what_development_is,
)
from foldwise.stats.intervals import ROUGH_BELOW_UNITS
from foldwise.targets.contract import Rule
from foldwise.targets.predictions import Predictions
from foldwise.words import Language, Phrase, capitalised, counted, paragraph, speaking, tr

MOST_COLUMNS = 6  # sources or labels that are set side by side
MOST_CONFUSED = 12
FEWEST_TO_REGRESS = 20  # patients


@dataclass(frozen=True)
class Scored:
    card: Scorecard
    arms: dict[str, Predictions]  # the model's answers under "", and its rivals'


@dataclass(frozen=True)
class Measured:
    """What only the paper needs, and no language changes."""

    whole: Scored
    sources: dict[str, Scored]
    columns: dict[str, Characteristic]
    associations: dict[str, list[Association]]
    positive: int | None


def studies_of(result: RunResult, rule: Rule, origin: Origin) -> dict[Language, Study]:
    assert result.card and result.tested
    dataset, positive, found = result.dataset, rule.policy.positive, {}
    whole = Scored(result.card, {"": result.tested.counted, **result.rivals.tested})
    if result.folds and not result.adaptation and result.reader and len(set(result.units)) >= FEWEST_TO_REGRESS:
        found = associations(dataset, result.reader.columns, result.units, positive) if result.reader.columns else {}
    sources = dict(_each_source(result, whole, rule, origin.request[ScoreOptions]))
    measured, studies = Measured(whole, sources, characteristics(result), found, positive), {}
    for it in get_args(Language):
        with speaking(it):
            studies[it] = _study(result, measured, origin)
    return studies


def _each_source(result: RunResult, whole: Scored, rule: Rule, asked: ScoreOptions) -> Iterator[tuple[str, Scored]]:
    """One model tested each, so each is scored as outside data would be."""
    held_out, scorer = whole.card.held_out, Scorer(result.dataset.target, False, result.plan.seed)
    for fold, name in enumerate(result.folds.titles.values() if result.folds and len(held_out) <= MOST_COLUMNS else ()):
        if name in held_out and held_out[name].groups >= FEWEST_PATIENTS:
            arms = {arm: it.take(it.folds == fold) for arm, it in whole.arms.items()}
            card = appraise(Scorecard(held_out[name]), scorer, arms[""], result.dataset, rule, asked)
            rivals = replace(result.rivals, tested={arm: it for arm, it in arms.items() if arm})
            yield name, Scored(replace(card, rivals=rivals.scores(arms[""], scorer)), arms)


def _study(result: RunResult, measured: Measured, origin: Origin) -> Study:
    dataset, target, card = result.dataset, result.dataset.target, measured.whole.card
    names, validation, columns = _rival_names(result), validation_name(result), measured.columns
    parts, members = people(result, columns, _parts(result)), target.members(dataset.truth)
    are_kinds = not (target.is_amount or target.is_drawn or target.is_several) and len(members) <= MOST_COLUMNS
    sites, subgroups = sites_and_subgroups(result, card)
    changes = [it for section in transfer_section(result, card) for it in section.blocks if isinstance(it, Table)]
    return Study(
        "adapt" if result.adaptation else result.verb,
        origin.model,
        target.to_json(),
        sample_noun(dataset),
        group_noun(dataset),
        validation,
        people(result, columns, {tr("All"): np.ones(len(dataset), dtype=bool)})[0],
        _cohort("", result, measured.whole, names, measured.positive),
        flow_steps(result, card, validation, parts),
        parts if len(parts) <= MOST_COLUMNS else [],
        people(result, columns, {label_name(target, k): it for k, it in members.items() if it.any()})
        if are_kinds
        else [],
        [_cohort(name, result, it, names, measured.positive) for name, it in measured.sources.items()],
        sites,
        subgroups,
        kept_and_lost(dataset)[1],
        names,
        {
            name: [it for it in own if it.term.patients >= FEWEST_PATIENTS]
            for name, own in measured.associations.items()
        },
        _contributions(result, measured.whole.arms[""]),
        {str(title): it for title, it in methods(result, card).items()},
        _retitled(changes[0], result) if changes else None,
        _change(result, card),
        list(_results(result, card)),
        list(_tables(result, measured.whole)),
        list(_limitations(result, card)),
        _cautions(result),
        _topics(result, card),
        list(_examples(result)),
        reproduction(result, origin, paths=False),
    )


def _retitled(changes: Table, result: RunResult) -> Table:
    """The report's table, in a journal's words."""
    target = result.dataset.target
    terms = {capitalised(it.title): capitalised(term(target, name)) for name, it in target.metrics.items()}
    if result.transfer and result.transfer.shared:
        terms[capitalised(target.metrics["auc"].title)] = tr("Mean AUC over the labels of both cohorts")
    rows = [[terms.get(first, first), *rest] for first, *rest in changes.rows]
    if result.adaptation:
        return Table(changes.header, rows, tr("Performance before and after adaptation. Differences are paired."))
    header = [changes.header[0], tr("Development"), tr("External test"), changes.header[-1]]
    caption = tr("Change in performance from development to external testing. CIs of differences are Newcombe's.")
    return Table(header, rows, paragraph([caption, *what_development_is(result)]))


def _parts(result: RunResult) -> dict[str, Flags]:
    folds = result.folds
    if folds and folds.is_holdout:
        return {capitalised(tr("{part} set", part=PART_NAMES[it])): folds.names == it for it in folds.order}
    return {name: folds.names == fold for fold, name in source_names(result).items() if folds}


def _rival_names(result: RunResult) -> dict[str, str]:
    layout = result.dataset.layout
    return {
        "": tr("Combined model") if layout.clinical else tr("Model"),
        CHART: tr("Clinical variables"),
        SIZE: tr("Size"),
        IMAGES: tr("Images"),
        WITH_REGIONS: tr("Images and regions"),
    }


def _cohort(name: str, result: RunResult, scored: Scored, names: Mapping[str, str], positive: int | None) -> Cohort:
    target, card, tested = result.dataset.target, scored.card, scored.arms[""]
    overall = readers_to_publish(result.card or card)
    card = replace(card, readers={it: card.readers[it] for it in readers_to_publish(card) if it in overall})
    plots = [*roc_plots(target, card, scored.arms, names, positive), *target.plots(tested, card.particulars)]
    results = list(target.results(tested, card.particulars))
    if target.is_category and not target.is_ordered:
        wrong, samples = int(np.count_nonzero(target.errors(tested))), counted(len(tested), sample_noun(result.dataset))
        told = {"wrong": wrong, "samples": samples, "share": wrong / len(tested)}
        results.append(tr("The model misclassified {wrong:,} of {samples} ({share:.0%}).", **told))
    decisions = {
        question: Decision(
            it.counts, it.metrics | {"slope": it.calibration.slope, "intercept": it.calibration.intercept}
        )
        for question, it in card.clinical_use.items()
    }
    return Cohort(
        name,
        replace(card.scores, class_counts={}),
        card.rivals,
        card.readers,
        decisions,
        [*plots, *calibration_plots(card), *decision_plots(card)],
        target.tables(card.particulars),
        results,
        bool(card.held_out),
    )


def _contributions(result: RunResult, tested: Predictions) -> list[tuple[str, float]]:
    """Each input's share of the mean absolute change in the score, the largest first."""
    if not (result.reader and tested.pulls.size and (total := tested.pulls.sum()) > 0):
        return []
    names = [*map(tr, OWN_INPUTS), *(it.title for it in result.reader.columns)]
    each = list(zip(names, (tested.pulls.sum(axis=0) / total).tolist(), strict=True))
    return sorted(each if result.reader.measures else [each[0], *each[2:]], key=lambda it: -it[1])


def _results(result: RunResult, card: Scorecard) -> Iterator[str]:
    target, group = result.dataset.target, tr(group_noun(result.dataset))
    metric = term(target, target.main)
    if card.per_group and not result.dataset.are_cases:
        score = with_ci(card.per_group.metrics[target.main])
        yield tr("With one prediction per {group}, the {metric} was {score}.", group=group, metric=metric, score=score)
    if card.clinic:
        yield tr(
            "At a prevalence of {percent:g}%, the positive and negative predictive values would be {ppv} and {npv}.",
            percent=100 * card.clinic.prevalence,
            ppv=with_ci(card.clinic.positive_predictive_value),
            npv=with_ci(card.clinic.negative_predictive_value),
        )
    for masks, own in (card.learnt_masks or {}).items():
        if masks in ("none", "drawn"):
            said = (
                "Without masks, the {metric} was {score}."
                if masks == "none"
                else "With the manual masks, the {metric} was {score}."
            )
            yield tr(said, metric=metric, score=with_ci(own))
    yield from manual_masks_tested(result) if result.folds else ()  # of outside data, the methods tell it
    if (dice := (card.learnt_masks or {}).get("dice")) and dice.value is not None:
        yield tr("Against the manual masks, the Dice score of the model's outlines was {score}.", score=with_ci(dice))
    if card.sources and not card.held_out and card.sources.within_score.value is not None:
        yield tr(
            "The site predicted the label on its own; within sites, the {metric} was {score}.",
            metric=metric,
            score=with_ci(card.sources.within_score),
        )
    if result.review:
        first = with_ci(result.review.summary.first_labels[target.main])
        yield tr("With the labels from before the review, the {metric} was {score}.", metric=metric, score=first)


def _changes(result: RunResult, card: Scorecard) -> dict[str, Change]:
    """The main ones, by their terms."""
    target = result.dataset.target
    changes = result.adaptation.changes if result.adaptation else result.transfer.changes if result.transfer else {}
    shown = target.main, f"sensitivity/{card.positive}", f"specificity/{card.positive}"
    return {term(target, it.partition("/")[0]): changes[it] for it in shown if it in changes}


def _change(result: RunResult, card: Scorecard) -> str:
    changes = _changes(result, card)
    each = (tr("{metric}, {change}", metric=name, change=with_ci(it.difference)) for name, it in changes.items())
    said = (
        "The changes from the unadapted model were: {changes}."
        if result.adaptation
        else "The changes from development were: {changes}."
    )
    basis = *what_development_is(result), *of_shared_labels(result.transfer)
    return paragraph([tr(said, changes=tr("; ").join(each)), *basis]) if changes else ""


def _tables(result: RunResult, whole: Scored) -> Iterator[Table]:
    target, tested = result.dataset.target, whole.arms[""]
    if target.is_category and len(names := target.names) <= MOST_CONFUSED:
        np.add.at(counts := np.zeros((len(names),) * 2, dtype=np.int64), (tested.truth, tested.predicted), 1)
        rows = [[name, *(f"{it:,}" for it in own)] for name, own in zip(names, counts, strict=True)]
        header = [tr("Reference standard"), *(tr("Predicted {name}", name=it) for it in names)]
        yield Table(header, rows, tr("Confusion matrix."))
    yield from (it for it in review_section(result, whole.card).blocks if isinstance(it, Table))
    if result.folds:
        (plan,) = (it for it in plan_section(result.plan).blocks if isinstance(it, Table))
        unused = [capitalised(tr("size"))] * target.is_drawn  # an outliner has its own, which the methods give
        rows = [list(it[:2]) for it in plan.rows if it[1] and it[0] not in unused]
        yield Table([tr("Setting"), tr("Value")], rows, tr("Settings of the analysis."))


def _limitations(result: RunResult, card: Scorecard) -> Iterator[str]:
    """What the analysis itself showed to be weak."""
    dataset, target, scores = result.dataset, result.dataset.target, card.scores
    if card.with_crossing and card.with_crossing.samples == scores.samples:
        yield tr(
            "Every test sample shared a patient or a duplicate with the training data, which inflates performance."
        )
    if grouping_warning(dataset):
        yield tr(
            "Patient identifiers were not available, so performance was overestimated if patients contributed "
            "several samples."
            if result.folds
            else "Patient identifiers were not available, so the samples were assumed to be independent."
        )
    elif result.folds and group_noun(dataset) == "lesion":
        yield tr("Data were partitioned by lesion, so a patient with several may have been in training and test data.")
    low, chance = scores.metrics[target.main].low, target.metrics[target.main].chance or 0
    if low is not None and low <= chance:
        metric = term(target, target.main)
        yield tr("The 95% CI of the {metric} did not exclude chance performance.", metric=metric)
    yield from tiny_sites(result, card)
    if scores.effective_groups < ROUGH_BELOW_UNITS:
        yield tr(
            "The effective sample size was only {count:.0f}, so the CIs are approximate.", count=scores.effective_groups
        )
    if unmeasured := sum(it["sensitivity"].value is None for it in scores.per_class.values() if "sensitivity" in it):
        yield tr("Too few samples were available to assess {count} of the labels.", count=unmeasured)
    for name in (name for name, it in card.readers.items() if seems_reversed(it)):
        yield tr('The scale of the reader "{name}" seemed reversed, so the model was not compared with it.', name=name)
    yield from transfer_limitations(result, card)
    for metric, it in (_changes(result, card) | adaptation_losses(result, card)).items() if result.adaptation else ():
        told = {"metric": metric, "before": value(it.before), "after": value(it.after)}
        yield from [tr("Adaptation lowered the {metric} from {before} to {after}.", **told)] * it.fell
    if "could not be checked" in (result.overlap or ""):
        yield tr("Overlap of patients with the training data could not be ruled out.")
    if result.drifted:
        yield tr("The image features differed in distribution from those of the training data.")
    yield from target.limitations(card.particulars)
    if dataset.layout.masks and not (dataset.layout.learns_masks or target.is_drawn):
        yield tr("The model required a manual segmentation of each case.")
    if result.reader and result.reader.measures and (masks := dataset.layout.mask_schema) and not masks.millimetres:
        yield tr("Regions were measured in pixels, so sizes were comparable only between images of the same scale.")
    learnt = result.reader.columns if result.reader and result.folds and not result.adaptation else ()
    for column, name in zip(learnt, dataset.layout.clinical, strict=False):
        if auc := gives_away(column.encode(dataset.columns[name])[:, -1] > 0, dataset):
            yield tr(
                'Whether "{name}" was missing predicted the label (AUC {auc:.2f}), which inflates performance if it '
                "was recorded with knowledge of the outcome.",
                name=column.name,
                auc=auc,
            )
    if result.review:
        yield tr("Labels were reviewed after a first analysis, which may have favoured the model.")
    if result.audit and (found := named_shortcuts(result.audit.shortcuts.found)):
        yield tr(
            "The following predicted the label on their own, and may have confounded the model: {found}.", found=found
        )
    if result.audit and (doubted := result.audit.summary(dataset)["doubtful_labels"]):
        yield tr(
            "Cross-validated predictions strongly disagreed with {count:,} of the labels, which may be in error.",
            count=doubted,
        )
    yield from _lacking(result)


def _lacking(result: RunResult) -> Iterator[str]:
    dataset, noun = result.dataset, sample_noun(result.dataset)
    each = [result.leads.lacks[it] for it in dataset.ids] if result.leads else []
    if count := sum(bool(set(it) - {OUTLINE}) for it in each):
        yield tr("At least one input was missing for {samples}.", samples=counted(count, noun))
    if count := sum(OUTLINE in it for it in each):
        yield tr("At least one outline was empty for {samples}.", samples=counted(count, noun))


def _cautions(result: RunResult) -> list[str]:
    """A warning that was worded for the job's language alone is not among them."""
    warnings = [it for it in result.warnings if isinstance(it, Phrase)] + (result.kept.warnings if result.kept else [])
    return [paragraph(for_readers(tr(it))) for it in warnings]


def _topics(result: RunResult, card: Scorecard) -> list[str]:
    has = {
        "checks": result.audit,
        "grouped": result.folds and (result.dataset.patients or result.dataset.independent),
        "review": result.review,
        "diagnosis": card.scores.per_class,
    }
    return [topic for topic, it in has.items() if it]


def _examples(result: RunResult) -> Iterator[Example]:
    assert result.tested
    target, schema = result.dataset.target, result.dataset.layout.mask_schema
    for number, (at, card) in enumerate(result.examples.items(), 1):
        one = result.tested.take(np.array([at]))
        if target.is_drawn:
            caption = with_legend(card.caption, schema if number == 1 else None)
        else:
            label, answer = target.say(one.truth)[0], target.say(one.predicted)[0]
            caption = tr("Reference: {label}; model: {answer}", label=label, answer=answer)
        yield Example([f"{number}{side}.jpg" for side in "ab"], caption)
