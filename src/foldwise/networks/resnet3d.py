"""ResNets for volumes, made by giving each layer of timm's ResNets a third axis."""

from typing import Any

import torch
from torch import nn

from foldwise.networks.contract import Blueprint, Network
from foldwise.networks.timm_models import create, with_classifier


def resnet10_3d(blueprint: Blueprint) -> Network:
    """One block a stage, at a quarter of the usual width, behind a smaller first kernel: a size for laptops."""
    flat = create("resnet18", blueprint, layers=(1, 1, 1, 1), channels=(16, 32, 64, 128))
    flat.conv1 = nn.Conv2d(blueprint.channels, 16, 3, stride=2, padding=1, bias=False)
    flat.bn1 = nn.BatchNorm2d(16)
    flat.layer1 = nn.Sequential(type(flat.layer1[0])(16, 16))
    return _inflated(flat, blueprint)


def resnet18_3d(blueprint: Blueprint) -> Network:
    return _inflated(create("resnet18", blueprint), blueprint)


def resnet50_3d(blueprint: Blueprint) -> Network:
    return _inflated(create("resnet50", blueprint), blueprint)


def _inflated(resnet: Any, blueprint: Blueprint) -> Network:
    for name, layer in list(resnet.named_modules()):
        if isinstance(layer, nn.Conv2d):
            resnet.set_submodule(name, _convolution(layer, blueprint.pretrained))
        elif isinstance(layer, nn.BatchNorm2d):
            norm = nn.BatchNorm3d(layer.num_features)
            norm.load_state_dict(layer.state_dict())
            resnet.set_submodule(name, norm)
    resnet.maxpool = nn.MaxPool3d(3, stride=2, padding=1)
    resnet.global_pool = nn.Sequential(nn.AdaptiveAvgPool3d(1), nn.Flatten())
    return with_classifier(resnet, blueprint)


def _convolution(flat: nn.Conv2d, pretrained: bool) -> nn.Conv3d:
    side = flat.kernel_size[0]
    solid = nn.Conv3d(flat.in_channels, flat.out_channels, side, flat.stride[0], side // 2, bias=False)
    if pretrained:
        # Shared out along the new axis, a kernel answers a stack of equal slices as it answered one.
        with torch.no_grad():
            solid.weight.copy_(flat.weight.unsqueeze(2) / side)
    else:
        nn.init.kaiming_normal_(solid.weight, mode="fan_out", nonlinearity="relu")
    return solid
