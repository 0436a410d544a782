"""Lesion-like pictures, with the faults of real data planted in them."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageChops, ImageOps
from scipy.ndimage import gaussian_filter

from foldwise.arrays import Floats, Pixels
from foldwise.jobs.files import atomic, write_csv
from foldwise.targets import TARGETS, USUAL

SIDE = 128
COPIES = 8
WRONG_LABELS = 8


@dataclass(frozen=True)
class Planted:
    copies: list[tuple[str, str]]
    wrong_labels: list[str]


class Shot(NamedTuple):
    picture: Image.Image
    mask: Image.Image


def write_synthetic(folder: Path, kind: str = USUAL, patients: int = 160, seed: int = 0) -> Planted:
    """Write images/, labels.csv and perhaps masks/. Each patient has one lesion, photographed one to four times."""
    random, demo = np.random.default_rng(seed), TARGETS[kind].demo
    rows: list[dict[str, str]] = []

    def add(shot: Shot, label: dict[str, str], patient: int, quality: int = 92) -> str:
        name = f"synthetic_{len(rows):04d}.jpg"
        with atomic(folder / "images" / name) as scratch:
            shot.picture.save(scratch, quality=quality)
        if TARGETS[kind].is_drawn:
            with atomic((folder / "masks" / name).with_suffix(".png")) as scratch:
                shot.mask.save(scratch)
        rows.append({"file": name, **label, "patient": f"patient_{patient:03d}"})
        return name

    wrong = []
    originals: list[tuple[str, Shot, dict[str, str]]] = []
    for patient in range(patients):
        mislabelled, meant = demo.has_wrong_labels and patient < WRONG_LABELS, demo.signs(patient, random)
        # The labels overlap, as real ones do; the wrong ones go on clear cases, where they are wrong beyond doubt.
        seen = meant.round() if mislabelled else np.clip(meant + random.normal(0, demo.blur), 0, 1)
        ragged, mottled = 1 - seen if mislabelled else meant
        scene, label = _lesion(random, *seen), demo.cells(ragged, mottled, random)
        for _ in range(1 if mislabelled else random.integers(1, 5)):
            shot = _photograph(random, *scene)
            name = add(shot._replace(mask=_spoilt(shot.mask, patient)) if mislabelled else shot, label, patient)
        if mislabelled:
            wrong.append(name)
        elif len(originals) < COPIES:
            originals.append((name, shot, label))

    copies = []
    for number, (name, shot, label) in enumerate(originals):
        # Filed under a new patient: some as they were, some mirrored and saved again.
        altered = Shot(*map(ImageOps.mirror, shot)), label, patients + number, 75
        copies.append((name, add(*altered) if number % 2 else add(shot, label, patients + number)))
    write_csv(folder / "labels.csv", pd.DataFrame(rows))
    return Planted(copies, wrong)


def _lesion(random: np.random.Generator, ragged: float, mottled: float) -> tuple[Pixels, Pixels]:
    """A patch of skin, and its mask."""
    side = SIDE * 2

    def noise(blur: float) -> Floats:
        field = gaussian_filter(random.normal(size=(side, side)), blur)
        return field / field.std()

    down, across = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    radius = np.hypot(down * random.uniform(0.85, 1.15), across) / random.uniform(0.26, 0.42)
    inside = 1 / (1 + np.exp((radius - 1 + (0.03 + 0.17 * ragged) * noise(9)) / 0.06))[..., None]
    skin = np.array([228, 184, 165]) * random.uniform(0.8, 1.06) + random.normal(0, 5, 3) + 4 * noise(14)[..., None]
    pigment = np.array([128, 82, 58]) * random.uniform(0.7, 1.2) + random.normal(0, 6, 3)
    mottle = (3 + 24 * mottled) * noise(5)[..., None] * np.array([1.0, 0.7, 0.4]) + 6 * noise(1.5)[..., None]
    scene = skin * (1 - inside) + (pigment + mottle) * inside + 3 * noise(1)[..., None]
    return np.clip(scene, 0, 255).astype(np.uint8), (255 * inside[..., 0]).astype(np.uint8)


def _photograph(random: np.random.Generator, scene: Pixels, mask: Pixels) -> Shot:
    angle = random.uniform(0, 360)
    turned = (Image.fromarray(it).rotate(angle, Image.Resampling.BILINEAR) for it in (scene, mask))
    (left, top), half = SIDE + random.uniform(-10, 10, 2), SIDE * random.uniform(0.5, 0.62)
    box = left - half, top - half, left + half, top + half
    view, inside = (np.asarray(it.resize((SIDE, SIDE), box=box)) for it in turned)
    lit = view * random.uniform(0.92, 1.06) + random.normal(0, 2, view.shape)
    return Shot(*(Image.fromarray(it.astype(np.uint8)) for it in (np.clip(lit, 0, 255), 255 * (inside > 127))))


def _spoilt(mask: Image.Image, patient: int) -> Image.Image:
    """Shifted, or left empty."""
    return ImageChops.offset(mask, SIDE // 4, SIDE // 8) if patient % 2 else Image.new("L", mask.size)
