"""The methods describe the heads that the kept model holds, and no others."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from foldwise.cases.pooling import Pool
from foldwise.cases.reader import CLINICAL, MEASURES, CaseReader
from foldwise.data.layout import PLAIN
from foldwise.embeddings.backbones import ENCODERS
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, LAYOUT, MAIN
from foldwise.models.blend import Blend
from foldwise.models.contract import TrainingPart
from foldwise.models.folder import load_model
from foldwise.models.heads import HEADS
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.table import TableLearner
from foldwise.report.sections.methods_model import INPUTS, blend_sentences
from foldwise.targets import Classes

STORED = Path(__file__).parents[1] / "stored"
BACKBONE = {"sha256": "0", "second": None}


def fitted(learner, rule=lambda it: it[:, 0]):
    block, rows = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32), np.arange(200)
    return learner.fit(block, TrainingPart("0", rows, (rule(block) > 0).astype(int), rows, Classes(("a", "b")))).head


def described(folder):
    model = load_model(STORED / folder)
    return " ".join(blend_sentences(model.predictor.blend, model.reader, model.backbone.config.to_json()))


@pytest.mark.parametrize("kind", HEADS)
def test_every_kind_of_head_has_words_of_its_own(kind):
    module = import_module(HEADS[kind], "foldwise.models.heads")
    (head,) = (it for name, it in vars(module).items() if name.endswith("Head") and it.__module__ == module.__name__)
    assert "describe" in vars(head)


def test_every_block_has_a_name_for_readers():
    assert set(INPUTS) >= {*(it.name for it in ENCODERS), CLOSER, CLOSER_LAYOUT, MEASURES, CLINICAL}


@pytest.mark.parametrize(
    ("folder", "said", "unsaid"),
    [
        ("format-1/dinov2", ["The model was RBF kernel ridge regression on the pooled features."], ["weighted sum"]),
        (
            "format-2/high",
            ["attention-pooling", "radial profiles", "frozen vit_small_patch16"],
            ["window", "quadratic"],
        ),
        ("format-3/values", ["2 components", "learnt spatial weights"], ["window", "density"]),
        ("format-3/ruler", ["enlarged window", "local density", "to the power of 1"], ["attention"]),
        (
            "format-3/cases",
            ["(front, side)", "pixel values of the region", "interactions", "lacked a view or region"],
            ["pooled features of the region"],
        ),
    ],
)
def test_a_stored_model_is_described_as_it_is(folder, said, unsaid):
    text = described(folder)
    assert [it for it in said if it not in text] + [it for it in unsaid if it in text] == []


def test_a_head_that_the_blend_dropped_is_not_described():
    pools = Pool("each tile", "tile", MAIN, (2,), "each"), Pool("tile: layout", "tile", LAYOUT, (2,))
    blend = Blend({MAIN: fitted(RidgeLearner())}, {MAIN: 1.0})
    assert list(blend_sentences(blend, CaseReader(PLAIN, pools), BACKBONE)) == [
        "The model was ridge regression on the pooled features, with quadratic terms in the leading principal "
        "components."
    ]


def test_the_head_for_columns_owns_up_to_its_clipping_weighting_and_random_features():
    said = fitted(TableLearner(), lambda it: it[:, 0] * it[:, 1]).describe("age")
    assert all(it in said for it in ("clipped at 4 SD", "weighted by their correlation", "random Fourier features"))
