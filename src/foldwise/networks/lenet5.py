"""LeNet-5, as LeCun, Bottou, Bengio and Haffner described it in 1998."""

from collections import OrderedDict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foldwise.arrays import Floats
from foldwise.networks.contract import Blueprint, Network

LENGTH = 84

_DIGITS = """
..###.. ...##.. .#####. .#####. ....##. ####### ...###. ####### ..###.. ..###..
.##.##. ..###.. ##...## ##...## ...###. ##..... ..##... ####### .##.##. .##.##.
##...## .####.. .....## .....## ...###. ##..... .##.... .....## ##...## ##...##
##...## ...##.. .....## .....## ..#.##. ##..... ##..... ....##. ##...## ##...##
##...## ...##.. ....##. ....##. .##.##. ######. ##..... ....##. .##.##. ##...##
##...## ...##.. ...##.. ..###.. .#..##. ##...## #####.. ...##.. ..###.. .##.###
##...## ...##.. ..##... ....##. ##..##. .....## ###.##. ...##.. .##.##. ..#####
##...## ...##.. .##.... .....## ####### .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ####### .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ....##. .....## ##...## ..##... ##...## ....##.
.##.##. ...##.. ####### ##...## ....##. ##..##. .##.##. ..##... .##.##. ...##..
..###.. .###### ####### .#####. ....##. .####.. ..###.. ..##... ..###.. .###...
"""

SIDE = 32
BACKGROUND, INK = -0.1, 1.175
# The S2 maps that each of C3's sixteen maps reads.
C3_SOURCES = (
    *("012", "123", "234", "345", "045", "015"),
    *("0123", "1234", "2345", "0345", "0145", "0125"),
    *("0134", "1245", "0235", "012345"),
)


def prototypes(classes: tuple[str, ...]) -> Floats:
    """One row a class: a 7×12 picture if the classes are digits, otherwise a code."""
    if set(classes) <= set("0123456789"):
        rows = [line.split() for line in _DIGITS.strip().splitlines()]
        ink = [[dot == "#" for row in rows for dot in row[int(digit)]] for digit in classes]
        return np.where(ink, 1.0, -1.0)
    return _codes(len(classes))


def _codes(count: int) -> Floats:
    # Paley's construction: as 83 is prime, any two shifts of its squares differ in exactly half of 84 places.
    prime = LENGTH - 1
    squares = np.where(np.isin(np.arange(prime), np.arange(1, prime) ** 2 % prime), 1.0, -1.0)
    orthogonal = np.array([np.append(np.roll(squares, shift), 1.0) for shift in range(prime)])
    spare = np.random.default_rng(0).choice([-1.0, 1.0], size=(count, LENGTH))
    return np.vstack([orthogonal, -orthogonal, spare])[:count]


class ScaledTanh(nn.Module):
    """1.7159·tanh(2a/3)."""

    def forward(self, inputs: Tensor) -> Tensor:
        # tanh(x) is 2·sigmoid(2x) − 1, which torch computes in half the time.
        return ((inputs * (4 / 3)).sigmoid_() * (2 * 1.7159)).sub_(1.7159)


class Subsampling(nn.Module):
    """The sum of each 2×2 block, times one weight, plus one bias, per map."""

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((maps,), 0.25))
        self.bias = nn.Parameter(torch.zeros(maps))

    def forward(self, inputs: Tensor) -> Tensor:
        kernels = self.weight.view(-1, 1, 1, 1).expand(-1, 1, 2, 2)
        return functional.conv2d(inputs, kernels, self.bias, stride=2, groups=len(self.weight))

    def connections_per_position(self) -> int:
        return len(self.weight) * (2 * 2 + 1)


class PartlyConnected(nn.Module):
    """A 5×5 convolution that stores a kernel only for the pairs of maps that are connected."""

    slots: Tensor

    def __init__(self, in_maps: int, sources: tuple[str, ...]) -> None:
        super().__init__()
        self.in_maps = in_maps
        pairs = [(target, int(source)) for target, reads in enumerate(sources) for source in reads]
        fan_in = torch.tensor([25.0 * len(sources[target]) for target, _ in pairs])
        self.weight = nn.Parameter(torch.randn(len(pairs), 5, 5) / fan_in.sqrt().view(-1, 1, 1))
        self.bias = nn.Parameter(torch.zeros(len(sources)))
        slots = torch.tensor([target * in_maps + source for target, source in pairs])
        self.register_buffer("slots", slots, persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        kernels = self.weight.new_zeros(len(self.bias) * self.in_maps, 5, 5).index_copy(0, self.slots, self.weight)
        return functional.conv2d(inputs, kernels.view(-1, self.in_maps, 5, 5), self.bias)

    def connections_per_position(self) -> int:
        return self.weight.numel() + self.bias.numel()


class RadialBasis(nn.Module):
    """Minus the squared distance to each prototype, so that the nearest class has the highest logit."""

    def __init__(self, patterns: Tensor, trained: bool) -> None:
        super().__init__()
        self.prototypes = nn.Parameter(patterns, requires_grad=trained)

    def forward(self, inputs: Tensor) -> Tensor:
        return -(inputs.unsqueeze(1) - self.prototypes).square().sum(dim=2)

    def connections_per_position(self) -> int:
        return self.prototypes.numel()


def lenet5(blueprint: Blueprint) -> Network:
    rows, columns = (max(SIDE - side, 0) for side in blueprint.size)
    last_maps = [((max(side, SIDE) - 4) // 2 - 4) // 2 for side in blueprint.size]
    layers: dict[str, nn.Module] = {
        "C1": nn.Conv2d(blueprint.channels, 6, 5),
        "S2": Subsampling(6),
        "C3": PartlyConnected(6, C3_SOURCES),
        "S4": Subsampling(16),
        "C5": nn.Conv2d(16, 120, (last_maps[0], last_maps[1])),
        "F6": nn.Linear(120, LENGTH),
    }
    margins = (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2)
    body = nn.Sequential(OrderedDict(input=nn.ConstantPad2d(margins, BACKGROUND)))
    for name, layer in layers.items():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
        if isinstance(layer, nn.Linear):
            body.add_module("flatten", nn.Flatten())
        body.add_module(name, layer)
        body.add_module(f"{name}_tanh", ScaledTanh())
    patterns = torch.tensor(prototypes(blueprint.classes), dtype=torch.float32)
    head = nn.Sequential(OrderedDict(RBF=RadialBasis(patterns, blueprint.train_prototypes)))
    if blueprint.link != "softmax":  # distances to prototypes can only choose between classes
        head = nn.Sequential(OrderedDict(output=nn.Linear(LENGTH, len(blueprint.classes))))
    deviation = 255 / (INK - BACKGROUND)
    return Network(body, head, ((-BACKGROUND * deviation,), (deviation,)))
