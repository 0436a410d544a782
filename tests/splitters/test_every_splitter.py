"""What every splitter must do."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

from foldwise.errors import FoldwiseError
from foldwise.splitters import SPLITTERS

every = pytest.mark.parametrize("splitter", SPLITTERS.values(), ids=SPLITTERS)
STRATIFYING = {name: it for name, it in SPLITTERS.items() if it.stratifies}
stratifying = pytest.mark.parametrize("splitter", STRATIFYING.values(), ids=STRATIFYING)
pytestmark = pytest.mark.filterwarnings("error")


def patients(count=90, seed=0):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), random.integers(1, 4, count))
    y = (groups % 3 == 0).astype(int)
    return random.normal(size=(len(y), 6)) + 1.5 * y[:, None], y, groups


# Each group is the list of its samples' classes.
tiny_sets = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=6), min_size=3, max_size=7)


def unpack(members):
    y = np.concatenate(members)
    groups = np.repeat(np.arange(len(members)), [len(it) for it in members])
    return np.random.default_rng(0).normal(size=(len(y), 3)), y, groups


@every
@given(members=tiny_sets, folds=st.integers(2, 3), seed=st.integers(0, 9))
def test_folds_are_a_partition_of_whole_groups(splitter, members, folds, seed):
    X, y, groups = unpack(members)
    splits = list(splitter(folds, random_state=seed).split(X, y, groups))
    assert len(splits) == folds
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    for train, test in splits:
        assert len(test) > 0
        assert len(train) + len(test) == len(y)
        assert not set(groups[train]) & set(groups[test])


@stratifying
@settings(max_examples=15)
@given(members=tiny_sets, folds=st.integers(2, 3))
def test_classes_reach_as_many_folds_as_any_split_could(splitter, members, folds):
    X, y, groups = unpack(members)
    best = max(
        len({(fold, label) for fold, labels in zip(assignment, members, strict=True) for label in labels})
        for assignment in product(range(folds), repeat=len(members))
    )
    assert len(set(zip(splitter(folds).assign(X, y, groups), y, strict=True))) == best


@every
@pytest.mark.parametrize("grouped", [True, False])
def test_the_order_of_rows_changes_nothing(splitter, grouped):
    X, y, groups = patients(40)
    names = np.array([f"patient {it}" for it in groups]) if grouped else None
    order = np.random.default_rng(1).permutation(len(y))
    shuffled = splitter().assign(X[order], y[order], names[order] if grouped else None)
    assert (splitter().assign(X, y, names)[order] == shuffled).all()


@every
def test_seeds_give_different_folds(splitter):
    data = patients(40)
    assert len({tuple(splitter(random_state=seed).assign(*data)) for seed in range(3)}) > 1


@every
@pytest.mark.parametrize("ratios", [(1, 1, 1, 1, 1), (8, 1, 1), (3, 1)])
def test_parts_have_the_sizes_asked_for(splitter, ratios):
    X, y, groups = patients()
    parts = splitter().assign(X, y, groups, ratios=ratios)
    assert np.bincount(parts) == pytest.approx(np.array(ratios) / sum(ratios) * len(y), abs=4)
    assert pd.Series(parts).groupby(groups).nunique().max() == 1


@stratifying
def test_class_counts_are_even(splitter):
    X, y, groups = patients()
    assert np.ptp(pd.crosstab(splitter().assign(X, y, groups), y).to_numpy(), axis=0).max() <= 4


@stratifying
@pytest.mark.parametrize("seed", range(3))
def test_a_scarce_class_goes_to_training_and_then_to_the_test(splitter, seed):
    X, y, groups = patients(40, seed)
    y[groups == 0], y[np.isin(groups, (1, 2))], y[np.isin(groups, (4, 5, 7))] = 2, 3, 4
    parts = splitter().assign(X, y, groups, ratios=(6, 3, 1))
    assert [set(parts[y == label]) for label in (2, 3, 4)] == [{0}, {0, 2}, {0, 1, 2}]


@every
def test_one_patient_with_half_the_data_leaves_the_rest_shared_out(splitter):
    X, y, groups = patients(60)
    groups[: len(y) // 2] = 0
    sizes = np.bincount(splitter().assign(X, y, groups), minlength=5)
    assert sizes.min() >= 8


@every
def test_it_works_in_scikit_learn(splitter):
    X, y, groups = patients(40)
    assert cross_val_score(LogisticRegression(), X, y, groups=groups, cv=splitter(3)).mean() > 0.85
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(LogisticRegression(), {"C": [1e-9, 1]}, cv=splitter(3)).fit(X, y, groups=groups)
    assert search.best_params_ == {"C": 1}


@every
@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_array, np.ndarray.tolist, lambda X: X.reshape(-1, 2, 3)])
def test_any_form_of_matrix_gives_the_same_folds(splitter, form):
    X, y, _ = patients(15)
    groups = np.arange(len(y))
    labels = pd.Series(np.array(["benign", "malignant"])[y], index=groups[::-1])
    assert (splitter().assign(form(X), labels, groups.tolist()) == splitter().assign(X, y, groups)).all()


@every
@pytest.mark.parametrize("value", [0.0, np.nan])
def test_features_that_say_nothing_still_give_folds(splitter, value):
    X, y, groups = patients(15)
    assert set(splitter().assign(np.full_like(X, value), y, groups)) == set(range(5))


@every
def test_impossible_requests_name_the_remedy(splitter):
    X, y, groups = patients(4)
    with pytest.raises(FoldwiseError, match=r"4 groups cannot fill 5 folds.*--folds 4"):
        splitter().assign(X, y, groups)
    with pytest.raises(FoldwiseError, match="one group"):
        splitter().assign(X, y, groups * 0)
    with pytest.raises(FoldwiseError, match="2 or more"):
        splitter(1).assign(X, y, groups)
    with pytest.raises(FoldwiseError, match="positive numbers"):
        splitter().assign(X, y, groups, ratios=(1, 0))
    with pytest.raises(FoldwiseError, match="groups is missing"):
        splitter(2).assign(X, y, np.where(groups == 0, np.nan, groups))


@stratifying
def test_stratifying_needs_classes(splitter):
    X, _, groups = patients(10)
    with pytest.raises(FoldwiseError, match="no y"):
        splitter().assign(X, None, groups)
    with pytest.raises(FoldwiseError, match="Bin it"):
        splitter().assign(X, X[:, 0], groups)
