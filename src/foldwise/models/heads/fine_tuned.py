"""A fine-tuned network as one more head. It is kept as an ONNX graph, so that predicting needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.occlusion import as_heat, covered_pixels
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.models.heads.network import GraphHead
from foldwise.words import tr


class TunedHead(GraphHead):
    def describe(self, inputs: str) -> str:
        return tr(
            "an ImageNet ResNet-18, fine-tuned on {inputs} with flips, shifts and changes of brightness", inputs=inputs
        )

    def drops(self, look: Look, block: str) -> Floats:
        (picture,) = look.whole(block)
        return as_heat((self.scores(picture[None, None]) - self.scores(covered_pixels(picture)[:, None]))[np.newaxis])


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> TunedHead:
    return TunedHead(settings, tensors)


@dataclass(frozen=True)
class TunedLearner:
    seed: int = 0
    device: str = "auto"
    checkpoints: Path | None = None

    @property
    def can_use_gpu(self) -> bool:
        return self.device != "cpu"

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        from foldwise.models.neural.fine_tuning import fine_tune  # torch takes seconds to load

        return fine_tune(block, part, self)
