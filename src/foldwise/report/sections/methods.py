"""A methods paragraph for a paper: data, exclusions, partitions, model and metrics, as CLAIM and TRIPOD+AI ask."""

import numpy as np

from foldwise.data.description import grouping_warning, sample_noun
from foldwise.embeddings.blocks import PATCHES, RADIAL, SECOND
from foldwise.evaluation.scorecard import Scorecard
from foldwise.jobs.formats import VERSION
from foldwise.models.predictor import Record
from foldwise.report.account import Account
from foldwise.report.blocks import Section, Text
from foldwise.report.numbers import headline
from foldwise.report.plan import Plan
from foldwise.report.sections.data import exclusion_counts, input_size
from foldwise.splitters import SPLITTERS
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import CROSS_VALIDATION_STRETCH, RESAMPLES
from foldwise.words import counted


def methods_section(account: Account, card: Scorecard) -> Section:
    sentences = [*_data(account), *_partitions(account), *_model(account, card), *_metrics(account, card)]
    sentences += [*_shortcuts(account), f"We used foldwise {VERSION} with seed {account.plan.seed}."]
    to_add = (
        "Fill in the brackets. CLAIM and TRIPOD+AI also ask for what foldwise cannot know: eligibility, "
        "de-identification, demographics, how the sample size was chosen, ethics and funding."
    )
    return Section("Methods, for your paper", [Text(" ".join(sentences), "quote"), Text(to_add, "aside")])


def _data(account: Account) -> list[str]:
    dataset = account.dataset
    classes = "; ".join(f"{name}, {count:,}" for name, count in dataset.target.counts(dataset.truth).items())
    groups = "" if dataset.groups is None else f" of {len(set(dataset.groups)):,} [patients or lesions]"
    left_out = "; ".join(f"{reason}, {count:,}" for reason, count in exclusion_counts(dataset))
    sentences = [
        f"We analysed {counted(len(dataset), sample_noun(dataset))}{groups} ({classes}) from [source and dates], "
        "labelled by [reference standard].",
        f"We excluded {counted(len(dataset.excluded), 'item')} ({left_out})." if left_out else "None was excluded.",
    ]
    if grouping_warning(dataset) and account.folds:
        sentences.append(
            "Patient identifiers were not used, so samples of one patient may lie on both sides of a split."
        )
    if account.audit:
        pairs = counted(int(account.audit.duplicates.confident.sum()), "pair")
        sentences.append(
            f"A search for copies and near-identical pictures joined {pairs}; merging these with any groups gave "
            f"{counted(len(np.unique(account.units)), 'unit')}. No label was changed or dropped for being doubtful."
        )
    return sentences


def _partitions(account: Account) -> list[str]:
    folds = account.folds
    if folds is None:
        fixed = "The model was fixed beforehand, and copies of its training samples were kept out of the score."
        return [fixed, *filter(None, [account.overlap])]
    if folds.titles:
        return ["Performance was estimated by holding out each source in turn.", *_trained(account, folds)]
    if folds.method == "given":
        how = "was predefined"
    else:
        splitter = SPLITTERS[folds.method]
        seen = ["labels"] * (splitter.stratifies or folds.method == "dml-gmm") + ["features"] * splitter.reads_features
        saw = f", which saw every sample's {' and '.join(seen)} and passed on only the partition" * bool(seen)
        how = f"was dealt in whole units by the {folds.method} splitter{saw}"
    if not folds.is_holdout:
        count = len(folds.order)
        return [
            f"Performance was estimated by {count}-fold cross-validation. The data {how}.",
            *_trained(account, folds),
        ]
    sizes = ", ".join(f"{name} {int((folds.names == name).sum()):,}" for name in folds.order)
    return [
        f"The partition ({sizes}) {how}. The {folds.rounds()[0].name} part was scored once, by a model that had not "
        "seen it; this is internal, not external, validation.",
        *_trained(account, folds),
    ]


def _trained(account: Account, folds: Folds) -> list[str]:
    """A network keeps some of each training part back, to stop and calibrate on."""

    def fitted(record: Record, offered: int) -> int:
        return int(record.chosen.get("training_samples", offered))

    rounds, kept = folds.rounds(), account.kept
    assert kept is not None
    offered = len(rounds[0].train) if folds.is_holdout else len(account.dataset)
    own = f"was fitted on {fitted(kept, offered):,} samples"
    if spare := offered - fitted(kept, offered):
        own += f", with {spare:,} more kept back for validation"
    if folds.is_holdout:
        return [f"The model {own}."]
    sizes = sorted(fitted(record, len(it.train)) for record, it in zip(account.records, rounds, strict=True))
    span = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (sizes[0] < sizes[-1])
    return [f"Each tested model was fitted on {span} samples, and the final model {own}."]


