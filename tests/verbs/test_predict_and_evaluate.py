import json
import shutil

import numpy as np
import pandas as pd
import pytest
from data.writers import dicom
from PIL import Image
from workbench import save, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.jobs.formats import FORMAT


@pytest.fixture
def outside(tmp_path):
    write_patients(tmp_path / "outside", patients=20, each=2, seed=5, prefix="q")
    return tmp_path / "outside"


def test_new_patients_are_classified_from_the_model_folder_alone(study, outside, tmp_path):
    shutil.copytree(study[1].model, tmp_path / "shipped")
    table = foldwise.predict(tmp_path / "shipped", outside, out=tmp_path / "p.csv").table
    assert list(table) == ["id", "predicted", "p_healthy", "p_sick", "candidates", "rarity", "unfamiliar"]
    assert (table.predicted == table.id.str.split("/").str[0]).mean() > 0.8
    np.testing.assert_allclose(table.p_healthy + table.p_sick, 1)


def test_a_result_does_not_depend_on_the_other_files(study, outside, tmp_path):
    together = foldwise.predict(study[1].folder, outside, out=tmp_path / "all.csv").table.set_index("id")
    alone = foldwise.predict(study[1].folder, outside / "sick" / "q001_0.png", out=tmp_path / "one.csv").table
    for column in ("p_sick", "rarity"):
        assert alone[column][0] == pytest.approx(together[column]["sick/q001_0.png"], rel=1e-4)


def test_another_kind_of_picture_is_unfamiliar(study, tmp_path):
    save(tmp_path / "stripes.png", np.tile([0, 0, 0, 0, 255, 255, 255, 255], (48, 6)))
    assert foldwise.predict(study[1].folder, tmp_path / "stripes.png", out=tmp_path / "p.csv").table.unfamiliar[0]


def test_a_broken_file_is_listed_beside_the_predictions(study, outside, tmp_path):
    broken = outside / "sick" / "q001_0.png"
    broken.write_bytes(broken.read_bytes()[:300])
    assert foldwise.predict(study[1].folder, outside, out=tmp_path / "p.csv").samples == 39
    assert list(pd.read_csv(tmp_path / "p-excluded.csv").id) == ["sick/q001_0.png"]


