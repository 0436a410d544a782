"""The graphs that foldwise writes from safetensors, and timm's own networks, compute the same."""

import json
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from workbench import texture

import foldwise
from foldwise.data import read_dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.backbones import choose_backbone, reopen_backbone
from foldwise.embeddings.blocks import MAIN, PATCHES
from foldwise.embeddings.config import ARCHITECTURES, SECOND_BACKBONE
from foldwise.embeddings.contract import BackboneConfig
from foldwise.embeddings.pooling import pool
from foldwise.embeddings.torch_engine import TorchEngine
from foldwise.embeddings.transformer import resize_positions
from foldwise.embeddings.weights import find_weights
from foldwise.graphs import Graph
from foldwise.options.common import DEFAULT_BACKBONE, FeatureOptions
from foldwise.options.data import DataOptions

SIZE = (84, 112)
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
TINY = {"embed_dim": 32, "depth": 4, "num_heads": 2}


@pytest.fixture(scope="module")
def pictures():
    random = np.random.default_rng(0)
    fields = [128 + 50 * texture(random, 112, blur)[:84] for blur in np.linspace(1, 9, 6)]
    return np.clip(fields, 0, 255).astype(np.uint8)[:, None]


def scaled(pictures):
    return torch.tensor((pictures[:, 0] / 255 - MEAN) / STD, dtype=torch.float32).permute(0, 3, 1, 2)


def opened(name, precision, folder=None, **settings):
    config = replace(find_weights(folder or name).config(precision), **settings)
    return reopen_backbone(config, Preprocessing("image", SIZE, 3), folder, "cpu")


@torch.no_grad()
def expected_blocks(network, pictures, blocks=12):
    """The features as the manual describes them, from timm's layers."""
    layers = network.eval().get_intermediate_layers(
        scaled(pictures), list(range(1, blocks, 2)), reshape=True, return_prefix_tokens=True, norm=True
    )
    down, across = torch.meshgrid(torch.linspace(-1, 1, 6), torch.linspace(-1, 1, 8), indexing="ij")
    bell, parts = torch.exp(-(down**2 + across**2) / 0.32), []
    for depth, (grid, prefix) in enumerate(layers):
        parts += [(grid * bell).sum((2, 3)) / bell.sum(), grid.std((2, 3), correction=0)]
        parts += [grid.mean((2, 3)), prefix[:, 0]] if depth >= len(layers) - 2 else []
    patches = torch.nn.functional.avg_pool2d(torch.cat([grid for grid, _ in layers[1::2]], dim=1), 2)
    return {MAIN: torch.cat(parts, dim=1).numpy(), PATCHES: patches.permute(0, 2, 3, 1)[:, None].numpy()}


def write_folder(folder, architecture, network, **model_args):
    settings = {"mean": MEAN, "std": STD, "input_size": [3, 224, 224], "fixed_input_size": True}
    config = {"architecture": architecture, "pretrained_cfg": settings, "model_args": model_args}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    return str(folder)


@pytest.mark.parametrize(("name", "patch_side"), [(DEFAULT_BACKBONE, None), (SECOND_BACKBONE, 14)])
def test_published_weights_give_timms_features(pictures, name, patch_side):
    network = timm.create_model(name, pretrained=True, img_size=SIZE, patch_size=patch_side)
    expected = expected_blocks(network, pictures)
    exact, rounded = (
        opened(name, it, patch_side=patch_side, patch_grid=(3, 4)).features(pictures) for it in ("float32", "int8")
    )
    np.testing.assert_allclose(exact[MAIN], expected[MAIN], atol=1e-3)
    np.testing.assert_allclose(exact[PATCHES], expected[PATCHES], atol=1e-3, rtol=1e-3)
    for block, values in expected.items():
        assert np.median(np.abs(rounded[block] - values) / values.std(axis=0)) < 0.15


def test_the_first_blocks_alone_give_timms_features_in_both_engines(pictures):
    network = timm.create_model(DEFAULT_BACKBONE, pretrained=True, img_size=SIZE)
    expected, early = expected_blocks(network, pictures, 8)[MAIN], opened(DEFAULT_BACKBONE, "float32", blocks=8)
    np.testing.assert_allclose(early.features(pictures)[MAIN], expected, atol=1e-3)
    engine = TorchEngine(find_weights(DEFAULT_BACKBONE), SIZE, early.config, "cpu")
    ((with_torch,),) = engine.run(pictures[:, 0], lambda op, taps: [pool(op, taps)])
    np.testing.assert_allclose(with_torch[:, 0], expected, atol=1e-3)


