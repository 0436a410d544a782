"""A methods paragraph for a paper: data, exclusions, partitions, model and metrics, as CLAIM and TRIPOD+AI ask."""

from collections import Counter

import numpy as np

from foldwise.data.description import sample_noun
from foldwise.embeddings.blocks import PATCHES, RADIAL, SECOND
from foldwise.jobs.formats import VERSION
from foldwise.report.account import Account
from foldwise.report.blocks import Section, Text
from foldwise.report.plan import Plan
from foldwise.report.sections.data import exclusion_counts, input_size
from foldwise.report.verdict import headline
from foldwise.stats.scorecard import Scorecard
from foldwise.words import counted


def methods_section(account: Account, card: Scorecard) -> Section:
    sentences = [*_data(account), *_partitions(account), *_model(account.plan, card), *_metrics(account, card)]
    to_add = (
        "Fill in the brackets. CLAIM and TRIPOD+AI also ask for what foldwise cannot know: eligibility, "
        "de-identification, demographics, how the sample size was chosen, ethics and funding."
    )
    return Section("Methods, for your paper", [Text(" ".join(sentences), "quote"), Text(to_add, "aside")])


def _data(account: Account) -> list[str]:
    dataset = account.dataset
    classes = "; ".join(f"{name}, {count:,}" for name, count in Counter(dataset.labels or ()).most_common())
    groups = "" if dataset.groups is None else f" of {len(set(dataset.groups)):,} [patients or lesions]"
    left_out = "; ".join(f"{reason}, {count:,}" for reason, count in exclusion_counts(dataset))
    sentences = [
        f"We analysed {counted(len(dataset), sample_noun(dataset))}{groups} ({classes}) from [source and dates], "
        "labelled by [reference standard].",
        f"We excluded {counted(len(dataset.excluded), 'item')} ({left_out})." if left_out else "None was excluded.",
    ]
    if dataset.groups is None:
        sentences.append(
            "Patient identifiers were not used, so samples of one patient may lie on both sides of a split."
        )
    if account.audit:
        pairs = counted(int(account.audit.duplicates.confident.sum()), "pair")
        sentences.append(
            f"A search for exact and near duplicates found {pairs}; merging these with any groups gave "
            f"{counted(len(np.unique(account.units)), 'unit')}. No label was changed or dropped for being doubtful."
        )
    return sentences


def _partitions(account: Account) -> list[str]:
    folds = account.folds
    if folds is None:
        return ["The model was fixed beforehand, and copies of its training samples were kept out of the score."]
    if not folds.is_holdout:
        how = (
            "holding out each source in turn"
            if folds.method == "holdout-by"
            else f"{len(folds.order)}-fold cross-validation, with whole units dealt by the {folds.method} splitter"
        )
        return [f"Performance was estimated by {how}. The final model was then fitted on all samples."]
    sizes = ", ".join(f"{name} {int((folds.names == name).sum()):,}" for name in folds.order)
    how = "was predefined" if folds.method == "given" else f"was dealt in whole units by the {folds.method} splitter"
    return [
        f"The partition ({sizes}) {how}. The {folds.rounds()[0].name} part was scored once, by a model that had not "
        "seen it; this is internal, not external, validation."
    ]


def _model(plan: Plan, card: Scorecard) -> list[str]:
    preprocessing = plan.network_preprocessing or plan.preprocessing
    window = preprocessing.window
    intensity = f", windowed from {window[0]:g} to {window[1]:g}" if window else ""
    intensity = ", scaled by their own percentiles" if preprocessing.intensity == "percentiles" else intensity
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
        sentences.append(f"{source} were standardised and classified by class-weighted RBF kernel ridge regression.")
        sentences += _other_members(plan)
    else:
        named = ("epochs", "batch_size", "optimiser", "learning_rate", "loss")
        recipe = ", ".join(f"{name.replace('_', ' ')} {plan.recipe[name]}" for name in named if plan.recipe)
        sentences.append(f"The classifier was a {plan.model} network{f' ({recipe})' if recipe else ''}.")
    rule = (
        f"the threshold for a sensitivity of {card.wanted_sensitivity:g} was set by a lower confidence bound"
        if card.wanted_sensitivity
        else "decisions weighed the classes equally"
    )
    return [*sentences, f"Scaling, tuning and calibration used training data only, split by unit, and {rule}."]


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
    widened = ", widened for cross-validation" if account.folds and not account.folds.is_holdout else ""
    sentences = [
        f"Over {counted(card.scores.samples, 'tested sample')}, the model reached {headline(card.scores)}. AUC is the "
        f"mean of each class against the rest; 95 % confidence intervals come from resampling units{widened}."
    ]
    if card.with_crossing:
        kept_out = "" if card.with_crossing.samples == card.scores.samples else ", and were not counted"
        sentences.append(f"{card.crossing:,} test samples shared a patient or a copy with the training data{kept_out}.")
    return [*sentences, f"We used foldwise {VERSION} with seed {account.plan.seed}."]
