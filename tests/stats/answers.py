"""Predictions of classes, made by hand."""

import numpy as np

from foldwise.targets import Classes
from foldwise.targets.predictions import Predictions

TWO = Classes(("a", "b"))


def answered(labels, probabilities, units=None, scores=None, **known):
    scores, units = probabilities if scores is None else scores, np.arange(len(labels)) if units is None else units
    return Predictions(scores, scores.argmax(axis=1), probabilities, probabilities > 0, scores).tested(
        labels, units, **known
    )


def measured(predictions, target=TWO):
    return {name: it[0] for name, it in target.measure(predictions, np.ones((1, len(predictions)))).items()}
