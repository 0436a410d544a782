"""The pictures behind the score."""

import numpy as np
import pandas as pd

from foldwise.report.account import Account, Tested
from foldwise.report.blocks import Block, Card, Gallery, Section, Text

MISTAKES_SHOWN = 16


def mistakes_section(account: Account, tested: Tested) -> Section:
    predictions, classes = tested.predictions, account.classes
    wrong = np.flatnonzero((predictions.predicted != predictions.labels) & tested.counted)
    wrong = wrong[np.argsort(predictions.probabilities[wrong, predictions.labels[wrong]], kind="stable")]
    # The worst of each class in turn, so that the commonest class does not fill the gallery.
    turn = pd.Series(wrong).groupby(predictions.labels[wrong]).cumcount().to_numpy()
    cards = [
        Card(
            [account.embedding.glances[tested.rows[at]].thumbnail],
            f"{classes[predictions.labels[at]]}, called {classes[predictions.predicted[at]]} "
            f"({predictions.probabilities[at, predictions.predicted[at]]:.0%})",
            [account.dataset.ids[tested.rows[at]]],
        )
        for at in wrong[np.argsort(turn, kind="stable")[:MISTAKES_SHOWN]]
    ]
    blocks: list[Block] = [
        Text(f"Called wrongly: {len(wrong):,} of {tested.counted.sum():,}. predictions.csv lists every answer."),
        Gallery("The worst mistakes of each class", cards),
        Gallery("What the model looks at: orange marks the evidence for the class named", account.heat_maps),
    ]
    return Section("Mistakes and evidence", blocks)
