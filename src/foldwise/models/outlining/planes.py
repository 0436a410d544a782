"""From an image to the planes that a decoder reads, with the backbone's tokens, and from its answer back."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from foldwise.arrays import Array, Floats, Ints, Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.regions import Box, within
from foldwise.data.scan import Source
from foldwise.data.transforms import as_planned, channel_views, levels
from foldwise.embeddings.cache import CACHE_VERSION as PIXELS_VERSION
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.encoders.pooled import PooledFeatures
from foldwise.embeddings.encoders.tokens import Patches
from foldwise.embeddings.resampling import Resampling
from foldwise.graphs import Graph
from foldwise.jobs.cache import key_of, open_cache
from foldwise.jobs.workers import spread
from foldwise.models.outlining.plan import CELL, Pass

CACHE_VERSION = 1  # raise it when planes or their tokens would differ
NEIGHBOURS = 2  # planes on each side that the decoder sees too
PLANES_AT_ONCE = 16
LEVELS = 32  # of a token's inverse hyperbolic sine, which tames its few large channels without anything being fitted
MOST_TURN, MOST_ZOOM, MOST_SHIFT, MOST_GAMMA = 0.35, 0.25, 0.08, 0.35  # radians, a logarithm, a share, a logarithm


@dataclass(frozen=True)
class Opened:
    """An image that is decoded at most once, and not at all if the cache has its planes."""

    source: Source
    preprocessing: Preprocessing

    @cached_property
    def digest(self) -> str:
        return self.source.digest()

    @cached_property
    def shown(self) -> Pixels:
        """With an axis of channels."""
        shown = levels(as_planned(self.source.load(), self.preprocessing), self.preprocessing)
        return shown.reshape(*self.source.header.shape, -1)

    @property
    def box(self) -> Box:
        return tuple((0, it) for it in self.source.header.shape)


class Cut(NamedTuple):
    image: Opened
    box: Box
    copy: int = 0  # any but the first is turned, moved and relit, in a way that the image itself decides

    def chances(self) -> Floats:
        return np.random.default_rng([int(key_of(self.image.digest), 16), self.copy]).uniform(-1, 1, 6)


class Planes(NamedTuple):
    pixels: Pixels  # (planes, *cells, channels)
    tokens: Array  # int8 (planes, *grid, features), with no features under --backbone pixels


@dataclass(frozen=True)
class PlaneReader:
    plan: Pass
    preprocessing: Preprocessing  # only its rules for channels and intensity apply
    patches: Patches | None
    patch_side: int

    @classmethod
    def of(cls, plan: Pass, backbone: Backbone) -> "PlaneReader":
        preprocessing, main = backbone.preprocessing, backbone.encoders[0]
        if not isinstance(main, PooledFeatures):
            return cls(plan, preprocessing, None, CELL)
        side = backbone.config.patch_side or main.network.weights.architecture.patch_side or 16
        config = replace(main.network.config, patch_grid=plan.tile, layout_grid=(), blocks=None, mirrored=False)
        tile = replace(preprocessing, size=tuple(side * it for it in plan.tile), views=1)
        return cls(plan, preprocessing, Patches(replace(main.network, config=config, preprocessing=tile)), side)

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(self.patch_side * it for it in self.plan.grid)

    @property
    def channels(self) -> int:
        plan = self.preprocessing
        return plan.separate_channels or (1 if plan.kind == "volume" else plan.channels)

    def read(self, cuts: Iterable[Cut], *, keep: bool, are_many: bool = False) -> Iterator[Planes]:
        """Without `keep`, the cache is only read. A few cuts are not worth sending to a cluster."""
        own = key_of("planes", CACHE_VERSION, PIXELS_VERSION, asdict(self.plan), self.preprocessing, self._encoder_key)
        waiting: deque[list[tuple[str, Planes | int]]] = deque()
        with open_cache() as cache:

            def lots() -> Iterator[list[Pixels]]:
                lot: list[tuple[str, Planes | int]] = []
                fresh: list[Pixels] = []
                for cut in cuts:
                    key = key_of(own, cut.image.digest, cut.box, cut.copy)
                    if (entry := cache.get(key)) is None:
                        fresh.append(self.canvas(cut))
                    lot.append((key, len(fresh[-1]) if entry is None else _unpacked(entry)))
                    if len(lot) * self.plan.planes * self.plan.tiles**2 >= PLANES_AT_ONCE:
                        waiting.append(lot)
                        yield fresh
                        lot, fresh = [], []
                waiting.append(lot)
                yield fresh

            gpu = bool(self.patches and self.patches.can_use_gpu)
            for answer in spread(_encode, self, lots(), gpu=gpu) if are_many else (_encode(self, it) for it in lots()):
                start, found, entries = 0, [], []
                for key, it in waiting.popleft():
                    if isinstance(it, int):
                        assert answer
                        some, start = slice(start, start + it), start + it
                        it = Planes(answer.pixels[some], answer.tokens[some])
                        entries += [(key, _packed(it))] if keep and self.patches else []
                    found.append(it)
                cache.put(entries)
                yield from found

    def canvas(self, cut: Cut) -> Pixels:
        """(planes, *size, channels)"""
        planes = self._fitted(cut.image.shown, cut, self.size)
        if planes.shape[-1] > self.channels:
            planes = planes.mean(axis=-1, keepdims=True).round().astype(np.uint8)
        if cut.copy:
            planes = (255 * np.linspace(0, 1, 256) ** np.exp(MOST_GAMMA * cut.chances()[5])).astype(np.uint8)[planes]
        return np.repeat(planes, self.channels // planes.shape[-1], axis=-1)

    def targets(self, labels: Pixels, cut: Cut, structures: int) -> Pixels:
        """(planes, *cells, structures): how much of each cell each structure fills, up to 255."""
        codes = np.arange(1, structures + 1, dtype=np.uint8)
        return self._fitted(labels[..., None], cut, self.plan.cells, codes)

    def encode(self, canvas: Pixels) -> Planes:
        pixels, tiles, (rows, columns) = Resampling(self.size, self.plan.cells)(canvas), self.plan.tiles, self.plan.tile
        if not self.patches:
            return Planes(pixels, np.empty((len(canvas), *self.plan.grid, 0), np.int8))
        found = []
        for start in range(0, len(canvas), step := max(1, PLANES_AT_ONCE // tiles**2)):
            colours = np.rint(canvas[start : start + step] @ self._colours).astype(np.uint8)
            cut = colours.reshape(-1, tiles, rows * self.patch_side, tiles, columns * self.patch_side, 3).swapaxes(2, 3)
            tokens = self.patches.features(cut.reshape(-1, 1, *cut.shape[3:])).astype(np.float32)
            tokens = np.rint(LEVELS * np.arcsinh(tokens)).clip(-127, 127).astype(np.int8)
            tokens = tokens.reshape(len(cut), tiles, tiles, rows, columns, -1).swapaxes(2, 3)
            found.append(tokens.reshape(len(cut), *self.plan.grid, -1))
        return Planes(pixels, np.concatenate(found))

    def add_to_graph(self, graph: Graph, canvas: str) -> tuple[str, str | None]:
        """As `encode`."""
        op, tiles, (rows, columns), side = graph.op, self.plan.tiles, self.plan.tile, self.patch_side
        shrunk = Resampling(self.size, self.plan.cells).add_to_graph(graph, op("Unsqueeze", canvas, [1]))
        if not self.patches:
            return op("Squeeze", shrunk, [1]), None
        colours, swap = op("Round", op("MatMul", canvas, self._colours)), [0, 1, 3, 2, 4, 5]
        cut = op("Transpose", op("Reshape", colours, [0, tiles, rows * side, tiles, columns * side, 3]), perm=swap)
        tokens = self.patches.add_to_graph(graph, cut)
        tokens = op("Clip", op("Round", op("Mul", op("Asinh", tokens), float(LEVELS))), -127.0, 127.0)
        shape = op("Concat", op("Shape", canvas, end=1), [tiles, tiles, rows, columns, -1], axis=0)
        tokens = op("Transpose", op("Reshape", tokens, shape), perm=swap)
        return op("Squeeze", shrunk, [1]), op("Reshape", tokens, [0, *self.plan.grid, -1])

    def paste(self, probabilities: Floats, box: Box, labels: Pixels) -> None:
        """Draw (planes, classes, *cells), of which the first class is the background, into the image's `labels`."""
        stack = self.plan.stack(labels[within(box)], len(box))
        slices = self.plan.slices(len(stack))
        for plane, at in zip(stack, np.interp(np.arange(len(stack)), slices, np.arange(len(slices))), strict=True):
            own = (1 - at % 1) * probabilities[int(at)] + at % 1 * probabilities[int(np.ceil(at))]
            if (may_win := np.flatnonzero((own >= own.max(axis=0) / 2).any(axis=(1, 2)))).any():
                found, best = np.zeros(plane.shape, np.uint8), np.full(plane.shape, -np.inf, np.float32)
                for code in may_win.tolist():  # several times as quick as an argmax across planes
                    chances = _resized(own[code].astype(np.float32), plane.shape)
                    np.putmask(found, chances > best, code)
                    np.maximum(best, chances, out=best)
                np.copyto(plane, found, where=found > 0)

    def _fitted(self, values: Pixels, cut: Cut, size: tuple[int, ...], codes: Pixels | None = None) -> Pixels:
        stack = self.plan.stack(values[within(cut.box)], len(cut.box))
        warp = _warp(cut.chances(), size) if cut.copy else None
        planes = (stack[at] for at in self.plan.slices(len(stack)))
        if codes is not None:
            planes = ((it == codes) * np.uint8(255) for it in planes)
        return np.array([np.dstack([_resized(it, size, warp) for it in np.moveaxis(own, -1, 0)]) for own in planes])

    @cached_property
    def _colours(self) -> Floats:
        """(channels, 3): what the backbone sees of each channel."""
        if not self.preprocessing.separate_channels:
            return np.eye(3, dtype=np.float32) if self.channels == 3 else np.ones((1, 3), np.float32)
        alone = 255 * np.eye(self.channels, dtype=np.uint8)
        return channel_views([it.reshape(1, 1, -1, 1) for it in alone], 3)[0, 0] / np.float32(256)

    @property
    def _encoder_key(self) -> object:
        return self.patches and self.patches.key


