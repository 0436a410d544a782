import json
import shutil

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx.numpy_helper import to_array
from safetensors.numpy import load_file
from sklearn import metrics
from workbench import PIXELS, save, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.embeddings import extraction

BY_PATIENT = {"group_pattern": r"^p\d+", **PIXELS}


def test_the_planted_sign_is_learnt_and_every_file_is_written(study):
    _, result = study
    assert (result.samples, result.classes) == (120, ("healthy", "sick"))
    assert result.metrics["auc"].value > 0.9
    assert result.folds["id"][0] == "healthy/p000_0.png"
    assert result.folds.groupby("group")["fold"].nunique().max() == 1
    assert set(result.folds["fold"]) == set("01234")
    assert {"id", "label_doubt", "rarity", "doubtful", "rare", "suggested"} <= set(result.audit)
    assert list(result.duplicates) == ["id_a", "id_b", "score", "kind"]
    assert list(result.excluded) == ["id", "reason"]
    assert result.plan["seed"] == 0
    assert (result.folder / "figures" / "roc.svg").is_file()


def test_metrics_can_be_recomputed_from_predictions(tmp_path):
    write_patients(tmp_path / "data", classes=("a", "b", "c"), sign=15)
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **BY_PATIENT)
    table = pd.read_csv(result.folder / "predictions.csv")
    expected = {
        "accuracy": metrics.accuracy_score(table.label, table.predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(table.label, table.predicted),
        "auc": np.mean(
            [
                metrics.roc_auc_score(pd.get_dummies(it.label), it.filter(like="score_"))
                for _, it in table.groupby("fold")
            ]
        ),
        "log_loss": metrics.log_loss(table.label, table.filter(regex="^p_")),
    }
    assert 0.4 < expected["accuracy"] < 1
    for name, value in expected.items():
        estimate = result.metrics[name]
        assert estimate.value == pytest.approx(value)
        assert estimate.low < value <= estimate.high


def test_the_model_folder_names_no_file_patient_or_path(study):
    data, result = study
    assert {path.suffix for path in result.model.rglob("*")} == {".json", ".safetensors", ".md"}
    content = b"".join(path.read_bytes() for path in result.model.iterdir())
    for secret in (b"p000_0", b'"p000', b".png", str(data.parent).encode(), b"JFIF"):
        assert secret not in content


def test_labels_without_a_sign_score_at_chance_unless_patients_are_ignored(tmp_path):
    write_patients(tmp_path / "data", patients=80, each=4, sign=0)
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **BY_PATIENT)
    assert result.metrics["auc"].low < 0.5 < result.metrics["auc"].high
    assert result.summary["leakage"]["random"]["metrics"]["auc"]["value"] > 0.7
    assert "no evidence that the model beats chance" in str(result)


def test_without_groups_the_verdict_says_so_and_copies_share_a_fold(tmp_path):
    write_patients(tmp_path / "data", each=2)
    found = foldwise.split(tmp_path / "data", out=tmp_path / "named", **PIXELS)
    assert "30 groups (a part of the file name)" in str(found)
    for number, path in enumerate(sorted((tmp_path / "data").rglob("*.png"))):
        path.rename(path.with_stem(str(number)))
    for number in range(30, 38):
        shutil.copy(tmp_path / f"data/sick/{number}.png", tmp_path / f"data/sick/{number + 100}.png")
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **PIXELS)
    assert "No patients or groups were given" in str(result)
    fold = result.folds.set_index("id")["fold"]
    assert all(fold[f"sick/{number}.png"] == fold[f"sick/{number + 100}.png"] for number in range(30, 38))


def test_a_given_split_is_scored_with_and_without_what_crosses_it(tmp_path):
    write_patients(tmp_path / "data" / "train", patients=20)
    write_patients(tmp_path / "data" / "test", patients=10, each=2, seed=1, prefix="p9")
    shutil.copy(tmp_path / "data/train/sick/p001_0.png", tmp_path / "data/test/sick/p777_0.png")
    save(tmp_path / "data/test/sick/p003_9.png", np.random.default_rng(0).uniform(0, 255, (48, 48, 3)))
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **BY_PATIENT)
    table = result.predictions
    assert set(table["fold"]) == {"test"}
    assert set(table["id"][table["crosses_split"]]) == {"test/sick/p777_0.png", "test/sick/p003_9.png"}
    right = table["label"] == table["predicted"]
    assert result.metrics["accuracy"].value == pytest.approx(right[~table["crosses_split"]].mean())
    assert result.summary["with_crossing"]["metrics"]["accuracy"]["value"] == pytest.approx(right.mean())
    audited = foldwise.audit(tmp_path / "data", out=tmp_path / "audit", **BY_PATIENT)
    assert "Your split leaks: 2 samples of its test part" in str(audited)


def test_the_test_part_cannot_change_the_model(tmp_path):
    write_patients(tmp_path / "data" / "train", patients=20)
    models = []
    for seed in (1, 2):
        write_patients(tmp_path / "data" / "test", patients=8, seed=seed, prefix="p9", sign=40 * seed)
        result = foldwise.run(tmp_path / "data", out=tmp_path / f"run{seed}", **BY_PATIENT)
        settings = json.loads((result.model / "model.json").read_bytes())
        del settings["development"], settings["checksum"]  # its scores on the test part, which the checksum covers
        models.append((settings, (result.model / "model.safetensors").read_bytes()))
    assert models[0] == models[1]