def _model(account: Account, card: Scorecard) -> list[str]:
    plan = account.plan
    preprocessing = plan.network_preprocessing or plan.preprocessing
    window = preprocessing.window
    intensity = f", windowed from {window[0]:g} to {window[1]:g}" if window else ""
    rules = {
        "percentiles": ", scaled by their own percentiles",
        "viewer": ", through each file's own DICOM window or lookup table",
        "channels": ", each channel on its own scale",
    }
    intensity = rules.get(preprocessing.intensity, intensity)
    sentences = [f"Samples were resampled to {input_size(preprocessing)}{intensity}."]
    if plan.network_preprocessing is None:
        source = (
            "Pixel values"
            if plan.backbone["sha256"] is None
            else f"Features of a frozen {plan.backbone['name']} network"
        )
        source += (
            ", averaged over mirror images where inner validation favoured it," if plan.backbone["mirrored"] else ""
        )
        approximated = ", approximated by random features" * (plan.backbone["sha256"] is None)
        sentences.append(f"{source} were standardised and scored by RBF kernel ridge regression{approximated}.")
        sentences += _other_members(plan)
    else:
        named = ("epochs", "batch_size", "optimiser", "learning_rate", "loss")
        recipe = ", ".join(f"{name.replace('_', ' ')} {plan.recipe[name]}" for name in named if plan.recipe)
        sentences.append(f"The model was a {plan.model} network{f' ({recipe})' if recipe else ''}.")
    sentences += [
        "Scaling, tuning and calibration used training data only, split by unit.",
        account.dataset.target.method,
    ]
    if card.wanted_sensitivity:
        sentences.append(
            f"The threshold was a lower tolerance limit for a sensitivity of {card.wanted_sensitivity:g}, from "
            "held-out training scores."
        )
    return sentences


def _other_members(plan: Plan) -> list[str]:
    used, others = {name for chosen in plan.chosen.values() for name in chosen.get("weights", ())}, []
    if SECOND in used:
        others.append(f"the same regression on features of a frozen {plan.backbone['second']['name']} network")
    if RADIAL in used:
        others.append("the same regression on each plane's radial profile of intensity and contrast")
    if PATCHES in used:
        others.append("attention-pooling networks trained on the frozen patch tokens")
    if not others:
        return []
    return [f"Its scores were blended with those of {', and of '.join(others)}, by weights from inner validation."]


def _metrics(account: Account, card: Scorecard) -> list[str]:
    target, cross_validated = account.dataset.target, account.folds is not None and not account.folds.is_holdout
    sentences = []
    if card.held_out:
        sentences.append("Each metric was computed within each source, and averaged with equal weights.")
    elif cross_validated and any(name.startswith("auc") for it in card.scores.per_class.values() for name in it):
        sentences.append("AUC was computed within each fold and averaged; other metrics pool the folds' answers.")
    elif cross_validated:
        sentences.append("Metrics pool the folds' answers.")
    widened = f", and were widened by a factor of {CROSS_VALIDATION_STRETCH} for cross-validation" * cross_validated
    sentences += [
        f"The 95 % confidence intervals take their variance from {RESAMPLES:,} resamples of whole units (as Wilson "
        f"intervals for shares and AUC, and on the log scale for errors){widened}.",
        f"Over {counted(card.scores.samples, 'tested sample')}, the model reached "
        f"{headline(target, card.scores.metrics)}.",
    ]
    if card.with_crossing:
        kept_out = "" if card.with_crossing.samples == card.scores.samples else ", and were not counted"
        sentences.append(f"{card.crossing:,} test samples shared a patient or a copy with the training data{kept_out}.")
    return sentences


def _shortcuts(account: Account) -> list[str]:
    if account.audit is None:
        return []
    shortcuts = account.audit.shortcuts
    if shortcuts.not_run:
        return ["The test for shortcuts could not be run."]
    found = ", ".join(f"{it.name} (AUC {it.auc:.2f})" for it in shortcuts.found)
    subject = "Of the file properties, names and table columns that were tested as shortcuts,"
    return [f"{subject} these predicted the label alone: {found}." if found else f"{subject} none predicted the label."]
