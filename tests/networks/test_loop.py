from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks.planted import planted
from torch import nn

from foldwise.errors import FoldwiseError
from foldwise.networks.contract import Network
from foldwise.networks.small import dense_network
from foldwise.networks.training import loop
from foldwise.networks.training.devices import pick_device
from foldwise.networks.training.loop import Examples, batch_sizes, train
from foldwise.networks.training.recipe import SCHEDULES, Recipe

PIXELS, LABELS = planted(49, (8, 8), channels=3)
TRAINING, VALIDATION = Examples(np.arange(33), LABELS[:33]), Examples(np.arange(33, 49), LABELS[33:])
RECIPE = Recipe(epochs=4, batch_size=8, loss="centre", augment=("flip", "distort"))


def small():
    body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.2), nn.Flatten())
    return Network(body, nn.Linear(144, 2))


def scores(recipe=RECIPE, inputs=PIXELS, validation=VALIDATION, **options):
    return train(small, inputs, TRAINING, recipe, validation=validation, **options).classifier.scores(PIXELS)


def test_the_seed_alone_decides_the_result_and_the_callers_random_state_survives():
    first = scores(seed=3)
    state = torch.manual_seed(99).get_state()
    np.testing.assert_array_equal(scores(seed=3), first)
    assert torch.equal(torch.get_rng_state(), state)
    assert not np.allclose(scores(seed=4), first)


@pytest.mark.parametrize("optimiser", ["sgd", "adam", "adamw"])
@pytest.mark.parametrize("misleading", [False, True])
def test_a_run_killed_after_every_epoch_ends_as_an_unbroken_one(optimiser, misleading, tmp_path, monkeypatch):
    recipe = replace(RECIPE, optimiser=optimiser, learning_rate=0.01)
    # With reversed validation labels the best epoch is an early one, so the kept and the latest weights differ.
    validation = Examples(VALIDATION.rows, 1 - VALIDATION.labels) if misleading else VALIDATION
    unbroken = train(small, PIXELS, TRAINING, recipe, validation=validation)
    assert (unbroken.kept_epoch < 3) is misleading
    save = loop.save_checkpoint

    def save_and_die(*arguments, **parts):
        save(*arguments, **parts)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "save_checkpoint", save_and_die)
    for _ in range(recipe.epochs):
        with pytest.raises(KeyboardInterrupt):
            train(small, PIXELS, TRAINING, recipe, validation=validation, checkpoint=tmp_path / "state")
    resumed = train(small, PIXELS, TRAINING, recipe, validation=validation, checkpoint=tmp_path / "state")
    assert resumed.curves == unbroken.curves
    np.testing.assert_array_equal(resumed.classifier.scores(PIXELS), unbroken.classifier.scores(PIXELS))


def test_the_loop_takes_the_steps_of_plain_torch():
    features = np.random.default_rng(0).normal(3, 2, size=(33, 5)).astype(np.float32)
    ours, plain = dense_network(5, 2, 4), dense_network(5, 2, 4)
    plain.load_state_dict(ours.state_dict())
    recipe = Recipe(epochs=6, batch_size=33, learning_rate=0.1, optimiser="sgd", weight_decay=0, schedule="constant")
    trained = train(lambda: ours, features, TRAINING, recipe)
    optimiser, losses = torch.optim.SGD(plain.parameters(), lr=0.1, momentum=0.9), []
    scaled = torch.tensor((features - features.mean(axis=0)) / features.std(axis=0))
    criterion = nn.CrossEntropyLoss(weight=torch.tensor([1 / 17, 1 / 16]))
    for _ in range(6):
        optimiser.zero_grad()
        loss = criterion(plain(scaled), torch.tensor(TRAINING.labels))
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    np.testing.assert_allclose(trained.curves["train_loss"], losses, atol=1e-5)
    np.testing.assert_allclose(trained.classifier.scores(features), plain(scaled).log_softmax(1).detach(), atol=1e-5)


def test_early_stopping_returns_the_weights_of_the_best_epoch():
    reversed_labels = Examples(VALIDATION.rows, 1 - VALIDATION.labels)
    trained = train(small, PIXELS, TRAINING, Recipe(epochs=30, batch_size=8, patience=3), validation=reversed_labels)
    losses = trained.curves["val_loss"]
    assert trained.kept_epoch + 3 == trained.epochs_run == len(losses) < 30
    kept = -trained.classifier.scores(PIXELS, VALIDATION.rows)[np.arange(16), reversed_labels.labels].mean()
    assert kept == pytest.approx(min(losses), abs=1e-5)


def test_nothing_outside_the_training_rows_shapes_the_weights():
    altered = PIXELS.copy()
    altered[33:] = 255
    recipe = replace(RECIPE, stop_on="last")
    np.testing.assert_array_equal(scores(recipe, altered), scores(recipe))


@pytest.mark.parametrize("class_weights", [True, False])
def test_scores_favour_no_class_for_being_common(class_weights):
    labels, constant = (np.arange(100) < 10).astype(int), np.ones((100, 3))
    recipe = Recipe(epochs=80, batch_size=100, learning_rate=0.1, class_weights=class_weights)
    trained = train(lambda: dense_network(3, 2, 4), constant, Examples(np.arange(100), labels), recipe)
    np.testing.assert_allclose(np.exp(trained.classifier.scores(constant[:1])), 0.5, atol=0.03)
    # The entropy of an even split, or of nine to one.
    assert trained.curves["train_loss"][-1] == pytest.approx(0.693 if class_weights else 0.325, abs=0.005)


@pytest.mark.parametrize(("optimiser", "rate"), [("sgd", 1e4), ("adam", 100.0)])
def test_divergence_is_a_message_with_a_remedy(optimiser, rate):
    with pytest.raises(FoldwiseError, match=r"diverged in epoch \d.*--learning-rate 0\.001"):
        scores(replace(RECIPE, optimiser=optimiser, learning_rate=rate))


def test_inputs_may_be_mapped_from_disk(tmp_path):
    np.save(tmp_path / "inputs.npy", PIXELS)
    np.testing.assert_array_equal(scores(inputs=np.load(tmp_path / "inputs.npy", mmap_mode="r")), scores())


@given(st.integers(2, 500), st.integers(2, 70))
def test_batches_cover_the_data_and_none_holds_one_sample(count, batch_size):
    sizes = batch_sizes(count, batch_size)
    assert sum(sizes) == count
    assert 2 <= min(sizes) <= max(sizes) <= max(batch_size, 3)


def test_schedules():
    assert [SCHEDULES["cosine"](it) for it in (0.05, 0.1, 0.55, 1)] == pytest.approx([0.5, 1, 0.5, 0])
    assert [SCHEDULES["step"](it) for it in (0.2, 0.6, 0.9)] == [1, 0.1, 0.01]


@pytest.mark.parametrize(("cuda", "mps", "found"), [(True, False, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_a_gpu_is_used_when_present(cuda, mps, found, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device().type == found
    assert pick_device("cpu").type == "cpu"
    with pytest.raises(FoldwiseError, match=r'no "cuda:1".*cpu'):
        pick_device("cuda:1")


def test_a_damaged_checkpoint_is_trained_again(tmp_path):
    state = tmp_path / "state"
    first = train(small, PIXELS, TRAINING, RECIPE, checkpoint=state)
    state.write_bytes(state.read_bytes()[:-400] + bytes([1]) * 400)
    again = train(small, PIXELS, TRAINING, RECIPE, checkpoint=state)
    np.testing.assert_array_equal(again.classifier.scores(PIXELS), first.classifier.scores(PIXELS))
