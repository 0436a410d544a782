import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from workbench import PIXELS, texture

import foldwise
from foldwise.checks.duplicates import find_duplicates, merge_units
from foldwise.checks.duplicates.chains import apart, stars
from foldwise.data import read_dataset
from foldwise.embeddings.backbones import choose_backbone
from foldwise.embeddings.extraction import extract
from foldwise.models.fingerprints import Fingerprints
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions
from foldwise.stats.neighbours import nearest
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
    dataset = read_dataset([np.asarray(it) for it in pictures], DataOptions(), labelled=False)
    return extract(dataset, choose_backbone(dataset, FeatureOptions(**PIXELS), ())[0]).embedding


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
    assert list(found) == [0, *range(21, 33)]
    assert [found[row] for row in (0, 21, 22, 23, 24)] == ["exact"] + ["near"] * 4


def test_blank_pictures_do_not_tie_patients_together(strangers):
    blank = Image.new("RGB", (128, 128))
    found = find_duplicates(embed([*strangers[:10], strangers[3], blank, blank]), None)
    assert list(zip(found.a[found.confident], found.b[found.confident], found.kind, strict=False)) == [(3, 10, "exact")]
    assert (found.copies & found.differing(list("aaaaaaaaaabaa"))).sum() == 1


def test_weak_links_gather_round_one_sample_and_never_chain():
    rows = np.arange(100)
    assert list(stars(rows, rows[:8], rows[1:9])) == [True, True, False] * 2 + [True, True]
    assert stars(rows, np.zeros(20, dtype=int), rows[1:21]).sum() == 5
    assert not stars(rows // 20, rows[:1], rows[99:]).any()


def test_an_unnamed_sample_is_no_bridge_between_two_patients():
    rows = np.arange(3)
    assert list(apart(rows, rows != 1, rows[:2], rows[1:])) == [True, False]


def test_the_approximate_search_finds_planted_twins(monkeypatch):
    random = np.random.default_rng(0)
    points = random.normal(size=(1500, 32))
    points = unit_length(np.vstack([points, points + 0.1 * random.normal(size=points.shape)])).astype(np.float32)
    monkeypatch.setattr("foldwise.stats.neighbours.EXHAUSTIVE_UP_TO", 100)
    monkeypatch.setattr("foldwise.stats.neighbours.CELL_SIZE", 100)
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


def grey(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def clips(scenes, frames, noise, step=0, contrast=25):
    """Each scene is filmed through a window that moves `step` pixels a frame."""
    random = np.random.default_rng(0)
    for _ in range(scenes):
        scene = 120 + contrast * texture(random, 64 + step * frames)[..., 0]
        for frame in range(frames):
            yield grey(scene[:64, step * frame : step * frame + 64] + random.normal(0, noise, (64, 64)))


@pytest.mark.parametrize(
    ("scenes", "frames", "filming"),
    [
        (6, 30, {"noise": 2}),
        (1, 300, {"noise": 2}),
        (2, 5, {"noise": 2}),
        (2, 60, {"noise": 2, "step": 2}),  # the last frame has nothing in common with the first
        (5, 30, {"noise": 6, "contrast": 8}),
    ],
)
def test_each_clip_is_one_unit(scenes, frames, filming):
    found = find_duplicates(embed(clips(scenes, frames, **filming)), None)
    assert list(merge_units(scenes * frames, None, found)) == list(np.arange(scenes).repeat(frames))
    assert found.held_back == 0


def test_one_clip_is_found_among_strangers(strangers):
    pictures = [*(it.convert("L").resize((64, 64)) for it in strangers), *clips(1, 40, noise=6, contrast=8)]
    assert list(merge_units(100, None, find_duplicates(embed(pictures), None))) == [*range(60), *[60] * 40]


def test_patients_registered_to_one_atlas_are_not_one_scene():
    random = np.random.default_rng(0)
    atlas = 120 + 25 * texture(random, 64)[..., 0]
    found = find_duplicates(embed(grey(atlas + 11 * texture(random, 64)[..., 0]) for _ in range(60)), None)
    assert len(found) > 0
    assert not found.confident.any()


def on_one_scanner(patients, frames):
    """Faint tissue of each patient's own, inside a bright fan and beside lettering that all share."""
    random, (y, x) = np.random.default_rng(0), np.indices((96, 96))
    fan = (np.abs(np.arctan2(x - 48, y + 10)) < 0.45) & (np.abs(np.hypot(x - 48, y + 10) - 60) < 38)
    lettering = 220 * np.kron(random.random((32, 32)) < 0.3, np.ones((3, 3))) * (np.abs(x - 48) > 30)
    for _ in range(patients):
        tissue = 70 + 4 * texture(random, 96)[..., 0]
        for _ in range(frames):
            yield grey(np.where(fan, tissue + random.normal(0, 1.5, fan.shape), lettering))


@pytest.mark.parametrize(("patients", "frames"), [(60, 1), (15, 5)])
def test_a_scanners_fan_and_lettering_join_no_strangers(patients, frames):
    found = find_duplicates(embed(on_one_scanner(patients, frames)), None)
    assert list(merge_units(patients * frames, None, found)) == list(np.arange(patients).repeat(frames))


def test_only_copies_join_named_patients(strangers):
    twin = Image.fromarray(grey(np.asarray(strangers[20])[:, ::-1] + 13 * texture(np.random.default_rng(1), 128)))
    embedding, names = with_copies([*strangers[:30], twin]), [f"P{row}" for row in range(43)]
    assert merge_units(43, names, find_duplicates(embedding, names))[30] == 20
    units = merge_units(43, names, find_duplicates(embedding, names, np.ones(43, dtype=bool)))
    assert list(units) == [*range(31), *range(12)]


def test_end_slices_and_title_pages_join_no_patients(strangers):
    random, distance = np.random.default_rng(0), np.hypot(*(np.indices((128, 128)) - 64))
    title = np.zeros((128, 128), dtype=np.uint8)
    title[60:66, 20:100:3] = 255
    pictures = []
    for own in strangers[:20]:
        ends = (grey(150 * (distance < random.normal(it, 1)) + random.normal(4, 2, title.shape)) for it in (16, 30))
        pictures += [title, own.convert("L"), *ends]
    groups = [str(row // 4) for row in range(80)]
    assert len(set(merge_units(80, groups, find_duplicates(embed(pictures), groups)))) == 20


def test_small_tumours_cut_out_on_black_stay_apart(real_data):
    tumours = [Image.open(it) for it in sorted((real_data / "head-neck/images").iterdir())[:80]]
    units = merge_units(92, None, find_duplicates(with_copies(tumours), None))
    assert len(set(units[:80])) >= 79
    assert (units[80:] == units[:12]).sum() >= 11


def test_handwritten_digits_that_share_an_outline_are_not_one_scene():
    digits = np.pad(np.kron(load_digits().images[:300] * 15, np.ones((2, 2))), ((0, 0), (6, 6), (6, 6)))
    assert not find_duplicates(embed(grey(digits)), None).confident.any()


def test_fingerprints_know_one_more_frame_of_a_training_clip():
    embedding = embed(clips(4, 30, noise=2))
    found = Fingerprints.of(embedding.take(np.arange(85))).find_copies(embedding.take(np.arange(85, 120)))
    assert found == [(row, "near") for row in range(5)]


def test_very_alike_pictures_are_joined_with_no_advice_on_labels(strangers, tmp_path):
    twin = grey(np.asarray(strangers[0])[:, ::-1] + 11 * texture(np.random.default_rng(1), 128))
    pictures = [*(np.asarray(it) for it in strangers[:30]), twin]
    result = foldwise.audit(pictures, labels=[0, 1] * 15 + [1], out=tmp_path, pictures=False, **PIXELS)
    assert list(result.duplicates["kind"]) == ["alike"]
    assert result.summary["units"] == 30
    assert "copies" not in str(result).lower()


def test_a_patients_other_knee_is_never_a_copy(real_data):
    table = pd.read_csv(real_data / "knee/labels.csv").sort_values(["patient", "side"])[:200]
    embedding = embed(Image.open(real_data / "knee/images" / it) for it in table["file"])
    found = find_duplicates(embedding, None)
    assert found.confident.any()
    assert not found.copies.any()
    others = Fingerprints.of(embedding.take(np.arange(0, 200, 2))).find_copies(embedding.take(np.arange(1, 200, 2)))
    assert {kind for _, kind in others} <= {"alike"}


@pytest.mark.parametrize(("name", "trained"), [("head-neck", 40), ("head-neck", 190), ("chest", 150)])
def test_fingerprints_of_a_small_training_set_keep_strangers_in_the_test(real_data, name, trained):
    files = sorted((real_data / name / "images").iterdir())
    one_each = list({it.stem.split("_")[0]: it for it in files}.values())[:400]
    embedding = embed(Image.open(it).convert("L") for it in one_each)
    rows = np.arange(len(one_each))
    found = Fingerprints.of(embedding.take(rows[:trained])).find_copies(embedding.take(rows[trained:]))
    assert len(found) <= len(rows[trained:]) / 200
