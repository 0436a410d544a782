import numpy as np
import pytest

from foldwise.models.contract import TrainingPart
from foldwise.models.neural.attention import fit_attention
from foldwise.targets import Findings


@pytest.mark.filterwarnings("error::UserWarning:sklearn")
def test_a_finding_too_rare_for_every_inner_fold_raises_no_warning():
    rows = np.arange(24)
    part = TrainingPart("0", rows, 1.0 * np.c_[rows % 2, rows < 2], rows, Findings(("common", "rare")))
    fit = fit_attention(np.random.default_rng(0).normal(size=(24, 1, 2, 2, 4)).astype(np.float16), part, 0)
    assert np.isfinite(fit.held_out).all()