def test_a_broken_image_is_left_out_and_listed(tmp_path):
    write_patients(tmp_path / "data", patients=12)
    broken = tmp_path / "data" / "sick" / "p001_0.png"
    broken.write_bytes(broken.read_bytes()[:300])
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **BY_PATIENT)
    assert result.samples == 35
    assert list(result.excluded["id"]) == ["sick/p001_0.png"]


def test_each_image_is_decoded_once_and_then_never_again(tmp_path, monkeypatch):
    write_patients(tmp_path / "data", patients=12, seed=77)
    decoded, decode = [], extraction._decode
    monkeypatch.setattr(
        extraction, "_decode", lambda sample, *rest: (decoded.append(sample.row), decode(sample, *rest))
    )
    first = foldwise.run(tmp_path / "data", out=tmp_path / "first", **BY_PATIENT)
    second = foldwise.run(tmp_path / "data", out=tmp_path / "second", **BY_PATIENT)
    assert sorted(decoded) == list(range(36))
    pd.testing.assert_frame_equal(first.predictions, second.predictions)

    save(tmp_path / "data" / "healthy" / "p000_0.png", np.random.default_rng(77).uniform(0, 255, (48, 48, 3)))
    foldwise.run(tmp_path / "data", out=tmp_path / "edited", **BY_PATIENT)
    assert decoded[36:] == [0]


@pytest.mark.parametrize(
    "layout",
    [
        pytest.param({"a": [1] * 10, "b": [1] * 10}, id="20 images"),
        pytest.param({"a": [1] * 20, "b": [1] * 3}, id="a class of 3"),
        pytest.param({"a": [2] * 8, "b": [2] * 8, "c": [5]}, id="a class from one patient"),
        pytest.param({"a": [30, 2, 2, 2, 2, 2], "b": [2] * 10}, id="one patient with half the data"),
    ],
)
def test_tiny_and_lopsided_sets_give_finite_numbers(tmp_path, layout):
    random, patient = np.random.default_rng(0), 0
    for label, sizes in layout.items():
        for size in sizes:
            patient += 1
            for shot in range(size):
                save(tmp_path / "data" / label / f"p{patient}_{shot}.png", random.uniform(0, 255, (24, 24, 3)))
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **BY_PATIENT)
    assert np.isfinite(result.predictions.filter(regex="^(p|score)_")).all(axis=None)
    assert all(it.low <= it.value <= it.high for it in result.metrics.values() if it.value is not None)
    assert "intervals are rough" in str(result)
    assert result.folds.groupby("group")["fold"].nunique().max() == 1


def test_two_classes_of_which_one_has_one_patient_get_a_remedy(tmp_path):
    table = write_patients(tmp_path / "data", patients=12)
    table.loc[table.label == "sick", "patient"] = "one"
    with pytest.raises(FoldwiseError, match=r"(?i)patients|groups"):
        foldwise.run(tmp_path / "data", out=tmp_path / "run", labels=table, group="patient", **PIXELS)


def test_constant_images_score_at_chance(tmp_path):
    for number in range(24):
        save(tmp_path / "data" / "ab"[number % 2] / f"p{number}.png", np.full((24, 24, 3), 7))
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", **BY_PATIENT)
    assert result.metrics["auc"].low <= 0.5
    assert result.summary["audit"]["badly_exposed"] == 24


def test_arrays_go_through_the_api(tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    images = random.integers(0, 150, (60, 20, 20), dtype=np.uint8)
    images[labels == 1, :6] += 100
    result = foldwise.run(images, labels=labels, group=np.arange(60) // 4, out=tmp_path, **PIXELS)
    assert result.metrics["accuracy"].value == 1
    assert result.metrics["accuracy"].low < 1
    assert result.summary["groups"] == 15


def test_users_text_stays_text(tmp_path):
    table = write_patients(tmp_path / "data", patients=16)
    table["label"] = table["label"].map({"healthy": "=1+1", "sick": "<b>黑色素瘤</b> $x$"})
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", labels=table, group="patient", **PIXELS)
    written = (result.folder / "predictions.csv").read_bytes()
    assert written.startswith(b"\xef\xbb\xbf")
    assert b",=1+1" not in written
    assert set(result.predictions["label"]) == set(table["label"])
    assert "<b>" not in result.report.read_text(encoding="utf-8")
    assert json.loads((result.folder / "summary.json").read_bytes())["classes"] == sorted(set(table["label"]))


def test_no_picture_can_be_read_back_from_a_model_of_pixels_or_its_export(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (60, 20, 20), dtype=np.uint8)
    result = foldwise.run(images, labels=np.arange(60) % 2, out=tmp_path / "run", **PIXELS)
    graph = onnx.load(foldwise.export(result.folder, out=tmp_path / "model.onnx").path).graph
    stored = [*load_file(result.model / "model.safetensors").values(), *map(to_array, graph.initializer)]
    sides = [side for it in stored if it.ndim == 2 and it.dtype.kind == "f" for side in (it, it.T)]
    rows = np.vstack([it[:, :400] for it in sides if it.shape[1] >= 400])
    assert np.abs(np.corrcoef(rows, images.reshape(60, -1))[: len(rows), len(rows) :]).max() < 0.6
