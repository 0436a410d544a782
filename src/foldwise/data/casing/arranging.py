"""From labelled samples to the members of cases."""

from dataclasses import replace

from foldwise.data.casing.annotations import as_table
from foldwise.data.casing.boxes import give_boxes
from foldwise.data.casing.masks import pair_masks
from foldwise.data.casing.naming import name_cases, name_views
from foldwise.data.layout import AUTO, Layout
from foldwise.data.mask_settling import settle_masks
from foldwise.data.names import listed, quoted
from foldwise.data.sample import Reading
from foldwise.data.tables.gathering import gather
from foldwise.data.tables.joining import Joined
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions

SMALLEST_TILE = 16


def check_request(options: DataOptions, stored: Layout | None) -> None:
    for one, other in (("case", "case_pattern"), ("view", "view_pattern"), ("masks", "boxes")):
        if getattr(options, one) is not None and getattr(options, other) is not None:
            raise FoldwiseError(f"--{one} and --{other.replace('_', '-')} do the same job. Give one of them.")
    if options.tile is not None and options.tile < SMALLEST_TILE:
        raise FoldwiseError(f"--tile {options.tile} is too small. Give a side of {SMALLEST_TILE} pixels or more.")
    if stored is None:
        return
    unknown = {
        "--case": (options.case or options.case_pattern) and not stored.has_cases,
        "--view": (options.view or options.view_pattern) and not stored.views,
        "--masks or --boxes": (options.masks is not None or options.boxes) and not stored.has_regions,
        "this --tile": options.tile not in (None, stored.tile),
        "these --clinical columns": options.clinical and len(options.clinical) != len(stored.clinical),
    }
    for name in (name for name, it in unknown.items() if it):
        raise FoldwiseError(f"The model was not trained with {name}. Leave that out.")
    if stored.boxes and not options.boxes and options.masks is None:
        raise FoldwiseError("The model looks at boxes, and none were given. Give them with --boxes.")


def arrange(reading: Reading, joined: Joined, options: DataOptions, stored: Layout | None) -> tuple[Layout, Joined]:
    """Gives each sample its region, view and case. The columns that did so are no longer among the others."""
    columns: tuple[str, ...] = ()
    if options.masks is not None:
        columns = pair_masks(reading, joined, options.masks, stored)
    elif options.boxes and not reading.each_box:
        table = as_table(reading, options.boxes.expanduser(), "boxes")
        give_boxes(reading, gather(reading, [table], replace(options, id=None, sheet=None)))
    layout = name_cases(reading, joined, options, name_views(reading, joined, options, stored), stored)
    layout = replace(
        layout,
        masks=None if options.masks is None else ",".join(columns) or AUTO,
        boxes=bool(options.boxes),
        mask_schema=settle_masks(reading, options, stored),
        each_box=reading.each_box,
        tile=options.tile,
        clinical=_clinical(joined, options.clinical, stored),
    )
    return layout, joined.without(*columns, options.view, joined.view_column, joined.row_column)


def _clinical(joined: Joined, asked: tuple[str, ...], stored: Layout | None) -> tuple[str, ...]:
    if stored and (missing := [it for it in asked if not joined.has(it)]):
        lack = f"{joined.table.name} lacks {listed(missing)}" if joined.table else "there is no table"
        raise FoldwiseError(
            f"The model needs the columns {listed(stored.clinical)}, and {lack}. Give a table that has them with "
            "--labels, or their headings in this order with --clinical. A cell may be empty."
        )
    columns = joined.headings(asked, "clinical")
    for name in (it for it in columns if it not in joined.other_columns):
        raise FoldwiseError(
            f"--clinical: {quoted(name)} is the label, the id, the group or the split, which the model must not see. "
            "Leave it out."
        )
    return columns
