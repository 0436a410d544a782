"""What was read, what was left out, and what was planned."""

from collections import Counter

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, exclusion_kind, sample_noun
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import PATCHES, RADIAL, SECOND
from foldwise.report.blocks import Block, Bullets, Private, Section, Table, Text
from foldwise.report.plan import Plan
from foldwise.words import capitalised


def data_section(dataset: Dataset) -> Section:
    blocks: list[Block] = [Text(data_line(dataset))]
    groups, are_known = np.array(dataset.groups or dataset.ids), dataset.groups or dataset.independent
    rows = [
        [name, f"{it.sum():,}", f"{it.mean():.1%}", f"{len(set(groups[it])):,}" if are_known else "not known"]
        for name, it in dataset.target.members(dataset.truth).items()
    ]
    blocks.append(
        Table([*map(capitalised, (dataset.target.noun, f"{sample_noun(dataset)}s")), "Share", "Groups"], rows)
    )
    if dataset.notes:
        blocks.append(Bullets(dataset.notes))
    if dataset.private_notes:
        blocks.append(Private(Bullets(dataset.private_notes)))
    if dataset.excluded:
        rows = [[capitalised(reason), f"{count:,}"] for reason, count in exclusion_counts(dataset)]
        blocks.append(Table(["Left out because", "Count"], rows, "excluded.csv lists each one."))
    return Section("The data", blocks, in_paper=None)


def exclusion_counts(dataset: Dataset) -> list[tuple[str, int]]:
    return Counter(exclusion_kind(it.reason) for it in dataset.excluded).most_common(8)


def input_size(preprocessing: Preprocessing) -> str:
    size = "×".join(map(str, preprocessing.size)) + (" voxels" if len(preprocessing.size) == 3 else " pixels")
    views = "views" if preprocessing.separate_channels else "planes"
    return size if preprocessing.views == 1 else f"{preprocessing.views} {views} of {size}"


def plan_section(plan: Plan) -> Section:
    def choices(prefix: str, preprocessing: Preprocessing) -> dict[str, str]:
        window, view = preprocessing.window, preprocessing.field_of_view
        return {
            f"{prefix}size": input_size(preprocessing),
            f"{prefix}channels": str(preprocessing.channels),
            f"{prefix}intensity": f"{window[0]:g} to {window[1]:g}" if window else preprocessing.intensity,
            f"{prefix}field of view": "×".join(f"{side:.0f}" for side in view or ()) + " mm" * bool(view),
        }

    values = {
        "model": plan.model or "",
        "backbone": plan.backbone["name"],
        "precision": plan.backbone["precision"],
        "mirror images": "tried" if plan.backbone["mirrored"] else "",
        SECOND: plan.backbone["second"]["name"] if plan.backbone["second"] else "",
        RADIAL: "tried" if plan.backbone["radial"] else "",
        PATCHES: "×".join(map(str, plan.backbone["patch_grid"])),
        **choices("", plan.preprocessing),
        **(choices("network ", plan.network_preprocessing) if plan.network_preprocessing else {}),
        "splitter": plan.splitter or "",
        "seed": str(plan.seed),
    }
    reasons = {name.replace("_", " "): reason for name, reason in plan.reasons.items()}
    rows = [[capitalised(name), value, reasons.get(name, "")] for name, value in values.items() if value]
    return Section(
        "The plan",
        [Table(["Choice", "Value", "Why"], rows, "plan.json holds every setting and version.")],
        in_paper="supplement",
    )
