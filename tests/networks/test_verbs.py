import json

import numpy as np
import pandas as pd
import pytest
import torch
from networks.planted import planted
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import nn

import foldwise
from foldwise.cli import main
from foldwise.evaluation.sample_size import with_training_size
from foldwise.networks.training import loop
from foldwise.splitters.folds import Folds

QUICK = {"backbone": "pixels", "group_pattern": r"^p\d+", "folds": 2}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Forty patients with two pictures each. A bright block, at any place, marks one class."""
    folder, random = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for index, picture in enumerate(planted(80, (32, 32), channels=3, n_classes=1)[0][:, 0]):
        label = ("clear", "spot")[index // 2 % 2]
        if label == "spot":
            row, column = random.integers(4, 20, size=2)
            picture[row : row + 8, column : column + 8] += 120
        (folder / label).mkdir(exist_ok=True)
        Image.fromarray(picture).save(folder / label / f"p{index // 2}_{index}.png")
    return folder


def blind():
    """Whatever it is shown, it sees nothing."""
    return nn.Sequential(nn.Threshold(1e9, 0.0), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))


def test_describe_prints_the_published_totals(capsys):
    assert main(["describe", "lenet5"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["total", "8,094", "60,000", "340,908"]
    assert foldwise.describe("lenet").parameters == 121_182
    assert foldwise.describe("lenet", channels=1, classes=2).parameters == 121_182 - 2 * 25 * 16 - 8 * 85
    assert foldwise.describe(blind()).parameters == 8
    assert main(["describe", "lenet", "--size", "8"]) == 2


def test_a_network_goes_through_folds_report_and_predict(pictures, tmp_path):
    result = foldwise.run(pictures, out=tmp_path / "run", model="lenet", epochs=12, batch_size=8, size="24,28", **QUICK)
    assert result.metrics["auc"].value > 0.95
    assert result.plan["network_preprocessing"]["size"] == [24, 28]
    assert (result.folder / "figures" / "training-curves.svg").is_file()
    assert main(["predict", str(result.folder), str(pictures / "spot"), "--out", str(tmp_path / "p.csv")]) == 0
    assert (pd.read_csv(tmp_path / "p.csv")["predicted"] == "spot").mean() > 0.9


def test_an_edited_recipe_file_is_another_request(pictures, tmp_path):
    request = {"out": tmp_path / "out", "models": "lenet,probe", "recipe": tmp_path / "recipe.toml", **QUICK}
    request["recipe"].write_text("epochs = 1")
    foldwise.compare(pictures, **request)
    request["recipe"].write_text("epochs = 2")
    with pytest.raises(foldwise.FoldwiseError, match="other data or settings"):
        foldwise.compare(pictures, **request)


def test_an_interrupted_comparison_resumes_to_the_same_result(pictures, tmp_path, monkeypatch, capsys):
    request = {"models": "cancer-cnn,lenet", "epochs": 3, **QUICK}
    unbroken = foldwise.compare(pictures, out=tmp_path / "unbroken", **request)
    save, saves = loop.save_checkpoint, iter(range(8))

    def save_seven_times(*arguments, **parts):
        if next(saves) == 7:
            raise KeyboardInterrupt
        save(*arguments, **parts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "save_checkpoint", save_seven_times)
        foldwise.compare(pictures, out=tmp_path / "broken", **request)
    resumed = foldwise.compare(pictures, out=tmp_path / "broken", **request)
    assert "lenet (fold 0): resuming after epoch 1" in capsys.readouterr().err
    pd.testing.assert_frame_equal(resumed.predictions, unbroken.predictions)


def test_differences_are_paired_and_can_be_recomputed(pictures, tmp_path):
    torch.manual_seed(0)
    models = {"seeing": "lenet", "twin": "lenet", "blind": blind()}
    result = foldwise.compare(pictures, out=tmp_path / "out", models=models, epochs=12, batch_size=8, **QUICK)
    by_model = dict(list(result.predictions.groupby("model")))
    assert by_model["seeing"][["id", "fold"]].values.tolist() == by_model["blind"][["id", "fold"]].values.tolist()
    auc = {name: roc_auc_score(it["label"] == "spot", it["score_spot"]) for name, it in by_model.items()}
    gaps = {(it["model"], it["minus_model"]): it["metrics"]["auc"] for it in result.summary["differences"]}
    assert gaps["seeing", "blind"]["value"] == pytest.approx(auc["seeing"] - auc["blind"])
    assert gaps["seeing", "blind"]["low"] > 0
    # Agreeing on a few dozen pictures does not show that two models always would.
    assert gaps["seeing", "twin"]["low"] < gaps["seeing", "twin"]["value"] == 0 < gaps["seeing", "twin"]["high"]
    assert "seeing is better" in str(result)


def test_the_learning_curve_trains_on_the_sizes_asked_for_and_tests_on_the_same_samples(pictures, tmp_path):
    flags = ["--model", "lenet", "--epochs", "1", "--sizes", "32,8", "--backbone", "pixels", "--ratios", "3:0:1"]
    assert main(["compare", str(pictures), "--out", str(tmp_path), *flags]) == 0
    result = foldwise.open_result(tmp_path)
    trained = [it["chosen"]["test"] for it in json.loads((tmp_path / "plan.json").read_text())["models"]]
    assert [it["training_samples"] + it["validation_samples"] for it in trained] == [8, 32]
    assert result.predictions.groupby("size")["id"].apply(tuple).nunique() == 1
    assert [(it["size"], it["minus_size"]) for it in result.summary["differences"]] == [(32, 8)]
    assert (tmp_path / "figures" / "learning-curve.svg").is_file()


def test_training_sets_are_nested_keep_class_shares_and_grow_by_patients():
    units = np.arange(400) // 4
    labels = (units % 5 == 0).astype(int)
    folds = Folds(np.array(["train"] * 300 + ["val"] * 40 + ["test"] * 60), "given")
    smaller = set()
    for size in (20, 60, 300):
        (split,) = with_training_size(folds, size, labels, units, seed=0).rounds()
        chosen = np.setdiff1d(split.train, split.validation)
        assert (split.validation.tolist(), split.test.tolist()) == ([*range(300, 340)], [*range(340, 400)])
        assert (len(chosen), labels[chosen].sum(), len(set(units[chosen]))) == (size, size // 5, size // 4)
        assert smaller < set(chosen) <= set(range(300))
        smaller = set(chosen)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "nothing to compare"),
        (["--models", "probe,probe"], "probe twice"),
        (["--models", "probe,lenet6"], "Did you mean"),
        (["--sizes", "10,5000"], "Choose from 4 to 64"),
        (["--sizes", "10,20", "--epochs", "2"], "the probe is not one"),
        (["--models", "probe,lenet", "--size", "9"], "cannot take inputs of 9×9"),
        (["--models", "probe,lenet", "--splitters", "random"], "one thing at a time"),
    ],
)
def test_a_mistaken_comparison_is_one_message(flags, message, pictures, tmp_path, capsys):
    assert main(["compare", str(pictures), "--out", str(tmp_path / "out"), "--backbone", "pixels", *flags]) == 2
    assert message in capsys.readouterr().err


def test_an_opened_network_shows_what_its_layers_compute(pictures, tmp_path):
    foldwise.run(pictures, out=tmp_path / "run", model="lenet", epochs=1, **QUICK)
    network, files = foldwise.open_network(tmp_path / "run"), sorted(pictures.rglob("*.png"))[::-30]
    scaled = torch.tensor(np.stack([Image.open(it) for it in files])).permute(0, 3, 1, 2) / 127.5 - 1
    expected = network.layers["conv1"](scaled).detach().numpy()
    assert network.activations(files, "conv1") == pytest.approx(expected, abs=1e-4)
    assert network.embeddings(files) == pytest.approx(network.activations(files, "activation2"))
    with pytest.raises(foldwise.FoldwiseError, match="Choose from conv1"):
        network.activations(files, "C1")
