"""A network's layer table."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import pandas as pd

from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.options.request import verb
from foldwise.options.verbs import Describe

if TYPE_CHECKING:
    from foldwise.networks.layers import Layer


@dataclass(frozen=True, repr=False)
class Description:
    """`print(description)` gives the table."""

    network: str
    input_shape: tuple[int, ...]  # channels last
    layers: tuple["Layer", ...]

    @property
    def parameters(self) -> int:
        """Those that training changes."""
        return sum(it.parameters for it in self.layers)

    @property
    def connections(self) -> int:
        return sum(it.connections for it in self.layers)

    @property
    def neurons(self) -> int:
        return sum(it.neurons for it in self.layers)

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.layers))

    def cells(self) -> list[list[str]]:
        """The header, a row a layer, and the totals."""
        rows = [
            [it.name, it.kind, _shape(it.output), f"{it.neurons:,}", _parameters(it), f"{it.connections:,}"]
            for it in self.layers
        ]
        totals = ["total", "", "", f"{self.neurons:,}", f"{self.parameters:,}", f"{self.connections:,}"]
        return [["layer", "kind", "output", "neurons", "parameters", "connections"], *rows, totals]

    def __repr__(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(format, row, map("{}{}".format, "<<>>>>", widths))) for row in cells]
        return "\n".join([f"{self.network}, for inputs of {_shape(self.input_shape)}", *lines])


@verb(Describe)
def describe(request: Describe) -> Description:
    """Measure a network, given its name or your own torch module. What is left unset is the network's usual."""
    network, sides, channels, classes = request.network, request.size, request.channels, request.classes
    if network == "probe":
        raise FoldwiseError("The probe is a regression on frozen features, and has no layers. Name a network: lenet5.")
    require_torch("foldwise describe")
    from foldwise.networks import own
    from foldwise.networks.catalogue import architecture, build_network
    from foldwise.networks.contract import Blueprint
    from foldwise.networks.layers import measure_layers

    if any(it is not None and it < 1 for it in (*sides, channels)) or (classes is not None and classes < 2):
        raise FoldwiseError("--size and --channels must be 1 or more, and --classes 2 or more.")
    if isinstance(network, str):
        name, module, entry = network, None, architecture(network)
        (usual_channels, *usual_size), usual_classes = entry.usual_input, entry.usual_classes
    else:
        name, module, needs = type(network).__name__, network, own.needs(network)
        usual_channels, usual_size, usual_classes = needs.channels or 3, [32] * needs.spatial_dims, 2
    sides = sides * len(usual_size) if len(sides) == 1 else sides or tuple(usual_size)
    blueprint = Blueprint(name, sides, channels or usual_channels, tuple(map(str, range(classes or usual_classes))))
    layers = measure_layers(build_network(blueprint, module), (blueprint.channels, *sides))
    return Description(name, (*sides, blueprint.channels), tuple(layers))


def _shape(sides: tuple[int, ...]) -> str:
    return "×".join(map(str, sides))


def _parameters(layer: "Layer") -> str:
    if not layer.fixed_parameters:
        return f"{layer.parameters:,}"
    return f"{layer.parameters:,} + " * bool(layer.parameters) + f"{layer.fixed_parameters:,} fixed"
