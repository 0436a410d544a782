"""Masks as the label: each sample's label is the size of every structure in its mask.

The views of a case, such as T1 and FLAIR, are then the channels of one sample with one mask.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from foldwise.arrays import Floats
from foldwise.data.formats.stored import StoredFile
from foldwise.data.layout import AUTO, Layout
from foldwise.data.masks.files import MaskFiles
from foldwise.data.masks.learnt import labels_of
from foldwise.data.masks.schema import COLOUR, MaskSchema
from foldwise.data.regions import Region
from foldwise.data.sample import Reading, Sample
from foldwise.data.scan import Header, Scan, Source
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.jobs.cache import key_of, open_cache
from foldwise.jobs.progress import progress
from foldwise.names import listed
from foldwise.options.data import DataOptions
from foldwise.targets import OF_MASKS
from foldwise.words import counted, later

CACHE_VERSION = 2  # raise it when a mask's counts would differ
NO_MASK = "it has no mask. If that means that nothing is there, add --missing-masks-are-empty"
NOT_WITH_MASKS = ("label", "classes", "relabel", "class_level", "boxes", "tile", "clinical")
TOLERATED_PIXELS = 2

ALONE = "To outline each image by itself, leave out --view and --case, and name the patients with --group"


def as_mask_labels(reading: Reading, options: DataOptions) -> DataOptions | None:
    """For data with no other label. A table that lies beside masks which nobody asked for may well hold one."""
    are_found = reading.masks and not reading.tables and not reading.positional and options.labels is None
    if not (options.masks is not None or are_found) or any(getattr(options, it) for it in NOT_WITH_MASKS):
        return None
    reading.notes.append(later("There is no other label, so the model learns to outline the masks (--target masks)."))
    flags: dict[str, Any] = {"target": OF_MASKS, "masks": AUTO if options.masks is None else options.masks}
    return replace(options, **flags)


def check_options(options: DataOptions, *, has_table: bool) -> None:
    if options.labels is not None and not has_table:
        raise FoldwiseError("With --target masks, the masks are the labels. Give them as masks, and leave out labels.")
    if options.surface_tolerance is not None and not 0 < options.surface_tolerance < np.inf:
        raise FoldwiseError(f"--surface-tolerance {options.surface_tolerance:g} is no distance. Give one such as 2.")
    for name in (it for it in NOT_WITH_MASKS if getattr(options, it)):
        raise FoldwiseError(
            f"--{name.replace('_', '-')} does not go with --target masks, where each image's mask is its label. "
            "Leave it out."
        )


def label_by_masks(reading: Reading, options: DataOptions, layout: Layout, *, is_stored: bool) -> Layout:
    schema = layout.mask_schema
    if not schema or not schema.structures:
        raise FoldwiseError("Every mask is empty, so there is nothing to learn to outline. Check --masks.")
    _settle_missing(reading, schema, are_empty=options.missing_masks_are_empty)
    counts, palettes = _counted(reading.usable)
    headers = [it.source.header for it in reading.usable if it.source]
    spacings = [] if all(it.is_unscaled for it in headers) else [it.spacing for it in headers if it.spacing]
    in_millimetres = len(spacings) == len(headers)
    if spacings and not in_millimetres:
        said = later("Sizes and distances are in pixels, since no pixel size is stated for {samples}.")
        reading.notes.append(later(said, samples=counted(len(headers) - len(spacings), "sample")))
    for sample, header, own in zip(reading.usable, headers, counts, strict=True):
        sample.label = "|".join(f"{it:.7g}" for it in np.array(own) * voxel_of(header, in_millimetres).prod())
    pixel = median(map(min, spacings)) if spacings and in_millimetres else 1
    reading.label_names = tuple(it.name for it in schema.structures)
    # A stored model's tolerance holds for outside data too, so that the two scores can be compared.
    known = reading.label_settings["tolerance"] if reading.label_settings.get("in_millimetres") == in_millimetres else 0
    reading.label_settings = {
        "in_millimetres": in_millimetres,
        "rank": len(headers[0].shape) if headers else 2,
        "tolerance": options.surface_tolerance or known or float(f"{TOLERATED_PIXELS * pixel:.2g}"),
    }
    schema = replace(
        schema, millimetres=in_millimetres, palette=schema.palette if is_stored else _shared(palettes, schema)
    )
    return replace(layout, mask_schema=schema)


def voxel_of(header: Header, in_millimetres: bool) -> Floats:
    return np.array((in_millimetres and header.spacing) or (1.0,) * len(header.shape))


def _settle_missing(reading: Reading, schema: MaskSchema, *, are_empty: bool) -> None:
    """An image that nobody has outlined yet must not teach that nothing is there."""
    bare = [it for it in reading.usable if not it.region]
    for sample in bare:
        if are_empty and sample.source:
            sample.region = MaskFiles(sample.source.header, (), schema=schema)
        else:
            sample.exclude(NO_MASK)
    if bare:
        said = (
            later("Taken to show none of the structures, for want of a mask: {samples}.")
            if are_empty
            else later(
                "Left out for want of a mask: {samples}. If that means that nothing is there, add "
                "--missing-masks-are-empty."
            )
        )
        reading.notes.append(later(said, samples=counted(len(bare), "sample")))


def _counted(samples: list[Sample]) -> tuple[list[list[int]], list[dict[int, int] | None]]:
    """For each sample that stays: the pixels of each structure, and its palette."""
    counts, palettes = [], []
    with open_cache() as cache, progress("Measuring masks", len(samples)) as advance:
        for sample, region in ((it, it.region) for it in samples if it.region):
            assert region.schema
            try:
                key = key_of("mask sizes", CACHE_VERSION, region.digest(), region.image.shape, region.schema)
                own, palette = cache.get_or_compute(key, _sizes_and_palette, region, region.schema)
                counts.append(own)
                palettes += [palette and dict(palette)] * any(own)
            except UnreadableSample as error:
                sample.exclude(str(error))
            advance(1)
    return counts, palettes


def _sizes_and_palette(region: Region, schema: MaskSchema) -> tuple[list[int], list[tuple[int, int]] | None]:
    labels = labels_of(region, schema)
    return [int(np.count_nonzero(labels == it + 1)) for it in range(len(schema.structures))], _palette(region)


def _palette(region: Region) -> list[tuple[int, int]] | None:
    """Of a mask that is one picture with a palette: each value in it, with its index."""
    files = [it for _, it in region.files] if isinstance(region, MaskFiles) else []
    if len(files) == 1 and isinstance(file := files[0], StoredFile) and file.header.file_type in ("PNG", "GIF", "BMP"):
        with suppress(OSError), Image.open(file.path) as picture:
            if picture.mode == "P" and not picture.has_transparency_data:
                colours = np.reshape(picture.getpalette() or (), (-1, 3)).tolist()
                used = {it: colours[it] for it in np.unique(np.asarray(picture)).tolist() if it < len(colours)}
                return [(r if r == g == b else COLOUR + (r << 16 | g << 8 | b), at) for at, (r, g, b) in used.items()]
    return None


def _shared(palettes: list[dict[int, int] | None], schema: MaskSchema) -> tuple[tuple[int, int], ...]:
    """Nothing, unless all masks give each value the same index."""
    pairs = sorted({pair for it in palettes if it for pair in it.items()})
    values = sorted({schema.background, *(it.value for it in schema.structures)})
    agree = all(palettes) and [value for value, _ in pairs] == values and len({at for _, at in pairs}) == len(pairs)
    return tuple(pairs) if agree else ()


@dataclass(frozen=True)
class Channels:
    views: tuple[Source, ...]

    @property
    def header(self) -> Header:
        eight_bit = all(it.header.eight_bit for it in self.views)
        own = replace(self.views[0].header, channels=len(self.views), eight_bit=eight_bit)
        return replace(own, bits=None, display=None, voi=False)

    def digest(self) -> str:
        return key_of("channels", [it.digest() for it in self.views])

    def load(self) -> Scan:
        return Scan(np.stack([it.load().values.reshape(it.header.shape) for it in self.views], axis=-1), self.header)


def views_as_channels(reading: Reading, layout: Layout) -> Layout:
    if (layout.case or layout.case_pattern) and not layout.views:
        raise FoldwiseError(
            "--case gives several images one label, and with --target masks each has its own mask. "
            "Leave it out, and name the patients with --group or --group-pattern."
        )
    cases = defaultdict(list)
    for sample in reading.usable if layout.views else ():
        cases[sample.case].append(sample)
    joined = set()
    for case, own in cases.items():
        own.sort(key=lambda it: it.view)
        try:
            first = _joined(own, layout.views)
        except UnreadableSample as error:
            for sample in own:
                sample.exclude(str(error))
            continue
        first.id, first.slices = case, ()
        joined |= set(map(id, own[1:]))
    reading.samples = [it for it in reading.samples if id(it) not in joined]
    if layout.views[1:]:
        reading.notes.append(later("The views {names} are one sample's channels.", names=listed(layout.views)))
    return replace(layout, masks_are_label=True)


def _joined(own: list[Sample], views: tuple[str, ...]) -> Sample:
    """The first, with the others' values too."""
    first, sources = own[0], tuple(it.source for it in own if it.source)
    if tuple(it.view for it in own) != views:
        raise UnreadableSample(f"its case does not have each of the views once: {listed(views)}")
    if not own[1:]:
        return first
    if not all(it.header.channels == 1 and _share_a_grid(it.header, sources[0].header) for it in sources):
        raise UnreadableSample(f"its case's views are not grey images on one grid. {ALONE}")
    # A digest includes the image's place, in which views may differ by a rounding error.
    regions = {replace(it.region, image=sources[0].header).digest(): it.region for it in own if it.region}
    if len(regions) > 1:
        raise UnreadableSample(f"its case's views have different masks. {ALONE}")
    first.source, first.region = Channels(sources), next(iter(regions.values()), None)
    return first


def _share_a_grid(one: Header, other: Header) -> bool:
    is_elsewhere = one.place and other.place and not np.allclose(one.place.matrix, other.place.matrix, atol=0.05)
    return one.shape == other.shape and not is_elsewhere