def neighbours(count: int, kind: str) -> Ints:
    """(planes, context): each plane with those beside it. The outermost stand in for the missing ones."""
    reach = NEIGHBOURS * (kind == "volume")
    return (np.arange(count)[:, None] + np.arange(-reach, reach + 1)).clip(0, count - 1)


def depths(count: int) -> Floats:
    return ((2 * np.arange(count) + 1) / count - 1).astype(np.float32)


def _encode(reader: PlaneReader, canvases: list[Pixels]) -> Planes | None:
    return reader.encode(np.concatenate(canvases)) if canvases else None


def _resized(plane: Array, size: tuple[int, ...], warp: tuple[float, ...] | None = None) -> Array:
    picture = Image.fromarray(np.ascontiguousarray(plane)).resize((size[1], size[0]), Image.Resampling.BICUBIC)
    if warp:
        picture = picture.transform(picture.size, Image.Transform.AFFINE, warp, Image.Resampling.BICUBIC)
    return np.asarray(picture)


def _warp(chances: Floats, size: tuple[int, ...]) -> tuple[float, ...]:
    angle, sides = MOST_TURN * chances[0], np.array(size[::-1])
    zoom = np.exp(MOST_ZOOM * (chances[1] + np.array([1, -1]) * chances[2] / 3))
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom
    offset = sides * (0.5 + MOST_SHIFT * chances[3:5]) - matrix @ sides / 2
    return tuple(np.column_stack([matrix, offset]).ravel().tolist())


def _packed(planes: Planes) -> bytes:
    return b"".join([json.dumps([it.shape for it in planes]).encode(), b"\n", *(it.tobytes() for it in planes)])


def _unpacked(entry: bytes) -> Planes:
    line, _, rest = entry.partition(b"\n")
    pixels, tokens = json.loads(line)
    values = np.frombuffer(rest, np.uint8)
    return Planes(values[: np.prod(pixels)].reshape(pixels), values[np.prod(pixels) :].view(np.int8).reshape(tokens))
