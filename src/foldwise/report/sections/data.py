"""What was read, what was left out, and what was planned."""

from collections import Counter

import numpy as np

from foldwise.data.columns.inference import described
from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, sample_noun
from foldwise.data.preprocessing import Preprocessing
from foldwise.display.blocks import Block, Bullets, Private, Section, Table, Text
from foldwise.embeddings.blocks import LAYOUT, PATCHES, RADIAL, SECOND, TUNED, TWO_SCALES
from foldwise.report.causes import plain_cause
from foldwise.report.result import Plan
from foldwise.words import capitalised, later, listed, tr, translated


def data_section(dataset: Dataset) -> Section:
    blocks: list[Block] = [Text(data_line(dataset))]
    groups, are_known = np.array(dataset.groups or dataset.ids), dataset.patients or dataset.independent
    rows = [
        [name, f"{it.sum():,}", f"{it.mean():.1%}", f"{len(set(groups[it])):,}" if are_known else tr("not known")]
        for name, it in dataset.target.members(dataset.truth).items()
    ]
    blocks.append(
        Table(
            [*map(capitalised, (dataset.target.noun, tr(f"{sample_noun(dataset)}s"))), tr("Share"), tr("Groups")], rows
        )
    )
    blocks += _columns(dataset) if len(dataset.columns.columns) else []
    if dataset.notes:
        blocks.append(Bullets(dataset.notes))
    if dataset.private_notes:
        blocks.append(Private(Bullets(dataset.private_notes)))
    if dataset.excluded:
        rows = [[capitalised(reason), f"{count:,}"] for reason, count in exclusion_counts(dataset)]
        blocks.append(Table([tr("Left out because"), tr("Count")], rows, tr("excluded.csv lists each one.")))
    return Section(tr("The data"), blocks)


def _columns(dataset: Dataset) -> list[Block]:
    header = [tr("Column"), tr("Read as"), tr("Gaps"), tr("Role")]
    caption = tr("How the table was read, for every part of this report. --categorical and --sources change it.")
    rows = [list(map(translated, it)) for it in described(dataset, with_cells=False)]
    lines = [
        tr("{column}: {reading}", column=name, reading=listed(filter(None, it))) for name, *it in described(dataset)
    ]
    return [Table(header, rows, caption), Private(Bullets(lines, folded_under=tr("The columns' values")))]


def exclusion_counts(dataset: Dataset) -> list[tuple[str, int]]:
    """In images, where cases were left out."""
    return Counter(plain_cause(it.reason) for it in dataset.excluded for _ in range(it.images)).most_common(8)


def input_size(preprocessing: Preprocessing) -> str:
    sides = "×".join(map(str, preprocessing.size))
    size = tr("{sides} voxels" if len(preprocessing.size) == 3 else "{sides} pixels", sides=sides)
    several = later("{count} views of {size}") if preprocessing.separate_channels else later("{count} planes of {size}")
    return size if preprocessing.views == 1 else tr(several, count=preprocessing.views, size=size)


def plan_section(plan: Plan) -> Section:
    def choices(prefix: str, preprocessing: Preprocessing) -> dict[str, str]:
        window, view = preprocessing.window, preprocessing.field_of_view
        intensity = tr("{low:g} to {high:g}", low=window[0], high=window[1]) if window else tr(preprocessing.intensity)
        return {
            f"{prefix}size": input_size(preprocessing),
            f"{prefix}channels": str(preprocessing.channels),
            f"{prefix}intensity": intensity,
            f"{prefix}field of view": "×".join(f"{side:.0f}" for side in view or ()),
        }

    values = {
        later("model"): plan.model or "",
        later("backbone"): plan.backbone["name"],
        later("blocks"): str(plan.backbone.get("blocks") or ""),
        "precision": plan.backbone["precision"],
        later("mirror images"): tr("tried") if plan.backbone["mirrored"] else "",
        SECOND: plan.backbone["second"]["name"] if plan.backbone["second"] else "",
        TWO_SCALES: tr("tried") if plan.backbone.get("two_scales") else "",
        RADIAL: tr("tried") if plan.backbone["radial"] else "",
        LAYOUT: "×".join(map(str, plan.backbone["layout_grid"])),
        PATCHES: "×".join(map(str, plan.backbone["patch_grid"])),
        TUNED: tr("tried where enough patients could be held out") if plan.backbone["tuned_size"] else "",
        **choices("", plan.preprocessing),
        **(choices("network ", plan.network_preprocessing) if plan.network_preprocessing else {}),
        later("splitter"): plan.splitter or "",
        later("seed"): str(plan.seed),
    }
    titles = {"precision": later("precision of the arithmetic")}  # elsewhere, precision is a metric
    reasons = {name.replace("_", " "): reason for name, reason in plan.reasons.items()}
    rows = [
        [capitalised(tr(titles.get(name, name))), value, reasons.get(name, "")]
        for name, value in values.items()
        if value
    ]
    rows += [[tr("Outlining"), "", it] for name, it in reasons.items() if name.startswith("outlines:")]
    caption = tr("The choices of the analysis, with their reasons. plan.json holds every setting and version.")
    table = Table([tr("Choice"), tr("Value"), tr("Why")], rows, caption)
    return Section(tr("The plan"), [table])
