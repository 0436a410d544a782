"""The move to a second hospital, whose pictures are brighter where the first one's healthy patients were."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import recall_score, roc_auc_score
from workbench import PIXELS, save, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.evaluation.adapted_outlines import OutlineAdapter
from foldwise.evaluation.outlining import OutlineTrainer
from foldwise.evaluation.transfer import development_figures
from foldwise.models.folder import load_model, model_key, save_model
from foldwise.models.outlining.plan import BUDGETS
from foldwise.options.data import DataOptions

GROUPS = {"group_pattern": r"^[a-z]\d+", "pictures": False}
STORED = Path(__file__).parents[1] / "stored"


def second_hospital(folder, patients=60, seed=7, prefix="q", sign=30, glare=30):
    for name in write_patients(folder, patients, each=1, seed=seed, prefix=prefix, sign=sign).file:
        picture = np.array(Image.open(folder / name), dtype=float)
        picture[16:32, 4:16] += glare
        picture[16:32, 16:28] -= glare
        save(folder / name, picture)
    return folder


@pytest.fixture(scope="module")
def shipped(study, tmp_path_factory):
    return shutil.copytree(study[1].model, tmp_path_factory.mktemp("shipped") / "copy")


@pytest.fixture(scope="module")
def adapted(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    data = second_hospital(folder / "data")
    shutil.copy(study[0] / "sick" / "p001_0.png", data / "sick" / "x1_0.png")
    return foldwise.adapt(study[1].folder, data, out=folder / "run", **GROUPS)


def test_evaluate_tells_a_shifted_threshold(study, shipped, tmp_path):
    result = foldwise.evaluate(shipped, second_hospital(tmp_path / "data"), out=tmp_path / "out", **GROUPS)
    change, table = result.summary["transfer"]["changes"]["sensitivity/sick"], result.predictions
    assert change["before"] == study[1].summary["per_class"]["sick"]["sensitivity"]
    assert change["after"]["value"] == pytest.approx(recall_score(table.label, table.predicted, pos_label="sick"))
    missed = f"missed {((table.label == 'sick') & (table.predicted != 'sick')).sum()} of the 30"
    for text in (" ".join(result.summary["verdict"]), (result.folder / "paper" / "model-card.md").read_text()):
        assert missed in text and "shifted threshold" in text
    assert "foldwise adapt" in " ".join(result.summary["verdict"])


def test_evaluate_tells_lost_discrimination(shipped, tmp_path):
    data = second_hospital(tmp_path / "data", sign=0, glare=0)
    result = foldwise.evaluate(shipped, data, out=tmp_path / "out", **GROUPS)
    verdict = " ".join(result.summary["verdict"])
    assert "Discrimination was lost" in verdict and "shifted threshold" not in verdict


def test_an_older_model_has_its_figures_only_in_its_run_folder(study, tmp_path):
    model = load_model(study[1].model)
    older = type(model)(**vars(model) | {"development": {}})
    found = development_figures(older, study[1].model)
    assert found == model.development
    assert development_figures(older, tmp_path / "model") == {}


def test_adapting_brings_the_sensitivity_back_on_other_patients(adapted, shipped, tmp_path):
    data = second_hospital(tmp_path / "data", seed=8, prefix="r")
    before, after = (foldwise.predict(it, data, out=tmp_path / "p.csv").table for it in (shipped, adapted.folder))
    sick = after.id.str.startswith("sick")
    assert (before.predicted[sick] == "sick").mean() < 0.4
    assert (after.predicted[sick] == "sick").mean() > 0.8 and (after.predicted[~sick] == "sick").mean() < 0.2


def test_the_result_is_a_run_that_says_where_it_came_from(adapted, study):
    told, table = adapted.summary["adaptation"], adapted.predictions
    assert told["lineage"] == [{"from": model_key(study[1].model), "way": told["way"], "groups": 60}]
    assert list(adapted.excluded.id) == ["sick/x1_0.png"]
    by_fold = [roc_auc_score(it.label == "sick", it.score_sick) for _, it in table.groupby("fold")]
    assert told["changes"]["auc"]["after"]["value"] == pytest.approx(np.mean(by_fold))
    assert told["changes"]["sensitivity/sick"]["difference"]["low"] > 0
    stored = json.loads((adapted.model / "model.json").read_text())
    assert stored["development"]["auc"] == adapted.summary["metrics"]["auc"]


def test_a_sensitivity_and_a_prevalence_are_set_anew(adapted, tmp_path):
    data = second_hospital(tmp_path / "data", seed=9, prefix="s")
    again = foldwise.adapt(adapted.model, data, out=tmp_path / "out", sensitivity=0.9, prevalence=0.1, **GROUPS)
    assert again.summary["per_class"]["sick"]["sensitivity"]["value"] >= 0.9
    assert (again.summary["clinic"]["prevalence"], len(again.summary["adaptation"]["lineage"])) == (0.1, 2)


def test_too_few_patients_are_refused(shipped, tmp_path):
    with pytest.raises(FoldwiseError, match="12 new patients"):
        foldwise.adapt(shipped, second_hospital(tmp_path / "data", patients=12), out=tmp_path / "out", **GROUPS)


def test_an_earlier_model_is_adapted_and_still_warns_of_its_patients(tmp_path):
    data = second_hospital(tmp_path / "data", patients=24)
    result = foldwise.adapt(STORED / "format-1" / "run", data, out=tmp_path / "out", folds=2, **GROUPS)
    assert "Do not share" in " ".join(result.summary["verdict"])
    assert "Do not share" in foldwise.export(result.model, out=tmp_path / "model.onnx").warnings[0]


def test_an_earlier_model_of_cases_answers_as_before_once_it_is_stored_again(tmp_path):
    third = STORED / "format-3"
    save_model(load_model(third / "cases"), tmp_path / "again")
    with np.load(third / "inputs.npz") as stored:
        pictures, given = list(stored["pictures"]), {"masks": list(stored["masks"]), "labels": third / "table.csv"}
    now = foldwise.predict(tmp_path / "again", pictures, **given, out=tmp_path / "now.csv").table
    assert now.p_sick.to_numpy() == pytest.approx(pd.read_csv(third / "cases.csv").p_sick.to_numpy(), abs=1e-3)


def discs(folder, seed, contrast=70, count=24):
    random = np.random.default_rng(seed)
    for at in range(count):
        label, radius = (("small", 4), ("large", 7))[at % 2]
        inside = np.hypot(*(np.indices((32, 32)) - random.uniform(9, 23, (2, 1, 1)))) <= radius
        save(folder / "images" / label / f"{at}.png", 110 + contrast * inside + random.normal(0, 10, inside.shape))
        save(folder / "masks" / f"{at}.png", 255 * inside)
    return {"data": folder / "images", "masks": str(folder / "masks"), "group": "none", "pictures": False}


@pytest.mark.parametrize("asked", [{"target": "masks"}, {"learn_masks": True}])
def test_an_outliner_learns_that_discs_are_dark_here_and_never_from_a_tested_mask(asked, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setitem(BUDGETS, "fast", replace(BUDGETS["fast"], steps=40, width=32))
    first = foldwise.run(
        **discs(tmp_path / "first", 0), out=tmp_path / "run", effort="fast", folds=2, **asked, **PIXELS
    )
    tuned, outlined = {}, []

    def tuning(self, number, rows, own=OutlineAdapter._tuned):
        found = own(self, number, rows)
        tuned[id(found.passes[0].members[0])] = found, set(rows)
        return found

    def outlining(self, outliner, rows, own=OutlineTrainer.outline):
        outlined.extend(tuned[id(it)][1] & set(rows) for it in outliner.passes[0].members if id(it) in tuned)
        return own(self, outliner, rows)

    monkeypatch.setattr(OutlineAdapter, "_tuned", tuning)
    monkeypatch.setattr(OutlineTrainer, "outline", outlining)
    result = foldwise.adapt(first.model, **discs(tmp_path / "second", 1, -70), out=tmp_path / "adapted", folds=2)
    told = result.summary["adaptation"]
    way, dice = told["outliner"] or (told["way"], told["changes"]["dice"])
    assert way == "refitted" and dice["before"]["value"] < 0.2 and dice["after"]["value"] > 0.6
    assert outlined and not any(outlined)

    new = discs(tmp_path / "new", 2, -70, count=1)
    (source,) = read_dataset(new["data"], DataOptions(), labelled=False).sources
    found = load_model(result.model).outliner.outline(source).labels() > 0
    drawn = np.array(Image.open(tmp_path / "new" / "masks" / "0.png")) > 0
    assert 2 * (found & drawn).sum() / (found.sum() + drawn.sum()) > 0.6
    assert "need a drawn mask" not in " ".join(result.summary["verdict"])
