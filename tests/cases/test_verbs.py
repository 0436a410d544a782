"""Cases, views, regions, tiles and clinical columns through the verbs, on pictures with a planted answer."""

import json
import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from workbench import PIXELS, save, texture

import foldwise
from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.evaluation.survey import embed_dataset
from foldwise.models.folder import load_model
from foldwise.options.data import DataOptions
from foldwise.options.verbs import Run

GIVEN = {"label": "label", "case": "patient", "view_pattern": "front|side", "masks": "auto", "clinical": "age,sex"}


def write_cases(folder, count, seed=0):
    """The sick have a larger spot in the front view, and are older. The side view is noise."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        name, is_sick = f"s{seed}p{number}", number % 2
        for view in ("front", "side"):
            mask, (y, x) = np.zeros((48, 48)), random.integers(4, 28, 2)
            side = random.integers(5, 9) + 5 * is_sick if view == "front" else random.integers(5, 14)
            mask[y : y + side, x : x + side] = 255
            save(folder / name / f"{view}.png", 90 + 25 * texture(random) + mask[..., None] / 4)
            save(folder / name / f"{view}_mask.png", mask)
        rows.append(
            (name, ("well", "sick")[is_sick], round(random.normal(50 + 8 * is_sick, 10)), "FM"[number // 2 % 2])
        )
    return pd.DataFrame(rows, columns=["patient", "label", "age", "sex"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    table, new = write_cases(folder / "data", 40), write_cases(folder / "new", 16, seed=1)
    shutil.rmtree(folder / "data/s0p39")
    (folder / "data/s0p0/side.png").unlink()
    return (
        folder,
        table,
        new,
        foldwise.run(folder / "data", labels=table, **GIVEN, **PIXELS, folds=3, out=folder / "run"),
    )


def test_a_case_is_one_row_of_the_score_and_its_images_share_a_fold(trained):
    result = trained[-1]
    assert (len(result.predictions), len(result.folds), result.samples) == (39, 77, 39)
    assert result.folds.groupby("case").fold.nunique().max() == 1
    assert result.metrics["auc"].value > 0.95
    assert not result.predictions.driven_by.str.contains("side").mean() > 0.1


def test_the_verdict_tells_what_the_images_add_to_the_columns(trained):
    added = trained[-1].summary["added_value"]
    assert added["both"] == trained[-1].summary["metrics"]["auc"]
    assert added["both_minus_clinical"]["value"] == pytest.approx(added["both"]["value"] - added["clinical"]["value"])
    assert added["clinical"]["value"] < 0.9 < added["images_with_regions"]["value"]
    assert "The images and their regions add" in str(trained[-1])


def test_predict_and_evaluate_reuse_the_stored_patterns_and_agree(trained, tmp_path):
    folder, _, new, result = trained
    outside = foldwise.evaluate(result.folder, folder / "new", labels=new, label="label", out=tmp_path / "test")
    assert outside.metrics["auc"].value > 0.9
    one = foldwise.predict(
        result.model, folder / "new/s1p3", labels=new.drop(columns="label").assign(file="front.png").iloc[3:4],
        id="file", explain=True, out=tmp_path / "front.csv",
    ).table  # fmt: skip
    assert list(one.missing) == ["view side"] and one.predicted[0] == "sick"
    table = foldwise.predict(result.model, folder / "new", labels=new, report=True, out=tmp_path / "all.csv").table
    assert list(table.id) == list(outside.predictions.id)
    np.testing.assert_allclose(table.p_sick, outside.predictions.p_sick, atol=1e-5)
    with pytest.raises(FoldwiseError, match="nothing is left to test on"):
        foldwise.evaluate(result.folder, folder / "data", labels=trained[1], label="label", out=tmp_path / "again")


def test_predict_says_what_is_missing(trained, tmp_path):
    folder, _, new, result = trained
    with pytest.raises(FoldwiseError, match='needs the columns "age" and "sex"'):
        foldwise.predict(result.model, folder / "new", out=tmp_path / "p.csv")
    bare = shutil.copytree(folder / "new", tmp_path / "bare", ignore=shutil.ignore_patterns("*_mask.png"))
    with pytest.raises(FoldwiseError, match="needs masks"):
        foldwise.predict(result.model, bare, labels=new, out=tmp_path / "p.csv")
    said = foldwise.predict(result.model, folder / "new", labels=new.assign(age=""), out=tmp_path / "p.csv")
    assert set(said.table.missing) == {"age"} and "missing for 16 cases" in str(said)


def test_a_column_named_region_is_not_the_drawn_region(trained, tmp_path):
    folder, table, new, _ = trained
    given = GIVEN | {"clinical": "region", "pictures": False}
    labels = table.rename(columns={"sex": "region"})
    run = foldwise.run(folder / "data", labels=labels, **given, **PIXELS, folds=2, out=tmp_path / "run")
    data = shutil.copytree(folder / "new", tmp_path / "new")
    save(data / "s1p0/front_mask.png", np.zeros((48, 48)))
    said = foldwise.predict(run.model, data, labels=new.assign(region=["F", "", *"FM" * 7]), out=tmp_path / "p.csv")
    assert said.table.set_index("id").missing[["s1p0", "s1p1"]].tolist() == ["region", "column region"]


def test_the_export_takes_a_case(trained, tmp_path):
    assert foldwise.export(trained[-1].model, out=tmp_path / "m.onnx").largest_difference < 1e-3
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    names = {it.name for it in session.get_inputs()}
    assert names == {"pixels", "views", "crop_pixels", "crop_views", "measures", "clinical"}
    assert json.loads(session.get_modelmeta().custom_metadata_map["views"]) == ["front", "side"]


def test_what_was_seen_can_go_to_a_cluster(trained):
    from ray import cloudpickle

    request = Run(trained[0] / "data", labels=trained[1], **GIVEN, **PIXELS, out="unused")
    embedded = embed_dataset(read_dataset(request.data, request[DataOptions]), request)
    assert cloudpickle.loads(cloudpickle.dumps(embedded)).dataset.ids == embedded.dataset.ids


def test_the_model_names_no_case(trained):
    assert not [it.name for it in trained[-1].model.iterdir() if b"s0p" in it.read_bytes()]


def test_cases_are_audited_split_compared_and_inspected(trained, tmp_path):
    folder, table = trained[:2]
    given = {"data": folder / "data", "labels": table, **GIVEN}
    assert len(foldwise.audit(**given, **PIXELS, out=tmp_path / "audit").audit) == 39
    folds = foldwise.split(**given, **PIXELS, folders=True, out=tmp_path / "split").folds
    assert all(
        (tmp_path / "split" / it).is_file() and f"fold-{fold}" in it
        for it, fold in zip(folds.path, folds.fold, strict=True)
    )
    assert (
        foldwise.compare(**given, **PIXELS, sizes="12", folds=2, out=tmp_path / "sizes").predictions.id.nunique() == 39
    )
    assert "front 39, side 38" in str(foldwise.inspect(**given))
    with pytest.raises(FoldwiseError, match="need the default model"):
        foldwise.run(**given, model="lenet", out=tmp_path / "net")


def test_masks_that_only_the_sick_have_are_not_used(tmp_path):
    table = write_cases(tmp_path / "data", 40).assign(label=lambda it: ["sick", "sick", "well", "well"] * 10)
    for name in table.patient[table.label == "well"]:
        for mask in (tmp_path / "data" / name).glob("*_mask.png"):
            mask.unlink() if name.endswith(("2", "3")) else save(mask, np.zeros((48, 48)))
    given = GIVEN | {"clinical": ()}
    result = foldwise.run(tmp_path / "data", labels=table, **given, **PIXELS, folds=2, out=tmp_path / "run")
    assert "Having a mask or a box at all predicts the label (AUC 1.00)" in str(result)
    assert result.metrics["auc"].low < 0.5


def test_a_view_that_only_the_sick_have_is_not_used(tmp_path):
    table = write_cases(tmp_path / "data", 24)
    for name in table.patient[table.label == "well"]:
        (tmp_path / "data" / name / "side.png").unlink()
    given = GIVEN | {"clinical": (), "masks": None}
    result = foldwise.audit(tmp_path / "data", labels=table, **given, **PIXELS, out=tmp_path / "run")
    assert 'Having the view "side" at all' in str(result) and result.summary["images"] == 24


@pytest.mark.parametrize(
    "column",
    [
        lambda sick, random: np.where(sick, random.choice(["carcinoma", "sarcoma"], 40), "cyst"),
        lambda sick, random: sick + random.random(40) / 2,
        lambda sick, random: np.where(sick, random.integers(1, 90, 40).astype(str), ""),
    ],
    ids=["finer", "a number", "filled in for the sick"],
)
def test_a_column_that_restates_the_label_is_refused(column, trained, tmp_path):
    folder, table = trained[:2]
    table = table.assign(extra=column((table.label == "sick").to_numpy(), np.random.default_rng(0)))
    with pytest.raises(FoldwiseError, match='"extra" restates the label'):
        foldwise.run(folder / "data", labels=table, **GIVEN | {"clinical": "age,extra"}, **PIXELS, out=tmp_path)


def test_one_telling_channel_among_channels_of_noise_is_picked(tmp_path):
    random = np.random.default_rng(0)
    pictures = [np.dstack([128 + 30 * texture(random, 42), 128 + 30 * texture(random, 42)[..., 0]]) for _ in range(24)]
    for picture in pictures[::2]:
        picture[10:30, 10:30, 2] = 128
    given = {"labels": ["flat", "rough"] * 12, "group": "none", "effort": "fast", "folds": 2, "pictures": False}
    result = foldwise.run([it.clip(0, 255).astype(np.uint8) for it in pictures], **given, out=tmp_path)
    head = load_model(result.model).predictor.blend.heads["channels"].ridge.terms
    assert (head.first_column // len(head.mean), result.metrics["auc"].value) == (2, pytest.approx(1, abs=0.05))


def test_a_sign_of_a_few_pixels_is_found_in_its_tile(tmp_path):
    random, pictures = np.random.default_rng(0), np.zeros((24, 1000, 1000), np.uint8)
    for number, picture in enumerate(pictures):
        picture[500:600, 200:400] = 110 + 12 * texture(random, 200, 6)[:100, :, 0]
        picture[540:543, 230 + 50 * (number % 4) :][:, :3] += np.uint8(70 * (number % 2 == 0))
    given = {"labels": ["sign", "clear"] * 12, "group": "none", "effort": "fast", "folds": 2, "pictures": False}
    result = foldwise.run(pictures, **given, tile=100, out=tmp_path)
    assert result.metrics["auc"].value > 0.95
    found = result.predictions.driven_by[::2].str.extract(r"x (\d+), y 500")[0]
    assert list(found) == ["200", "300"] * 6


@pytest.mark.parametrize("target", ["classes", "findings", "grades", "values"])
def test_the_one_telling_cell_of_a_smear_drives_its_answer(target, tmp_path):
    random, rows = np.random.default_rng(0), []
    for smear in range(36):
        level = smear % 3
        label = {"classes": "ab"[level > 0], "findings": ("No Finding", "a", "a|b")[level]}.get(target, str(level))
        for cell in range(4):
            picture = 100 + 15 * texture(random, 24)
            picture[8:16, 8:16] += (30 + 30 * level) * bool(level) * (cell == smear % 4)
            rows.append((f"{smear}-{cell}.png", f"s{smear}", label, bool(level) and cell == smear % 4))
            save(tmp_path / "data" / rows[-1][0], picture)
    table = pd.DataFrame(rows, columns=["file", "smear", "label", "telling"])
    given = {"labels": table.drop(columns="telling"), "label": "label", "case": "smear", "target": target}
    result = foldwise.run(tmp_path / "data", **given, **PIXELS, folds=2, pictures=False, out=tmp_path / "run")
    assert result.metrics[{"grades": "kappa", "values": "r2"}.get(target, "auc")].value > 0.7
    sick = result.predictions[result.predictions.id.isin(table.smear[table.telling])]
    assert sick.driven_by.isin(table.file[table.telling]).mean() > 0.85
    assert foldwise.export(result.model, out=tmp_path / "m.onnx").largest_difference < 1e-3


def test_new_columns_are_known_by_their_headings_in_any_order_and_unit(trained, tmp_path):
    folder, _, new, result = trained

    def answers(table, **more):
        return foldwise.predict(result.model, folder / "new", labels=table, out=tmp_path / "p.csv", **more).table

    expected, in_months = answers(new), new.assign(age=12 * new.age).rename(columns={"age": "Age (months)"})
    pd.testing.assert_frame_equal(answers(in_months), expected)
    pd.testing.assert_frame_equal(answers(in_months, clinical="sex,Age (months)"), expected)
    pd.testing.assert_frame_equal(answers(new.rename(columns={"sex": "性别"}), clinical="性别,age"), expected)


def test_new_pictures_of_another_size_are_warned_of_where_regions_count_pixels(trained, tmp_path):
    folder, _, new, result = trained
    larger = shutil.copytree(folder / "new", tmp_path / "larger")
    for path in larger.glob("s1p3/*.png"):
        Image.open(path).resize((96, 96), Image.Resampling.NEAREST).save(path)
    for data, is_warned in ((folder / "new", False), (larger, True)):
        said = str(foldwise.predict(result.model, data, labels=new, out=tmp_path / "p.csv"))
        assert ("The size differs in 2 pictures, such as 96" in said) == is_warned


def test_inspect_refuses_a_clinical_cell_that_a_run_would(trained):
    folder, table = trained[:2]
    with pytest.raises(FoldwiseError, match='also "about 60 or 70"'):
        foldwise.inspect(folder / "data", labels=table.assign(age=["about 60 or 70", *table.age[1:]]), **GIVEN)
