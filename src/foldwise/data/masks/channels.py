"""For outlining, the views of a case, such as T1 and FLAIR, are the channels of one sample with one mask."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from foldwise.data.layout import Layout
from foldwise.data.sample import Reading, Sample
from foldwise.data.scan import Header, Scan, Source
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.jobs.cache import key_of
from foldwise.names import listed
from foldwise.words import later

ALONE = "To outline each image by itself, leave out --view and --case, and name the patients with --group"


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
