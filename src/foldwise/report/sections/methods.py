"""The methods of a paper: data, exclusions, partitions, model and metrics, as CLAIM and TRIPOD+AI ask."""

from collections.abc import Iterator, Sequence
from typing import Any

from foldwise.checks.shortcuts import Shortcut
from foldwise.data.dataset import Dataset
from foldwise.data.description import grouping_warning, sample_noun
from foldwise.display.blocks import Section, Text
from foldwise.display.lines import some
from foldwise.display.references import cite
from foldwise.evaluation.earlier_folds import REUSED
from foldwise.evaluation.scorecard import Scorecard
from foldwise.jobs.formats import VERSION
from foldwise.models.predictor import Record
from foldwise.report.numbers import headline
from foldwise.report.result import RunResult
from foldwise.report.sections.data import exclusion_counts
from foldwise.report.sections.methods_model import model_sentences
from foldwise.report.sections.review import review_methods
from foldwise.report.sections.transfer import adaptation_methods
from foldwise.splitters import SPLITTERS
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import CROSS_VALIDATION_STRETCH, FEWEST_RESAMPLES, RESAMPLES
from foldwise.words import counted, later, listed, paragraph, tr, translated

DATA, CHECKS, PARTITIONS = later("Data"), later("Data checks"), later("Partitions")
MODEL, STATISTICS = later("Model"), later("Statistical analysis")
PART_NAMES = {"train": later("training"), "val": later("validation"), "test": later("test")}
SPLITTER_SAW = {
    (True, True): later("It saw every sample's labels and features, and passed on only the partition."),
    (True, False): later("It saw every sample's labels, and passed on only the partition."),
    (False, True): later("It saw every sample's features, and passed on only the partition."),
}


def measure_sentences(card: Scorecard) -> Iterator[str]:
    uses = card.clinical_use.values()
    if any(it.calibration.curve for it in uses):
        said = tr(
            "Calibration was assessed by its slope and intercept, and by a logistic regression on a restricted cubic "
            "spline of the log-odds. The calibration error was set beside that of labels drawn from the model's own "
            "probabilities."
        )
        yield cite(said, "calibration")
    if any(it.net_benefit for it in uses):
        yield cite(tr("Net benefit was compared with treating all and treating none."), "decision-curve")
        yield tr(
            "The limits of likelihood ratios were recovered from those of sensitivity and specificity. The bands of "
            "curves are pointwise; they and the other secondary intervals use at least {count} resamples.",
            count=FEWEST_RESAMPLES,
        )
    if card.readers:
        yield tr(
            "The model was compared with {readers} on the samples that each had answered, resampling the same units "
            "for both. [Say who the readers were, and what they could see.]",
            readers=listed(f'"{it}"' for it in card.readers),
        )
    if card.subgroup_gaps:
        yield tr(
            "Each subgroup of {columns} with five patients or more was compared with all other samples by Newcombe's "
            "interval for a difference, with no correction for multiple comparisons.",
            columns=listed(f'"{it}"' for it in card.subgroup_gaps),
        )
    if card.groups_needed:
        yield tr(
            "The number of patients needed for a narrower interval assumes that the standard error falls with the "
            "square root of that number."
        )


def methods(result: RunResult, card: Scorecard) -> dict[str, list[str]]:
    """The sentences under each heading."""
    return {
        DATA: list(_data(result)),
        CHECKS: list(_checks(result)),
        PARTITIONS: list(_partitions(result)),
        MODEL: list(model_sentences(result, card)),
        STATISTICS: list(_statistics(result, card)),
    }


def methods_section(result: RunResult, card: Scorecard) -> Section:
    sentences = [*(it for part in methods(result, card).values() for it in part), *main_result(result, card)]
    to_add = tr(
        "Fill in the brackets. The paper folder holds these methods as a Word document, with the results, the figures, "
        "and the CLAIM and TRIPOD+AI items that only you can answer."
    )
    return Section(
        tr("Methods, for your paper"), [Text(paragraph(sentences), "quote"), Text(to_add, "aside")], in_paper=None
    )


def main_result(result: RunResult, card: Scorecard) -> Iterator[str]:
    yield tr(
        "Over {samples}, the model reached {scores}.",
        samples=counted(card.scores.samples, "tested sample"),
        scores=headline(result.dataset.target, card.scores.metrics),
    )
    if card.with_crossing and card.with_crossing.samples == card.scores.samples:
        yield tr("{count:,} test samples shared a patient or a copy with the training data.", count=card.crossing)
    elif card.with_crossing:
        yield tr(
            "{count:,} test samples shared a patient or a copy with the training data, and were not counted.",
            count=card.crossing,
        )


def named_shortcuts(found: Sequence[Shortcut]) -> str:
    """A column that merely goes with the label, as a description of the lesion does, is none."""
    return some([tr("{name} (AUC {auc:.2f})", name=it.name, auc=it.auc) for it in found if it.kind != "column"])


def label_counts(dataset: Dataset) -> list[tuple[str, int]]:
    """A label that is only a number is called "grade 2", lest it be read as a count."""
    target = dataset.target
    return [
        (tr("{noun} {number}", noun=target.noun, number=name) if name.isdecimal() else translated(name), count)
        for name, count in target.counts(dataset.truth).items()
    ]


