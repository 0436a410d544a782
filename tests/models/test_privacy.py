"""What is meant to be shared holds nothing of any one patient."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from safetensors.numpy import load_file
from sklearn.decomposition import PCA
from workbench import PIXELS, save, texture, write_patients

import foldwise
from foldwise.models.contract import TrainingPart
from foldwise.models.heads.fallback import FallbackLearner
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.table import TableLearner
from foldwise.models.predictor import TOO_FEW_TO_SHARE, train_predictor
from foldwise.stats.aggregates import microaggregates, shared_directions
from foldwise.stats.density import Density
from foldwise.targets import Classes
from foldwise.targets.policy import Policy

PATIENTS, ODD_AGE = 83, 103.625


def part_of(labels, units):
    return TrainingPart("0", np.arange(len(labels)), labels, units, Classes(tuple("abc"[: labels.max() + 1])))


def test_no_array_of_a_model_or_its_export_is_a_patients_row(tmp_path):
    random, sick = np.random.default_rng(0), np.arange(PATIENTS) % 2
    pictures = np.array([128 + 20 * texture(random, 24, 0.5) + 8 * it for it in sick])
    pictures[0] = 128 + 50 * texture(random, 24, 0.5)  # unlike all the others
    table = pd.DataFrame({"file": [f"{it}.png" for it in range(PATIENTS)], "label": np.where(sick, "sick", "well")})
    table = table.assign(
        age=[ODD_AGE, *random.integers(30, 70, PATIENTS - 1)], sign=["zebra", *random.choice(["no", "yes"], 82)]
    )
    for file, picture in zip(table.file, pictures, strict=True):
        save(tmp_path / "data" / file, picture)
    run = foldwise.run(
        tmp_path / "data",
        labels=table,
        label="label",
        clinical="age,sign",
        group="none",
        out=tmp_path / "run",
        folds=2,
        **PIXELS,
    )
    exported = foldwise.export(run.folder, out=tmp_path / "model.onnx")
    assert exported.warnings == ()
    for text in (it.read_bytes() for it in (*run.model.iterdir(), exported.path)):
        assert b"zebra" not in text
        assert str(ODD_AGE).encode() not in text

    in_graph = map(onnx.numpy_helper.to_array, onnx.load(exported.path).graph.initializer)
    arrays = [*load_file(run.model / "model.safetensors").values(), *in_graph]
    assert not [it.shape for it in arrays if PATIENTS in it.shape]
    rows = (pictures - pictures.mean(axis=0)).reshape(PATIENTS, -1)
    # The weights of the pixels follow that of the constant.
    vectors = np.hstack(
        [
            it[start:][: rows.shape[1]].reshape(rows.shape[1], -1)
            for it in arrays
            for start in (0, 1)
            if it.ndim and len(it) >= start + rows.shape[1]
        ]
    )
    vectors = vectors[:, vectors.std(axis=0) > 0]
    assert vectors.shape[1] > 10
    assert np.abs(np.corrcoef(rows, vectors.T)[:PATIENTS, PATIENTS:]).max() < 0.6


def test_each_microaggregate_gives_no_patient_more_than_a_tenth():
    units = np.r_[np.zeros(100, int), np.arange(300) // 3]
    shares = microaggregates(np.eye(400, dtype=np.float32), units, 0) @ np.eye(100)[units]
    assert len(shares) > 3
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    assert shares.max() <= 0.1 + 1e-6


def test_an_outlier_gets_an_axis_of_plain_principal_components_but_not_of_the_shared_ones():
    rows = np.random.default_rng(0).normal(size=(200, 2000)).astype(np.float32)
    rows[0] *= 6
    odd = rows[0] / np.linalg.norm(rows[0])
    assert np.square(PCA(19).fit(rows).components_ @ odd).sum() > 0.95
    assert np.square(odd @ shared_directions(rows, np.arange(200), 19, 0)).sum() < 0.25


def test_a_cluster_or_a_class_of_three_patients_is_not_kept_in_the_density():
    features = np.random.default_rng(0).normal(size=(400, 30)).astype(np.float32)
    features[:60] += 6
    labels = np.r_[np.full(60, 2), np.arange(340) % 2]
    for units, kept in ((np.arange(400), 3), (np.r_[np.arange(60) % 3, 3 + np.arange(340)], 2)):
        density = Density.fit(features, labels, units, np.arange(400), 0)
        assert (density.class_weights.shape[1], len(density.mixture.weights)) == (kept, kept - 1)


def test_a_column_or_a_view_of_a_few_patients_leaves_no_trace():
    random, units = np.random.default_rng(0), np.arange(200) // 5
    part, few = part_of(units % 2, units), units < 9
    table = np.column_stack([few, np.where(few, random.normal(50, 5, 200), np.nan), units % 2]).astype(np.float32)
    ridge = TableLearner().fit(table, part).head.ridge
    assert (ridge.scaling.mean.tolist(), ridge.lines.any(axis=1).tolist()) == ([0, 0, 0.5], [False, False, True])
    block = random.normal(size=(200, 8)).astype(np.float32)
    block[~few, :4] = np.nan
    assert FallbackLearner(RidgeLearner(), RidgeLearner(), (4,)).fit(block, part) is None


@pytest.mark.parametrize(("patients", "warned"), [(9, True), (10, False)])
def test_a_label_of_fewer_than_ten_patients_is_warned_of(patients, warned):
    units = np.arange(200) // 4
    part, block = part_of((units < patients).astype(int), units), np.random.default_rng(0).normal(size=(200, 8))
    predictor = train_predictor({"backbone": RidgeLearner()}, {"backbone": block.astype(np.float32)}, part, Policy())
    assert (TOO_FEW_TO_SHARE in predictor.record.warnings) == warned


def test_advice_on_sharing_goes_to_the_owner_and_not_to_the_clinician(tmp_path):
    write_patients(data := tmp_path / "data", patients=12, each=1)
    run = foldwise.run(data, **PIXELS, folds=2, pictures=False, out=tmp_path / "run")
    foldwise.predict(run.folder, data / "sick", report=True, out=tmp_path / "new.csv")
    assert "before you share the model" in run.report.read_text(encoding="utf-8")
    assert "before you share the model" not in (tmp_path / "new-report.html").read_text(encoding="utf-8")


def test_away_from_its_run_folder_a_model_says_that_overlap_was_not_checked(study, tmp_path):
    data, run = study
    write_patients(tmp_path / "new", patients=10, each=1, seed=5, prefix="q")
    shutil.copy(data / "sick" / "p001_0.png", tmp_path / "new" / "sick" / "x.png")
    alone = shutil.copytree(run.model, tmp_path / "sent" / "model")
    result = foldwise.evaluate(alone, tmp_path / "new", out=tmp_path / "out", pictures=False)
    assert result.samples == 11
    assert "Overlap with the training data could not be checked" in str(result)
    assert "no copy" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_exporting_a_model_of_an_earlier_format_says_to_train_again(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "format-1" / "run"
    assert "Train the model again" in str(foldwise.export(stored, out=tmp_path / "model.onnx"))
