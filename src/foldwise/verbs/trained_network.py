"""A look inside a network that `run` trained."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data import prepare, read_dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.jobs.tensors import Rows
from foldwise.models.contract import NETWORK
from foldwise.models.folder import load_model

if TYPE_CHECKING:
    from torch import nn

    from foldwise.networks.training.classifier import Classifier
from foldwise.options.data import DataOptions


@dataclass(frozen=True, repr=False)
class TrainedNetwork:
    """`data` is an array or a list of arrays or paths, and each result has a row for each of its samples."""

    module: "Classifier"
    preprocessing: Preprocessing

    @property
    def layers(self) -> dict[str, "nn.Module"]:
        """The torch modules that make the embedding, by name."""
        return {name: it for name, it in self.module.network.body.named_modules() if name}

    def embeddings(self, data: Any) -> Floats:
        """What the last layer reads: (samples, width)."""
        return self.module.embeddings(self._pixels(data))

    def activations(self, data: Any, layer: str) -> Floats:
        """One layer's output, channels first. A volume that is seen as planes has a row for each plane."""
        if layer not in self.layers:
            raise FoldwiseError(f'There is no layer "{layer}". Choose from {", ".join(self.layers)}.')
        outputs = []
        # Copied at once, since the next layer may work in place.
        with self.layers[layer].register_forward_hook(lambda _, __, it: outputs.append(it.cpu().numpy().copy())):
            self.embeddings(data)
        return np.concatenate(outputs)

    def _pixels(self, data: Any) -> Array:
        dataset = read_dataset(data, DataOptions(), labelled=False, kind=self.preprocessing.kind)
        if dataset.excluded:
            raise FoldwiseError(f"{dataset.excluded[0].id}: {dataset.excluded[0].reason}. Mend it, or leave it out.")
        pixels = Rows()
        for name, source in zip(dataset.ids, dataset.sources, strict=True):
            try:
                pixels.append(prepare(source.load(), self.preprocessing))
            except UnreadableSample as error:
                raise FoldwiseError(f"{name}: {error}. Mend it, or leave it out.") from error
        return pixels.finish()


def open_network(model: str | Path, *, backbone: str | None = None, device: str = "auto") -> TrainedNetwork:
    """Open a run folder, or its model folder, whose model is one of the named networks."""
    stored = load_model(model, backbone=backbone, device=device)
    module = getattr(stored.predictor.blend.heads.get(NETWORK), "module", None)
    if module is None or stored.network_preprocessing is None:
        raise FoldwiseError(f"{model}: {stored.name} has no layers to open. Give a run of a named --model network.")
    return TrainedNetwork(module, stored.network_preprocessing)
