"""What is kept of each outline as numbers.

`predicted` and `truth` hold each structure's size. `probabilities` holds the Dice that the model expects of its own
outline, and `margins` how far that is above the point where it is flagged. Once tested, `scores` holds the
`MEASURES` of each structure in turn.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Nodes
from foldwise.stats.metrics import mean_of_defined
from foldwise.stats.segmentation import Agreement
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions

MEASURES = (*Agreement._fields, "dice_guessing")
FLAGGED_BELOW = 0.8  # of the expected Dice, which runs higher than the true one


@dataclass(frozen=True)
class OutlineRule:
    flagged_below: float = FLAGGED_BELOW
    policy: ClassVar = Policy()

    def answer(self, scores: Floats) -> Predictions:
        """`scores` holds the sizes, and then the expected Dice."""
        sizes, expected = scores[:, :-1], scores[:, -1:]
        return Predictions(scores, sizes, expected, scores[:, :0], expected - self.flagged_below)

    def tested(self, scores: Floats, measures: Floats) -> Predictions:
        """`measures` is (samples, structures, `MEASURES`)."""
        return replace(self.answer(scores), scores=measures.reshape(len(scores), -1))

    def outputs(self, answers: Predictions) -> dict[str, Array]:
        return {}

    def add_to_graph(self, graph: Nodes, scores: str) -> dict[str, str]:
        return {}

    def to_json(self) -> dict[str, Any]:
        return {"flagged_below": self.flagged_below}


def each(tested: Predictions, measure: str) -> Floats:
    """(samples, structures)."""
    return tested.scores[:, MEASURES.index(measure) :: len(MEASURES)]


def per_image(tested: Predictions, measure: str) -> Floats:
    """The mean over the structures that either mask has. NaN if both are empty."""
    return mean_of_defined(list(each(tested, measure).T))


def quality(tested: Predictions) -> Floats:
    """Each image's Dice, where being rightly empty is perfect."""
    return np.nan_to_num(per_image(tested, "dice"), nan=1)


def flagged(answers: Predictions) -> Flags:
    return answers.margins[:, 0] < 0


def doubtful_from(shortfalls: Floats) -> float:
    """Of the Dice from the expected one. Where nearly all outlines are as good as expected, less will do."""
    usual, high = np.quantile(shortfalls, [0.5, 0.8])
    return float(usual + np.clip(8 * (high - usual), 0.1, 0.3))
