"""`foldwise split` and `foldwise compare --splitters`, from files to files."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import foldwise
from foldwise.cli import main
from foldwise.data import read_dataset
from foldwise.options.data import DataOptions
from foldwise.report.split import safe_names, write_folders
from foldwise.splitters.folds import Folds

CLASSES = ("../<b>mel</b>", "nevus")


def picture(random, label):
    coarse = random.integers(0, 200, (6, 6, 3)) + 20 * label
    return np.asarray(Image.fromarray(coarse.astype(np.uint8)).resize((32, 32), Image.Resampling.BICUBIC))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Sixty patients with two pictures each. Patient 2's first picture is a copy of patient 0's."""
    folder, random, rows = tmp_path_factory.mktemp("study"), np.random.default_rng(0), []
    (folder / "images").mkdir()
    for index in range(120):
        patient = index // 2
        Image.fromarray(picture(random, patient % 2)).save(folder / "images" / f"{index:03}.png")
        rows.append((f"{index:03}", CLASSES[patient % 2], f"P{patient}", 20 + patient, "ABC"[patient // 20]))
    shutil.copyfile(folder / "images/000.png", folder / "images/004.png")
    pd.DataFrame(rows, columns=["id", "dx", "patient", "age", "clinic"]).to_csv(folder / "labels.csv", index=False)
    return folder


def call(verb, study, out, **options):
    options = {"labels": study / "labels.csv", "label": "dx", "group": "patient", "backbone": "pixels"} | options
    return verb(study / "images", out=out, **options)


def test_the_command_keeps_patients_and_copies_together(study, tmp_path, capsys):
    flags = f"--label dx --group patient --backbone pixels --balance age,clinic --out {tmp_path}".split()
    assert main(["split", str(study / "images"), "--labels", str(study / "labels.csv"), *flags]) == 0
    assert "5 folds of 24, 24, 24, 24, 24 samples" in capsys.readouterr().out
    folds = foldwise.open_result(tmp_path).folds.set_index("id")
    assert folds.groupby("group")["fold"].nunique().max() == 1
    assert folds.at["000.png", "fold"] == folds.at["004.png", "fold"]
    assert (pd.crosstab(folds["fold"], folds["label"]) == 12).all(axis=None)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "12 (50%)" in report and "standard deviation" in report and "<b>mel" not in report
    assert (tmp_path / "figures/map-folds.svg").is_file()


def test_the_order_of_the_table_changes_nothing(study, tmp_path):
    pd.read_csv(study / "labels.csv", dtype=str).sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    first = call(foldwise.split, study, tmp_path / "a")
    assert first.folds.equals(call(foldwise.split, study, tmp_path / "b", labels=tmp_path / "t.csv").folds)


def test_folders_are_ready_for_another_trainer(study, tmp_path):
    from torchvision.datasets import ImageFolder

    folds = call(foldwise.split, study, tmp_path, ratios="8:1:1", folders=True).folds
    parts = {part: ImageFolder(tmp_path / "folders" / part) for part in ("train", "val", "test")}
    assert {part: np.bincount(it.targets).tolist() for part, it in parts.items()} == {
        "train": [48, 48],
        "val": [6, 6],
        "test": [6, 6],
    }
    for row in folds.itertuples():
        assert row.path.startswith(f"folders/{row.fold}/")
        assert (tmp_path / row.path).read_bytes() == (study / "images" / row.id).read_bytes()


@pytest.mark.parametrize(("shape", "dtype"), [((16, 16, 3), np.uint8), ((16, 16), np.uint16), ((8, 9, 10), np.int16)])
def test_arrays_become_files_with_the_same_values(shape, dtype, tmp_path):
    values = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (12, *shape), dtype=dtype)
    labels = np.arange(12) % 2
    result = foldwise.split(values, labels=labels, out=tmp_path, backbone="pixels", folds=2, folders=True)
    written = read_dataset(tmp_path / "folders/fold-0", DataOptions())
    scans = {f"folders/fold-0/{name}": it.load().values for name, it in zip(written.ids, written.sources, strict=True)}
    assert len(scans) == 6
    for row in result.folds.query("fold == '0'").itertuples():
        assert np.array_equal(scans[row.path].squeeze(), values[int(row.id.split("#")[1])])


def test_dicom_leaves_as_the_same_volume_without_its_headers(real_data, tmp_path):
    series = read_dataset(
        real_data / "formats/dicom-series/generic/anatomical/002_non_isotropic", DataOptions(), labelled=False
    )
    (path,) = write_folders(replace(series, labels=("mel",)), Folds(np.array(["train"]), "given"), tmp_path)
    assert path.endswith(".nii.gz")
    original, written = (
        series.sources[0].load(),
        read_dataset(tmp_path / path, DataOptions(), labelled=False).sources[0].load(),
    )
    assert np.array_equal(written.values, original.values)
    assert written.header.spacing == pytest.approx(original.header.spacing)


def test_any_text_becomes_a_distinct_plain_name():
    names = safe_names(["..", "a/b", "a\\b", "A_B", "con", "", "黑色素瘤", "x" * 400, "end."])
    assert names == ["__", "a_b", "a_b-2", "A_B-3", "_con", "_", "黑色素瘤", "x" * 200, "end_"]


def test_clinics_are_named_beside_their_folds(study, tmp_path):
    folds = call(foldwise.split, study, tmp_path, holdout_by="clinic").folds
    assert folds.groupby(["fold", "held_out"]).size().to_dict() == {("0", "A"): 40, ("1", "B"): 40, ("2", "C"): 40}


def test_ones_own_split_is_kept_and_its_leak_named(study, tmp_path):
    for index in range(40):
        folder = tmp_path / "data" / ("test" if index < 4 else "train") / f"class{index // 2 % 2}"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(study / f"images/{index:03}.png", folder)
    kept = foldwise.split(tmp_path / "data", out=tmp_path / "kept", backbone="pixels", ratios="1:1")
    assert kept.summary["folds"] == {"train": 36, "test": 4}
    assert "Your split leaks: 1 sample" in str(kept) and "--ignore-split" in str(kept)
    fresh = foldwise.split(tmp_path / "data", out=tmp_path / "new", backbone="pixels", ratios="1:1", ignore_split=True)
    assert fresh.summary["folds"] == {"train": 20, "test": 20}


def test_each_dml_option_reaches_the_metric_network(study, tmp_path):
    variants = [{}, {"dml_loss": "triplet"}, {"dml_epochs": 1}, {"dml_network": "lenet"}, {"splitter": "sbss"}]
    found = [
        call(foldwise.split, study, tmp_path / str(index), **{"splitter": "dml-gmm", "dml_epochs": 4} | it).folds
        for index, it in enumerate(variants)
    ]
    assert len({tuple(it["fold"]) for it in found}) == len(variants)


def test_dml_gmm_needs_torch_only_as_published(study, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert call(foldwise.split, study, tmp_path / "everyday", splitter="dml-gmm").folds["fold"].nunique() == 5
    with pytest.raises(foldwise.FoldwiseError, match="pip install"):
        call(foldwise.split, study, tmp_path / "published", splitter="dml-gmm", dml_loss="centre")


def test_compare_reports_figures_that_its_trials_bear_out(study, tmp_path):
    result = call(foldwise.compare, study, tmp_path, splitters="balanced,scikit-learn", draws=3, draw_size=60)
    trials = result.table("trials").astype({"truth": float}).query("metric == 'auc' and fold != 'pooled'")
    assert len(trials) == 3 * 2 * 5
    for name, each in trials.groupby("splitter"):
        found, error = result.summary["splitters"][name]["auc"], each["score"] - each["truth"]
        assert found["bias"]["value"] == pytest.approx(error.mean())
        assert found["fold_error"]["value"] == pytest.approx(np.sqrt((error**2).mean()))
        assert found["fold_variance"]["value"] == pytest.approx(each.groupby("draw")["score"].var().mean())
    predictions = result.predictions
    right = (predictions["label"] == predictions["predicted"]).groupby([predictions["draw"], predictions["splitter"]])
    pooled = result.table("trials").query("metric == 'accuracy' and fold == 'pooled'").set_index(["draw", "splitter"])
    assert right.mean().to_dict() == pytest.approx(pooled["score"].to_dict())
    assert "StratifiedGroupKFold" in result.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splitters": "best"}, "Choose from balanced"),
        ({"splitters": "random", "draw_size": 119}, "from 20 to 96"),
        ({"splitters": "random", "draws": 0}, "1 or more"),
        ({"splitters": "random:centre"}, "uses no metric"),
        ({"splitters": "random", "ratios": "8:2", "validation_fold": True}, "3 or more --folds"),
        ({"splitters": "ungrouped", "ratios": "8:2"}, "only equal folds"),
        ({"splitters": "random", "holdout_by": "clinic"}, "Drop --splitter, --holdout-by"),
    ],
)
def test_a_mistaken_comparison_is_refused(options, message, study, tmp_path):
    with pytest.raises(foldwise.FoldwiseError, match=message):
        call(foldwise.compare, study, tmp_path, **options)