def test_registers_give_timms_features(pictures, tmp_path):
    torch.manual_seed(0)
    name = "vit_small_patch14_reg4_dinov2"
    network = timm.create_model(name, img_size=70, embed_dim=48, init_values=0.5)
    for tensor in network.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    folder = write_folder(tmp_path, name, network)
    network.set_input_size(SIZE)
    expected = expected_blocks(network, pictures)[MAIN]
    np.testing.assert_allclose(opened(name, "float32", folder).features(pictures)[MAIN], expected, atol=1e-3)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_record_says_what_timm_builds(name):
    network = timm.create_model(name, depth=1, embed_dim=48)
    built = network.patch_embed.patch_size[0], network.blocks[0].attn.num_heads, network.no_embed_class
    assert built == (ARCHITECTURES[name].patch_side, ARCHITECTURES[name].heads, ARCHITECTURES[name].registers)


@pytest.mark.parametrize("grid", [(1, 1), (14, 14), (3, 50), (37, 37)])
def test_positions_are_resized_as_timm_does(grid):
    positions = np.random.default_rng(0).normal(size=(37 * 37, 4)).astype(np.float32)
    expected = timm.layers.resample_abs_pos_embed(torch.tensor(positions)[None], grid, num_prefix_tokens=0)[0]
    np.testing.assert_allclose(resize_positions(positions, grid), expected, atol=1e-5)


def test_a_float32_graph_has_only_standard_operators():
    graph = Graph("test")
    opened(DEFAULT_BACKBONE, "float32").add_to_graph(graph, graph.input("pixels", [None, 1, *SIZE, 3]))
    assert {it.domain for it in graph.nodes} == {""}


@torch.no_grad()
def test_model_args_are_honoured_but_not_for_a_model_that_was_trained_without_them(pictures, tmp_path):
    torch.manual_seed(0)
    name, last = "vit_small_patch14_dinov2", {}
    network = timm.create_model(name, img_size=84, embed_dim=48, depth=2, init_values=1)
    for tensor in network.parameters():
        tensor.data += 0.2 * torch.randn_like(tensor)
    folder = write_folder(tmp_path, name, network, embed_dim=48, depth=2, act_layer="relu")
    for activation in ("relu", "gelu"):
        twin = timm.create_model(name, img_size=84, embed_dim=48, depth=2, act_layer=activation).eval()
        twin.load_state_dict(network.state_dict())
        twin.set_input_size(SIZE)
        last[activation] = twin(scaled(pictures)).numpy()
    assert np.abs(last["relu"] - last["gelu"]).max() > 0.01
    new = opened(name, "float32", folder)
    stored = {"relu": json.loads(json.dumps(new.config.to_json())), "gelu": {"name": name, "sha256": new.config.sha256}}
    for activation, config in stored.items():
        features = reopen_backbone(BackboneConfig.from_json(config), new.preprocessing, None, "cpu").features(pictures)[
            MAIN
        ]
        np.testing.assert_allclose(features[:, -48:], last[activation], atol=1e-3)


def test_a_backbone_of_one_channel_reads_grey(pictures, tmp_path):
    network = timm.create_model("vit_tiny_patch16_224", in_chans=1, num_classes=0, **TINY)
    folder = write_folder(tmp_path, "vit_tiny_patch16_224", network, in_chans=1, **TINY)
    dataset = read_dataset(pictures[:, 0], DataOptions(), labelled=False)
    backbone, _ = choose_backbone(dataset, FeatureOptions(backbone=folder, effort="fast"), ())
    pixels = np.resize(pictures, (1, 1, *backbone.preprocessing.size, 3))
    network.eval().set_input_size(backbone.preprocessing.size)
    expected = network(scaled(pixels).mean(dim=1, keepdim=True)).detach()
    np.testing.assert_allclose(backbone.features(pixels)[MAIN][:, -32:], expected, atol=1e-3)


def test_a_run_works_on_a_transformer_without_a_class_token(tmp_path):
    torch.manual_seed(0)
    name = "vit_base_patch16_gap_224"
    folder = write_folder(tmp_path, name, timm.create_model(name, num_classes=0, **TINY), **TINY)
    pictures = np.random.default_rng(0).integers(90, 130, (20, 32, 32, 3), dtype=np.uint8)
    pictures[::2, 8:20, 8:20, 0] = 250
    settings = {"backbone": folder, "folds": 2, "pictures": False}
    result = foldwise.run(pictures, labels=["a", "b"] * 10, out=tmp_path / "run", **settings)
    assert result.plan["backbone"]["layout_grid"]
    assert result.metrics["auc"].value > 0.9
    assert foldwise.export(result.folder, out=tmp_path / "model.onnx").largest_difference < 1e-3
