"""One pass over the samples: decode each at most once, and keep all that later stages need."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.data import prepare, preview
from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.scan import Source
from foldwise.data.thumbnails import Preview
from foldwise.embeddings.blocks import MAIN, Blocks, as_records
from foldwise.embeddings.cache import FeatureCache
from foldwise.embeddings.contract import Backbone, Embedding
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import open_cache
from foldwise.jobs.progress import progress
from foldwise.jobs.tensors import Rows
from foldwise.jobs.workers import spread

TITLE = "Reading and embedding"
BATCH_PIXELS = 1_500_000
LARGEST_BATCH = 512
MOST_DECODERS = 6  # a camera's photograph takes longer to decode than to embed

Lots = dict[tuple[str, ...], Pixels]  # samples' pixels, by the blocks that they lack


@dataclass
class DecodedSample:
    row: int
    digest: str = ""
    failure: str | None = None
    preview: Preview | None = None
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
    previews, failures = [], {}
    for batch in extract_batches(dataset, backbone, network, title=title):
        for sample in batch:
            if sample.preview is None or sample.features is None:
                failures[sample.row] = str(sample.failure)
                continue
            previews.append(sample.preview)
            features.append(sample.features)
            if sample.network_input is not None:
                network_inputs.append(sample.network_input)
    records = features.finish()
    main = records[MAIN] if previews else records
    return Extraction(
        dataset.exclude(failures) if failures else dataset,
        Embedding(main, tuple(previews), records),
        network_inputs.finish() if network else None,
    )


def extract_batches(
    dataset: Dataset, backbone: Backbone, network: Preprocessing | None, *, keep: bool = True, title: str = TITLE
) -> Iterator[list[DecodedSample]]:
    """The same, a batch at a time, in constant memory. Without `keep`, the cache is only read."""
    preprocessing = backbone.preprocessing
    size = int(np.clip(BATCH_PIXELS // (preprocessing.views * np.prod(preprocessing.size)), 1, LARGEST_BATCH))
    waiting: deque[list[DecodedSample]] = deque()
    with open_cache() as cache, progress(title, len(dataset)) as advance:
        feature_cache = FeatureCache(cache, backbone)

        def inputs() -> Iterator[Lots]:
            for batch in _decoded(dataset, size, feature_cache, backbone, network):
                waiting.append(batch)
                yield {lacks: np.array([it.backbone_input for it in lot]) for lacks, lot in _by_lack(batch).items()}

        for answers in spread(_embed, backbone, inputs(), gpu=backbone.can_use_gpu):
            batch = waiting.popleft()
            _complete(batch, answers, backbone, feature_cache if keep else None)
            advance(len(batch))
            yield batch


def _by_lack(batch: list[DecodedSample]) -> dict[tuple[str, ...], list[DecodedSample]]:
    lots: dict[tuple[str, ...], list[DecodedSample]] = {}
    for sample in batch:
        if sample.backbone_input is not None:
            lots.setdefault(sample.lacks, []).append(sample)
    return lots


def _embed(backbone: Backbone, lots: Lots) -> list[Blocks]:
    return [backbone.features(pixels, only=lacks) for lacks, pixels in lots.items()]


def _complete(
    batch: list[DecodedSample], answers: list[Blocks], backbone: Backbone, feature_cache: FeatureCache | None
) -> None:
    """Join each sample's new blocks with those from the cache."""
    fresh = []
    for lot, blocks in zip(_by_lack(batch).values(), answers, strict=True):
        fresh += lot
        for position, sample in enumerate(lot):
            sample.blocks |= {name: it[position] for name, it in blocks.items()}
    if feature_cache and fresh:
        rows = ((it.digest, name, it.blocks[name]) for it in fresh for name in it.lacks)
        feature_cache.store(((it.digest, it.preview) for it in fresh if it.preview), rows)
    for sample in batch:
        if sample.failure is None:
            sample.features = as_records({it.name: sample.blocks[it.name][None] for it in backbone.encoders})[0]
        sample.blocks, sample.backbone_input = {}, None


def _decoded(
    dataset: Dataset, size: int, feature_cache: FeatureCache, backbone: Backbone, network: Preprocessing | None
) -> Iterator[list[DecodedSample]]:
    """Batches in order. The next one is decoded while the caller embeds this one."""
    preprocessing = backbone.preprocessing

    def decode(batch: list[DecodedSample]) -> list[DecodedSample]:
        for sample in batch:
            if sample.failure is None and (network or sample.lacks or sample.preview is None):
                _decode(sample, dataset.sources[sample.row], preprocessing, network)
        return batch

    # A whole scan can take gigabytes, so only one is open at a time.
    threads = 1 if preprocessing.kind == "volume" else min(os.cpu_count() or 1, MOST_DECODERS)
    with ThreadPoolExecutor(threads) as decoders:
        ahead: deque[Any] = deque()
        for start in range(0, len(dataset), size):
            batch = [DecodedSample(row) for row in range(start, min(start + size, len(dataset)))]
            for sample in batch:
                try:
                    sample.digest = dataset.sources[sample.row].digest()
                    sample.preview, sample.blocks = (
                        feature_cache.preview(sample.digest),
                        feature_cache.blocks(sample.digest),
                    )
                    sample.lacks = tuple(it.name for it in backbone.encoders if it.name not in sample.blocks)
                except UnreadableSample as error:
                    sample.failure = str(error)
            ahead.append(decoders.submit(decode, batch))
            if len(ahead) > max(threads, 2):
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _decode(sample: DecodedSample, source: Source, preprocessing: Preprocessing, network: Preprocessing | None) -> None:
    try:
        scan = source.load()
        if network:
            sample.network_input = prepare(scan, network)
        if sample.lacks or sample.preview is None:
            prepared = prepare(scan, preprocessing)
            sample.preview, sample.backbone_input = sample.preview or preview(scan, prepared, preprocessing), prepared
    except UnreadableSample as error:
        sample.failure, sample.preview = str(error), None
