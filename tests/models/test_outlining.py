"""Outliners find planted shapes, and configure themselves from the training masks alone."""

import json
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from PIL import Image

from foldwise.data import read_dataset
from foldwise.data.masks.learnt import labels_of
from foldwise.data.scan import Header
from foldwise.embeddings.backbones import choose_backbone
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.evaluation.outlining import OutlineSettings, cross_outline
from foldwise.jobs.tensors import Stages
from foldwise.models.outlining.export import export_outliner
from foldwise.models.outlining.outliner import Outliner
from foldwise.models.outlining.plan import BUDGETS, MaskShape, plan_passes, whole_pass
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions
from foldwise.splitters.folds import Round

QUICK = OutlineSettings(share_of_steps=0.08)


def ball(shape, centre, radius):
    return sum((it - at) ** 2 for it, at in zip(np.indices(shape, sparse=True), centre, strict=True)) <= radius**2


def written(folder, pairs, backbone="pixels"):
    for at, pair in enumerate(pairs):
        for name, values in zip(("images", "masks"), pair, strict=True):
            (folder / name).mkdir(exist_ok=True)
            if values.ndim == 2:
                Image.fromarray(values).save(folder / name / f"{at:02}.png")
            else:
                nibabel.Nifti1Image(values, np.diag([1, 1, 2, 1])).to_filename(folder / name / f"{at:02}.nii")
    images = read_dataset(folder / "images", DataOptions(masks=str(folder / "masks")), labelled=False)
    return images, choose_backbone(images, FeatureOptions(backbone=backbone), ())[0]


def two_discs(count):
    """A bright one, and a dark one on the right. Every sixth picture has neither."""
    random = np.random.default_rng(0)
    for at in range(count):
        mask = sum(code * ball((32, 48), (random.uniform(9, 23), x), 7) for code, x in ((1, 12), (2, 35))) * (
            at % 6 > 0
        )
        yield (
            (np.array([120, 200, 40])[mask] + random.normal(0, 12, mask.shape)).clip(0).astype("u1"),
            mask.astype("u1"),
        )


def dice(found, drawn):
    return 2 * ((found == drawn) & (drawn > 0)).sum() / ((found > 0).sum() + (drawn > 0).sum())


def held_out(images, backbone, tested, settings=QUICK, stages=None):
    rows = np.arange(len(images))
    split = Round("0", rows[tested:], rows[:tested])
    return cross_outline(images, rows, [split], backbone, settings, stages or Stages())


def drawn(images, row):
    return labels_of(images.members(row)[0].region, images.layout.mask_schema)


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discs")
    images, backbone = written(folder, two_discs(30))
    return images, backbone, held_out(images, backbone, 6, stages=Stages(folder / "work")), folder


def test_two_structures_are_found_and_an_empty_picture_stays_empty(discs):
    images, _, found, _ = discs
    assert not found.outlines[0].labels().any()
    assert min(dice(found.outlines[it].labels(), drawn(images, it)) for it in range(1, 6)) > 0.9


def test_an_empty_outline_is_doubted_if_no_training_mask_was_empty(discs):
    images, backbone, found, _ = discs
    assert found.outlines[0].doubt < 0.2
    marked = images.take(np.flatnonzero([drawn(images, it).any() for it in range(len(images))]))
    # What a network that never saw an empty picture draws on one varies with the processor, so only its rule is taken.
    strict = replace(found.outliner, always_there=held_out(marked, backbone, 2).outliner.always_there)
    empty, full = strict.outline_each(images.sources[:2])
    assert (empty.doubt, empty.box) == (1, None)
    assert full.doubt < 0.2


def test_the_tested_masks_change_no_weight(discs):
    images, backbone, found, _ = discs
    swapped = tuple((replace(images.members(it)[0], region=images.members(it + 7)[0].region),) for it in range(6))
    other = held_out(replace(images, held=swapped + images.held[6:]), backbone, 6)
    np.testing.assert_equal(other.outliner.state(), found.outliner.state())


def test_a_finished_round_is_not_trained_again(discs, monkeypatch):
    images, backbone, found, folder = discs
    monkeypatch.delattr("foldwise.models.neural.outlining.train_decoder")
    assert held_out(images, backbone, 6, stages=Stages(folder / "work")).outlines == found.outlines


