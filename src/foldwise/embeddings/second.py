"""The pooled features of a second network, beside the default one."""

from dataclasses import replace
from pathlib import Path

from foldwise.embeddings.architectures import SECOND_BACKBONE
from foldwise.embeddings.blocks import SECOND
from foldwise.embeddings.encoder import Encoder, Occasion, Opening
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.hub import SECOND_FOLDER
from foldwise.embeddings.pin import Pin
from foldwise.embeddings.pooled import PooledFeatures
from foldwise.embeddings.weights import Weights, find_pinned_weights, find_weights
from foldwise.errors import FoldwiseError
from foldwise.options.common import DEFAULT_BACKBONE
from foldwise.words import later


class SecondFeatures(PooledFeatures):
    name = SECOND
    reason = later("A network that was trained otherwise makes other mistakes.")

    @classmethod
    def choose(cls, pin: Pin, occasion: Occasion) -> Pin:
        options = occasion.options
        if options.effort != "high" or pin.name != DEFAULT_BACKBONE or not (weights := _find(options.backbone)):
            return pin
        second = replace(weights.pin(pin.precision), patch_side=occasion.weights.architecture.patch_side)
        return replace(pin, second=second)

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        if not (opening.network and (pin := opening.pin.second)):
            return None
        weights = find_pinned_weights(pin, _folder_inside(opening.folder))
        return cls(FrozenNetwork(pin, opening.preprocessing, weights, opening.network.device))

    def bundle(self, folder: Path) -> None:
        super().bundle(folder / SECOND_FOLDER)


def _find(first: str | Path | None) -> Weights | None:
    """A first backbone in a folder, as for a machine with no network, brings its own second or has none."""
    if first is None or not Path(first).expanduser().is_dir():
        return find_weights(SECOND_BACKBONE)
    if (folder := _folder_inside(first)) is None:
        return None
    if (weights := find_weights(folder)).name != SECOND_BACKBONE:
        raise FoldwiseError(f"{folder}: this holds {weights.name}. Put {SECOND_BACKBONE} there, or remove the folder.")
    return weights


def _folder_inside(first: str | Path | None) -> str | None:
    folder = Path(first).expanduser() / SECOND_FOLDER if first else None
    return str(folder) if folder and folder.is_dir() else None
