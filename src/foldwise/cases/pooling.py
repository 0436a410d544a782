"""From a row for each image or crop to a row for each case, in NumPy and in an exported graph."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy  # its parts load on first use, which `predict` on a plain picture never comes to

from foldwise.arrays import Array, Floats, Ints
from foldwise.embeddings.blocks import MAIN
from foldwise.graphs import Graph
from foldwise.stats.projection import blocks

Look = Literal["image", "region", "tile"]
ANY = -1  # in place of a view's number


@dataclass(frozen=True)
class Items:
    """Images or crops, each with its case and its view's number."""

    records: Array | None
    cases: Ints
    views: Ints
    count: int  # of the cases

    def mean(self, block: str, wanted: Array, width: int) -> Floats:
        """Of the wanted items in each case, flattened. NaN for a case with none."""
        rows = np.flatnonzero(wanted)
        sizes = np.bincount(self.cases[rows], minlength=self.count)
        means = np.full((self.count, width), np.nan, dtype=np.float32)
        if self.records is not None and len(rows):
            means[sizes > 0] = 0
            for some in (rows[it] for it in blocks(len(rows))):
                cases, places = np.unique(self.cases[some], return_inverse=True)
                shares = (1 / sizes[self.cases[some]]).astype(np.float32), (places, np.arange(len(some)))
                values = self.records[block][some].reshape(len(some), width).astype(np.float32, copy=False)
                means[cases] += scipy.sparse.csr_array(shares) @ values
        return means

    def of_view(self, view: int) -> Array:
        return (self.views == view) | (view == ANY)


@dataclass(frozen=True)
class ItemNodes:
    """The same in a graph, for one case. An item whose view is negative only fills the place of none."""

    graph: Graph
    blocks: dict[str, str]
    views: str

    def mean(self, block: str, wanted: str) -> str:
        op = self.graph.op
        shares = op("Unsqueeze", op("Cast", wanted, to=1), [0])  # to float
        return op("Div", op("MatMul", shares, op("Flatten", self.blocks[block])), op("ReduceSum", shares))

    def of_view(self, view: int) -> str:
        op = self.graph.op
        return op("Greater", self.views, -0.5) if view == ANY else op("Equal", self.views, float(view))


@dataclass(frozen=True)
class Pool:
    """One block of a case.

    mean: of the items of one view, or of all. With `stand_in`, it may be missing, and the mean of the case's other
    images follows it. changes: the mean of all views, and how each differs from that. each: the items themselves.
    """

    name: str
    look: Look
    block: str
    shape: tuple[int, ...]  # of one item's row
    how: Literal["mean", "changes", "each"] = "mean"
    view: int = ANY
    stand_in: int = 0  # its width

    @property
    def width(self) -> int:
        return int(np.prod(self.shape))

    def of(self, items: Items, images: Items, views: int) -> Array:
        if self.how == "each":
            return _bags(items, self.block, self.width)
        own = items.mean(self.block, items.of_view(self.view), self.width)
        if self.how == "changes":
            each = (items.mean(self.block, items.of_view(it), self.width) for it in range(views))
            own = np.hstack([own, *(np.nan_to_num(it - own) for it in each)])
        if not self.stand_in:
            return own.reshape(len(own), *self.shape) if self.how == "mean" else own
        others = images.views != self.view if self.look == "image" else images.of_view(ANY)
        return np.hstack([own, images.mean(MAIN, others, self.stand_in)])

    def add_to_graph(self, items: ItemNodes, images: ItemNodes, views: int) -> str:
        op = items.graph.op
        if self.how == "each":
            return op("Compress", items.blocks[self.block], items.of_view(ANY), axis=0)
        own = items.mean(self.block, items.of_view(self.view))
        if self.how == "changes":
            each = (op("Sub", items.mean(self.block, items.of_view(it)), own) for it in range(views))
            own = op("Concat", own, *(op("Where", op("IsNaN", it), 0.0, it) for it in each), axis=1)
        if not self.stand_in:
            return op("Reshape", own, [1, *self.shape]) if self.how == "mean" else own
        others = op("Not", images.of_view(self.view)) if self.look == "image" else images.of_view(ANY)
        return op("Concat", own, images.mean(MAIN, others), axis=1)


@dataclass(frozen=True)
class Bag:
    """One case's items. They stay where they are until NumPy asks for them, since all may fill gigabytes."""

    values: Array
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.values[self.rows], dtype=dtype)


def _bags(items: Items, block: str, width: int) -> Array:
    bags, order = np.empty(items.count, dtype=object), np.argsort(items.cases, kind="stable")
    values = np.empty((0, width), np.float32) if items.records is None else items.records[block]
    for case, own in enumerate(np.split(order, np.searchsorted(items.cases[order], np.arange(1, items.count)))):
        bags[case] = Bag(values, own)
    return bags
