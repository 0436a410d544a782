import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from foldwise.embeddings.metric import MetricNetwork
from foldwise.errors import FoldwiseError
from foldwise.splitters import DmlGmmKFold, SbssKFold


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    y = np.arange(600) % 3
    X = random.normal(size=(600, 20)).astype(np.float32)
    X[:, :3] += 4 * np.eye(3)[y]
    return X, y


def test_every_loss_parts_the_classes_and_the_metric_terms_tighten_them(data):
    X, y = data
    tightness = {
        loss: silhouette_score(MetricNetwork(loss=loss, random_state=0).fit_transform(X, y), y)
        for loss in ("cross-entropy", "centre", "triplet")
    }
    assert silhouette_score(X, y) < tightness["cross-entropy"] < min(tightness["centre"], tightness["triplet"])


@pytest.mark.parametrize("splitter", [DmlGmmKFold, SbssKFold])
def test_a_learnt_metric_is_seeded_and_ignores_the_order_of_rows(splitter, data):
    X, y = (it[:90] for it in data)
    order = np.random.default_rng(0).permutation(90)
    learnt = splitter(embedder=MetricNetwork(epochs=3))
    assert (learnt.assign(X, y)[order] == learnt.assign(X[order], y[order])).all()
    assert (learnt.assign(X, y) != splitter().assign(X, y)).any()


def test_a_backbone_trains_end_to_end():
    y = np.arange(64) % 2
    pixels = np.random.default_rng(0).integers(0, 120, (64, 1, 16, 16, 1), dtype=np.uint8)
    pixels[y == 1, :, ::2] += 100
    embedding = MetricNetwork("conv6", epochs=20, embedding_size=8, random_state=0).fit_transform(pixels, y)
    assert embedding.shape == (64, 8)
    assert silhouette_score(embedding, y) > 0.6


def test_a_backbone_refuses_features(data):
    with pytest.raises(FoldwiseError, match="uint8 pixels"):
        MetricNetwork("conv6").fit(*data)
