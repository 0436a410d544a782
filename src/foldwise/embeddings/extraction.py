"""One pass over the samples: decode each at most once, and keep all that later stages need."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.data import glance, prepare
from foldwise.data.dataset import Dataset, Source
from foldwise.data.glancing import Glance
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN, Blocks, as_records
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.embedding import Embedding
from foldwise.embeddings.shelf import Shelf
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import open_cache
from foldwise.jobs.progress import progress
from foldwise.jobs.rows import Rows
from foldwise.jobs.workers import spread

TITLE = "Reading and embedding"
BATCH_PIXELS = 1_500_000
LARGEST_BATCH = 512
MOST_DECODERS = 6  # a camera's photograph takes longer to decode than to embed

Lots = dict[tuple[str, ...], Pixels]  # samples' pixels, by the blocks that they lack


@dataclass
class Sample:
    row: int
    digest: str = ""
    failure: str | None = None
    glance: Glance | None = None
    features: Array | None = None  # one record
    network_input: Pixels | None = None
    # Only until its features are known:
    blocks: Blocks = field(default_factory=dict)
    lacks: tuple[str, ...] = ()
    backbone_input: Pixels | None = None


@dataclass(frozen=True)
class Extraction:
    dataset: Dataset  # without the samples that could not be read
    embedding: Embedding
    network_inputs: Array | None


def extract(
    dataset: Dataset, backbone: Backbone, network: Preprocessing | None = None, title: str = TITLE
) -> Extraction:
    """Features for every readable sample and, given a network's preprocessing, its inputs too."""
    features, network_inputs = Rows(), Rows()
    glances, failures = [], {}
    for batch in extract_batches(dataset, backbone, network, title=title):
        for sample in batch:
            if sample.glance is None or sample.features is None:
                failures[sample.row] = str(sample.failure)
                continue
            glances.append(sample.glance)
            features.append(sample.features)
            if sample.network_input is not None:
                network_inputs.append(sample.network_input)
    records = features.finish()
    main = records[MAIN] if glances else records
    return Extraction(
        dataset.exclude(failures) if failures else dataset,
        Embedding(main, tuple(glances), 1 + backbone.pin.mirrored, records),
        network_inputs.finish() if network else None,
    )


def extract_batches(
    dataset: Dataset, backbone: Backbone, network: Preprocessing | None, *, keep: bool = True, title: str = TITLE
) -> Iterator[list[Sample]]:
    """The same, a batch at a time, in constant memory. Without `keep`, the cache is only read."""
    preprocessing = backbone.preprocessing
    size = int(np.clip(BATCH_PIXELS // (preprocessing.views * np.prod(preprocessing.size)), 1, LARGEST_BATCH))
    waiting: deque[list[Sample]] = deque()
    with open_cache() as cache, progress(title, len(dataset)) as advance:
        shelf = Shelf(cache, backbone)

        def inputs() -> Iterator[Lots]:
            for batch in _decoded(dataset, size, shelf, backbone, network):
                waiting.append(batch)
                yield {lacks: np.array([it.backbone_input for it in lot]) for lacks, lot in _by_lack(batch).items()}

        for answers in spread(_embed, backbone, inputs(), gpu=backbone.can_use_gpu):
            batch = waiting.popleft()
            _complete(batch, answers, backbone, shelf if keep else None)
            advance(len(batch))
            yield batch


def _by_lack(batch: list[Sample]) -> dict[tuple[str, ...], list[Sample]]:
    lots: dict[tuple[str, ...], list[Sample]] = {}
    for sample in batch:
        if sample.backbone_input is not None:
            lots.setdefault(sample.lacks, []).append(sample)
    return lots


def _embed(backbone: Backbone, lots: Lots) -> list[Blocks]:
    return [backbone.features(pixels, only=lacks) for lacks, pixels in lots.items()]


def _complete(batch: list[Sample], answers: list[Blocks], backbone: Backbone, shelf: Shelf | None) -> None:
    """Join each sample's new blocks with those from the cache."""
    fresh = []
    for lot, blocks in zip(_by_lack(batch).values(), answers, strict=True):
        fresh += lot
        for position, sample in enumerate(lot):
            sample.blocks |= {name: it[position] for name, it in blocks.items()}
    if shelf and fresh:
        rows = ((it.digest, name, it.blocks[name]) for it in fresh for name in it.lacks)
        shelf.store(((it.digest, it.glance) for it in fresh if it.glance), rows)
    for sample in batch:
        if sample.failure is None:
            sample.features = as_records({it.name: sample.blocks[it.name][None] for it in backbone.encoders})[0]
        sample.blocks, sample.backbone_input = {}, None


def _decoded(
    dataset: Dataset, size: int, shelf: Shelf, backbone: Backbone, network: Preprocessing | None
) -> Iterator[list[Sample]]:
    """Batches in order. The next one is decoded while the caller embeds this one."""
    preprocessing = backbone.preprocessing

    def decode(batch: list[Sample]) -> list[Sample]:
        for sample in batch:
            if sample.failure is None and (network or sample.lacks or sample.glance is None):
                _decode(sample, dataset.sources[sample.row], preprocessing, network)
        return batch

    # A whole scan can take gigabytes, so only one is open at a time.
    threads = 1 if preprocessing.kind == "volume" else min(os.cpu_count() or 1, MOST_DECODERS)
    with ThreadPoolExecutor(threads) as decoders:
        ahead: deque[Any] = deque()
        for start in range(0, len(dataset), size):
            batch = [Sample(row) for row in range(start, min(start + size, len(dataset)))]
            for sample in batch:
                try:
                    sample.digest = dataset.sources[sample.row].digest()
                    sample.glance, sample.blocks = shelf.glance(sample.digest), shelf.blocks(sample.digest)
                    sample.lacks = tuple(it.name for it in backbone.encoders if it.name not in sample.blocks)
                except UnreadableSample as error:
                    sample.failure = str(error)
            ahead.append(decoders.submit(decode, batch))
            if len(ahead) > max(threads, 2):
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _decode(sample: Sample, source: Source, preprocessing: Preprocessing, network: Preprocessing | None) -> None:
    try:
        scan = source.load()
        if network:
            sample.network_input = prepare(scan, network)
        if sample.lacks or sample.glance is None:
            prepared = prepare(scan, preprocessing)
            sample.glance, sample.backbone_input = sample.glance or glance(scan, prepared, preprocessing), prepared
    except UnreadableSample as error:
        sample.failure, sample.glance = str(error), None
