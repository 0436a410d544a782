"""Heat maps, drawn over their samples, for the report and for `predict --explain`."""

import io
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from foldwise.arrays import Floats, Pixels
from foldwise.data.dataset import Dataset
from foldwise.display.blocks import Card
from foldwise.jobs.files import atomic
from foldwise.models.attribution import shows_what_adds
from foldwise.models.model import Model
from foldwise.names import safe_names, stem
from foldwise.report.case_answers import Leads, to_explain
from foldwise.targets.predictions import Predictions
from foldwise.words import tr

ORANGE = np.array([255, 140, 0])
MOST_PLANES = 3

SHOWN = 8
MOST_CAPTIONS = 16
HEIGHT = 384
TOO_SMALL, ENLARGED = 128, 256  # in a file, a picture keeps its own height unless it is too small to be seen
LONGEST_NAME, LONGEST_FINDING = 100, 40  # bytes


def overlay(pixels: Pixels, heat: Floats, height: int) -> tuple[Image.Image, Image.Image]:
    """The sample, and its evidence in orange on grey. A volume is shown by its three most telling planes."""
    if pixels.ndim == 5:
        hottest = np.unravel_index(heat[0].argmax(), heat.shape[1:])
        planes = [(pixels[0].take(at, axis), heat[0].take(at, axis)) for axis, at in enumerate(hottest)]
    else:
        telling = np.sort(np.argsort(-heat.max(axis=(1, 2)))[:MOST_PLANES])
        planes = [(pixels[view], heat[view]) for view in telling]
    peak = max(float(heat.max()), 1e-12)
    plain, marked = [], []
    for plane, evidence in planes:
        size = (max(1, round(height * plane.shape[1] / plane.shape[0])), height)
        picture = Image.fromarray(plane[..., 0] if plane.shape[-1] == 1 else plane).resize(size).convert("RGB")
        smooth = Image.fromarray(evidence.astype(np.float32) / np.float32(peak)).resize(size)
        strength = 0.85 * np.clip(np.asarray(smooth), 0, 1)[..., None]
        grey = 0.7 * np.asarray(picture.convert("L"))[..., None]
        plain.append(np.asarray(picture))
        marked.append((grey * (1 - strength) + ORANGE * strength).astype(np.uint8))
    return Image.fromarray(np.hstack(plain)), Image.fromarray(np.hstack(marked))


def jpeg(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=85)
    return content.getvalue()


def heat_map_cards(model: Model, dataset: Dataset, tested: Predictions, leads: Leads | None = None) -> tuple[Card, ...]:
    """The surest right answers of each label, from different units."""
    showcase, cards = model.target.showcase(tested)[:MOST_CAPTIONS], []
    for caption, output, sign, right in showcase:
        firsts = np.sort(np.unique(tested.units[right], return_index=True)[1])
        for row in tested.rows[right[firsts][: max(1, SHOWN // len(showcase))]]:
            if shown := to_explain(model, dataset, row, leads):
                pixels, heat = shown[0].evidence(shown[1].source, {output: sign})
                pictures = overlay(pixels, heat[output], HEIGHT)
                adds = shows_what_adds(shown[0].predictor.blend)
                title = (
                    tr("{answer}; here orange marks what adds to the measurement", answer=caption) if adds else caption
                )
                cards.append(Card([jpeg(it) for it in pictures], title, [shown[1].name]))
    return tuple(cards)


def write_heat_maps(
    model: Model, dataset: Dataset, rows: list[int], answers: Predictions, folder: Path, leads: Leads | None = None
) -> list[dict[str, str]]:
    """For each row, the columns that name its files."""
    written, stems, findings = [], _stems(dataset.ids), safe_names(model.target.outputs, LONGEST_FINDING)
    for row, evidence in zip(rows, model.target.evidence(answers), strict=True):
        if not (shown := to_explain(model, dataset, row, leads)):
            written.append({"heat_map": ""})
            continue
        pixels, heat = shown[0].evidence(shown[1].source, evidence)
        height, names = pixels.shape[-3], {"heat_map_of": shown[1].name} if leads else {}
        for output in evidence:
            column, name = "heat_map", f"{stems[row]}.png"
            if len(evidence) > 1:
                # No safe name holds an @, so two pairs never give one file.
                column, name = f"heat_map_{model.target.outputs[output]}", f"{stems[row]}@{findings[output]}.png"
            pictures = overlay(pixels, heat[output], ENLARGED if height < TOO_SMALL else height)
            with atomic(folder / name) as scratch:
                Image.fromarray(np.hstack([np.asarray(it) for it in pictures])).save(scratch)
            names[column] = f"{folder.name}/{name}"
        written.append(names)
    return written


@lru_cache(1)  # `predict` comes back for each batch
def _stems(ids: tuple[str, ...]) -> list[str]:
    return safe_names(map(stem, ids), LONGEST_NAME)
