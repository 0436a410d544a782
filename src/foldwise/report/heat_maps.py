"""Heat maps for the report."""

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.models.model import Model
from foldwise.report.account import Tested
from foldwise.report.blocks import Card
from foldwise.report.overlay import jpeg, overlay

SHOWN = 8
HEIGHT = 128


def heat_map_cards(model: Model, dataset: Dataset, tested: Tested) -> tuple[Card, ...]:
    """The surest right answers of each class, from different units."""
    predictions, cards = tested.predictions, []
    for code, name in enumerate(model.classes[:SHOWN]):
        right = np.flatnonzero((predictions.labels == code) & (predictions.predicted == code))
        right = right[np.argsort(-predictions.scores[right, code], kind="stable")]
        firsts = np.sort(np.unique(predictions.units[right], return_index=True)[1])
        for row in tested.rows[right[firsts][: max(1, SHOWN // len(model.classes))]]:
            pixels, heat = model.explain(dataset.sources[row], code)
            cards.append(Card([jpeg(it) for it in overlay(pixels, heat, HEIGHT)], name, [dataset.ids[row]]))
    return tuple(cards)
