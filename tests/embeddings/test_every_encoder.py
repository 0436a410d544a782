"""What every encoder must do. A new one fails the first test until a config here switches it on."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from workbench import texture

from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.backbones import ENCODERS, reopen_backbone
from foldwise.embeddings.blocks import MAIN, TWO_SCALES
from foldwise.embeddings.config import SECOND_BACKBONE
from foldwise.embeddings.contract import BackboneConfig
from foldwise.embeddings.engines import GraphEngine
from foldwise.embeddings.occlusion import WINDOWS_A_SIDE
from foldwise.embeddings.weights import find_weights
from foldwise.graphs import Graph, open_session
from foldwise.options.common import DEFAULT_BACKBONE

PREPROCESSING = Preprocessing("volume", (42, 56), 3, views=2, separate_channels=1)


@pytest.fixture(scope="module")
def backbones():
    second = replace(find_weights(SECOND_BACKBONE).config("int8"), patch_side=14)
    full = replace(find_weights(DEFAULT_BACKBONE).config("int8"), mirrored=True, patch_grid=(3, 3), radial=True)
    full = replace(full, layout_grid=(2, 3), spots=True, two_scales=True, tuned_size=(30, 41), second=second)
    return [reopen_backbone(it, PREPROCESSING, None, "cpu") for it in (BackboneConfig("pixels"), full)]


@pytest.fixture(scope="module", params=ENCODERS, ids=lambda kind: kind.__name__)
def encoder(request, backbones):
    (found,) = (it for backbone in backbones for it in backbone.encoders if type(it) is request.param)
    return found


@pytest.fixture(scope="module")
def pixels():
    random = np.random.default_rng(0)
    fields = [128 + 50 * texture(random, 56, blur)[:42] for blur in range(1, 7)]
    return np.clip(fields, 0, 255).astype(np.uint8).reshape(3, 2, 42, 56, 3)


def test_a_row_depends_on_its_own_sample_alone(encoder, pixels):
    rows = encoder.features(pixels)
    assert len(rows) == len(pixels)
    assert np.isfinite(rows).all()
    assert np.abs(rows[0].astype(float) - rows[1]).max() > 0.01
    np.testing.assert_allclose(encoder.features(pixels[1:2])[0], rows[1], atol=1e-6)


def test_the_graph_computes_the_same(encoder, pixels):
    graph = Graph("test")
    block = graph.op("Flatten", encoder.add_to_graph(graph, graph.input("pixels", [None, *pixels.shape[1:]])))
    session = open_session(graph.model({"block": (block, [None, None])}).SerializeToString(), threads=1)
    (exported,) = session.run(None, {"pixels": pixels.astype(np.float32)})
    np.testing.assert_allclose(exported, encoder.features(pixels).reshape(len(pixels), -1), atol=1e-4, rtol=1e-3)


def test_covering_starts_from_the_features_and_changes_them(encoder, pixels):
    whole, covered = encoder.covered_features(pixels[0])
    np.testing.assert_allclose(whole, encoder.features(pixels[:1])[0], atol=1e-3)
    if covered is None:
        assert whole.ndim == 4, "only a block that keeps its places may leave covering to the model"
    else:
        assert covered.shape == (2, WINDOWS_A_SIDE**2, len(whole))
        assert (np.abs(covered - whole).max(axis=(0, 2)) > 0).mean() > 0.3


def test_it_can_be_sent_to_a_cluster_without_its_weights(encoder, pixels):
    rows, sent = encoder.features(pixels[:1]), pickle.dumps(encoder)
    received = pickle.loads(sent)
    assert len(sent) < 10_000
    assert received.key == encoder.key
    np.testing.assert_array_equal(received.features(pixels[:1]), rows)


def test_pooled_features_and_patches_share_their_pass(backbones, pixels, monkeypatch):
    images, run = [], GraphEngine.run
    monkeypatch.setattr(GraphEngine, "run", lambda self, lot, how: (images.append(len(lot)), run(self, lot, how))[1])
    backbones[1].features(pixels[:1], only={it.name for it in backbones[1].encoders} - {TWO_SCALES})
    assert images == [2] * 4  # three mirror images, and the second network
    reopen_backbone(replace(backbones[1].config, mirrored=False, second=None), PREPROCESSING, None, "cpu").features(
        pixels[:1]
    )
    assert images[4:] == [2] * 2  # the whole, and its middle


def test_two_scales_average_the_whole_and_its_middle_and_cover_the_same_place_in_both():
    config = replace(find_weights(DEFAULT_BACKBONE).config("float32"), two_scales=True)
    backbone = reopen_backbone(config, Preprocessing("image", (126, 126), 3), None, "cpu")
    picture = np.full((126, 126, 3), 90, np.uint8)
    picture[28:42, 84:98] = 255  # under the window of row 2 and column 6, and at row 1 and column 7 of the middle
    middle = Image.fromarray(picture).resize((126, 126), Image.Resampling.BILINEAR, (21, 21, 105, 105))
    blocks = backbone.features(np.array([[picture], [middle]]))
    expected, apart = blocks[MAIN].mean(axis=0), np.linalg.norm(np.subtract(*blocks[MAIN]))
    assert np.linalg.norm(blocks[TWO_SCALES][0] - expected) < 0.02 * apart
    whole, covered = backbone.covered_features(picture[None])
    of_middle = 2 * (covered[TWO_SCALES] - whole[TWO_SCALES]) - (covered[MAIN] - whole[MAIN])
    assert divmod(np.linalg.norm(of_middle[0], axis=1).argmax(), WINDOWS_A_SIDE) == (2, 6)
