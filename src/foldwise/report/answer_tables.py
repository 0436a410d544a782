"""The tables that `predict` shares with the reports. Nothing here may load a chart library, so that it starts fast."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.data.dataset import Dataset


def excluded_table(dataset: Dataset) -> pd.DataFrame:
    return pd.DataFrame([(it.id, it.reason) for it in dataset.excluded], columns=["id", "reason"])


def answer_columns(
    classes: tuple[str, ...], predicted: Ints, probabilities: Floats, candidates: Flags
) -> dict[str, Any]:
    names = np.array(classes, dtype=object)
    return {
        "predicted": names[predicted],
        **{f"p_{name}": probabilities[:, code] for code, name in enumerate(classes)},
        "candidates": ["|".join(names[row]) for row in candidates],
    }
