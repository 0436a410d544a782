"""The tables that `predict` shares with the reports. Nothing here may load a chart library, so that it starts fast."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Array
from foldwise.data.dataset import Dataset
from foldwise.models.predictor import Predictor
from foldwise.targets.predictions import Predictions


def excluded_table(dataset: Dataset) -> pd.DataFrame:
    return pd.DataFrame([(it.id, it.reason) for it in dataset.excluded], columns=["id", "reason"])


def answers_table(predictor: Predictor, ids: list[str], answers: Predictions) -> pd.DataFrame:
    """For new samples, with the probabilities of the clinic that the user named, if any."""
    stated = predictor.rule.outputs(answers).get("probabilities", answers.probabilities)
    columns = predictor.target.columns(replace(answers, probabilities=stated))
    return pd.DataFrame({"id": ids, **columns, "rarity": answers.rarity, "unfamiliar": answers.unfamiliar})


def predictions_table(dataset: Dataset, tested: Predictions, folds: Array | str, **first: Any) -> pd.DataFrame:
    """For tested samples. `first` are columns to put before the rest."""
    target = dataset.target
    columns = {
        **first,
        "id": np.array(dataset.ids, dtype=object)[tested.rows],
        "label": target.spell(tested.truth),
        "fold": folds,
        **target.columns(tested),
        **target.score_columns(tested),
        "unit": tested.units,
    }
    columns |= {"rarity": tested.rarity, "unfamiliar": tested.unfamiliar} if len(tested.rarity) else {}
    return pd.DataFrame(columns | ({"crosses_split": tested.crossing} if first or tested.crossing.any() else {}))