def _tally(counts: list[tuple[str, int]]) -> str:
    return tr("; ").join(tr("{name}, {count:,}", name=translated(name), count=count) for name, count in counts)


def _data(result: RunResult) -> Iterator[str]:
    dataset = result.dataset
    samples = counted(len(dataset), sample_noun(dataset))
    labels = _tally(label_counts(dataset)) if dataset.target.is_named else dataset.target.aggregate(dataset.truth)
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
        reasons = _tally(exclusion_counts(dataset))
        yield tr(
            "We excluded {items} ({reasons}).",
            items=counted(sum(it.images for it in dataset.excluded), "item"),
            reasons=reasons,
        )
    else:
        yield tr("None was excluded.")
    if dataset.independent and not (result.joining and result.joining.lost):
        yield tr("Each sample came from a different patient.")
    if grouping_warning(dataset) and result.folds:
        yield tr("Patient identifiers were not used, so samples of one patient may lie on both sides of a split.")


def _checks(result: RunResult) -> Iterator[str]:
    if joining := result.joining:
        yield from (joining.sentence, tr("These were taken to be independent."))
    if result.audit is None:
        return
    yield from review_methods(result)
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


def _partitions(result: RunResult) -> Iterator[str]:
    folds = result.folds
    if folds is None:
        yield tr("The model was fixed beforehand.")
        yield from filter(None, [result.overlap])
        return
    if folds.titles:
        yield tr("Performance was estimated by holding out each source in turn.")
    elif folds.is_holdout:
        sizes = _tally([(PART_NAMES[name], int((folds.names == name).sum())) for name in folds.order])
        yield tr("The data were divided once ({sizes}).", sizes=sizes)
        yield from _dealt(folds, result.plan.options)
        yield tr(
            "The {part} part was scored once, by a model that had not seen it; this is internal, not external, "
            "validation.",
            part=PART_NAMES[folds.rounds()[0].name],
        )
    else:
        yield tr("Performance was estimated by {count}-fold cross-validation.", count=len(folds.order))
        yield from _dealt(folds, result.plan.options)
    yield from adaptation_methods(result) if result.adaptation else _trained(result, folds)


def _dealt(folds: Folds, options: dict[str, Any]) -> Iterator[str]:
    if folds.method == REUSED:
        yield tr("The partition was that of an earlier run, with every unit kept whole.")
        return
    if folds.method not in SPLITTERS:
        yield tr("The partition was predefined.")
        return
    splitter = SPLITTERS[folds.method]
    yield tr("The {name} splitter of foldwise assigned whole units, so that none was divided.", name=folds.method)
    learnt = any(it for name, it in options.items() if name.startswith("dml_"))
    if learnt:
        yield tr("It compared samples in the embedding of a network that was trained on all of them.")
    elif folds.method == "dml-gmm":
        yield tr("Unlike the published DML-GMM, it judged each sample by a model that had not seen its unit.")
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
            yield tr("These include the validation part, since tuning used inner splits.")
    else:
        sizes = sorted(fitted(record, len(it.train)) for record, it in zip(result.records, rounds, strict=True))
        span = tr("{low} to {high}", low=f"{sizes[0]:,}", high=f"{sizes[-1]:,}")
        yield tr(
            "Each tested model was fitted on {span} samples, and the final model was fitted on {count:,} samples.",
            span=span if sizes[0] < sizes[-1] else f"{sizes[0]:,}",
            count=fitted(kept, offered),
        )
    if spare := offered - fitted(kept, offered):
        yield tr("Another {count:,} were kept back for its validation.", count=spare)


def _statistics(result: RunResult, card: Scorecard) -> Iterator[str]:
    cross_validated = result.folds is not None and not result.folds.is_holdout
    if card.held_out:
        yield tr("Each metric was computed within each source, and averaged with equal weights.")
    elif cross_validated and (own := result.dataset.target.ranked_within_folds):
        yield own
    elif cross_validated and any(name.startswith("auc") for it in card.scores.per_class.values() for name in it):
        yield tr("AUC was computed within each fold and averaged; other metrics pool the folds' answers.")
        if card.subgroups or card.sources:
            yield tr("For a subgroup or source that had one class in some fold, ranks within the folds were pooled.")
    elif cross_validated:
        yield tr("Metrics pool the folds' answers.")
    intervals = tr(
        "The 95 % confidence intervals take their variance from {count:,} bootstrap resamples of whole units (as "
        "Wilson intervals for shares and AUC, with a Poisson limit near 0 or 1, and with an error's upper limit on the "
        "log scale).",
        count=RESAMPLES,
    )
    yield cite(intervals, "bootstrap", "wilson")
    if cross_validated:
        yield tr("They were widened by a factor of {factor} for cross-validation.", factor=CROSS_VALIDATION_STRETCH)
    yield from result.dataset.target.statistics(card.particulars)
    if card.added_value:
        yield tr(
            "Models of the clinical variables alone, and of the images alone, were tested on the same partition. Their "
            "differences from the whole model were paired."
        )
    if card.against_size:
        yield tr("A model of size alone was tested on the same partition, and its differences were paired.")
    yield from measure_sentences(card)
    yield tr("We used foldwise {version} with seed {seed}.", version=VERSION, seed=result.plan.seed)
