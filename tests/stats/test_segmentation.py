import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from foldwise.stats.segmentation import agreement


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("spacing", [(1, 1), (0.4, 0.9), (1, 1, 1), (5.0, 0.7, 0.8)])
def test_the_metrics_are_monais(spacing):
    import torch
    from monai import metrics

    for seed in range(4):
        first, second = gaussian_filter(
            np.random.default_rng(seed).normal(size=(2, *(12, 40, 50)[-len(spacing) :])), (0, *[2.5] * len(spacing))
        )
        drawn, predicted = first > first.std(), first + 0.5 * second > first.std()
        ours, pair = (
            agreement(drawn, predicted, spacing, 1.5),
            [torch.tensor(it)[None, None] for it in (predicted, drawn)],
        )
        given = {"include_background": True, "spacing": list(spacing)}
        assert ours.dice == pytest.approx(metrics.compute_dice(*pair).item(), abs=1e-6)
        assert ours.surface_dice == pytest.approx(metrics.compute_surface_dice(*pair, [1.5], **given).item(), abs=1e-6)
        theirs = metrics.compute_hausdorff_distance(*pair, percentile=95, **given).item()
        assert ours.hd95 == pytest.approx(theirs, abs=1e-4)


def test_an_empty_mask_scores_the_worst_or_not_at_all():
    empty, marked = np.zeros((2, 30, 40), bool)
    marked[5:10, 5:10] = True
    assert agreement(marked, empty, (2, 2), 2) == (0, 0, 100, 1, 0, 0, 100)
    assert agreement(empty, marked, (2, 2), 2) == (0, 0, 100, 0, 0, 1, 100)
    neither = agreement(empty, empty, (2, 2), 2)
    assert np.isnan(neither[:3]).all()
    assert neither[3:6] == (0, 0, 0)


def test_lesions_are_matched_one_to_one():
    drawn, predicted = np.zeros((2, 60, 60), bool)
    drawn[0:10, 0:10] = drawn[0:10, 12:22] = predicted[0:10, 0:22] = True  # two under one outline
    drawn[20:30, 0:10] = predicted[29:39, 9:19] = True  # only touched
    drawn[50, 50] = predicted[55, 55] = True  # specks
    assert agreement(drawn, predicted, (1, 1), 2)[3:6] == (3, 1, 1)
