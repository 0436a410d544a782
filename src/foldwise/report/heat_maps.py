"""Heat maps for the report, and for `predict --explain`."""

from pathlib import Path

import numpy as np
from PIL import Image

from foldwise.data.dataset import Dataset
from foldwise.jobs.files import atomic
from foldwise.models.model import Model
from foldwise.report.blocks import Card
from foldwise.report.case_answers import Leads, to_explain
from foldwise.report.overlay import jpeg, overlay
from foldwise.targets.predictions import Predictions

SHOWN = 8
MOST_CAPTIONS = 16
HEIGHT, FILE_HEIGHT = 128, 256


def heat_map_cards(model: Model, dataset: Dataset, tested: Predictions, leads: Leads | None = None) -> tuple[Card, ...]:
    """The surest right answers of each label, from different units."""
    showcase, cards = model.target.showcase(tested)[:MOST_CAPTIONS], []
    for caption, output, sign, right in showcase:
        firsts = np.sort(np.unique(tested.units[right], return_index=True)[1])
        for row in tested.rows[right[firsts][: max(1, SHOWN // len(showcase))]]:
            if shown := to_explain(model, dataset, row, leads):
                pixels, drops = shown[0].explain(shown[1].source)
                pictures = overlay(pixels, sign * drops[..., output], HEIGHT)
                cards.append(Card([jpeg(it) for it in pictures], caption, [shown[1].name]))
    return tuple(cards)


def write_heat_maps(
    model: Model, dataset: Dataset, rows: list[int], answers: Predictions, folder: Path, leads: Leads | None = None
) -> list[dict[str, str]]:
    """For each row, the columns that name its files."""
    written = []
    for row, evidence in zip(rows, model.target.evidence(answers), strict=True):
        if not (shown := to_explain(model, dataset, row, leads)):
            written.append({"heat_map": ""})
            continue
        (pixels, drops), names = shown[0].explain(shown[1].source), {"heat_map_of": shown[1].name} if leads else {}
        for output, sign in evidence.items():
            # Numbered, not named after the id, which is the user's text and no safe path.
            column, name = "heat_map", f"{row + 1:06d}.png"
            if len(evidence) > 1:
                column, name = f"heat_map_{model.target.outputs[output]}", f"{row + 1:06d}-{output + 1}.png"
            pictures = overlay(pixels, sign * drops[..., output], FILE_HEIGHT)
            with atomic(folder / name) as scratch:
                Image.fromarray(np.hstack([np.asarray(it) for it in pictures])).save(scratch)
            names[column] = f"{folder.name}/{name}"
        written.append(names)
    return written
