"""Masks as the label, from reading to the files that a user gets."""

import json
import subprocess
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
from data.writers import nifti, read
from PIL import Image
from scipy.ndimage import gaussian_filter
from workbench import PIXELS, save

import foldwise
from foldwise import FoldwiseError
from foldwise.app.opened_run import OpenedRun
from foldwise.app.viewing import Viewer
from foldwise.data import plan_preprocessing
from foldwise.data.preprocessing import InputNeeds
from foldwise.manuscript.study import read_study
from foldwise.models.outlining.plan import BUDGETS
from foldwise.options.verbs import Review
from foldwise.targets.masks import Masks
from foldwise.targets.masks.answers import OutlineRule

QUICK = {**PIXELS, "effort": "fast", "folds": 2, "group": "none"}
SHIFTED, SWAPPED, EMPTIED = 1, 2, 3


def scene(random, shape=(40, 48), is_empty=False):
    """A bright structure of the value 3 and a dark one of the value 7, each anywhere in its own half."""
    places, mask = np.indices(shape), np.zeros(shape, np.uint8)
    for value, across in () if is_empty else ((3, random.uniform(0.15, 0.35)), (7, random.uniform(0.65, 0.85))):
        centre = np.array([0.5, random.uniform(0.2, 0.8), across][-len(shape) :]) * shape
        mask[random.uniform(0.11, 0.15) * shape[-1] > np.linalg.norm(places.T - centre, axis=-1).T] = value
    return 110 + 50 * gaussian_filter(random.normal(size=shape), 1) + 70 * (mask == 3) - 70 * (mask == 7), mask


def write_scenes(folder, count, seed=0, spoil=lambda masks: masks):
    random = np.random.default_rng(seed)
    pictures, masks = zip(*(scene(random, is_empty=it % 10 == 9) for it in range(count)), strict=True)
    for at, (picture, mask) in enumerate(zip(pictures, spoil(list(masks)), strict=True)):
        save(folder / "images" / f"{seed}-{at:02}.png", picture)
        save(folder / "masks" / f"{seed}-{at:02}.png", mask)
    return folder


def with_three_faults(masks):
    masks[SHIFTED], masks[SWAPPED], masks[EMPTIED] = np.roll(masks[SHIFTED], 7, 0), masks[SWAPPED][:, ::-1], masks[9]
    return masks


@pytest.fixture(scope="module", autouse=True)
def few_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(BUDGETS, "fast", replace(BUDGETS["fast"], steps=60))
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlines")
    return foldwise.run(write_scenes(folder / "data", 40, spoil=with_three_faults), out=folder / "run", **QUICK)


def dice_from_files(table, folder, drawn):
    for name, path in zip(table["id"], table["mask"], strict=True):
        ours, theirs = (np.array(Image.open(it)) for it in (folder / path, drawn / name.rpartition("/")[2]))
        pairs = [(ours == it, theirs == it) for it in (3, 7) if it in ours or it in theirs]
        assert set(np.unique(ours)) <= {0, 3, 7}
        yield np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]) if pairs else np.nan


def test_the_score_is_that_of_the_written_masks(run):
    dice = list(dice_from_files(run.predictions, run.folder, run.folder.parent / "data" / "masks"))
    np.testing.assert_allclose(run.predictions["dice"], dice)
    assert run.metrics["dice"].value == pytest.approx(np.nanmean(dice))
    assert np.nanmedian(dice) > 0.85
    assert run.summary["gain_over_mean_mask"]["low"] > 0
    assert "--learn-masks" not in str(run)
    assert all({"dice", "surface_dice", "hd95"} <= set(run.summary["per_class"][it]) for it in ("3", "7"))


def test_the_audit_doubts_shifted_swapped_and_emptied_masks(run):
    assert run.audit["doubtful"].sum() <= 6
    assert run.audit["doubtful"][[SHIFTED, SWAPPED, EMPTIED]].all()


