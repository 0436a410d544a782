import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from networks.planted import CPU, fitted, learner, part, planted, sign
from torch import nn

from foldwise.errors import FoldwiseError
from foldwise.networks.learner import load_scorer


class Mine(nn.Module):
    def __init__(self, logits=2):
        super().__init__()
        self.maps = nn.Conv2d(3, 4, 3)
        self.output = nn.Linear(4 * 6 * 6, logits)

    def forward(self, pictures):
        return self.output(self.maps(pictures).relu().view(pictures.size(0), -1))


def reopened(scorer, **options):
    settings, tensors = scorer.state()
    return load_scorer(json.loads(json.dumps(settings)), tensors, CPU, **options)


@pytest.mark.parametrize(
    ("name", "size", "views", "options"),
    [
        ("lenet5", (28, 28), 1, {}),
        ("lenet", (32, 32), 3, {}),
        ("cancer-dnn", (12, 12), 1, {"epochs": 40}),
        ("cancer-cnn", (32, 32), 1, {}),
        ("conv6", (16, 16), 1, {"loss": "centre", "embedding_size": 8}),
        ("resnet10-3d", (12, 12, 12), 1, {}),
        ("test_resnet", (32, 32), 1, {"pretrained": False, "embedding_size": 32, "learning_rate": 0.005}),
    ],
)
def test_each_network_learns_and_is_the_same_when_reopened(name, size, views, options):
    options = {"epochs": 8, "batch_size": 8} | options
    fit = fitted(name, *planted(72, size, n_classes=3, views=views), **options)
    unseen, labels = planted(12, size, n_classes=3, views=views, seed=1)
    scores = fit.scorer.scores(unseen)
    np.testing.assert_array_equal(scores.argmax(axis=1), labels)
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1)
    np.testing.assert_array_equal(reopened(fit.scorer).scores(unseen), scores)
    np.testing.assert_allclose(fit.scorer.scores(unseen[4:5]), scores[4:5], atol=1e-3)
    np.testing.assert_allclose(fit.scorer.module(torch.tensor(unseen).float()).detach(), scores, atol=1e-3)
    assert {len(it) for it in fit.curves.values()} == {options["epochs"]}


@pytest.mark.parametrize("name", ["resnet50", "densenet121", "seresnet18"])
def test_large_timm_models_take_a_step(name):
    inputs, labels = planted(4, (32, 32), n_classes=2)
    fit = fitted(
        name, inputs, labels, pretrained=False, epochs=2, optimiser="sgd", validation_share=0, augment=("none",)
    )
    assert fit.curves["train_loss"][1] < fit.curves["train_loss"][0]


@pytest.mark.parametrize(("name", "size"), [("lenet", (24, 32)), ("resnet10-3d", (12, 16, 16))])
def test_heat_lands_on_the_planted_sign(name, size):
    scorer = fitted(name, *planted(48, size), epochs=6, batch_size=8, augment=("none",)).scorer
    inputs, labels = planted(4, size, seed=1)
    heat = scorer.heat_maps(inputs[labels == 1], np.array([1, 1]))
    assert heat.shape == (2, 1, *size)
    inside = np.zeros(size, dtype=bool)
    inside[sign(size, 1)] = True
    for each in heat[:, 0]:
        assert inside.flat[each.argmax()]
        assert each[inside].mean() > 4 * each[~inside].mean()


def test_heat_lands_in_the_one_view_that_holds_the_sign():
    scorer = fitted("lenet", *planted(32, (20, 20), views=3), epochs=6, batch_size=8, augment=("none",)).scorer
    inputs = planted(1, (20, 20), views=3, seed=1)[0]
    inputs[(0, 2, *sign((20, 20), 1))] = 230
    peaks = scorer.heat_maps(inputs, np.array([1]))[0].max(axis=(1, 2))
    assert peaks[2] == 1 > 3 * peaks[:2].max()


def test_the_held_out_part_is_whole_units_that_training_never_saw():
    inputs, labels = planted(60, (8, 8), channels=3)
    units, model = np.arange(60) % 20, Mine()
    fit = learner(model, inputs, epochs=2).fit(part(labels, units))
    assert len(fit.held_out) == 3 * len(set(units[fit.held_out])) > 0
    np.testing.assert_allclose(fit.held_out_scores, fit.scorer.scores(inputs[fit.held_out]))
    altered = inputs.copy()
    altered[fit.held_out] = 0
    again = learner(model, altered, epochs=2).fit(part(labels, units))
    np.testing.assert_array_equal(again.scorer.scores(inputs), fit.scorer.scores(inputs))


def test_a_given_validation_part_is_used_less_the_units_that_also_train():
    inputs, labels = planted(20, (8, 8), channels=3)
    fit = learner(Mine(), inputs, epochs=1).fit(part(labels, np.r_[0:19, 0], validation=np.arange(14, 20)))
    assert fit.held_out.tolist() == [14, 15, 16, 17, 18]
    assert fit.chosen["training_samples"] == 14


def test_training_on_everything_and_on_one_unit_a_class():
    inputs, labels = planted(8, (8, 8), channels=3)
    for fit in (
        learner(Mine(), inputs, epochs=1, validation_share=0).fit(part(labels)),
        learner(Mine(), inputs, epochs=1).fit(part(labels, units=labels)),
    ):
        assert fit.held_out_scores.shape == (0, 2)
        assert fit.chosen["training_samples"] == 8


def test_constant_pictures_and_an_absent_class_give_finite_scores():
    inputs, labels = np.full((12, 1, 8, 8, 3), 7, dtype=np.uint8), np.arange(12) % 2
    fit = learner(Mine(3), inputs, 3, epochs=2, class_weights=False).fit(replace(part(labels), n_classes=3))
    assert np.isfinite(fit.scorer.scores(inputs)).all()


def test_a_users_module_is_left_untouched_and_reopens_without_its_code():
    inputs, labels = planted(32, (8, 8), channels=3)
    module = Mine(logits=1)
    before = module.output.weight.clone()
    scorer = fitted(module, inputs, labels, epochs=30, batch_size=8, learning_rate=0.005).scorer
    assert torch.equal(module.output.weight, before)
    np.testing.assert_array_equal(scorer.scores(inputs).argmax(axis=1), labels)
    settings, tensors = scorer.state()
    np.testing.assert_allclose(load_scorer(settings, tensors, CPU).scores(inputs), scorer.scores(inputs), atol=1e-4)
    np.testing.assert_array_equal(load_scorer(settings, tensors, CPU, Mine(1)).scores(inputs), scorer.scores(inputs))
    assert not any(b".py" in it.tobytes() for it in tensors.values())
    with pytest.raises(FoldwiseError, match="module that was trained"):
        load_scorer(settings, tensors, CPU, Mine(2))


def test_settings_tell_one_module_from_another():
    inputs, module = planted(8, (8, 8), channels=3)[0], Mine()
    assert learner(module, inputs).settings == learner(module, inputs).settings
    assert json.dumps(learner(module, inputs).settings) != json.dumps(learner(Mine(), inputs).settings)


@pytest.mark.parametrize(("logits", "size", "message"), [(5, (8, 8), "layer of 2 logits"), (2, (9, 9), "size=")])
def test_a_module_that_does_not_fit_is_a_message(logits, size, message):
    with pytest.raises(FoldwiseError, match=message):
        fitted(Mine(logits), *planted(8, size, channels=3))
