"""The quick model of the side checks."""

from types import SimpleNamespace

import numpy as np
import pytest

from foldwise.evaluation.auditing import SHARED_SAMPLES, on_one_kernel, quick_task, some_units
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.splitters.folds import Folds
from foldwise.targets import Classes


def test_one_kernel_scores_as_a_ridge_for_each_fold_does():
    truth, rows = np.arange(400) % 2, np.arange(400)
    features = np.random.default_rng(0).normal(0.3 * truth[:, None], 1, (400, 30)).astype(np.float32)
    dataset = SimpleNamespace(target=Classes(("a", "b")), truth=truth)
    embedded = SimpleNamespace(dataset=dataset, embedding=SimpleNamespace(features=features), units=rows)
    folds, tasks = Folds((rows // 80).astype(str), "given"), (quick_task(embedded, 0), on_one_kernel(embedded, rows))
    np.testing.assert_allclose(*(cross_validate(it, folds).predictions.probabilities for it in tasks), atol=0.06)


@pytest.mark.parametrize(("sizes", "drawn"), [([4] * 2500, 750), ([200] * 20, 20), ([3000] + [1] * 100, 101)])
def test_a_large_set_is_drawn_by_patient(sizes, drawn):
    units = np.repeat(np.arange(len(sizes)), sizes)
    some = some_units(units, 0)
    assert (len(some), len(np.unique(units[some]))) == (SHARED_SAMPLES, drawn)
