"""`foldwise audit` on pictures with planted faults."""

import numpy as np
import pandas as pd
import pytest
from stats.answers import TWO, answered
from workbench import PIXELS, save, texture, write_patients

import foldwise

WRONG, DARK, BLANK = "healthy/p000_0.png", "healthy/dark.png", "sick/blank.png"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    table, random = write_patients(folder, patients=60, each=2, sign=60), np.random.default_rng(0)
    save(folder / DARK, 12 + 4 * texture(random))
    save(folder / BLANK, np.full((48, 48, 3), 200))
    (folder / "sick/copy.png").write_bytes((folder / "healthy/p002_0.png").read_bytes())
    added = [(DARK, "healthy", "q1"), (BLANK, "sick", "q2"), ("sick/copy.png", "sick", "q3")]
    table = pd.concat([table, pd.DataFrame(added, columns=table.columns)], ignore_index=True)
    table.loc[table["file"] == WRONG, "label"] = "sick"
    table["clinic"] = np.where((table["label"] == "sick") ^ (table.index % 16 < 2), "north", "south")
    table["weekday"] = random.choice(["Mon", "Tue", "Wed"], len(table))
    table["outcome"] = table["label"].map({"sick": "bad", "healthy": "good"})
    return folder, table


def audit(data, out, table):
    return foldwise.audit(data[0], labels=table, label="label", group="patient", out=out, **PIXELS)


def test_each_planted_fault_is_found(data, tmp_path):
    result = audit(data, tmp_path, data[1])
    found = result.audit.set_index("id")
    assert set(found.index[found["doubtful"]]) - {DARK, BLANK} == {WRONG, "sick/copy.png"}
    assert found.loc[WRONG, "suggested"] == "healthy"
    assert found["exposure"][found["exposure"] != ""].to_dict() == {DARK: "too dark", BLANK: "blank"}
    assert [it["name"] for it in result.summary["audit"]["shortcuts"]] == ['the column "clinic"']
    assert "Copies of one picture have different labels (1 pair)" in str(result)


def test_shuffled_labels_show_no_shortcut(data, tmp_path):
    table = data[1]
    one_each = table.groupby("patient")["label"].first()
    shuffled = pd.Series(np.random.default_rng(0).permutation(one_each), one_each.index)
    assert audit(data, tmp_path, table.assign(label=table["patient"].map(shuffled))).summary["audit"]["shortcuts"] == []


def test_a_model_at_chance_doubts_no_label(tmp_path):
    table = write_patients(tmp_path / "noise", patients=60, each=1, sign=0)
    result = audit([tmp_path / "noise"], tmp_path / "out", table)
    assert result.summary["audit"]["doubtful_labels"] is None
    assert result.audit["label_doubt"].isna().all()
    assert "does not clearly beat chance" in " ".join(result.summary["verdict"] + result.summary["details"])


def test_a_check_that_could_not_run_never_reads_as_clean(data, tmp_path):
    result = audit(data, tmp_path, data[1][2:10])
    assert result.summary["audit"]["shortcuts"] is None
    assert result.summary["audit"]["doubtful_labels"] is None
    assert "The check for shortcuts could not run" in str(result)
    assert result.audit["label_doubt"].isna().all()


def test_the_size_of_a_picture_is_a_shortcut(tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(80) % 2
    pictures = [
        random.integers(256, size=(side, side), dtype=np.uint8) for side in 30 + 12 * labels + np.arange(80) % 15
    ]
    found = foldwise.audit(pictures, labels=labels, out=tmp_path, **PIXELS).summary["audit"]["shortcuts"]
    assert [it["name"] for it in found] == ["image size"]


def test_a_rare_class_is_not_doubted_for_being_rare():
    labels = np.repeat([0, 1], [95, 5])
    probabilities = np.tile([0.95, 0.05], (100, 1))
    probabilities[-1] = 0.999, 0.001
    doubts = TWO.doubts(answered(labels, probabilities, scores=np.log(probabilities)))
    assert list(np.flatnonzero(doubts.doubtful)) == [99]


def test_a_dark_crop_of_lung_is_not_badly_exposed(tmp_path):
    volumes = np.random.default_rng(0).normal(-100, 200, (12, 8, 16, 16)).astype(np.int16)
    volumes[0], volumes[1] = -1000, volumes[1] // 8 - 900
    result = foldwise.audit(volumes, labels=np.arange(12) % 2, window=(-1000, 400), out=tmp_path, **PIXELS)
    assert list(result.audit["exposure"]) == ["blank"] + [""] * 11
