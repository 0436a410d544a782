"""A trained outliner: any image's structures on its own grid, with ONNX Runtime alone."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import scipy  # its parts load on first use

from foldwise.arrays import Floats, Pixels
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.masks.schema import MaskSchema
from foldwise.data.regions import Box, box_around, within
from foldwise.data.scan import Source
from foldwise.embeddings.contract import Backbone
from foldwise.errors import UnreadableSample
from foldwise.graphs import Graph, on_each_core, open_session
from foldwise.jobs.progress import progress
from foldwise.jobs.tensors import State, prefixed, under
from foldwise.models.outlining.decoder import TOKENS, Weights, add_decoders
from foldwise.models.outlining.plan import Pass
from foldwise.models.outlining.planes import PLANES_AT_ONCE, Cut, Opened, PlaneReader, Planes, depths, neighbours
from foldwise.words import and_joined, counted, later

PIXELS_AT_ONCE = 32_000_000
SPECK = 16  # cells. Less than this of a structure, however unsure, is no cause for doubt


def doubt_of(sums: Floats, is_missed: Sequence[bool] | bool = False) -> float:
    """The share of each structure that its own probabilities expect to be wrong, averaged over the structures."""
    return float(np.mean(np.where(is_missed, 1, sums[0] / (sums[1] + SPECK))))


@dataclass(frozen=True)
class Decoders:
    """The networks of one pass, whose probabilities are averaged."""

    reader: PlaneReader
    members: tuple[Weights, ...]

    def answer(self, planes: Planes) -> tuple[Floats, Floats]:
        """(planes, classes, *cells), and each structure's expected errors and size."""
        count, session = len(planes.pixels), self._session
        near = neighbours(count, self.reader.preprocessing.kind)

        def of_plane(at: int) -> Any:
            feed = {"pixels": planes.pixels[near[at]], "depths": depths(count)[at]}
            feed |= {TOKENS: planes.tokens[at]} if self.reader.patches else {}
            return session.run(None, {name: it[None].astype(np.float32) for name, it in feed.items()})

        probabilities, sums = map(np.concatenate, zip(*on_each_core(of_plane, range(count)), strict=True))
        return probabilities, sums.sum(axis=0)

    def draw(self, planes: Planes, box: Box, labels: Pixels) -> Floats:
        """Into `labels`. It returns each structure's expected errors and size."""
        probabilities, sums = self.answer(planes)
        self.reader.paste(probabilities, box, labels)
        return sums

    @cached_property
    def _session(self) -> Any:
        graph, plan = Graph("decoders"), self.reader.plan
        context = neighbours(1, self.reader.preprocessing.kind).size
        pixels = graph.input("pixels", [None, context, *plan.cells, self.reader.channels])
        tokens = graph.input(TOKENS, [None, *plan.grid, None]) if self.reader.patches else None
        probabilities, sums = add_decoders(
            graph, self.members, plan.grid, pixels, graph.input("depths", [None]), tokens
        )
        model = graph.model({"probabilities": (probabilities, [None] * 4), "sums": (sums, [None] * 3)})
        return open_session(model.SerializeToString(), threads=1)


