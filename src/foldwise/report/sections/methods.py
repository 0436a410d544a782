"""The methods of a paper: data, exclusions, partitions, model and metrics, as CLAIM and TRIPOD+AI ask."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from foldwise.cases.measures import SIZE
from foldwise.checks.shortcuts import Shortcut
from foldwise.data.dataset import Dataset
from foldwise.data.description import grouping_warning, sample_noun
from foldwise.display.blocks import Section, Text
from foldwise.display.lines import some
from foldwise.display.references import cite
from foldwise.embeddings.blocks import TUNED
from foldwise.evaluation.added_value import CHART, IMAGES, WITH_REGIONS
from foldwise.evaluation.earlier_folds import REUSED
from foldwise.evaluation.scorecard import Scorecard
from foldwise.jobs.formats import VERSION
from foldwise.models.predictor import Record
from foldwise.report.numbers import headline
from foldwise.report.result import RunResult
from foldwise.report.sections.data import exclusion_counts
from foldwise.report.sections.methods_model import ensemble_sentences, model_sentences
from foldwise.report.sections.readers import readers_to_publish
from foldwise.report.sections.regions import manual_masks_tested
from foldwise.report.sections.review import review_methods
from foldwise.report.sections.transfer import adaptation_methods
from foldwise.splitters import SPLITTERS
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import CROSS_VALIDATION_STRETCH, FEWEST_RESAMPLES, resample_count
from foldwise.targets.contract import Target
from foldwise.words import and_joined, counted, later, listed, paragraph, tr, translated

DATA, MODEL, PARTITIONS = later("Study design and data"), later("Model"), later("Validation")
REVIEW, STATISTICS = later("Review of the labels"), later("Statistical analysis")
CHECKS, DETAILS = later("Data checks and partitioning"), later("Statistical details")  # of the supplement
ENSEMBLE = later("Components of the model")
PART_NAMES = {"train": later("training"), "val": later("validation"), "test": later("test")}
SPLITTER_SAW = {
    (True, True): later("It used the labels and image features of all samples, and passed on only the partition."),
    (True, False): later("It used the labels of all samples, and passed on only the partition."),
    (False, True): later("It used the image features of all samples, and passed on only the partition."),
}


def methods(result: RunResult, card: Scorecard) -> dict[str, list[str]]:
    """The sentences under each heading."""
    return {
        DATA: list(_data(result)),
        REVIEW: list(review_methods(result)) if result.review else [],
        MODEL: list(model_sentences(result, card)),
        PARTITIONS: list(_validation(result, card)),
        STATISTICS: list(_statistics(result, card)),
        ENSEMBLE: list(ensemble_sentences(result)),
        CHECKS: [*_checks(result), *_partitioning(result)],
        DETAILS: list(_details(result, card)),
    }


def group_noun(dataset: Dataset) -> str:
    """What the groups are, in English."""
    if dataset.independent or any(it.used and it.standing == "patient" for it in dataset.clues):
        return "patient"
    if dataset.patients:
        return "lesion" if re.search("lesion|nodule|病灶|结节", dataset.group_origin or "", re.IGNORECASE) else "group"
    return sample_noun(dataset)


def validation_name(result: RunResult) -> str:
    if not (folds := result.folds):
        return ""
    if folds.titles:
        return tr("leave-one-site-out validation")
    return (
        tr("split-sample validation")
        if folds.is_holdout
        else tr("{count}-fold cross-validation", count=len(folds.order))
    )


def methods_section(result: RunResult, card: Scorecard) -> Section:
    sentences = [*(it for part in methods(result, card).values() for it in part), *main_result(result, card)]
    to_add = tr(
        "Fill in the brackets. The paper folder holds these methods as a Word document, with the results, the figures, "
        "and the CLAIM and TRIPOD+AI items that only you can answer."
    )
    return Section(tr("Methods, for your paper"), [Text(paragraph(sentences), "quote"), Text(to_add, "aside")])


def main_result(result: RunResult, card: Scorecard) -> Iterator[str]:
    samples, scores = (
        counted(card.scores.samples, "tested sample"),
        headline(result.dataset.target, card.scores.metrics),
    )
    yield tr("Over {samples}, the model reached {scores}.", samples=samples, scores=scores)


def named_shortcuts(found: Sequence[Shortcut]) -> str:
    """A column that merely goes with the label, as a description of the lesion does, is none."""
    return some([tr("{name} (AUC {auc:.2f})", name=it.name, auc=it.auc) for it in found if it.kind != "column"])


def label_name(target: Target, name: str) -> str:
    """A label that is only a number is called "grade 2", lest it be read as a count."""
    return tr("{noun} {number}", noun=target.noun, number=name) if name.isdecimal() else str(translated(name))


def label_counts(dataset: Dataset) -> list[tuple[str, int]]:
    return [(label_name(dataset.target, name), it) for name, it in dataset.target.counts(dataset.truth).items()]


def _listed_counts(counts: list[tuple[str, int]]) -> str:
    return tr("; ").join(tr("{name}, {count:,}", name=translated(name), count=count) for name, count in counts)


def _data(result: RunResult) -> Iterator[str]:
    dataset = result.dataset
    samples = counted(len(dataset), sample_noun(dataset))
    labels = (
        _listed_counts(label_counts(dataset)) if dataset.target.is_named else dataset.target.aggregate(dataset.truth)
    )
    if dataset.patients is None:
        yield tr(
            "We analysed {samples} ({labels}) from [source and dates], labelled by [reference standard].",
            samples=samples,
            labels=labels,
        )
    else:
        yield tr(
            "We analysed {samples} of {groups:,} [patients or lesions] ({labels}) from [source and dates], labelled by "
            "[reference standard].",
            samples=samples,
            groups=len(set(dataset.patients)),
            labels=labels,
        )
    if dataset.excluded:
        reasons = _listed_counts(exclusion_counts(dataset))
        yield tr(
            "We excluded {items} ({reasons}).",
            items=counted(sum(it.images for it in dataset.excluded), "item"),
            reasons=reasons,
        )
    else:
        yield tr("None was excluded.")


def _checks(result: RunResult) -> Iterator[str]:
    dataset = result.dataset
    if (joining := result.joining) and joining.lost:
        yield tr(
            "A search for duplicate and near-duplicate images joined the {apart} into {units}.",
            apart=counted(
                len(set(dataset.groups or dataset.ids)),
                group_noun(dataset) if dataset.patients else sample_noun(dataset),
            ),
            units=counted(len(set(result.units)), "independent group"),
        )
    elif joining:
        yield tr("A search for duplicate and near-duplicate images linked none of the independent samples or groups.")
        yield from [tr("Each sample came from a different patient.")] * dataset.independent
    if result.audit is None:
        return
    yield from [tr("No label was changed or excluded on the basis of the model's predictions.")] * (not result.review)
    if result.audit.shortcuts.not_run:
        yield tr("The test for shortcuts could not be run.")
    elif found := named_shortcuts(result.audit.shortcuts.found):
        yield tr(
            "Of the file properties, file names and sources that were tested as shortcuts, these predicted the label "
            "alone: {found}.",
            found=found,
        )
    else:
        yield tr(
            "Of the file properties, file names and sources that were tested as shortcuts, none predicted the label."
        )


def _validation(result: RunResult, card: Scorecard) -> Iterator[str]:
    folds, dataset = result.folds, result.dataset
    if folds is None:
        yield tr("The model was fixed before testing.")
        yield from filter(None, [result.overlap])
        yield from manual_masks_tested(result)
        return
    if folds.titles:
        yield tr(
            "Each of the {count} sites was held out in turn, and tested with a model trained on the others.",
            count=len(folds.order),
        )
        if spanning := {result.units[row] for rows in folds.barred.values() for row in rows}:
            yield tr(
                "Samples of one patient, or near-duplicates, that came from several sites ({groups}) were all counted "
                "with the commonest of those sites, and left out of training when any of them was tested.",
                groups=counted(len(spanning), "group"),
            )
    elif folds.is_holdout:
        sizes = _listed_counts([(PART_NAMES[name], int((folds.names == name).sum())) for name in folds.order])
        yield tr("For internal validation, the data were divided once ({sizes}).", sizes=sizes)
        yield tr("Performance was measured in the {part} set.", part=PART_NAMES[folds.rounds()[0].name])
    else:
        yield tr("Performance was estimated by {count}-fold cross-validation.", count=len(folds.order))
    if grouping_warning(dataset):
        yield tr(
            "Patient identifiers were not used, so samples of one patient may have been in both training and test data."
        )
    elif not card.crossing:
        yield tr("Data were partitioned at the {group} level.", group=tr(group_noun(dataset)))
    if card.with_crossing and card.with_crossing.samples == card.scores.samples:
        yield tr("{count:,} test samples shared a patient or a copy with the training data.", count=card.crossing)
    elif card.with_crossing:
        yield tr(
            "{count:,} test samples shared a patient or a copy with the training data, and were not counted.",
            count=card.crossing,
        )
    if result.adaptation:
        yield from adaptation_methods(result, card)
        return
    yield tr("Scaling, tuning and calibration used the training data only.")
    yield from [_final_model(result)] * (not folds.is_holdout)
    yield from _rivals(result, card)


def _keeps_fold_networks(result: RunResult) -> bool:
    return bool(result.outliner or (result.blend and TUNED in result.blend.heads))


def _final_model(result: RunResult) -> str:
    if result.dataset.target.is_drawn:
        return tr("The final model consisted of the folds' networks, with no further training.")
    if _keeps_fold_networks(result):
        return tr(
            "The final model was then trained on all development data, except for its trained networks, which were "
            "those of the folds."
        )
    return tr("The final model was then trained on all development data.")


def _rivals(result: RunResult, card: Scorecard) -> Iterator[str]:
    column = result.rivals.size
    inputs = {
        CHART: tr("the clinical variables"),
        SIZE: tr('size ("{name}")', name=column.name) if column else tr("the size of the region"),
        IMAGES: tr("the images without the regions") if result.dataset.layout.has_regions else tr("the images"),
        WITH_REGIONS: tr("the images with the regions"),
    }
    if card.rivals:
        yield tr(
            "For comparison, models were trained in the same way, on the same partitions, from each of the following "
            "alone: {inputs}.",
            inputs=tr("; ").join(inputs[it] for it in card.rivals),
        )


def _partitioning(result: RunResult) -> Iterator[str]:
    if folds := result.folds:
        yield from () if folds.titles else _how_split(folds, result.plan.options)
        yield from () if result.adaptation else _trained(result, folds)


def _how_split(folds: Folds, options: dict[str, Any]) -> Iterator[str]:
    if folds.method == REUSED:
        yield tr("The partition was that of an earlier run, with every group kept whole.")
        return
    if folds.method not in SPLITTERS:
        yield tr("The partition was predefined.")
        return
    splitter = SPLITTERS[folds.method]
    yield tr("Whole groups were assigned by the {name} splitter of foldwise.", name=folds.method)
    learnt = any(it for name, it in options.items() if name.startswith("dml_"))
    if learnt:
        yield tr("It compared samples in the embedding of a network that was trained on all of them.")
    elif folds.method == "dml-gmm":
        yield tr("Unlike the published DML-GMM, it judged each sample by a model that had not seen its group.")
    if saw := SPLITTER_SAW.get((splitter.stratifies or learnt, splitter.reads_features)):
        yield saw


def _trained(result: RunResult, folds: Folds) -> Iterator[str]:
    """A network keeps some of each training part back, to stop and calibrate on."""

    def fitted(record: Record, offered: int) -> int:
        return int(record.chosen.get("training_samples", offered))

    rounds, kept = folds.rounds(), result.kept
    assert kept is not None
    offered = len(rounds[0].train) if folds.is_holdout else len(result.dataset)
    if folds.is_holdout:
        yield tr("The model was fitted on {count:,} samples.", count=fitted(kept, offered))
        if rounds[0].validation is not None and fitted(kept, offered) == offered:
            yield tr("These included the validation set, since tuning used inner splits.")
    else:
        sizes = sorted(fitted(record, len(it.train)) for record, it in zip(result.records, rounds, strict=True))
        span = tr("{low} to {high}", low=f"{sizes[0]:,}", high=f"{sizes[-1]:,}")
        yield tr(
            "Each tested model was fitted on {span} samples."
            if _keeps_fold_networks(result)
            else "Each tested model was fitted on {span} samples, and the final model was fitted on {count:,} samples.",
            span=span if sizes[0] < sizes[-1] else f"{sizes[0]:,}",
            count=fitted(kept, offered),
        )
    if spare := offered - fitted(kept, offered):
        yield tr("Another {count:,} were kept back for its validation.", count=spare)


def _statistics(result: RunResult, card: Scorecard) -> Iterator[str]:
    target, uses = result.dataset.target, card.clinical_use.values()
    resamples = tr(
        "The 95% CIs were based on {count:,} bootstrap resamples at the {group} level.",
        count=resample_count(card.scores.samples),
        group=tr(group_noun(result.dataset)),
    )
    yield cite(resamples, "bootstrap")
    if card.held_out:
        yield tr("Overall metrics were unweighted means over the held-out sites.")
    yield from target.statistics(card.particulars)
    if any(it.calibration.curve for it in uses):
        yield cite(tr("Calibration was assessed by its slope and intercept and by a flexible curve."), "calibration")
    if any(it.net_benefit for it in uses):
        yield cite(tr("Clinical utility was assessed by decision curve analysis."), "decision-curve")
    if readers := readers_to_publish(card):
        yield tr(
            "The model was compared with {readers} on the samples that each had assessed. [Who the readers were, and "
            "what they could see.]",
            readers=listed(f'"{it}"' for it in readers),
        )
    yield tr("Analyses used foldwise {version}.", version=VERSION)


def _details(result: RunResult, card: Scorecard) -> Iterator[str]:
    target, cross_validated = result.dataset.target, result.folds is not None and not result.folds.is_holdout
    intervals = tr(
        "The bootstrap gave the variance of each estimate. Limits were of Wilson's type for proportions and the AUC, "
        "and the upper limit of an error was set on the log scale."
        if not (target.is_amount or target.is_drawn)
        else "The bootstrap gave the variance of each estimate. Limits were of Wilson's type for proportions, and the "
        "upper limit of an error was set on the log scale."
    )
    yield cite(intervals, "wilson")
    if cross_validated:
        yield tr(
            "Because the folds shared training data, the CIs of the models' overall cross-validated performance, and "
            "of differences in it, were widened by a factor of {factor}.",
            factor=CROSS_VALIDATION_STRETCH,
        )
        own = [target.without_a_model, tr("the readers' own results") * bool(card.readers)]
        if own := list(filter(None, [*own, tr("single held-out sites") * bool(card.held_out)])):
            yield tr("Those of {estimates} were not.", estimates=and_joined(own))
        if result.kept and result.kept.limits:
            yield tr(
                "Because the final model had a threshold of its own, the CIs of sensitivity, specificity, predictive "
                "values and accuracy were extended to include those of that threshold on held-out training scores."
            )
    if cross_validated and not card.held_out:
        if target.ranked_within_folds:
            yield target.ranked_within_folds
        elif card.clinical_use:
            yield tr("The AUC was computed within each fold and averaged; other metrics were pooled.")
            if card.subgroups or card.sources:
                yield tr(
                    "For a subgroup or source that had one class in some fold, ranks within the folds were pooled."
                )
        else:
            yield tr("Metrics were pooled over the folds.")
    if card.clinical_use:
        yield tr(
            "The limits of likelihood ratios were derived from those of sensitivity and specificity. Bands of curves "
            "and other secondary intervals used at least {count} resamples.",
            count=FEWEST_RESAMPLES,
        )
    if card.subgroup_gaps:
        yield tr(
            "Each subgroup of five patients or more was compared with all other samples by Newcombe's interval for a "
            "difference, with no correction for multiple comparisons."
        )
    yield tr("The random seed was {seed}.", seed=result.plan.seed)