def test_the_report_shows_outlines_and_the_paper_and_model_name_no_one(run):
    assert "The worst outlines" in run.report.read_text("utf-8")
    assert list((run.folder / "paper" / "figures").glob("*dice.svg"))
    (settings,) = (it for it in read_study(run.folder).tables if it.caption.startswith("Settings"))
    assert "Size" not in [it[0] for it in settings.rows]  # the audit's, which the methods would contradict
    texts = [it for folder in ("model", "paper") for it in (run.folder / folder).rglob("*.*")]
    assert not any(b"0-01" in it.read_bytes() for it in texts if it.suffix in (".json", ".md", ".txt"))
    assert "will need a drawn mask" not in run.report.read_text("utf-8")
    assert "with no further training" in run.report.read_text("utf-8")
    assert "final model was" not in run.report.read_text("utf-8")
    assert "val_dice" not in (run.model / "model.json").read_text("utf-8")


def test_predict_needs_no_mask_and_no_torch_and_agrees_with_evaluate(run, tmp_path):
    new = write_scenes(tmp_path / "new", 10, seed=1)
    (new / "images" / "broken.png").write_bytes((new / "images" / "1-00.png").read_bytes()[:200])
    script = (
        "import foldwise, sys; model, data, out = sys.argv[1:];"
        "foldwise.predict(model, data + '/images', out=out + '/new.csv', report=True);"
        "assert not {'torch', 'sklearn', 'scipy.stats', 'matplotlib'} & set(sys.modules);"
        "foldwise.evaluate(model, data, out=out + '/test'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, run.folder, new, tmp_path / "out"], check=True)
    table, tested = pd.read_csv(tmp_path / "out" / "new.csv"), foldwise.open_result(tmp_path / "out" / "test")
    dice = list(dice_from_files(table, tmp_path / "out", new / "masks"))
    np.testing.assert_allclose(tested.predictions["dice"], dice)
    assert np.nanmean(dice) > 0.8
    sizes = [(np.array(Image.open(tmp_path / "out" / it)) == 7).sum() for it in table["mask"]]
    assert table["size_7"].tolist() == sizes
    assert (tmp_path / "out" / "new-report.html").read_text("utf-8").count("data:image/jpeg") == 20
    with pytest.raises(FoldwiseError, match="inside the data"):
        foldwise.predict(run.folder, new / "images", out=new / "images" / "new.csv")


def test_the_mean_mask_of_new_patients_is_not_their_own(run, tmp_path):
    new = write_scenes(tmp_path / "new", 2, seed=1)
    one, other = (np.array(Image.open(it)) for it in (new / "masks").iterdir())
    shared = [2 * ((one == it) & (other == it)).sum() / ((one == it).sum() + (other == it).sum()) for it in (3, 7)]
    tested = foldwise.evaluate(run.folder, new, group="none", pictures=False, out=tmp_path / "test")
    assert tested.metrics["dice_guessing"].value == pytest.approx(np.mean(shared))


def test_the_app_shows_the_drawn_mask_beside_the_models(run):
    viewer, row = Viewer(OpenedRun(Review(run.folder))), run.predictions.iloc[SHIFTED]
    assert [it["title"] for it in viewer.look(SHIFTED, 0)["layers"]] == ["As drawn", "The model's outline"]
    for member, path in enumerate((run.folder.parent / "data/masks/0-01.png", run.folder / row["mask"])):
        shown = np.frombuffer(viewer.plane(SHIFTED, member, 0, 0, 0), np.uint8).reshape(2, 40, 48)[1]
        assert np.array_equal(np.array([0, 3, 7])[shown], Image.open(path))


def test_export_answers_as_predict_does(run, tmp_path):
    assert foldwise.export(run.folder, out=tmp_path / "model.onnx").largest_difference < 1e-3


def test_masks_shuffled_between_patients_do_no_better_than_the_mean_mask(tmp_path):
    data = write_scenes(tmp_path / "data", 40, spoil=lambda masks: masks[7:] + masks[:7])
    result = foldwise.run(data, out=tmp_path / "run", trust_masks=True, pictures=False, **QUICK)
    assert result.metrics["dice"].value < result.metrics["dice_guessing"].value + 0.02
    assert "no evidence that the model does better" in repr(result)


def test_volumes_of_two_channels_are_measured_in_millimetres(tmp_path):
    random, spacing, data = np.random.default_rng(0), (3, 0.5, 0.5), tmp_path / "data"
    for at in range(6):
        volume, mask = scene(random, (6, 24, 28))
        for channel, values in enumerate((volume, random.normal(size=mask.shape))):
            nifti(data / "imagesTr" / f"case_{at}_000{channel}.nii.gz", values.astype(np.float32), spacing)
        nifti(data / "labelsTr" / f"case_{at}.nii.gz", mask, spacing)
    (data / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "bright": 3, "dark": 7}}))
    result = foldwise.run(data / "imagesTr", masks=data / "labelsTr", out=tmp_path / "run", **QUICK)
    assert result.summary["target_settings"] == {"in_millimetres": True, "rank": 3, "tolerance": 1}
    assert result.predictions["drawn_size_dark"].iloc[-1] == 0.75 * (mask == 7).sum()
    last = foldwise.predict(result.folder, data / "imagesTr", out=tmp_path / "new.csv").table.iloc[-1]
    written = nibabel.load(tmp_path / last["mask"])
    assert (last["size_dark"], last["sizes_in"]) == (0.75 * (written.get_fdata() == 7).sum(), "mm3")
    assert (mask == written.get_fdata().T).mean() > 0.95


