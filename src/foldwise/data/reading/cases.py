"""From labelled samples to cases: each sample's view, case and region."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from foldwise.data.columns.quantities import unit_in_heading, without_unit
from foldwise.data.layout import AUTO, FOLDER, Layout
from foldwise.data.masks.annotations import as_table
from foldwise.data.masks.boxes import give_boxes
from foldwise.data.masks.inference import settle_masks
from foldwise.data.masks.pairing import pair_masks
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables.joining import JoinedTable
from foldwise.data.tables.merging import gather
from foldwise.errors import FoldwiseError
from foldwise.names import (
    compiled,
    flag,
    found_in,
    heading_key,
    listed,
    quoted,
    spelling_key,
    stem,
    usual_spellings,
    words,
)
from foldwise.options.data import DataOptions

MOST_VIEWS = 12
MOST_CONFLICTS = 0.2  # of the cases: more mean that the cases are named wrongly

SMALLEST_TILE = 16


def name_views(reading: Reading, joined: JoinedTable, options: DataOptions, stored: Layout | None) -> Layout:
    samples, known = reading.usable, stored.views if stored else ()
    column = joined.view_column or (options.view if joined.has(options.view) else None)
    if options.view_pattern:
        pattern = compiled(options.view_pattern, "view-pattern")
        names = [found_in(pattern, it.id) or "" for it in samples]
    elif column:
        names = joined.agreed(samples, column, "views")
    elif options.view == FOLDER:
        names = [_folder(reading, it).rpartition("/")[2] for it in samples]
    elif known:
        names = [_known_view(it, known) for it in samples]
    elif options.view:
        raise joined.lacks(options.view, "view")
    else:
        return Layout()
    usual, as_known = usual_spellings(names), {spelling_key(it): it for it in known}
    for sample, name in zip(samples, names, strict=True):
        sample.view = as_known.get(spelling_key(name), "") if stored else usual[name]
        if not sample.view:
            sample.exclude(f"the model has no such view: {quoted(name)}" if name else "it has no view")
    views = known or tuple(sorted({it.view for it in reading.usable}))
    if not reading.usable or len(views) > MOST_VIEWS:
        wanted = f"The model takes {listed(known)}" if known else f"A case may have up to {MOST_VIEWS}"
        raise FoldwiseError(
            f"The views found are {listed(sorted(set(names) - {''}), 4) or 'none'}, as in {quoted(samples[0].id)}. "
            f"{wanted}. Name them with --view or --view-pattern."
        )
    from_columns = tuple(joined.view_columns)
    return Layout(view=options.view, view_pattern=options.view_pattern, view_columns=from_columns, views=views)


def name_cases(
    reading: Reading, joined: JoinedTable, options: DataOptions, layout: Layout, stored: Layout | None
) -> Layout:
    samples = reading.usable
    if (names := _case_names(reading, joined, options, layout, stored)) is None:
        return layout
    usual, members = usual_spellings(names), defaultdict(list)
    for sample, name in zip(samples, names, strict=True):
        sample.case = usual[name]
        if not name:
            sample.exclude("it has no case")
        elif sample.problem is None:
            members[sample.case].append(sample)
    if not members:
        raise FoldwiseError(f"No case was found for any sample, such as {quoted(samples[0].id)}. Check --case.")
    _exclude_conflicts(members)
    folders = [_folder(reading, it) for it in samples]
    are_folders = len(set(folders)) == len(set(zip(folders, names, strict=True))) == len(set(names))
    return replace(layout, case=options.case, case_pattern=options.case_pattern, cases_are_folders=are_folders)


def _case_names(
    reading: Reading, joined: JoinedTable, options: DataOptions, layout: Layout, stored: Layout | None
) -> Sequence[str] | None:
    samples = reading.usable
    if options.case_pattern:
        pattern = compiled(options.case_pattern, "case-pattern")
        return [found_in(pattern, it.id) or "" for it in samples]
    if options.case and joined.has(options.case):
        return joined.agreed(samples, options.case, "cases")
    if options.case == FOLDER or (options.case and stored and stored.cases_are_folders):
        return [_folder(reading, it) for it in samples]
    if options.case and not (stored and layout.views):
        raise joined.lacks(options.case, "case", is_stored=stored is not None)
    if not layout.views:
        return None
    if column := joined.row_column or joined.case_column:
        return joined.agreed(samples, column, "cases")
    names = [_without_view(it) for it in samples]
    if len(layout.views) > 1 and len(set(names)) == len(names) > len(layout.views):
        raise FoldwiseError(
            f"The views are named, but not the cases: nothing pairs {quoted(samples[0].id)} with another view. "
            "Add --case with a column, or --case-pattern."
        )
    return names


def _folder(reading: Reading, sample: Sample) -> str:
    return sample.id.rpartition("/")[0] or reading.folder_name


def _known_view(sample: Sample, known: tuple[str, ...]) -> str:
    path = f" {' '.join(words(stem(sample.id)))} "
    fitting = [it for it in known if f" {' '.join(words(it))} " in path]
    return max(fitting, key=len, default="")


def _without_view(sample: Sample) -> str:
    name = re.sub(rf"(?is)(.*){re.escape(sample.view)}", r"\1", stem(sample.id), count=1)
    return re.sub(r"([-_ ./])[-_ ./]+", r"\1", name).strip("-_ ./") or "case"


def _exclude_conflicts(members: dict[str, list[Sample]]) -> None:
    reasons: dict[str, str] = {}
    for role, plural in (("label", "labels"), ("part", "parts of the split")):
        for case, own in members.items():
            if len(values := Counter(getattr(it, role) for it in own)) > 1:
                reasons.setdefault(case, f"its case has different {plural}: {listed(sorted(map(str, values)), 3)}")
    if len(reasons) > max(MOST_CONFLICTS * len(members), 1):
        case, reason = next(iter(reasons.items()))
        raise FoldwiseError(
            f"{len(reasons):,} of the {len(members):,} cases cannot be one case each. One is {quoted(case)}: {reason}. "
            f"If each image has its own label, name the patients with {flag('group', 'COLUMN')} in place of --case."
        )
    for case, reason in reasons.items():
        for sample in members[case]:
            sample.exclude(reason)


def check_request(options: DataOptions, stored: Layout | None) -> None:
    for one, other in (("case", "case_pattern"), ("view", "view_pattern"), ("masks", "boxes")):
        if getattr(options, one) is not None and getattr(options, other) is not None:
            raise FoldwiseError(f"--{one} and --{other.replace('_', '-')} do the same job. Give one of them.")
    if options.tile is not None and options.tile < SMALLEST_TILE:
        raise FoldwiseError(f"--tile {options.tile} is too small. Give a side of {SMALLEST_TILE} pixels or more.")
    if stored is None:
        return
    unknown = {
        "--case": (options.case or options.case_pattern) and not (stored.has_cases or stored.views),
        "--view": (options.view or options.view_pattern) and not stored.views,
        "--masks or --boxes": (options.masks is not None or options.boxes) and not (stored.masks or stored.boxes),
        "this --tile": options.tile not in (None, stored.tile),
        "these --clinical columns": options.clinical and len(options.clinical) != len(stored.clinical),
    }
    for name in (name for name, it in unknown.items() if it):
        raise FoldwiseError(f"The model was not trained with {name}. Leave that out.")
    if stored.boxes and not options.boxes and options.masks is None:
        raise FoldwiseError("The model looks at boxes, and none were given. Give them with --boxes.")


def arrange(
    reading: Reading, joined: JoinedTable, options: DataOptions, stored: Layout | None
) -> tuple[Layout, JoinedTable]:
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
        learns_masks=bool(stored and stored.learns_masks),
        each_box=reading.each_box,
        tile=options.tile,
        clinical=_clinical(joined, options.clinical, stored),
    )
    return layout, joined.without(*columns, options.view, joined.view_column, joined.row_column)


def _clinical(joined: JoinedTable, asked: tuple[str, ...], stored: Layout | None) -> tuple[str, ...]:
    asked = _as_stored(joined, asked, stored.clinical) if stored else asked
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


def _as_stored(joined: JoinedTable, asked: tuple[str, ...], stored: tuple[str, ...]) -> tuple[str, ...]:
    """In the model's order wherever a heading is the model's own, perhaps with another unit."""

    def found(name: str) -> str:
        others = [it for it in joined.other_columns if unit_in_heading(it) and without_unit(it) == without_unit(name)]
        others = [it for it in others if heading_key(it) not in map(heading_key, asked)]
        return others[0] if len(others) == 1 and not joined.has(name) else name

    if asked == stored or len(asked) != len(stored):
        return tuple(map(found, asked))
    left, same = list(asked), {}
    for key, name in product((heading_key, without_unit), stored):
        if name not in same and len(own := [it for it in left if key(it) == key(name)]) == 1:
            same[name] = left.pop(left.index(own[0]))
    return tuple(same.get(it) or left.pop(0) for it in stored)
