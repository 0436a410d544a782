"""One pass over the samples: decode each at most once, and keep all that later stages need."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.data import glance, prepare
from foldwise.data.dataset import Dataset, Source
from foldwise.data.glancing import Glance
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN, as_records, block_names
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.embedding import Embedding
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import Cache, key_of, open_cache
from foldwise.jobs.progress import progress
from foldwise.jobs.rows import Rows
from foldwise.jobs.workers import spread

CACHE_VERSION = 2  # raise it when decoding or preparing gives other pixels, or an entry changes its form
BATCH_PIXELS = 1_500_000
LARGEST_BATCH = 512
MOST_DECODERS = 6  # a camera's photograph takes longer to decode than to embed


@dataclass
class Sample:
    row: int
    digest: str = ""
    failure: str | None = None
    glance: Glance | None = None
    features: Array | None = None  # one record
    backbone_input: Pixels | None = None  # only until its features are known
    network_input: Pixels | None = None


@dataclass(frozen=True)
class Extraction:
    dataset: Dataset  # without the samples that could not be read
    embedding: Embedding
    network_inputs: Array | None


def extract(dataset: Dataset, backbone: Backbone, network: Preprocessing | None = None) -> Extraction:
    """Features for every readable sample and, given a network's preprocessing, its inputs too."""
    features, network_inputs = Rows(), Rows()
    glances, failures = [], {}
    for batch in extract_batches(dataset, backbone, network):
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
    dataset: Dataset, backbone: Backbone, network: Preprocessing | None, *, keep: bool = True
) -> Iterator[list[Sample]]:
    """The same, a batch at a time, in constant memory. Without `keep`, the cache is only read."""
    preprocessing = backbone.preprocessing
    size = int(np.clip(BATCH_PIXELS // (preprocessing.views * np.prod(preprocessing.size)), 1, LARGEST_BATCH))
    waiting: deque[list[Sample]] = deque()
    with open_cache() as cache, progress("Reading and embedding", len(dataset)) as advance:
        shelf = _Shelf(cache, key_of(CACHE_VERSION, preprocessing.to_json(), backbone.pin.to_json()))

        def inputs() -> Iterator[Pixels | None]:
            for batch in _decoded(dataset, size, shelf.fill, preprocessing, network):
                waiting.append(batch)
                wanted = [sample.backbone_input for sample in batch if sample.backbone_input is not None]
                yield np.stack(wanted) if wanted else None

        for features in spread(_embed, backbone, inputs(), gpu=backbone.can_use_gpu):
            batch = waiting.popleft()
            fresh = [sample for sample in batch if sample.backbone_input is not None]
            for sample, row in zip(fresh, features, strict=True):
                sample.features, sample.backbone_input = row, None
            if keep:
                shelf.store(fresh)
            advance(len(batch))
            yield batch


def _embed(backbone: Backbone, pixels: Pixels | None) -> Array:
    return np.empty(0) if pixels is None else as_records(backbone.features(pixels))


def _decoded(
    dataset: Dataset,
    size: int,
    fill_from_cache: Callable[[Sample], None],
    preprocessing: Preprocessing,
    network: Preprocessing | None,
) -> Iterator[list[Sample]]:
    """Batches in order. The next one is decoded while the caller embeds this one."""

    def decode(batch: list[Sample]) -> list[Sample]:
        for sample in batch:
            if sample.failure is None and (network or sample.features is None):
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
                    fill_from_cache(sample)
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
        if sample.features is None:
            prepared = prepare(scan, preprocessing)
            sample.glance, sample.backbone_input = glance(scan, prepared, preprocessing), prepared
    except UnreadableSample as error:
        sample.failure, sample.features, sample.glance = str(error), None, None


@dataclass(frozen=True)
class _Shelf:
    """The cache's entries for one preprocessing and backbone: a line of JSON, the thumbnail, then the features."""

    cache: Cache
    settings: str

    def fill(self, sample: Sample) -> None:
        if (entry := self.cache.get(self.settings + sample.digest)) is None:
            return
        line, _, rest = entry.partition(b"\n")
        facts = json.loads(line)
        length, layout = facts["thumbnail"], [(name, kind, tuple(shape)) for name, kind, shape in facts.pop("blocks")]
        sample.glance = Glance(**facts | {"thumbnail": rest[:length], "border": tuple(facts["border"])})
        sample.features = np.frombuffer(rest, dtype=layout, offset=length)[0]

    def store(self, samples: list[Sample]) -> None:
        def entry(glance: Glance, record: Array) -> bytes:
            layout = [(name, record[name].dtype.str, record[name].shape) for name in block_names(record)]
            line = json.dumps(asdict(glance) | {"thumbnail": len(glance.thumbnail), "blocks": layout}, default=float)
            return line.encode() + b"\n" + glance.thumbnail + record.tobytes()

        self.cache.put(
            (self.settings + it.digest, entry(it.glance, it.features))
            for it in samples
            if it.glance is not None and it.features is not None
        )
