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

SHOWN = 4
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
        rows = tested.rows[right[firsts][: max(1, SHOWN // len(showcase))]]
        cards += [_card(model, dataset, row, leads, caption, output, sign) for row in rows]
    return tuple(filter(None, cards))


def typical_cards(model: Model, dataset: Dataset, tested: Predictions, leads: Leads | None) -> dict[int, Card]:
    """By their place in `tested`: the median right answer of two labels, and the median mistake of two."""
    target, errors = model.target, model.target.errors(tested) * tested.counts
    rights = [own for *_, it in target.showcase(tested) if len(own := it[tested.counts[it]])]
    strata = target.strata(tested.truth)[0]
    wrongs = [np.flatnonzero((strata == it) & (errors > 0)) for it in np.unique(strata[errors > 0])]
    wrongs = [it[np.argsort(errors[it], kind="stable")] for it in sorted(wrongs, key=lambda it: -len(it))[:2]]
    cards = {}
    for at in (int(it[len(it) // 2]) for it in (*rights[:1], *rights[1:][-1:], *wrongs)):
        one = tested.take(np.array([at]))
        caption = tr("{label}, called {answer}", label=target.say(one.truth)[0], answer=target.say(one.predicted)[0])
        for output, sign in list(target.evidence(one)[0].items())[:1]:
            cards[at] = _card(model, dataset, int(one.rows[0]), leads, caption, output, sign)
    return {at: it for at, it in cards.items() if it}


def _card(
    model: Model, dataset: Dataset, row: int, leads: Leads | None, caption: str, output: int, sign: float
) -> Card | None:
    if not (shown := to_explain(model, dataset, row, leads)):
        return None
    pixels, heat = shown[0].evidence(shown[1].source, {output: sign})
    if shows_what_adds(shown[0].predictor.blend):
        caption = tr("{answer}; here orange marks what adds to the measurement", answer=caption)
    return Card([jpeg(it) for it in overlay(pixels, heat[output], HEIGHT)], caption, [shown[1].name])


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
