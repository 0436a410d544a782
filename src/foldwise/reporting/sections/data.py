"""What was read, what was left out, and what was planned."""

from collections import Counter

from foldwise.core.blocks import PATCHES, RADIAL, SECOND
from foldwise.core.dataset import Dataset
from foldwise.core.plan import Plan
from foldwise.core.preprocessing import Preprocessing
from foldwise.reporting.blocks import Block, Bullets, Section, Table, Text
from foldwise.reporting.numbers import capitalised, counted

MOST_CLASSES_IN_A_LINE = 10


def sample_noun(dataset: Dataset) -> str:
    return dataset.sources[0].header.kind


def data_line(dataset: Dataset) -> str:
    counts = Counter(dataset.labels or ()).most_common()
    classes = ", ".join(f"{name} {count:,}" for name, count in counts[:MOST_CLASSES_IN_A_LINE])
    line = counted(len(dataset), sample_noun(dataset))
    if counts:
        more = ", …" if len(counts) > MOST_CLASSES_IN_A_LINE else ""
        line += f" in {counted(len(counts), 'class', 'classes')} ({classes}{more})"
    if dataset.groups is not None:
        line += f", from {counted(len(set(dataset.groups)), 'group')} ({dataset.group_origin})"
    return line + (f"; {len(dataset.excluded):,} left out, listed in excluded.csv." if dataset.excluded else ".")


def grouping_warning(dataset: Dataset) -> str | None:
    if dataset.groups is not None:
        return None
    remedy = f"Try {dataset.group_hint}" if dataset.group_hint else "Name them with --group or --group-pattern"
    return (
        f"No patients or groups were given. If any patient has several {sample_noun(dataset)}s, "
        f"the score is too high. {remedy}."
    )


def data_section(dataset: Dataset) -> Section:
    blocks: list[Block] = [Text(data_line(dataset))]
    groups = dataset.groups or dataset.ids
    labels = dataset.labels or ()
    group_counts = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
    rows = [
        [
            name,
            f"{count:,}",
            f"{count / len(dataset):.1%}",
            f"{group_counts[name]:,}" if dataset.groups else "not given",
        ]
        for name, count in Counter(labels).most_common()
    ]
    blocks.append(Table(["Class", f"{capitalised(sample_noun(dataset))}s", "Share", "Groups"], rows))
    if dataset.notes:
        blocks.append(Bullets(dataset.notes))
    if dataset.excluded:
        rows = [[capitalised(reason), f"{count:,}"] for reason, count in exclusion_counts(dataset)]
        blocks.append(Table(["Left out because", "Count"], rows, "excluded.csv lists each one."))
    return Section("The data", blocks)


def exclusion_counts(dataset: Dataset) -> list[tuple[str, int]]:
    """By kind. What follows a colon or bracket is detail, which may name a file."""
    kinds = (it.reason.split(":")[0].split(" (")[0].split(". ")[0].rstrip(".") for it in dataset.excluded)
    return Counter(kinds).most_common(8)


def input_size(preprocessing: Preprocessing) -> str:
    size = "×".join(map(str, preprocessing.size)) + (" voxels" if len(preprocessing.size) == 3 else " pixels")
    return size if preprocessing.views == 1 else f"{preprocessing.views} planes of {size}"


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
    return Section("The plan", [Table(["Choice", "Value", "Why"], rows, "plan.json holds every setting and version.")])
