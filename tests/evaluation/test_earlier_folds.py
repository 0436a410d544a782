import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from workbench import PIXELS

import foldwise
from foldwise.evaluation.earlier_folds import Places, match_ids, reuse_folds


@given(st.integers(0, 1000))
def test_no_patient_of_either_run_crosses_folds(seed):
    random = np.random.default_rng(seed)
    before = np.arange(150) // 2
    folds, now = (before % 5).astype(str), np.arange(200)
    now[random.choice(200, 30)] = random.choice(200, 30)
    reused = reuse_folds(Places(np.arange(150), folds, before), random.integers(2, size=200), now)
    assert pd.Series(reused.names).groupby(now).nunique().max() == 1
    assert pd.Series(reused.names[:150]).groupby(before).nunique().max() == 1
    moved = (reused.names[:150] != folds).sum()
    assert moved < 50
    assert f"{moved} samples changed fold" in reused.notes[0]


def test_ids_match_across_formats_and_class_folders_but_never_by_guessing():
    assert match_ids(["a/1.png", "b/2.nii.gz", "c/3.png"], ["b/2.nrrd", "x/1.jpg"]).tolist() == [1, 0, -1]
    assert match_ids(["a/1.png", "b/1.png"], ["c/1.png", "b/1.png"]).tolist() == [-1, 1]


def test_another_seed_and_other_labels_get_the_same_folds(study, tmp_path):
    data, first = study
    labels = first.folds[["id", "label"]].assign(label=lambda it: np.roll(it.label, 9))
    asked = {"labels": labels, "group_pattern": r"^p\d+", "seed": 5, "folds_from": first.folder, **PIXELS}
    again = foldwise.split(data, out=tmp_path / "again", **asked)
    assert again.folds.set_index("id").fold.to_dict() == first.folds.set_index("id").fold.to_dict()
    with pytest.raises(foldwise.FoldwiseError, match="only 0 of these 8 samples"):
        foldwise.split(np.zeros((8, 9, 9)), labels=[0, 1] * 4, folds_from=first.folder, out=tmp_path / "other")