@dataclass(frozen=True)
class Outliner:
    schema: MaskSchema
    passes: tuple[Decoders, ...]  # over the whole image, and then perhaps close to what that found
    largest_only: tuple[str, ...] = ()  # the structures of which only the largest piece is kept
    always_there: tuple[str, ...] = ()  # those that nearly every training mask had: an outline without one is wrong

    @property
    def plan(self) -> tuple[Pass, ...]:
        return tuple(it.reader.plan for it in self.passes)

    @classmethod
    def together(cls, outliners: Sequence["Outliner"]) -> "Outliner":
        """The networks of all that share the commonest plan, with what most of them chose."""
        plan = Counter(it.plan for it in outliners).most_common(1)[0][0]
        alike = [it for it in outliners if it.plan == plan]
        passes = tuple(
            Decoders(each[0].reader, tuple(member for it in each for member in it.members))
            for each in zip(*(it.passes for it in alike), strict=True)
        )
        largest_only, always_there = _most([it.largest_only for it in alike]), _most([it.always_there for it in alike])
        return cls(alike[0].schema, passes, largest_only, always_there)

    def outline(self, source: Source) -> LearntMask:
        if isinstance(found := next(self.outline_each([source])), UnreadableSample):
            raise found
        return found

    def outline_each(self, sources: Iterable[Source], *, keep: bool = False) -> Iterator[LearntMask | UnreadableSample]:
        """With `keep`, new tokens go into the cache."""
        each, reader = iter(sources), self.passes[0].reader
        most = PLANES_AT_ONCE // (reader.plan.planes * reader.plan.tiles**2)
        for first in each:
            lot = [first, *islice(each, max(0, min(most, PIXELS_AT_ONCE // math.prod(first.header.shape)) - 1))]
            try:
                yield from self._outline([Opened(it, reader.preprocessing) for it in lot], keep)
            except UnreadableSample as error:
                yield from [error] if len(lot) == 1 else (next(self.outline_each([it], keep=keep)) for it in lot)

    def completed(self, images: Dataset) -> Dataset:
        """With its own outline of each image that has no drawn one, and without those that cannot be read."""
        bare = [it for it in range(len(images)) if not images.members(it)[0].region]
        found, failures = {}, {}
        with progress("Outlining", len(bare)) as advance:
            for row, mask in zip(bare, self.outline_each(images.sources[it] for it in bare), strict=True):
                if isinstance(mask, UnreadableSample):
                    failures[row] = str(mask)
                else:
                    found[row] = mask
                advance(1)
        note = later(
            "The model outlined {own} itself, and was given a drawn mask for {drawn:,}.",
            own=counted(len(found), "image"),
            drawn=len(images) - len(bare),
        )
        return replace(images.with_regions(found), notes=(*images.notes, note)).exclude(failures)

    def cleaned(self, mask: LearntMask) -> LearntMask:
        return LearntMask.of(self._clean(mask.labels()), mask.image, self.schema, mask.doubt)

    def _outline(self, images: list[Opened], keep: bool) -> list[LearntMask]:
        whole, found = self.passes[0], []
        each = list(whole.reader.read([Cut(it, it.box) for it in images], keep=keep))
        masks = [np.zeros(it.source.header.shape, np.uint8) for it in images]
        first = on_each_core(lambda at: whole.draw(each[at], images[at].box, masks[at]), range(len(images)))
        for image, labels, sums in zip(images, masks, first, strict=True):
            header = image.source.header
            for close in self.passes[1:]:
                if cuts := [Cut(image, it) for it in close.reader.plan.windows(labels, header)]:
                    labels[:], sums = 0, np.zeros_like(sums)
                for cut, near in zip(cuts, close.reader.read(cuts, keep=False), strict=True):
                    sums += close.draw(near, cut.box, labels)
            structures = enumerate(self.schema.structures, 1)
            is_missed = [it.name in self.always_there and code not in labels for code, it in structures]
            found.append(LearntMask.of(self._clean(labels), header, self.schema, doubt_of(sums, is_missed)))
        return found

    def _clean(self, labels: Pixels) -> Pixels:
        for code, structure in enumerate(self.schema.structures, 1):
            if structure.name in self.largest_only and (box := box_around(labels == code)):
                near = labels[within(box)]
                pieces, _ = scipy.ndimage.label(near == code, np.ones((3,) * near.ndim))
                near[(pieces > 0) & (pieces != np.bincount(pieces[pieces > 0]).argmax())] = 0
        return labels

    def reasons(self) -> dict[str, str]:
        """How it configured itself, each in a sentence."""
        reader, plan = self.passes[0].reader, self.plan[0]
        size = " × ".join(map(str, reader.size))
        said = {"outlines: size": later("Each picture was resized to {size} pixels for outlining.", size=size)}
        if reader.preprocessing.kind == "volume":
            said["outlines: size"] = later(
                "Volumes were outlined in up to {planes} slices of {size} pixels, each with two neighbours on either "
                "side, and any slices between were interpolated.",
                planes=plan.planes,
                size=size,
            )
        if plan.tiles > 1:
            said["outlines: tiles"] = later(
                "Since the structures are thin or tiny, the resolution was raised, and features came from {count} "
                "tiles.",
                count=plan.tiles**2,
            )
        for close in self.plan[1:]:
            said["outlines: close pass"] = later(
                "Since the structures are small, a second network outlined them again in a window of at least "
                "1/{parts} of each side, around each piece that the first had found.",
                parts=round(1 / close.window),
            )
        if self.largest_only:
            said["outlines: clean-up"] = later(
                "Only the largest connected component of {names} was kept, which raised the Dice score on validation "
                "patients from the training data.",
                names=and_joined(f'"{it}"' for it in self.largest_only),
            )
        return said

    def describe(self) -> list[str]:
        """The method, in sentences for a paper."""
        first = self.passes[0]
        network = later(
            "Outlines were predicted by a U-Net decoder of {weights:,} weights on the image and the frozen backbone's "
            "patch features, trained with Dice and cross-entropy loss."
            if first.reader.patches
            else "Outlines were predicted by a U-Net of {weights:,} weights, trained with Dice and cross-entropy loss.",
            weights=sum(it.size for it in first.members[0].values()),
        )
        together = later(
            "The final model averages the probabilities of {count} such networks.", count=len(first.members)
        )
        return [network, *self.reasons().values(), *[together] * (len(first.members) > 1)]

    def state(self) -> State:
        settings = {
            "schema": asdict(self.schema),
            "passes": [{"plan": asdict(it.reader.plan), "members": len(it.members)} for it in self.passes],
            "largest_only": self.largest_only,
            "always_there": self.always_there,
        }
        each = ((f"{at}.{number}", it) for at, own in enumerate(self.passes) for number, it in enumerate(own.members))
        return settings, {name: it for prefix, member in each for name, it in prefixed(prefix, member).items()}

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: Weights, backbone: Backbone) -> "Outliner":
        passes = tuple(
            Decoders(
                PlaneReader.of(Pass.from_json(it["plan"]), backbone),
                tuple(under(f"{at}.{number}", tensors) for number in range(it["members"])),
            )
            for at, it in enumerate(settings["passes"])
        )
        names = (tuple(settings.get(it, ())) for it in ("largest_only", "always_there"))
        return cls(MaskSchema.from_json(settings["schema"]), passes, *names)

    def keeping_largest(self, names: Iterable[str]) -> "Outliner":
        return replace(self, largest_only=tuple(names))


def _most(choices: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    votes = Counter(name for it in choices for name in it)
    return tuple(name for name, it in votes.items() if 2 * it > len(choices))
