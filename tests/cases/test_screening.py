"""Regions and views that give the label away, on noise, where the true AUC is one half."""

import numpy as np
import pandas as pd
import pytest
from workbench import PIXELS, save

import foldwise
from foldwise import FoldwiseError

COUNT, SIDE, CORNERS = 60, 48, ["xmin", "ymin", "xmax", "ymax"]
SICK = np.arange(COUNT) % 2 == 1
QUICK = {"label": "label", "group": "none", "pictures": False, **PIXELS}


def boxes(low, high, seed=0):
    random = np.random.default_rng(seed)
    corner = random.integers(2, 20, (COUNT, 2))
    return np.c_[corner, corner + random.integers(low, high, (COUNT, 2))]


def study(folder, marked, brighter=0, **columns):
    """A row of `marked` that is all zeros is no box."""
    random, names = np.random.default_rng(1), [f"{it * 7919 % 1009}.png" for it in range(COUNT)]
    for name, (left, top, right, bottom) in zip(names, marked, strict=True):
        picture = random.normal(120, 30, (SIDE, SIDE))
        picture[top:bottom, left:right] += brighter
        save(folder / "data" / name, picture)
    pd.DataFrame(marked, names, CORNERS)[marked.any(axis=1)].to_csv(folder / "boxes.csv")
    table = pd.DataFrame({"file": names, "label": np.where(SICK, "sick", "well"), **columns})
    return {"data": folder / "data", "labels": table, "boxes": folder / "boxes.csv"}


@pytest.mark.parametrize(
    ("of_the_well", "said"),
    [
        (np.where(np.arange(COUNT)[:, None] % 4, (0, 0, 1, 1), (0, 0, SIDE, SIDE)), "placeholders"),
        (np.where(np.arange(COUNT)[:, None] % 4, (14, 14, 33, 33), boxes(12, 26, seed=2)), "placeholders"),
        (np.where(np.arange(COUNT)[:, None] % 8, boxes(3, 4, seed=2), boxes(12, 26, seed=2)), "placeholders"),
        (boxes(3, 7, seed=2), "restate the label"),
    ],
    ids=["a speck or the frame", "a default box for half", "one stamp anywhere", "small and anywhere"],
)
def test_regions_that_are_drawn_otherwise_for_the_well_are_not_used(of_the_well, said, tmp_path):
    given = study(tmp_path, np.where(SICK[:, None], boxes(12, 26), of_the_well))
    result = foldwise.run(**given, **QUICK, ratios="3:1", out=tmp_path / "run")
    assert said in str(result) and "none was used" in str(result)
    assert "driven_by" not in result.predictions
    assert result.metrics["auc"].low < 0.5


def test_a_frame_that_leaves_a_margin_is_a_placeholder_in_pictures_of_any_size(tmp_path):
    sizes, is_frame = np.random.default_rng(3).integers(44, 80, (COUNT, 2)), ~SICK & (np.arange(COUNT) % 8 > 0)
    given = study(tmp_path, np.where(is_frame[:, None], np.c_[0 * sizes + 2, sizes - 2], boxes(12, 26)))
    for seed, (name, size) in enumerate(zip(given["labels"].file, sizes, strict=True)):
        save(given["data"] / name, np.random.default_rng(seed).normal(120, 30, size[::-1]))
    assert "placeholders" in str(foldwise.audit(**given, **QUICK, out=tmp_path / "audit"))


@pytest.mark.parametrize(("of_the_well", "brighter"), [(boxes(4, 18, seed=2), 0), (boxes(5, 6, seed=2), 60)])
def test_telling_outlines_are_named_and_real_lesions_of_one_size_are_kept(of_the_well, brighter, tmp_path):
    given = study(tmp_path, np.where(SICK[:, None], boxes(12, 26), of_the_well), brighter)
    said = str(foldwise.audit(**given, **QUICK, out=tmp_path / "audit"))
    assert "none was used" not in said
    assert ("The outlines restate a label" if brighter else "outlined in the same way") in said


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    """Real lesions, whose size is the label. Six pictures have none."""
    folder, marked = tmp_path_factory.mktemp("lesions"), np.where(SICK[:, None], boxes(16, 26), boxes(6, 11, seed=2))
    marked[:6] = 0
    given = study(folder, marked, brighter=25, age=np.random.default_rng(0).integers(30, 80, COUNT))
    return given, foldwise.run(**given, **QUICK, clinical="age", folds=2, out=folder / "run")


def test_outlines_of_something_real_are_used_and_the_verdict_credits_them(lesions):
    added = lesions[1].summary["added_value"]
    assert "The outlines restate a label" in str(lesions[1])
    assert added["images_with_regions"]["value"] > 0.9


def test_images_alone_is_the_score_of_a_run_without_regions(lesions, tmp_path):
    given, result = lesions
    plain = foldwise.run(**given | {"boxes": None}, **QUICK, folds_from=result.folder, out=tmp_path)
    assert result.summary["added_value"]["images"]["value"] == pytest.approx(plain.metrics["auc"].value)


def test_no_region_drives_the_answer_of_a_case_that_has_none(lesions):
    given, result = lesions
    drivers = result.predictions.set_index("id").driven_by.fillna("")
    assert not drivers[given["labels"].file[:6]].str.contains("region").any()
    assert drivers.str.contains("region").any()


def test_an_outside_test_with_placeholders_is_refused(lesions, tmp_path):
    given = study(tmp_path, np.where(SICK[:, None], boxes(12, 26), (0, 0, 1, 1)), brighter=-40, age=50)
    with pytest.raises(FoldwiseError, match="placeholders"):
        foldwise.evaluate(lesions[1].model, **given, label="label", group="none", out=tmp_path / "test")


def test_a_folds_answers_do_not_depend_on_its_own_labels(tmp_path):
    """Having a box goes with the label only through the first fold, and only before its labels are mixed."""
    first, has_box = np.arange(COUNT) < 36, np.where(np.arange(COUNT) < 36, SICK, np.arange(COUNT) % 4 < 2)
    given = study(tmp_path, np.where(SICK[:, None], boxes(16, 26), boxes(6, 18)) * has_box[:, None], brighter=25)
    table = given.pop("labels").assign(site=np.where(first, "A", "B"))
    mixed = table.assign(label=np.where(first, np.where(np.arange(COUNT) % 4 < 2, "sick", "well"), table.label))
    results = [
        foldwise.run(**given, labels=it, **QUICK, holdout_by="site", out=tmp_path / str(number))
        for number, it in enumerate((table, mixed))
    ]
    one, other = (it.predictions.set_index("id").score_sick[table.file[first]] for it in results)
    np.testing.assert_allclose(one, other, atol=1e-6)
    assert "1 of the 2 tested models did without" in str(results[0])
    assert "Having a mask" not in str(results[1])
