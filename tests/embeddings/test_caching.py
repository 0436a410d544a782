from dataclasses import replace

import numpy as np
import pytest

from foldwise.data import read_dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.backbones import reopen_backbone
from foldwise.embeddings.blocks import MAIN, PATCHES, RADIAL
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.engines import MOST_KEPT, kept_graph
from foldwise.embeddings.extraction import extract
from foldwise.embeddings.weights import find_weights
from foldwise.options.common import DEFAULT_BACKBONE
from foldwise.options.data import DataOptions


def test_only_the_blocks_that_a_sample_lacks_are_computed(monkeypatch):
    pictures = np.random.default_rng(41).integers(256, size=(4, 42, 56, 3), dtype=np.uint8)
    plain, computed, features = find_weights(DEFAULT_BACKBONE).config("int8"), [], Backbone.features

    def watched(self, pixels, only):
        computed.append((len(pixels), set(only)))
        return features(self, pixels, only)

    def work_for(pictures, **settings):
        backbone = reopen_backbone(replace(plain, **settings), Preprocessing("image", (42, 56), 3), None, "cpu")
        computed.clear()
        records = extract(read_dataset(pictures, DataOptions(), labelled=False), backbone).embedding.records
        for name, afresh in features(backbone, pictures[:, None]).items():
            np.testing.assert_allclose(records[name], afresh, atol=1e-6)
        return computed

    monkeypatch.setattr(Backbone, "features", watched)
    assert work_for(pictures[::2]) == [(2, {MAIN})]
    assert work_for(pictures, radial=True) == [(2, {RADIAL}), (2, {MAIN, RADIAL})]
    assert work_for(pictures, radial=True, patch_grid=(3, 3)) == [(4, {PATCHES})]
    assert work_for(pictures, radial=True, patch_grid=(3, 4), mirrored=True) == [(4, {MAIN, PATCHES})]
    assert work_for(pictures) == []
    assert work_for(pictures, settings=plain.settings | {"mean": [0.5] * 3}) == [(4, {MAIN})]


@pytest.mark.parametrize("damage", [lambda it: it[:-1], lambda it: b"", lambda it: it[:-1] + b"?"])
def test_a_graph_is_built_once_and_again_if_it_is_damaged(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("FOLDWISE_CACHE", str(tmp_path))
    assert kept_graph("key", lambda: b"first") == kept_graph("key", lambda: b"second") == b"first"
    (file,) = (tmp_path / "graphs").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert kept_graph("key", lambda: b"third") == kept_graph("key", lambda: b"fourth") == b"third"


def test_only_a_few_graphs_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDWISE_CACHE", str(tmp_path))
    for number in range(MOST_KEPT + 3):
        kept_graph(str(number), bytes)
    assert len(list((tmp_path / "graphs").iterdir())) == MOST_KEPT