@pytest.mark.parametrize(
    ("step", "unit", "said"), [(1, "unknown", "voxels"), (1, "mm", "mm³"), (0.5, "unknown", "mm³")]
)
def test_voxels_of_one_in_no_unit_are_not_called_millimetres(tmp_path, step, unit, said):
    for at in range(2):
        for name, values in zip(("images", "masks"), scene(np.random.default_rng(at), (6, 24, 28)), strict=True):
            image = nibabel.Nifti1Image(values, np.diag([step, step, step, 1]))
            image.header.set_xyzt_units(unit)
            (tmp_path / name).mkdir(exist_ok=True)
            image.to_filename(tmp_path / name / f"{at}.nii")
    dataset = read(tmp_path, target="masks")
    assert dataset.target.size_unit == said
    reasons = plan_preprocessing(dataset, InputNeeds(spatial_dims=3), ())[1]
    assert ("mm" in str(reasons["field of view"])) == (said != "voxels")


def test_an_image_without_a_mask_is_not_taken_for_an_empty_one_unasked(tmp_path):
    write_scenes(tmp_path, 5)
    (tmp_path / "masks" / "0-00.png").unlink()
    assert [it.id for it in read(tmp_path, target="masks").excluded] == ["images/0-00.png"]
    assert read(tmp_path, missing_masks_are_empty=True).labels[0] == "0|0"


def test_inspect_recommends_outlining_only_where_there_is_no_other_label(tmp_path):
    data = write_scenes(tmp_path / "data", 12)
    assert "--target masks" in foldwise.inspect(data).command
    with pytest.raises(FoldwiseError, match=r"run .* --masks .*masks\S* --target masks"):
        foldwise.inspect(data / "images")
    table = pd.DataFrame({"file": sorted(it.name for it in (data / "images").iterdir()), "diagnosis": ["a", "b"] * 6})
    table.to_csv(data / "labels.csv", index=False)
    for flags in ({}, {"masks": "auto"}):
        try:
            advice = repr(foldwise.inspect(data, **flags)).splitlines()[-1]
        except FoldwiseError as error:
            advice = str(error).splitlines()[-1]
        assert "--labels" in advice
        assert "--target" not in advice


def test_the_intervals_allow_for_failures_that_few_patients_do_not_show():
    random, units, held = np.random.default_rng(0), np.arange(60) // 2, []
    truth = {"dice": 0.97 * 60 / 65, "hd95": 0.97 * 2 + 0.03 * 150}
    for _ in range(40):
        fails, one = (random.random(30) < 0.03)[units], np.ones(60)
        dice, hd95 = random.beta(60, 5, 60) * ~fails, np.where(fails, 150, random.gamma(2, 1, 60))
        measures = np.column_stack([dice, dice, hd95, one, ~fails, fails, 150 * one, dice])
        tested = OutlineRule().tested(np.ones((60, 2)), measures).tested(one[:, None], units)
        found = Masks(("lesion",)).estimate(tested, cross_validated=False)
        held.append([found[name].low <= it <= found[name].high for name, it in truth.items()])
    assert np.mean(held, axis=0).min() > 0.92
