import numpy as np
import pytest
import timm
import torch
from networks.planted import fitted, planted
from safetensors.torch import save_file

from foldwise.errors import FoldwiseError
from foldwise.networks.catalogue import NETWORKS, build_network
from foldwise.networks.contract import Blueprint
from foldwise.networks.layers import measure_layers
from foldwise.networks.lenet5 import prototypes
from foldwise.networks.training.classifier import Classifier

DIGITS = tuple("0123456789")


def table(name, shape, classes):
    return measure_layers(build_network(Blueprint(name, shape[1:], shape[0], classes)), shape)


@pytest.mark.parametrize("side", [32, 28])
def test_lenet5_has_every_figure_of_the_published_table(side):
    layers = table("lenet5", (1, side, side), DIGITS)
    assert [(it.name, it.output, it.neurons, it.parameters, it.fixed_parameters, it.connections) for it in layers] == [
        ("C1", (28, 28, 6), 4704, 156, 0, 122_304),
        ("S2", (14, 14, 6), 1176, 12, 0, 5880),
        ("C3", (10, 10, 16), 1600, 1516, 0, 151_600),
        ("S4", (5, 5, 16), 400, 32, 0, 2000),
        ("C5", (1, 1, 120), 120, 48_120, 0, 48_120),
        ("F6", (84,), 84, 10_164, 0, 10_164),
        ("RBF", (10,), 10, 0, 840, 840),
    ]
    assert sum(it.parameters for it in layers) == 60_000
    assert sum(it.connections for it in layers) == 340_908


def test_lenet_has_the_published_parameters():
    assert sum(it.parameters for it in table("lenet", (3, 32, 32), DIGITS)) == 121_182


def test_the_cancer_networks_have_the_published_shapes():
    assert [it.output[0] for it in table("cancer-cnn", (3, 32, 32), ("a", "b"))] == [26, 13, 8, 4, 2, 1, 120, 1]
    dense = table("cancer-dnn", (3, 64, 64), ("a", "b"))
    assert [it.neurons for it in dense] == [218, 126, 32, 8, 1]
    assert dense[0].parameters == (12_288 + 1) * 218


def test_conv6_is_six_convolutions_and_two_dense_layers():
    kinds = [it.kind for it in table("conv6", (1, 28, 28), DIGITS) if it.connections]
    assert kinds == ["Conv2d"] * 6 + ["Linear"] * 2


def test_only_the_published_connections_of_c3_have_any_effect_after_training():
    published = "012 123 234 345 045 015 0123 1234 2345 0345 0145 0125 0134 1245 0235 012345".split()  # noqa: SIM905
    c3 = fitted("lenet5", *planted(64, (28, 28)), epochs=3, batch_size=16).head.module.network.body.C3
    maps = torch.randn(1, 6, 14, 14)
    for source in range(6):
        changed = maps.clone()
        changed[0, source] += 1
        moved = (c3(changed) != c3(maps))[0].flatten(1).any(dim=1)
        assert moved.tolist() == [str(source) in reads for reads in published]


def test_lenet5_pads_to_32_with_its_background_and_subsamples_by_sums():
    network = build_network(Blueprint("lenet5", (28, 28), 1, DIGITS))
    pixels = torch.zeros(1, 1, 28, 28, 1)
    pixels[0, 0, 0, 0] = 255
    classifier = Classifier(network, (1, 28, 28, 1))
    classifier.fit_scaling(pixels.numpy(), np.arange(1))
    expected = torch.full((1, 1, 32, 32), -0.1)
    expected[0, 0, 2, 2] = 1.175
    torch.testing.assert_close(network.body.input(classifier.prepare(pixels)), expected)
    with torch.no_grad():
        network.body.S2.weight[:], network.body.S2.bias[:] = 2, 1
    assert network.body.S2(torch.arange(4.0).view(1, 1, 2, 2).expand(1, 6, 2, 2)).flatten().tolist() == [13] * 6
    sums = torch.linspace(-6, 6, 25)
    torch.testing.assert_close(network.body.C1_tanh(sums), 1.7159 * torch.tanh(2 * sums / 3))


@pytest.mark.parametrize("trained", [False, True])
def test_prototypes_move_only_when_asked(trained):
    fit = fitted("lenet5", *planted(16, (28, 28)), epochs=1, train_prototypes=trained)
    assert bool((fit.head.module.network.head.RBF.prototypes.abs() != 1).any()) is trained


def test_digits_keep_their_pictures_and_other_classes_get_distant_codes():
    np.testing.assert_array_equal(prototypes(("1", "7")), prototypes(DIGITS)[[1, 7]])
    assert (prototypes(("7",)).reshape(12, 7)[0] == 1).all()
    for count, nearest in ((2, 42), (160, 42), (300, 20)):
        codes = prototypes(tuple(f"class {it}" for it in range(count)))
        assert (codes[:, None] != codes).sum(axis=2)[np.triu_indices(count, 1)].min() >= nearest


@pytest.mark.parametrize("name", [it for it in NETWORKS if it not in ("resnet18-3d", "resnet50-3d")])
@pytest.mark.parametrize(("channels", "n_classes"), [(1, 2), (3, 5), (4, 12)])
def test_any_number_of_channels_and_classes(name, channels, n_classes):
    size = tuple(side + 4 * axis for axis, side in enumerate(NETWORKS[name].usual_input[1:]))
    network = build_network(Blueprint(name, size, channels, tuple(map(str, range(n_classes)))))
    assert network(torch.zeros(2, channels, *size)).shape == (2, n_classes)


def test_3d_resnets_have_the_parameters_of_their_2d_layout_with_a_third_axis():
    with torch.device("meta"):
        for depth in (18, 50):
            flat = timm.create_model(f"resnet{depth}", in_chans=1, num_classes=3).parameters()
            expected = sum(it.numel() * (it.shape[-1] if it.ndim == 4 else 1) for it in flat)
            assert sum(it.parameters for it in table(f"resnet{depth}-3d", (1, 32, 32, 32), ("a", "b", "c"))) == expected


def test_weights_come_from_a_file_in_2d_and_are_inflated_for_3d(tmp_path):
    published = timm.create_model("resnet18").state_dict()
    save_file(published, tmp_path / "model.safetensors")
    start = {"classes": ("a", "b"), "channels": 3, "pretrained": True, "weights": tmp_path / "model.safetensors"}
    flat = build_network(Blueprint("resnet18", (32, 32), **start)).body
    solid = build_network(Blueprint("resnet18-3d", (8, 8, 8), **start)).body
    torch.testing.assert_close(flat.conv1.weight, published["conv1.weight"])
    picture = torch.randn(1, 3, 16, 16)
    stack = picture.unsqueeze(2).expand(-1, -1, 16, -1, -1)
    torch.testing.assert_close(solid.conv1(stack)[:, :, 4], flat.conv1(picture), atol=1e-4, rtol=0)
    with pytest.raises(FoldwiseError, match=r"could not be loaded.*--weights"):
        build_network(Blueprint("test_resnet", (32, 32), **start))


def test_a_transformer_is_resized_and_counted_in_full():
    network = build_network(Blueprint("test_vit", (48, 32), 1, ("a", "b")))
    counted = sum(it.parameters for it in measure_layers(network, (1, 48, 32)))
    assert counted == sum(it.numel() for it in network.parameters())


def test_too_small_an_input_is_a_message():
    with pytest.raises(FoldwiseError, match=r"cancer-cnn cannot take inputs of 16×16.*--size"):
        build_network(Blueprint("cancer-cnn", (16, 16), 3, ("a", "b")))
