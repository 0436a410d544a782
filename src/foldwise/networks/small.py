"""The small networks that train from scratch on a laptop, and the dense layers of distance metric learning."""

from collections import OrderedDict

from torch import nn

from foldwise.networks.contract import Blueprint, Network, Scaling, output_width

IMAGENET: Scaling = ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
SYMMETRIC: Scaling = ((127.5,), (127.5,))


def embedding_head(embedding_size: int, n_classes: int) -> nn.Module:
    # The embedding is read before the ReLU, since a spike at zero would not suit a Gaussian mixture.
    # The leak keeps a narrow embedding from dying as the centre loss shrinks it.
    return nn.Sequential(OrderedDict(relu=nn.LeakyReLU(0.1), output=nn.Linear(embedding_size, n_classes)))


def dense_network(n_features: int, n_classes: int, embedding_size: int, backbone: Network | None = None) -> Network:
    """The two layers on a feature matrix, or on top of `backbone`'s embedding."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(backbone=backbone.body) if backbone else OrderedDict()
    layers["embedding"] = nn.Linear(n_features, embedding_size)
    head = embedding_head(embedding_size, n_classes)
    if backbone is None:
        return Network(nn.Sequential(layers), head)
    return Network(nn.Sequential(layers), head, backbone.scaling, channels_last=backbone.channels_last)


def lenet(blueprint: Blueprint) -> Network:
    body = _pooled_convolutions(blueprint.channels, kernels=(5, 5), maps=(16, 32))
    _add_dense(body, blueprint, (120, nn.ReLU()), (84, nn.ReLU()))
    return Network(body, _output(84, len(blueprint.classes)), SYMMETRIC)


def cancer_dnn(blueprint: Blueprint) -> Network:
    body = nn.Sequential()
    _add_dense(body, blueprint, (218, nn.ReLU()), (126, nn.ReLU()), (32, nn.ReLU()), (8, nn.Sigmoid()))
    return Network(body, _output(8, _logits(blueprint)), IMAGENET)


def cancer_cnn(blueprint: Blueprint) -> Network:
    body = _pooled_convolutions(blueprint.channels, kernels=(7, 6, 3), maps=(16, 32, 64))
    _add_dense(body, blueprint, (120, nn.ReLU()))
    return Network(body, _output(120, _logits(blueprint)), IMAGENET)


def conv6(blueprint: Blueprint) -> Network:
    body, channels = nn.Sequential(), blueprint.channels
    for number, maps in enumerate((16, 16, 32, 32, 64, 64), start=1):
        body.add_module(f"conv{number}", nn.Conv2d(channels, maps, 3, padding=1, bias=False))
        if number % 2 == 0:
            body.add_module(f"pool{number // 2}", nn.MaxPool2d(2))
        body.add_module(f"norm{number}", nn.BatchNorm2d(maps))
        body.add_module(f"relu{number}", nn.ReLU(inplace=True))
        channels = maps
    width = blueprint.embedding_size or 64
    body.add_module("flatten", nn.Flatten())
    body.add_module("embedding", nn.Linear(output_width(body, blueprint), width))
    return Network(body, embedding_head(width, len(blueprint.classes)))


def _logits(blueprint: Blueprint) -> int:
    return 1 if len(blueprint.classes) == 2 and blueprint.link == "softmax" else len(blueprint.classes)


def _output(width: int, logits: int) -> nn.Module:
    return nn.Sequential(OrderedDict(output=nn.Linear(width, logits)))


def _pooled_convolutions(channels: int, kernels: tuple[int, ...], maps: tuple[int, ...]) -> nn.Sequential:
    layers = nn.Sequential()
    for number, (kernel, width) in enumerate(zip(kernels, maps, strict=True), start=1):
        layers.add_module(f"conv{number}", nn.Conv2d(channels, width, kernel))
        # ReLU and max pooling commute, and pooling first leaves a quarter of the work.
        layers.add_module(f"pool{number}", nn.MaxPool2d(2))
        layers.add_module(f"relu{number}", nn.ReLU())
        channels = width
    return layers


def _add_dense(body: nn.Sequential, blueprint: Blueprint, *layers: tuple[int, nn.Module]) -> None:
    body.add_module("flatten", nn.Flatten())
    for number, (width, activation) in enumerate(layers, start=1):
        body.add_module(f"dense{number}", nn.Linear(output_width(body, blueprint), width))
        body.add_module(f"activation{number}", activation)