def test_predict_does_not_replace_a_file_that_is_not_its_own(study, outside, tmp_path):
    (tmp_path / "labels.csv").write_text("file,label\n")
    with pytest.raises(FoldwiseError, match="--overwrite"):
        foldwise.predict(study[1].folder, outside, out=tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == "file,label\n"


def test_explain_writes_a_heat_map_for_each_row(study, outside, tmp_path):
    table = foldwise.predict(study[1].folder, outside / "sick", out=tmp_path / "p.csv", explain=True).table
    marked = np.mean([np.asarray(Image.open(tmp_path / path))[:, 256:] for path in table.heat_map], axis=0)
    orange = marked[..., 0] - marked[..., 2]
    assert orange[85:170, 85:150].mean() > 2 * orange.mean()  # where the sign was planted


def test_evaluate_keeps_copies_and_training_patients_out_of_the_score(study, outside, tmp_path):
    data, run = study
    shutil.copy(data / "sick" / "p001_0.png", outside / "sick" / "x1_0.png")
    Image.open(data / "sick" / "p003_0.png").save(outside / "sick" / "x2_0.jpg", quality=90)
    shutil.move(outside / "sick" / "q001_0.png", outside / "sick" / "p005_7.png")
    result = foldwise.evaluate(run.folder, outside, out=tmp_path / "out", group_pattern=r"^[a-z]\d+")
    assert dict(result.excluded.to_numpy()) == {
        "sick/x1_0.png": "exact copy of a training sample",
        "sick/x2_0.jpg": "near copy of a training sample",
        "sick/p005_7.png": "its group was in the training data",
    }
    table = result.predictions
    assert result.samples == len(table) == 39
    assert result.metrics["accuracy"].value == pytest.approx((table.label == table.predicted).mean())
    assert result.summary["with_crossing"]["samples"] == 42

    told = foldwise.evaluate(
        run.folder, outside, out=tmp_path / "told", group_pattern=r"^[a-z]\d+", other_patients=True
    )
    assert told.samples == 40


def test_evaluate_lists_the_copies_that_it_joins_and_counts_them_alike_everywhere(study, tmp_path):
    table = write_patients(new := tmp_path / "new", patients=12, each=1, seed=5, prefix="q")
    for name in table.file:  # unlike the training pictures, so that the verdict tells of drift
        save(new / name, np.asarray(Image.open(new / name)) * [2.0, 0.2, 1.0])
    shutil.copy(study[0] / "healthy/p000_0.png", new / "healthy/a1_0.png")
    for number in (1, 3):
        shutil.copy(new / f"sick/q00{number}_0.png", new / f"sick/x{number}_0.png")
    result = foldwise.evaluate(study[1].folder, new, out=tmp_path / "out", group_pattern=r"^[a-z]\d+")
    joined = result.duplicates.query("kind != 'possible'")
    assert dict(zip(joined.id_a, joined.id_b, strict=True)) == {
        f"sick/q00{it}_0.png": f"sick/x{it}_0.png" for it in "13"
    }
    assert result.summary["units"] == result.predictions.unit.nunique() == 12
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "joined the 14 groups into 12 units" in report and "joined the 14 patients into 12 independent" in report
    assert "drifted" in str(result)
    assert "Label first" not in str(result)


@pytest.mark.parametrize("stored_hashes", [True, False])
@pytest.mark.parametrize("spelling", ["p{:03}", "P-{}", "{:05}", "Patient {}"])
def test_training_patients_are_known_however_they_are_spelt(study, tmp_path, spelling, stored_hashes):
    run = shutil.copytree(study[1].folder, tmp_path / "run")
    if not stored_hashes:  # as in formats 1 and 2
        (run / "patients.json").unlink()
    images = np.random.default_rng(0).integers(0, 255, (12, 48, 48, 3), dtype=np.uint8)
    given = {"labels": ["healthy", "sick"] * 6, "out": tmp_path / "out"}
    with pytest.raises(FoldwiseError, match=r"nothing is left.*--other-patients"):
        foldwise.evaluate(run, images, group=[spelling.format(it) for it in range(12)], **given)
    result = foldwise.evaluate(run, images, group=[spelling.format(it) for it in range(37, 49)], **given)
    assert list(result.excluded.id) == ["array#0", "array#1", "array#2"]


def test_a_training_patient_is_known_by_file_name_alone(study, tmp_path):
    write_patients(tmp_path / "new", patients=10, each=1, seed=7, prefix="q")
    (tmp_path / "new/sick/q001_0.png").rename(tmp_path / "new/sick/P5_9.png")
    result = foldwise.evaluate(study[1].folder, tmp_path / "new", out=tmp_path / "out")
    assert list(result.excluded.id) == ["sick/P5_9.png"]


def test_dicom_patients_are_compared_and_their_ids_are_in_no_file(tmp_path):
    random = np.random.default_rng(0)
    for folder, patients, name in (("old", range(24), "SECRET-{:04}"), ("new", range(21, 33), "secret{}")):
        for at in patients:
            values = random.integers(0, 1000, (32, 32)).astype(np.int16)
            dicom(
                tmp_path / folder / "ab"[at % 2] / f"{at}.dcm",
                values,
                PatientID=name.format(at),
                StudyInstanceUID=f"1.{len(name)}.{at}",
            )
    run = foldwise.run(tmp_path / "old", out=tmp_path / "out/run", backbone="pixels", pictures=False)
    result = foldwise.evaluate(run.folder, tmp_path / "new", out=tmp_path / "out/test", pictures=False)
    assert set(result.excluded.id) == {"b/21.dcm", "a/22.dcm", "b/23.dcm"}
    written = {path: path.read_bytes().lower() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert not any(b"secret" in content for content in written.values())
    a_hash = json.loads((run.folder / "patients.json").read_text())["hashes"][0].encode()
    assert [path.name for path, content in written.items() if a_hash in content] == ["patients.json"]


def test_evaluating_on_the_training_data_is_refused(study, tmp_path):
    with pytest.raises(FoldwiseError, match="nothing is left to test on"):
        foldwise.evaluate(study[1].folder, study[0], out=tmp_path / "out")


def test_with_one_class_the_auc_is_said_to_be_unmeasurable(study, outside, tmp_path):
    shutil.rmtree(outside / "healthy")
    (outside / "sick").rename(outside / "Sick")
    result = foldwise.evaluate(study[1].folder, outside, out=tmp_path / "out")
    assert result.metrics["auc"].value is None
    assert result.metrics["accuracy"].value > 0.7
    assert "AUC not measurable" in str(result)


def test_a_newer_format_and_a_damaged_model_are_refused(study, outside, tmp_path):
    model = shutil.copytree(study[1].model, tmp_path / "model")
    (model / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(FoldwiseError, match="damaged"):
        foldwise.predict(model, outside, out=tmp_path / "p.csv")
    (model / "model.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(FoldwiseError, match="Upgrade foldwise"):
        foldwise.predict(model, outside, out=tmp_path / "p.csv")
