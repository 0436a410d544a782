"""The pictures behind the score."""

import numpy as np
import pandas as pd

from foldwise.display.blocks import Block, Card, Gallery, Section, Text
from foldwise.report.result import RunResult
from foldwise.targets.predictions import Predictions
from foldwise.words import tr

MISTAKES_SHOWN = 16


def mistakes_section(result: RunResult, tested: Predictions) -> Section:
    target, tested = result.dataset.target, tested.counted
    errors = target.errors(tested)
    wrong = np.argsort(-errors, kind="stable")[: np.count_nonzero(errors)]
    # The worst of each label in turn, so that the commonest does not fill the gallery.
    turn = pd.Series(wrong).groupby(target.strata(tested.truth)[0][wrong]).cumcount().to_numpy()
    worst = tested.take(wrong[np.argsort(turn, kind="stable")[:MISTAKES_SHOWN]])
    cards = [
        Card(
            [result.embedding.previews[row].thumbnail],
            tr("{label}, called {answer}", label=label, answer=answer),
            [result.dataset.ids[row]],
        )
        for row, label, answer in zip(worst.rows, target.say(worst.truth), target.say(worst.predicted), strict=True)
    ]
    blocks: list[Block] = [
        Text(
            tr(
                "{what}: {count:,} of {total:,}. predictions.csv lists every answer.",
                what=target.mistake,
                count=len(wrong),
                total=len(tested),
            )
        ),
        Gallery(tr("The worst mistakes of each {noun}", noun=target.noun), cards),
        Gallery(
            tr("What the model looks at: orange marks the evidence for the answer named"),
            [*result.heat_maps, *result.examples.values()],
        ),
    ]
    return Section(tr("Mistakes and evidence"), blocks)
