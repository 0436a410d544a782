"""The pretrained backbone. These tests download DINOv2-S and ResNet-18 once."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from workbench import command, save, texture

import foldwise
from foldwise import FoldwiseError
from foldwise.data import read_dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.synthetic import write_synthetic
from foldwise.embeddings.backbones import choose_backbone, reopen_backbone
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.config import SECOND_BACKBONE
from foldwise.embeddings.occlusion import windows
from foldwise.embeddings.pooling import Tap, compute, pool, pool_covered
from foldwise.embeddings.weights import find_weights
from foldwise.models.folder import load_model
from foldwise.options.common import DEFAULT_BACKBONE, FeatureOptions
from foldwise.options.data import DataOptions


def backbone(size=(84, 112), **settings):
    config = replace(find_weights(DEFAULT_BACKBONE).config("int8"), **settings)
    return reopen_backbone(config, Preprocessing("image", size, 3), None, "cpu")


@pytest.fixture(scope="module")
def pictures():
    random = np.random.default_rng(0)
    fields = [128 + 50 * texture(random, 112, blur)[:84] for blur in (1, 4, 9)]
    return np.clip(fields, 0, 255).astype(np.uint8)[:, None]


def test_covering_windows_at_once_equals_covering_each():
    places, token = np.random.default_rng(0).normal(size=(1, 35, 6)), np.ones((1, 1, 6))
    covers = [0, *windows(5, 7).reshape(-1, 35, 1)]
    each = [pool(compute, [Tap(places + it * (np.median(places, 1) - places), (5, 7), token)] * 3) for it in covers]
    np.testing.assert_allclose(pool_covered([Tap(places, (5, 7), token)] * 3), np.hstack(each), atol=1e-5)


@pytest.fixture
def three_are_many(monkeypatch):
    monkeypatch.setattr("foldwise.embeddings.backbones.MANY_PICTURES", 3)


def pin_for(data, **options):
    return choose_backbone(read_dataset(data, DataOptions(), labelled=False), FeatureOptions(**options), ())[0].config


@pytest.mark.parametrize("saved_as", ["L.png", "RGB.png", "RGBA.png", "P.png", "RGB.jpg"])
def test_grey_pictures_skip_the_last_blocks_however_they_are_saved(pictures, tmp_path, saved_as, three_are_many):
    for at, picture in enumerate(pictures[:, 0]):
        grey = picture[..., :1].repeat(3, axis=2)
        grey[2:6, 2:12] = 255, 255, 0  # a caliper's mark
        Image.fromarray(grey).convert(saved_as[:-4], palette=Image.Palette.ADAPTIVE).save(tmp_path / f"{at}{saved_as}")
    assert pin_for(tmp_path).blocks == 8


def test_every_block_runs_for_colour_few_pictures_another_backbone_and_embed(pictures, three_are_many):
    colour = pictures[:, 0]
    grey, stained = colour[..., :1].repeat(3, axis=3), np.zeros_like(colour)
    stained[:, 40:46, 40:46, 1] = 200
    assert [pin_for(it).blocks for it in (grey, colour, stained, grey[:2])] == [8, None, None, None]
    assert pin_for(grey, backbone=SECOND_BACKBONE).blocks is None
    assert foldwise.embed(grey).features.shape == (3, 6144)


def test_mirror_images_are_averaged_beside_the_plain_features(pictures):
    plain = backbone()
    each = [plain.features(it.copy())[MAIN] for it in (pictures, pictures[:, :, ::-1, ::-1], pictures[:, :, :, ::-1])]
    expected = np.hstack([each[0], np.mean(each, axis=0)])
    np.testing.assert_allclose(backbone(mirrored=True).features(pictures)[MAIN], expected, atol=1e-5)


def test_a_heat_maps_windows_are_mirrored_with_the_picture():
    square = spotted(np.random.default_rng(0), (8, 50)).astype(np.uint8)[None]
    whole, covered = backbone((84, 84), mirrored=True).covered_features(square)
    plain, mirrored = (np.linalg.norm(it, axis=1) for it in np.split(covered[MAIN][0] - whole[MAIN], 2, axis=1))
    assert np.corrcoef(plain, mirrored)[0, 1] > 0.9


def spotted(random, spot):
    picture = 140 + 14 * texture(random, 84, 3)
    if spot is not None:
        picture[spot[0] : spot[0] + 14, spot[1] : spot[1] + 14] = [90, 20, 110]
    return picture


@pytest.mark.parametrize("name", [DEFAULT_BACKBONE, "resnet18"])
def test_heat_maps_land_on_a_planted_sign(tmp_path, name):
    random = np.random.default_rng(0)
    for number in range(40):
        spot = random.integers(5, 65, 2) if number % 2 else None
        save(tmp_path / "data" / ("clear", "spot")[number % 2] / f"{number}.png", spotted(random, spot))
    result = foldwise.run(tmp_path / "data", out=tmp_path / "run", backbone=name, effort="fast")
    assert result.metrics["auc"].value > 0.95
    model = load_model(result.folder)
    for spot in ((8, 10), (60, 14), (12, 58), (36, 34)):
        save(tmp_path / "new.png", spotted(random, spot))
        (source,) = read_dataset(tmp_path / "new.png", DataOptions(), labelled=False).sources
        heat = model.explain(source)[1][0, ..., 1]
        hottest = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) * 84 / len(heat)
        assert np.abs(hottest - np.add(spot, 7)).max() <= 15


def test_without_a_network_weights_come_from_a_folder_or_the_bundle(tmp_path):
    write_synthetic(tmp_path, patients=20)
    weights = shutil.copytree(find_weights(DEFAULT_BACKBONE).folder, tmp_path / "weights")
    data = (tmp_path / "images", "--labels", tmp_path / "labels.csv", "--effort", "fast", "--out", tmp_path / "run")

    def offline(cache, *words):
        places = {"HF_HUB_CACHE": str(tmp_path / "no-hub"), "FOLDWISE_CACHE": str(tmp_path / cache)}
        return command(*words, env=os.environ | places | {"HF_HUB_OFFLINE": "1"})

    refused = offline("first", "run", *data)
    assert refused.returncode == 2
    assert "--backbone FOLDER" in refused.stderr
    assert offline("first", "run", *data, "--backbone", weights, "--bundle").returncode == 0
    settings = (tmp_path / "run" / "model" / "model.json").read_text()
    assert json.loads(settings)["backbone"]["name"] == DEFAULT_BACKBONE
    assert str(tmp_path) not in settings
    assert (
        offline(
            "second",
            "predict",
            tmp_path / "run",
            tmp_path / "images" / "synthetic_0000.jpg",
            "--out",
            tmp_path / "p.csv",
        ).returncode
        == 0
    )

    with (weights / "model.safetensors").open("ab") as file:
        file.write(b"other weights")
    with pytest.raises(FoldwiseError, match="not the weights"):
        load_model(tmp_path / "run", backbone=str(weights))


def test_the_demo_finds_what_it_planted(tmp_path, capsys):
    result = foldwise.demo(out=tmp_path)
    assert "synthetic" in str(result)
    assert result.metrics["auc"].low > 0.7
    said = capsys.readouterr().err
    assert "8 of 8 copies" in said
    assert any(f"{found} of 8 wrong labels" in said for found in (7, 8))
