import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

from foldwise.networks.small import dense_network
from foldwise.networks.training.loop import Examples, train
from foldwise.networks.training.losses import LOSSES
from foldwise.networks.training.recipe import Recipe

LABELS = torch.tensor([0, 1, 2, 0, 1])


def values(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def test_lenets_loss_is_the_published_formula():
    distances, loss = values(5, 3).abs() * 3, LOSSES["lenet"](3, 4)
    expected = distances[range(5), LABELS] + (np.exp(-loss.j) + (-distances).exp().sum(dim=1)).log()
    torch.testing.assert_close(loss(-distances, values(5, 4), LABELS), expected)


def test_the_binary_loss_of_a_lone_logit_is_torchs():
    logit, labels = values(5), LABELS % 2
    ours = LOSSES["binary"](2, 4)(torch.stack([torch.zeros(5), logit], dim=1), values(5, 4), labels)
    expected = functional.binary_cross_entropy_with_logits(logit, labels.float(), reduction="none")
    torch.testing.assert_close(ours, expected)


def test_centres_settle_on_class_means_and_validation_leaves_them_alone():
    loss, embedding, logits = LOSSES["centre"](3, 4, 0.5), values(5, 4), values(5, 3)
    for _ in range(60):
        loss(logits, embedding, LABELS)
    means = torch.stack([embedding[code == LABELS].mean(dim=0) for code in range(3)])
    loss.eval()(logits, embedding + 9, LABELS)
    spread = (embedding - means[LABELS]).square().sum(dim=1)
    expected = functional.cross_entropy(logits, LABELS, reduction="none") + 0.5 * spread
    torch.testing.assert_close(loss(logits, embedding, LABELS), expected)


def test_the_triplet_term_is_torchs_hinge_over_each_anchors_negatives():
    loss, embedding, logits = LOSSES["triplet"](3, 4), values(5, 4), values(5, 3)
    unit, expected = functional.normalize(embedding), functional.cross_entropy(logits, LABELS, reduction="none")
    for anchor, positive in itertools.permutations(range(5), 2):
        if LABELS[anchor] == LABELS[positive]:
            negatives = unit[LABELS[anchor] != LABELS]
            expected[anchor] += functional.triplet_margin_with_distance_loss(
                unit[anchor].expand_as(negatives),
                unit[positive].expand_as(negatives),
                negatives,
                distance_function=lambda a, b: (a - b).square().sum(dim=1),
                margin=loss.margin,
            )
    torch.testing.assert_close(loss(logits, embedding, LABELS), expected)


@pytest.mark.parametrize("loss", ["centre", "triplet"])
def test_metric_losses_draw_a_class_together(loss):
    labels = np.arange(240) % 3
    features = np.random.default_rng(0).normal(size=(240, 20)) + 3 * np.eye(20)[labels]

    def share_within_classes(name):
        recipe = Recipe(epochs=15, learning_rate=0.01, loss=name, metric_weight=1.0)
        trained = train(lambda: dense_network(20, 3, 8), features, Examples(np.arange(240), labels), recipe)
        embedding = trained.classifier.embeddings(features)
        return np.mean([embedding[labels == code].var(axis=0).sum() for code in range(3)]) / embedding.var(axis=0).sum()

    assert share_within_classes(loss) < 0.95 * share_within_classes("cross-entropy")
