import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from workbench import PIXELS, texture

from foldwise.checks.duplicates import _within_bounds, find_duplicates, merge_units
from foldwise.checks.neighbours import nearest
from foldwise.checks.survey import survey
from foldwise.data import read_dataset
from foldwise.models.fingerprints import Fingerprints
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions
from foldwise.stats.projection import unit_length


def resaved(picture):
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=50)
    return Image.open(content)


EDITS = (
    resaved,
    lambda it: it.reduce(2),
    lambda it: it.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    lambda it: it.transpose(Image.Transpose.ROTATE_90),
    lambda it: it.rotate(12, Image.Resampling.BILINEAR),
    lambda it: it.crop(tuple(np.array([0.05, 0.05, 0.95, 0.95]) * np.tile(it.size, 2))),
)


def embed(pictures):
    arrays = [np.asarray(it) for it in pictures]
    return survey(read_dataset(arrays, DataOptions(labels=["a"] * len(arrays))), FeatureOptions(**PIXELS)).embedding


def with_copies(pictures):
    """Copy k, which follows the originals, is of picture k."""
    return embed([*pictures, *(edit(it) for edit, it in zip(EDITS * 2, pictures, strict=False))])


@pytest.fixture(scope="module")
def strangers():
    random = np.random.default_rng(0)
    return [Image.fromarray((120 + 25 * texture(random, 128)).clip(0, 255).astype(np.uint8)) for _ in range(60)]


def test_every_edited_copy_is_merged_and_nothing_else(strangers):
    units = merge_units(72, None, find_duplicates(with_copies(strangers), None))
    assert list(units[60:]) == list(units[:12])
    assert len(set(units)) == 60


def test_fingerprints_know_copies_and_no_strangers(strangers):
    embedding = with_copies(strangers)
    prints = Fingerprints.from_tensors(Fingerprints.of(embedding.take(np.arange(40))).tensors())
    found = dict(prints.find_copies(embedding.take(np.arange(39, 72))))
    assert found == {0: "exact"} | dict.fromkeys(range(21, 33), "near")


def test_blank_pictures_do_not_tie_patients_together(strangers):
    blank = Image.new("RGB", (128, 128))
    found = find_duplicates(embed([*strangers[:10], strangers[3], blank, blank]), None)
    assert list(zip(found.a[found.confident], found.b[found.confident], found.kind, strict=False)) == [(3, 10, "exact")]
    assert found.differing(list("aaaaaaaaaabaa")).sum() == 1


def test_a_chain_of_look_alikes_cannot_swallow_the_data():
    joined = _within_bounds(np.arange(100), np.arange(99), np.arange(1, 100))
    assert list(np.flatnonzero(~joined)) == [24, 49, 74]


def test_the_approximate_search_finds_planted_twins(monkeypatch):
    random = np.random.default_rng(0)
    points = random.normal(size=(1500, 32))
    points = unit_length(np.vstack([points, points + 0.1 * random.normal(size=points.shape)])).astype(np.float32)
    monkeypatch.setattr("foldwise.checks.neighbours.EXHAUSTIVE_UP_TO", 100)
    monkeypatch.setattr("foldwise.checks.neighbours.CELL_SIZE", 100)
    assert (nearest(points, 3).rows[:, 0] == (np.arange(3000) + 1500) % 3000).mean() > 0.99


def test_the_two_known_pairs_of_ham10000(real_data):
    known = ["ISIC_0024366", "ISIC_0029861", "ISIC_0024777", "ISIC_0029938"]
    others = pd.read_csv(real_data / "ham10000" / "metadata.csv").drop_duplicates("lesion_id")["image_id"][:100]
    found = find_duplicates(
        embed(Image.open(real_data / f"ham10000/images/{it}.jpg") for it in [*known, *others]), None
    )
    assert set(zip(found.a[found.confident], found.b[found.confident], strict=True)) == {(0, 1), (2, 3)}


def test_look_alike_cells_stay_apart_while_their_copies_merge(real_data):
    cells = [Image.open(it) for it in sorted((real_data / "malaria/cells/Uninfected").iterdir())[:200]]
    units = merge_units(212, None, find_duplicates(with_copies(cells), None))
    assert len(set(units[:200])) == 200
    assert (units[200:] == units[:12]).sum() >= 11