def test_it_is_stored_whole_and_copies_of_it_are_no_more_doubtful(discs):
    images, backbone, found, _ = discs
    settings, tensors = Outliner.together([found.outliner] * 2).state()
    again = Outliner.from_state(json.loads(json.dumps(settings)), tensors, backbone).outline(images.sources[1])
    assert again.digest() == found.outlines[1].digest()
    assert again.doubt == pytest.approx(found.outlines[1].doubt)


def test_noise_is_more_doubtful_and_a_volume_is_refused_alone(discs):
    images, _, found, _ = discs
    noise = np.random.default_rng(0).integers(0, 256, (2, 32, 48), np.uint8)
    others = [
        read_dataset(it, DataOptions(), labelled=False).sources[0] for it in (noise, np.stack([[*noise] * 8] * 2))
    ]
    usual, noisy, volume = found.outliner.outline_each([images.sources[1], *others])
    assert noisy.doubt > 2 * usual.doubt
    assert isinstance(volume, UnreadableSample)


def test_a_training_part_without_an_outline_is_refused(discs):
    images, backbone, _, _ = discs
    with pytest.raises(FoldwiseError, match="no outline to learn from"):
        held_out(images.take(np.array([1, 0, 6])), backbone, 1)


def test_a_small_organ_in_a_long_scan_gets_a_close_pass(tmp_path, monkeypatch):
    monkeypatch.setitem(BUDGETS, "normal", replace(BUDGETS["normal"], side=5, tokens=12_000))
    random, shape = np.random.default_rng(0), (96, 96, 64)
    masks = [ball(shape, random.uniform(0.2, 0.8, 3) * shape, random.uniform(5, 7)).astype("u1") for _ in range(8)]
    images, backbone = written(
        tmp_path, [((60 + 90 * it + random.normal(0, 12, shape)).astype("u1"), it) for it in masks]
    )
    found = held_out(images, backbone, 2, OutlineSettings(share_of_steps=0.16))
    assert [it.window for it in found.outliner.plan] == [1, 1 / 4]
    assert min(dice(found.outlines[it].labels(), drawn(images, it)) for it in range(2)) > 0.9
    assert export_outliner(found.outliner)[1] < 1e-4


def test_tiles_of_the_backbone_are_exported_as_they_are_run(tmp_path, monkeypatch):
    monkeypatch.setitem(BUDGETS, "normal", replace(BUDGETS["normal"], side=4, copies=1))
    lines = [(np.indices((64, 64)).sum(axis=0) % 16 == it).astype("u1") for it in range(4)]
    images, backbone = written(tmp_path, [(50 + 150 * it, it) for it in lines], None)
    found = held_out(images, backbone, 1, OutlineSettings(share_of_steps=0.01))
    assert found.outliner.plan[0].tiles == 2
    assert export_outliner(found.outliner)[1] < 1e-3


@pytest.mark.parametrize(
    ("mask", "tiles", "windows"),
    [
        (ball((640, 640), (300, 300), 150), 1, [1]),
        (ball((640, 640), (300, 300), 12), 1, [1, 1 / 8]),
        (ball((640, 640), (300, 300), 2), 3, [1, 1 / 8]),
        (np.indices((640, 640))[0] % 40 < 3, 4, [1]),
    ],
)
def test_the_plan_follows_the_structure(mask, tiles, windows):
    headers, budget = [Header("image", mask.shape, 1, "PNG")] * 20, BUDGETS["normal"]
    whole = whole_pass(headers, budget)
    plan = plan_passes(whole, headers, [MaskShape.of(mask.astype("u1"), headers[0], whole, 1)], budget)
    assert (plan[0].tiles, [it.window for it in plan]) == (tiles, windows)


def test_the_first_pass_does_not_step_over_a_structure_of_few_slices():
    mask, budget = np.zeros((300, 64, 64), "u1"), BUDGETS["normal"]
    mask[100:106, 20:30, 20:30] = 1
    headers = [Header("volume", mask.shape, 1, "NIfTI", spacing=(2, 1, 1))] * 200
    whole = whole_pass(headers, budget)
    first = plan_passes(whole, headers, [MaskShape.of(mask, headers[0], whole, 1)], budget)[0]
    assert np.diff(whole.slices(300)).max() > 6 >= 2 * np.diff(first.slices(300)).max()
