"""The methods' account of the model: its inputs, how it was fitted, and how it answers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from foldwise.cases.crops import MARGIN
from foldwise.cases.pooling import ANY
from foldwise.cases.reader import CLINICAL, MEASURES, CaseReader
from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.display.references import cite, works_on
from foldwise.embeddings.blocks import (
    CHANNELS,
    CLOSER,
    CLOSER_LAYOUT,
    CORRECTION,
    LAYOUT,
    MAIN,
    PATCHES,
    RADIAL,
    SECOND,
    SPOTS,
    TUNED,
    TWO_SCALES,
    block_read_by,
)
from foldwise.evaluation.scorecard import Scorecard
from foldwise.jobs.retired import JOINED, MEASURES_WITH_CLINICAL
from foldwise.models.blend import Blend
from foldwise.models.contract import Head
from foldwise.models.heads.fallback import STAND_IN, FallbackHead
from foldwise.report.result import Plan, RunResult
from foldwise.report.sections.data import input_size
from foldwise.report.sections.regions import manual_masks_available
from foldwise.report.sections.transfer import lineage_sentences
from foldwise.words import and_joined, later, listed, tr, translated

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
# What each block holds. Its head says what is done with it.
INPUTS = {
    MAIN: later("the pooled features"),
    TWO_SCALES: later("two-scale features (the mean over the whole image and its enlarged central two thirds)"),
    LAYOUT: later("the patch features of a middle layer"),
    PATCHES: later("the patch features of three layers"),
    CLOSER: later("the pooled features of an enlarged window chosen in training"),
    CLOSER_LAYOUT: later("the patch features of an enlarged window chosen in training"),
    CHANNELS: later("the pooled features of the most predictive channel"),
    SPOTS: later("the strongest bright and dark blob responses at three scales"),
    SECOND: later("the pooled features of a frozen {name} network"),
    RADIAL: later("the radial profiles of intensity and contrast"),
    TUNED: later("the images"),
    MEASURES: later("the region measurements"),
    CLINICAL: later("the clinical variables"),
    MEASURES_WITH_CLINICAL: later("the region measurements together with the clinical variables"),
}
WITHIN = {
    ("image", "each"): later("{inputs} of each image"),
    ("region", "each"): later("{inputs} of each region"),
    ("tile", "each"): later("{inputs} of each tile"),
    ("region", "mean"): later("{inputs} of the region"),
    ("tile", "mean"): later("{inputs} averaged over the tiles"),
    ("image", "changes"): later("{inputs} of all views with their differences"),
    ("region", "changes"): later("{inputs} of the region in all views with their differences"),
    ("tile", "changes"): later("{inputs} of the tiles in all views with their differences"),
}
INPUTS_GO_HERE = "\0"
WORKS_BY_BLOCK = {PATCHES: "attention", TUNED: "resnet"}


def case_sentences(reader: CaseReader, dataset: Dataset, blend: Blend) -> Iterator[str]:
    layout = reader.layout
    if layout.has_cases:
        yield tr("The images of a case shared one label and yielded one prediction.")
        yield (
            tr("Features were averaged over the images of each view.")
            if len(layout.views) > 1
            else tr("Their features were averaged.")
        )
        if any(it.how == "each" and it.name in blend.heads for it in reader.pools):
            yield tr("Multiple-instance regression instead took them one by one.")
    yield from _crops(reader)
    if reader.columns:
        yield tr("The clinical variables were {names}.", names=listed(f'"{it.name}"' for it in reader.columns))
    if any(it.kind == "category" for it in reader.columns):
        yield tr("Categorical variables were one-hot encoded, with categories of fewer than ten patients pooled.")
    if any(dataset.values(it).isna().any() for it in dataset.layout.clinical):
        yield tr("Missing values were imputed with the training mean, and flagged by an indicator.")


def _crops(reader: CaseReader) -> Iterator[str]:
    if reader.layout.tile:
        yield tr("Images were also cut into tiles of {side} pixels.", side=reader.layout.tile)
    elif reader.layout.learns_masks:
        yield tr(
            "Each region that the model had outlined was cropped with a margin of {margin:.0%} on each side, and its "
            "features were computed as for the whole image. Outliners learnt from the masks [drawn by whom, and "
            "whether blind to the label] of each fold's training data alone, and no training image was outlined by a "
            "network that had learnt from it.",
            margin=MARGIN,
        )
    elif reader.layout.has_regions:
        yield tr(
            "Each annotated region [drawn by whom, and whether blind to the label] was cropped with a margin of "
            "{margin:.0%} on each side, and its features were computed as for the whole image.",
            margin=MARGIN,
        )
    if reader.measures:
        yield tr(
            "Size, shape and intensity of the regions were described by {count:,} measurements.",
            count=len(reader.measures),
        )


def model_sentences(result: RunResult, card: Scorecard) -> Iterator[str]:
    plan, target = result.plan, result.dataset.target
    yield from _inputs(plan.network_preprocessing or plan.preprocessing, is_resized=not target.is_drawn)
    if result.outliner and target.is_drawn:
        yield from _backbone(plan, {}, is_pooled=False)
        yield from result.outliner.describe()
    elif plan.network_preprocessing:
        yield from _network(plan)
    else:
        assert result.blend
        yield from _backbone(plan, (result.kept.chosen if result.kept else next(iter(plan.chosen.values()))))
        yield from case_sentences(result.reader, result.dataset, result.blend) if result.reader else ()
        yield from manual_masks_available(result)
        yield from result.outliner.describe() if result.outliner else ()
        if (count := len(_own_heads(result.blend))) > 1:
            yield tr("The model was a weighted ensemble of {count} components.", count=count)
        else:
            yield from blend_sentences(result.blend, result.reader, plan.backbone)
    yield from lineage_sentences(result)
    yield cite(target.method, *target.works)
    if card.wanted_sensitivity:
        yield tr(
            "The threshold was a lower tolerance limit for a sensitivity of {share:g}, from held-out training scores.",
            share=card.wanted_sensitivity,
        )
    elif target.is_category and not target.is_ordered:
        yield tr("The operating point gave equal weight to each class, whatever its prevalence.")


def ensemble_sentences(result: RunResult) -> Iterator[str]:
    is_blend = not (result.plan.network_preprocessing or result.dataset.target.is_drawn)
    if is_blend and result.blend and len(_own_heads(result.blend)) > 1:
        yield from blend_sentences(result.blend, result.reader, result.plan.backbone)
        if len(result.records) > 1 and not result.adaptation:
            yield tr("This selection of components was repeated within each training partition.")


def _own_heads(blend: Blend) -> dict[str, Head]:
    """Without what adapting added."""
    return {name: it for name, it in blend.heads.items() if not name.startswith(CORRECTION)}


def blend_sentences(blend: Blend, reader: CaseReader | None, backbone: dict[str, Any]) -> Iterator[str]:
    """Only what this very model holds. Heads of one method share a clause, and so do the views of one input."""
    blend = replace(blend, heads=_own_heads(blend))
    views: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, head in blend.heads.items():
        inputs, view = _read_by(name, reader, backbone)
        views[head.describe(INPUTS_GO_HERE)][inputs] += view

    def clause(method: str) -> str:
        each = (
            tr("{inputs} ({views})", inputs=name, views=listed(it)) if it else name
            for name, it in views[method].items()
        )
        return method.replace(INPUTS_GO_HERE, translated(and_joined(each)))

    methods, works = (
        tr("; ").join(map(clause, views)),
        [it for name, it in WORKS_BY_BLOCK.items() if name in blend.heads],
    )
    if len(blend.heads) == 1:
        said = tr("The model was {method}.", method=methods)
    else:
        said = tr(
            "The model was a weighted sum of {count} components, with weights from inner validation: {methods}.",
            count=len(blend.heads),
            methods=methods,
        )
    yield cite(said, "ridge", *works)
    available = tr("the pooled features of the available images")
    stand_ins = [
        it.heads[STAND_IN] for it in blend.heads.values() if isinstance(it, FallbackHead) and STAND_IN in it.heads
    ]
    if stand_ins:
        yield tr(
            "The fallback for a case that lacked a view or region was {method}.",
            method=stand_ins[0].describe(available),
        )
    if blend.covariate and blend.covariate.stand_in and reader:
        yield tr(
            'The label was modelled relative to "{name}" to the power of {power}. Where that value was missing, the '
            "prediction came from {method}, with a wider prediction interval.",
            name=reader.tables[CLINICAL][blend.covariate.column],
            power=blend.covariate.power,
            method=blend.covariate.stand_in.describe(available),
        )


def _read_by(head: str, reader: CaseReader | None, backbone: dict[str, Any]) -> tuple[str, list[str]]:
    """What a head reads, and in which view if in only one."""
    pool = next((it for it in reader.pools if it.name == head), None) if reader else None
    block = pool.block if pool else block_read_by(head)
    block = block if block in INPUTS else JOINED[block][0]
    inputs = tr(INPUTS[block], name=(backbone["second"] or {}).get("name"))
    if backbone["sha256"] is None and block == MAIN:
        inputs = tr("the pixel values")
    if not (reader and pool):
        return inputs, []
    within = WITHIN.get((pool.look, pool.how))
    return tr(within, inputs=inputs) if within else inputs, [] if pool.view == ANY else [reader.layout.views[pool.view]]


def _inputs(preprocessing: Preprocessing, *, is_resized: bool) -> Iterator[str]:
    if is_resized:
        yield tr("Images were resampled to {size}.", size=input_size(preprocessing))
    if preprocessing.intensity in INTENSITIES:
        yield INTENSITIES[preprocessing.intensity]
    elif window := preprocessing.window:
        yield tr("Intensities were windowed from {low:g} to {high:g}.", low=window[0], high=window[1])


def _network(plan: Plan) -> Iterator[str]:
    yield cite(tr("The model was a {name} network.", name=plan.model), *works_on(plan.model or ""))
    if recipe := plan.recipe:
        settings = listed(tr(wording, value=recipe[name]) for name, wording in RECIPE.items())
        yield tr("It was trained with these settings: {settings}.", settings=settings)


def _backbone(plan: Plan, chosen: dict[str, Any], *, is_pooled: bool = True) -> Iterator[str]:
    if plan.backbone["sha256"] is None:
        return
    name = plan.backbone["name"]
    frozen = tr("Features were extracted with a pretrained network ({name}), whose weights were frozen.", name=name)
    yield cite(frozen, *works_on(name))
    if not is_pooled:
        return
    if blocks := plan.backbone.get("blocks"):
        yield tr("They were taken from its first {count} blocks.", count=blocks)
    if (size := tuple(plan.backbone.get("look_size", ()))) and size != plan.preprocessing.size:
        yield tr(
            "For this network, each image was downsampled to {size}.",
            size=input_size(replace(plan.preprocessing, size=size)),
        )
    if chosen.get("mirror_images") and MAIN in chosen.get("weights", [MAIN]):
        yield tr("The pooled features were averaged over mirror images.")
