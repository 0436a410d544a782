"""The methods' account of the model: its inputs, how it was fitted, and how it answers."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from foldwise.cases.reader import CLINICAL
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import (
    CHANNELS,
    CLOSER,
    CLOSER_LAYOUT,
    LAYOUT,
    PATCHES,
    RADIAL,
    SECOND,
    SPOTS,
    TALLY,
    TUNED,
)
from foldwise.evaluation.scorecard import Scorecard
from foldwise.models.ruler import RULER
from foldwise.report.account import Account
from foldwise.report.plan import Plan
from foldwise.report.references import cite, works_on
from foldwise.report.sections.data import input_size
from foldwise.report.sections.methods_cases import case_sentences
from foldwise.words import later, listed, tr

INTENSITIES = {
    "percentiles": later("Intensities were scaled by each sample's own percentiles."),
    "viewer": later("Intensities went through each file's own DICOM window or lookup table."),
    "channels": later("Each channel had its own scale of intensity."),
}
RECIPE = {
    "epochs": later("epochs {value}"),
    "batch_size": later("batch size {value}"),
    "optimiser": later("optimiser {value}"),
    "learning_rate": later("learning rate {value}"),
    "loss": later("loss {value}"),
}
MEMBERS = {
    LAYOUT: later("ridge regression on a grid of one middle layer's features, whose places were weighted in training"),
    TALLY: later("small networks that add up a share for each place of that grid"),
    CLOSER: later(
        "kernel ridge regression on an enlarged window, placed where the training part's labels showed the signal"
    ),
    CLOSER_LAYOUT: later("ridge regression on the grid of an enlarged window, which the training part chose"),
    CHANNELS: later("the same regression on the features of the channel that told most in training"),
    SPOTS: later("the same regression on the most striking bright and dark spots of each size"),
    SECOND: later("the same regression on features of a frozen {name} network"),
    RADIAL: later("the same regression on each plane's radial profile of intensity and contrast"),
    PATCHES: later("attention-pooling networks trained on the frozen patch tokens"),
    TUNED: later("an ImageNet ResNet-18, fine-tuned on flipped, shifted and relit pictures where that helped"),
}
WORKS_BY_TARGET = {"grades": ("ordinal", "kappa"), "values": ("conformal",)}


def model_sentences(account: Account, card: Scorecard) -> Iterator[str]:
    plan, target = account.plan, account.dataset.target
    yield from _inputs(plan.network_preprocessing or plan.preprocessing)
    yield from _network(plan) if plan.network_preprocessing else _probe(plan)
    yield from case_sentences(account.reader) if account.reader else ()
    yield from _rulers(account)
    yield tr("Scaling, tuning and calibration used training data only, split by unit.")
    yield cite(target.method, *WORKS_BY_TARGET.get(target.kind, ()))
    if card.wanted_sensitivity:
        yield tr(
            "The threshold was a lower tolerance limit for a sensitivity of {share:g}, from held-out training scores.",
            share=card.wanted_sensitivity,
        )
    if card.candidates:
        sets = tr("Each answer came with a conformal set of candidates, meant to hold the label 90 % of the time.")
        yield cite(sets, "conformal")


def _rulers(account: Account) -> Iterator[str]:
    found = Counter(
        (ruler["column"], ruler["power"]) for it in account.plan.chosen.values() if (ruler := it.get(RULER))
    )
    for (column, power), count in found.items():
        assert account.reader
        yield tr(
            'In {count} of {fits} fits, inner validation chose to learn the label divided by "{name}" to the power of '
            "{power}, and to multiply the answer back. Where that value was missing, a model of the image alone "
            "answered, with a wider prediction interval.",
            count=count,
            fits=len(account.plan.chosen),
            name=account.reader.tables[CLINICAL][column],
            power=power,
        )


def _inputs(preprocessing: Preprocessing) -> Iterator[str]:
    yield tr("Samples were resampled to {size}.", size=input_size(preprocessing))
    if preprocessing.intensity in INTENSITIES:
        yield INTENSITIES[preprocessing.intensity]
    elif window := preprocessing.window:
        yield tr("Intensities were windowed from {low:g} to {high:g}.", low=window[0], high=window[1])


def _network(plan: Plan) -> Iterator[str]:
    yield cite(tr("The model was a {name} network.", name=plan.model), *works_on(plan.model or ""))
    if recipe := plan.recipe:
        settings = listed(tr(wording, value=recipe[name]) for name, wording in RECIPE.items())
        yield tr("It was trained with these settings: {settings}.", settings=settings)


def _probe(plan: Plan) -> Iterator[str]:
    name = plan.backbone["name"]
    if plan.backbone["sha256"] is None:
        pixels = tr(
            "Pixel values were standardised and scored by RBF kernel ridge regression, approximated by random features."
        )
        yield cite(pixels, "ridge")
    else:
        frozen = tr("Features came from a pretrained {name} network, whose weights stayed frozen.", name=name)
        yield cite(frozen, *works_on(name))
        if blocks := plan.backbone.get("blocks"):
            yield tr("They were taken from its first {count} blocks.", count=blocks)
        yield cite(tr("They were standardised and scored by RBF kernel ridge regression."), "ridge")
    if (size := tuple(plan.backbone.get("look_size", ()))) and size != plan.preprocessing.size:
        yield tr(
            "The network saw each picture shrunk to {size}.", size=input_size(replace(plan.preprocessing, size=size))
        )
    if plan.backbone["mirrored"]:
        yield tr("Features were averaged over mirror images where inner validation favoured it.")
    yield from _other_members(plan)


def _other_members(plan: Plan) -> Iterator[str]:
    """With cases, a block's name is within that of each pool that it gives."""
    used = {name for chosen in plan.chosen.values() for name in chosen.get("weights", ())}
    blocks = [block for block in MEMBERS if any(re.fullmatch(rf"(\w+: )?{block}( of .*)?", it) for it in used)]
    if blocks:
        second = (plan.backbone["second"] or {}).get("name")
        blended = tr(
            "Its scores were blended, by weights from inner validation, with those of {others}.",
            others=tr(", and of ").join(tr(MEMBERS[it], name=second) for it in blocks),
        )
        yield cite(blended, *["attention"] * (PATCHES in blocks), *["resnet"] * (TUNED in blocks))
