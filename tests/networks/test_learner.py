import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from networks.planted import fitted, part, planted, sign
from torch import nn

from foldwise.errors import FoldwiseError
from foldwise.models.heads.network import load_head
from foldwise.models.neural.end_to_end import network_settings
from foldwise.options.training import TrainingOptions
from foldwise.targets import Classes, Findings, Grades, Values


class Mine(nn.Module):
    def __init__(self, logits=2):
        super().__init__()
        self.maps = nn.Conv2d(3, 4, 3)
        self.output = nn.Linear(4 * 6 * 6, logits)

    def forward(self, pictures):
        return self.output(self.maps(pictures).relu().view(pictures.size(0), -1))


def reopened(scorer):
    settings, tensors = scorer.state()
    return load_head(json.loads(json.dumps(settings)), tensors, "cpu")


def heat_map(head, sample):
    return head.drops(SimpleNamespace(pixels=lambda: sample), "")[..., 1].clip(min=0)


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
    scores = fit.head.scores(unseen)
    np.testing.assert_array_equal(scores.argmax(axis=1), labels)
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1)
    np.testing.assert_array_equal(reopened(fit.head).scores(unseen), scores)
    np.testing.assert_allclose(fit.head.scores(unseen[4:5]), scores[4:5], atol=1e-3)
    np.testing.assert_allclose(fit.head.module(torch.tensor(unseen).float()).detach(), scores, atol=1e-3)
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
    scorer = fitted(name, *planted(48, size), epochs=6, batch_size=8, augment=("none",)).head
    inputs, labels = planted(4, size, seed=1)
    heat = np.array([heat_map(scorer, it) for it in inputs[labels == 1]])
    assert heat.shape == (2, 1, *size)
    inside = np.zeros(size, dtype=bool)
    inside[sign(size, 1)] = True
    for each in heat[:, 0]:
        assert inside.flat[each.argmax()]
        assert each[inside].mean() > 4 * each[~inside].mean()


def test_heat_lands_in_the_one_view_that_holds_the_sign():
    scorer = fitted("lenet", *planted(32, (20, 20), views=3), epochs=6, batch_size=8, augment=("none",)).head
    inputs = planted(1, (20, 20), views=3, seed=1)[0]
    inputs[(0, 2, *sign((20, 20), 1))] = 230
    peaks = heat_map(scorer, inputs[0]).max(axis=(1, 2))
    assert peaks[2] > 3 * peaks[:2].max()


def test_the_held_out_part_is_whole_units_that_training_never_saw():
    inputs, labels = planted(60, (8, 8), channels=3)
    units, model = np.arange(60) % 20, Mine()
    fit = fitted(model, inputs, part(labels, units), epochs=2)
    assert len(fit.held_out) == 3 * len(set(units[fit.held_out])) > 0
    np.testing.assert_allclose(fit.held_out_scores, fit.head.scores(inputs[fit.held_out]))
    altered = inputs.copy()
    altered[fit.held_out] = 0
    again = fitted(model, altered, part(labels, units), epochs=2)
    np.testing.assert_array_equal(again.head.scores(inputs), fit.head.scores(inputs))


def test_a_given_validation_part_is_used_less_the_units_that_also_train():
    inputs, labels = planted(20, (8, 8), channels=3)
    fit = fitted(Mine(), inputs, part(labels, np.r_[0:19, 0], validation=np.arange(14, 20)), epochs=1)
    assert fit.held_out.tolist() == [14, 15, 16, 17, 18]
    assert fit.chosen["training_samples"] == 14


def test_training_on_everything_and_on_one_unit_a_class():
    inputs, labels = planted(8, (8, 8), channels=3)
    for fit in (
        fitted(Mine(), inputs, part(labels), epochs=1, validation_share=0),
        fitted(Mine(), inputs, part(labels, units=labels), epochs=1),
    ):
        assert fit.held_out_scores.shape == (0, 2)
        assert fit.chosen["training_samples"] == 8


def test_constant_pictures_and_an_absent_class_give_finite_scores():
    inputs, labels = np.full((12, 1, 8, 8, 3), 7, dtype=np.uint8), np.arange(12) % 2
    fit = fitted(Mine(3), inputs, part(labels, n_classes=3), epochs=2, class_weights=False)
    assert np.isfinite(fit.head.scores(inputs)).all()


def test_a_users_module_is_left_untouched_and_reopens_without_its_code():
    inputs, labels = planted(32, (8, 8), channels=3)
    module = Mine(logits=1)
    before = module.output.weight.clone()
    scorer = fitted(module, inputs, labels, epochs=30, batch_size=8, learning_rate=0.005).head
    assert torch.equal(module.output.weight, before)
    np.testing.assert_array_equal(scorer.scores(inputs).argmax(axis=1), labels)
    np.testing.assert_allclose(reopened(scorer).scores(inputs), scorer.scores(inputs), atol=1e-4)
    assert not any(b".py" in it.tobytes() for it in scorer.state()[1].values())


def test_settings_tell_one_module_from_another():
    module = Mine()
    first, again, other = (
        network_settings(it, TrainingOptions(), Classes(("a", "b"))) for it in (module, module, Mine())
    )
    assert json.dumps(first) == json.dumps(again) != json.dumps(other)


@pytest.mark.parametrize("name", ["lenet5", "cancer-cnn", "conv6"])
@pytest.mark.parametrize("target", [Findings(("x", "y")), Grades(("0", "1", "2")), Values(("size",))])
def test_a_network_learns_every_other_kind_of_label(name, target):
    inputs, codes = planted(96, (32, 32), n_classes=3)
    truth = {"findings": np.eye(3)[codes, 1:], "grades": codes, "values": 50.0 + 10 * codes}[target.kind]
    if target.kind == "findings":
        truth[:12, 0] = np.nan
    head = fitted(name, inputs, replace(part(codes), truth=truth, target=target), epochs=8, batch_size=8).head
    unseen, expected = planted(12, (32, 32), n_classes=3, seed=1)
    scores = reopened(head).scores(unseen)
    assert scores.shape == (12, len(target.outputs))
    for own, wanted in zip(scores.T, [expected == 1, expected == 2] if len(scores.T) > 1 else [expected], strict=True):
        assert np.corrcoef(own, wanted)[0, 1] > 0.7


@pytest.mark.parametrize(("logits", "size", "message"), [(5, (8, 8), "layer of 2"), (2, (9, 9), "size=")])
def test_a_module_that_does_not_fit_is_a_message(logits, size, message):
    with pytest.raises(FoldwiseError, match=message):
        fitted(Mine(logits), *planted(8, size, channels=3))
