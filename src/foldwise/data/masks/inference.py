"""Deciding a data set's mask schema from all of its masks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, product
from statistics import median

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.layout import Layout
from foldwise.data.masks.files import Drawing, MaskFiles, as_fitting, segments_of
from foldwise.data.masks.fit import Edges, cell_size, spread_out
from foldwise.data.masks.grids import is_same_grid, to_mask
from foldwise.data.masks.schema import MOST_STRUCTURES, OTHER, Mark, MaskSchema, Structure, name_key, value_name
from foldwise.data.masks.values import WHITE, Census, census
from foldwise.data.regions import Boxes, Cropped, Region
from foldwise.data.sample import Reading, Sample
from foldwise.data.scan import PYRAMID, Header, Source
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.jobs.cache import key_of, open_cache
from foldwise.jobs.progress import progress
from foldwise.names import listed
from foldwise.options.data import DataOptions

CACHE_VERSION = 6  # raise it when a file's census would differ
FEWEST_FOR_RARE = 5  # patients. Among fewer, no name is unusual
CLEARLY = 0.03  # the gain in fit by which the images decide between two orders

Marked = list[tuple[Sample, Region]]


def settle_masks(reading: Reading, options: DataOptions, stored: Layout | None) -> MaskSchema | None:
    """Gives every region the schema: the stored one, if there is a model."""
    marked = [(it, it.region) for it in reading.usable if it.region]
    if options.boxes and any(it.source and it.source.header.file_type == PYRAMID for it in reading.samples):
        raise FoldwiseError(
            "Boxes count pixels, and these pictures are too large to be read at their full size. Cut the boxes out "
            "with a tool for whole slides, or give masks."
        )
    if options.structures and options.masks is None:
        raise FoldwiseError("--structures chooses among the structures of masks. Give --masks too.")
    if stored and (schema := stored.mask_schema):
        schema = replace(schema, chosen=schema.chosen or bool(options.structures))
    elif marked and not stored:
        schema = _meaning(marked, options.structures)
    else:
        return None
    schema = _with_order(replace(schema, slice_order=options.slice_order or schema.slice_order), marked)
    schema = replace(schema, grid=_grid(marked, schema), trusted=schema.trusted or options.trust_masks)
    for sample, region in marked:
        sample.source, sample.region = (
            sample.source and _cut_under(sample.source, schema),
            replace(region, schema=schema),
        )
    return schema


def _files(region: Region) -> list[tuple[str, Source | Drawing]]:
    return [(name, as_fitting(it, region.image)) for name, it in region.files] if isinstance(region, MaskFiles) else []


def _counted(marked: Marked) -> dict[int, Census]:
    """Of each file that names no structures, by its identity. One that cannot be read is listed when it is used."""
    sources = {
        id(it): it for _, own in marked for _, it in _files(own) if not (isinstance(it, Drawing) or segments_of(it))
    }
    found: dict[int, Census] = {}
    if not sources:
        return found
    with open_cache() as cache, progress("Reading masks", len(sources)) as advance:
        for name, source in sources.items():
            with suppress(UnreadableSample):
                key = key_of("mask census", CACHE_VERSION, source.digest())
                found[name] = Census(**cache.get_or_compute(key, lambda it: census(it.load()), source))
            advance(1)
    return found


def _meaning(marked: Marked, chosen: Sequence[str]) -> MaskSchema:
    counted = _counted(marked)
    if chosen:  # so that a few can be picked from a map of a hundred organs
        counted = {name: replace(it, cut=None) if it.values else it for name, it in counted.items()}
    files = list(counted.values())
    background = _background(files)
    cut = _common_cut(files, background, bool(chosen))
    values = Counter(value for it in files for value in it.values if value != background)
    # Tools write a lone structure as 1 or as white, which scaling may round down.
    is_binary = set(values) <= {1, WHITE - 1, WHITE, 65535} and all(len(it.values) <= 2 for it in files)
    usual = 0 if background == WHITE else 1 if cut == 0 else WHITE
    usual = max(values, key=values.__getitem__, default=usual) if is_binary else usual

    def marks_in(region: Region, file: str, source: Source | Drawing) -> list[Mark]:
        if segments := segments_of(source):
            return [it._replace(file=file) for it in segments.marks]
        own = counted.get(id(source), Census((), None))
        found = [it for it in own.values if it != background]
        if own.cut is not None:
            found = [usual] * (cut is not None)
        elif found and (is_binary or (cut is not None and len(found) > 1)):
            found = [usual]
        return region.marks(found, file) if isinstance(region, MaskFiles) else []

    marks = [(sample, [it for file in _files(region) for it in marks_in(region, *file)]) for sample, region in marked]
    forms = Counter(it.form for it in files)
    schema = MaskSchema(
        _structures(_gathered(marks), chosen),
        background,
        cut,
        chosen=bool(chosen),
        millimetres=2 * sum(region.image.spacing is not None for _, region in marked) >= len(marked)
        and not all(region.image.is_unscaled for _, region in marked),
        filled=forms["line"] > max(4 * forms["ring"], len(files) / 10),
        hollow=2 * (forms["solid"] + forms["open"]) < len(files),
        open=2 * forms["open"] > len(files),
        framed=any(it.edge not in (None, background) or (it.values == (0,) and background != 0) for it in files),
    )
    return replace(schema, lone=all(len({schema.find(it) for it in own} - {None}) <= 1 for _, own in marks))


def _background(files: list[Census]) -> int:
    """0, unless white runs around most masks, or no mask has a 0 at all."""
    edges = Counter(it.edge for it in files if it.edge is not None)
    edge = max(edges, key=edges.__getitem__, default=0)
    has_zero = any(0 in it.values or it.cut is not None for it in files)
    return edge if edges[edge] > 2 / 3 * edges.total() and (WHITE - 10 < edge <= WHITE or not has_zero) else 0


def _common_cut(files: list[Census], background: int, is_chosen: bool) -> float | None:
    """None if each value is a structure. A few soft files do not merge the structures of all the others."""
    cuts = [it.cut for it in files if it.cut is not None]
    several = [it for it in files if len(set(it.values) - {background}) > 1]
    if cuts and 4 * len(cuts) >= len(several):
        return median(cuts)
    values = {value for it in files for value in it.values} - {background}
    return None if is_chosen or len(values) <= MOST_STRUCTURES else WHITE / 2 if max(values) == WHITE else 0.0


@dataclass
class _Found:
    """A structure, as all the files have it."""

    titles: Counter[str] = field(default_factory=Counter)
    values: set[int] = field(default_factory=set)
    patients: set[str] = field(default_factory=set)
    is_named: bool = False

    @property
    def title(self) -> str:
        return max(sorted(self.titles), key=self.titles.__getitem__)

    @property
    def value(self) -> int | None:
        return min(self.values) if len(self.values) == 1 else None


def _gathered(marks: list[tuple[Sample, list[Mark]]]) -> list[_Found]:
    # A file that never marks two things is a structure by itself.
    divided = {file for _, own in marks for file, it in Counter(it.file for it in set(own)).items() if it > 1}
    names: dict[int | None, dict[str, str]] = defaultdict(dict)
    for mark in (it for _, own in marks for it in own if it.name):
        names[mark.value][name_key(mark.name)] = mark.name
    found: dict[str, _Found] = defaultdict(_Found)
    for sample, mark in ((sample, it) for sample, own in marks for it in own):
        if not (mark.name or mark.file) and len(names[mark.value]) == 1:  # other files name this value
            mark = mark._replace(name=min(names[mark.value].values()))
        title = mark.file if mark.file and mark.file not in divided else mark.title
        own = found[name_key(title)]
        own.titles[title] += 1
        own.values |= set() if mark.value is None else {mark.value}
        own.patients.add(sample.patient or sample.case or sample.id)
        own.is_named |= bool(mark.name)
    return [found[it] for it in sorted(found)]


def _structures(found: list[_Found], chosen: Sequence[str]) -> tuple[Structure, ...]:
    found, kept = sorted(found, key=lambda it: -len(it.patients)), found
    if chosen:
        known = {name_key(value_name(it.value)): it for it in found if it.value is not None}
        known |= {name_key(it.title): it for it in found}
        if missing := [it for it in chosen if name_key(it) not in known]:
            others = listed((it.title for it in found), 40)
            raise FoldwiseError(f"--structures: no mask has {listed(missing)}. They have {others}.")
        kept = [it for it in kept if any(known[name_key(name)] is it for name in chosen)]
    elif len({patient for it in found for patient in it.patients}) >= FEWEST_FOR_RARE:
        # One patient's own name for it may tell who that is, and must not reach the model or the report.
        kept = [it for it in kept if not it.is_named or len(it.patients) > 1]
    if len(kept) > MOST_STRUCTURES:
        raise FoldwiseError(
            f"The masks name {len(kept)} structures: {listed((it.title for it in found if it in kept), 40)}. "
            f"Choose up to {MOST_STRUCTURES} with --structures."
        )
    taken = Counter(value for it in kept for value in it.values)
    values = {
        it.title: it.value
        for it in kept
        if it.value is not None and (taken[it.value] == 1 or it.title == value_name(it.value))
    }
    free = (it for it in count(1) if it not in values.values())
    titles = [*(it.title for it in kept), *[OTHER] * (len(kept) < len(found) and not chosen)]
    structures = (Structure(it, values[it]) if it in values else Structure(it, next(free), False) for it in titles)
    return tuple(sorted(structures, key=lambda it: it.value))


def _grid(marked: Marked, schema: MaskSchema) -> str:
    found = "same"
    for source, image in ((it, region.image) for _, region in marked for _, it in _files(region)):
        with suppress(UnreadableSample):
            if (segments := segments_of(source)) and segments.is_all and not source.header.place:
                found = "drawn"
            elif not is_same_grid(to_mask(source.header, image, schema), source.header.shape, image.shape):
                return "resampled"
    return found


def _cut_under(source: Source, schema: MaskSchema) -> Source:
    """A box that is a sample was cut from its scan as if the slices were counted by position."""
    if isinstance(source, Cropped):
        return replace(source, box=Boxes(source.whole, (source.box,), schema=schema).counted()[0])
    return source


def _unplaced(region: Region) -> list[Header]:
    """Its stacks of slices that state no position, if its image does."""
    return [
        it.header
        for _, it in _files(region)
        if it.header.kind == "volume" and not it.header.place and region.image.place
    ]


def _with_order(schema: MaskSchema, marked: Marked) -> MaskSchema:
    """Arrays and boxes count voxels, and do not say from which end. Where that matters, the images decide."""
    counting = [
        (sample, region, region.image.place)
        for sample, region in marked
        if region.image.place and (_unplaced(region) or not isinstance(region, MaskFiles))
    ]
    arrays = [
        (it.shape, place.as_stored(region.image.shape)) for _, region, place in counting for it in _unplaced(region)
    ]

    def fitting(axes: str) -> int:
        return sum(own == tuple(image["zyx".index(it)] for it in axes) for own, image in arrays)

    # As SimpleITK, nibabel and a stack of pydicom's slices give them.
    is_dicom = any(region.image.file_type == "DICOM" for _, region, _ in counting)
    known = list(dict.fromkeys([schema.axes or "zyx", "zyx", "xyz", *["yxz"] * is_dicom]))
    all_axes: list[str | None] = [it for it in known if fitting(it) == max(map(fitting, known))] if arrays else [None]
    if arrays and (schema.axes in all_axes or not max(map(fitting, known))):
        all_axes = all_axes[:1]
    against = [it for it in counting if it[2].against_files]
    orders: list[str | None] = ["positions", "files"] if against and not schema.slice_order else [schema.slice_order]
    options = [
        replace(schema, axes=axes or schema.axes, slice_order=order) for axes, order in product(all_axes, orders)
    ]
    if len(options) == 1:
        return options[0]
    doubtful = against if len(orders) > 1 else counting
    fits = _fits([doubtful[at][:2] for at in spread_out(len(doubtful))[::2]], options)
    best = int(fits.sum(axis=0).argmax())
    gains = fits[:, [best]] - fits
    rivals = [
        it
        for it, own in zip(options, gains.T, strict=True)
        if not own.any() or own.mean() < CLEARLY or (own < 0).mean() > 0.2
    ]
    differ = [it for it, own in zip(options, gains.T, strict=True) if it in rivals and own.any()]
    if any(it.slice_order != options[best].slice_order for it in differ):
        raise FoldwiseError(
            "The DICOM files are not numbered in the order of their positions, and the images do not show which of the "
            "two the masks or boxes follow. Give --slice-order files if their first slice is that of the first file, "
            "or --slice-order positions if they were made with ITK or from slices sorted by position."
        )
    if differ and rivals[0].axes != "zyx":
        raise FoldwiseError(
            "The masks state no orientation, and the images do not show which of their axes are rows and which are "
            "columns. Save them as (slices, rows, columns), or as NIfTI with the scan's header."
        )
    return rivals[0]


def _fits(marked: Marked, options: list[MaskSchema]) -> Floats:
    """For each image that can be read, and each option."""
    step, rows = cell_size([region.image for _, region in marked]), []
    with open_cache() as cache:
        for source, region in ((sample.source, region) for sample, region in marked if sample.source):
            with suppress(UnreadableSample):
                key = key_of("mask order", CACHE_VERSION, source.digest(), region.digest(), options, step)
                rows.append(cache.get_or_compute(key, _fits_of_one, source, region, options, step))
    return np.reshape(rows, (-1, len(options)))


def _fits_of_one(source: Source, region: Region, options: list[MaskSchema], step: Ints) -> list[float]:
    fits, edges = [], None
    for option in options:
        if edges is None or isinstance(source, Cropped):
            edges = Edges(_cut_under(source, option).load(), step)
        outline = replace(region, schema=option).outline()
        fits.append(float(edges.fit(*edges.border(outline))[0]) if outline else 0.0)
    return fits
