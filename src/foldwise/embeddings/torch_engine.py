"""Any frozen timm network as a backbone, on a processor or a GPU."""

from typing import Any

import timm
import torch
from timm.models import VisionTransformer
from torch import Tensor, nn

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.config import Architecture, BackboneConfig
from foldwise.embeddings.engines import Summaries
from foldwise.embeddings.pooling import TAPPED_STAGES, Tap, compute, tapped_blocks
from foldwise.embeddings.weights import Weights
from foldwise.errors import FoldwiseError
from foldwise.graphs import Graph
from foldwise.networks.training.devices import pick_device

IMAGES_AT_ONCE = {"cpu": 16, "cuda": 128, "mps": 32}
# timm's families of plain transformers, whose weights it fits to any whole number of patches.
RESIZABLE = ("vision_transformer", "vision_transformer_relpos", "eva")
PATCH_FILTERS = "patch_embed.proj.weight"


def describe_architecture(weights: Weights) -> Architecture:
    if not timm.is_model(name := weights.timm_config["architecture"]):
        raise FoldwiseError(f'{weights.folder}: this timm has no architecture "{name}". Upgrade timm.')
    with weights.tensors() as tensors:
        has_patches = PATCH_FILTERS in tensors.keys()  # noqa: SIM118
        if has_patches and timm.models.is_model_in_modules(name, RESIZABLE):
            return Architecture(patch_side=tensors.get_slice(PATCH_FILTERS).get_shape()[-1])
    return Architecture()


class TorchEngine:
    def __init__(self, weights: Weights, size: tuple[int, ...], config: BackboneConfig, device: str) -> None:
        self._size, self._device = size, pick_device(device)
        try:
            self._module = _Tapped(weights, size, config).eval().requires_grad_(False)
            layers = self._module.layers(torch.zeros(1, *size, 3))
        except FoldwiseError:
            raise
        except Exception as error:  # timm, torch and safetensors each raise their own
            raise weights.unusable(error) from error
        self._layout = [(tuple(places.shape[2:]), token is not None) for places, token in layers]

    def run(self, images: Pixels, summarise: Summaries) -> list[list[Floats]]:
        module = self._module.to(self._device)
        lots = torch.from_numpy(images.copy()).split(IMAGES_AT_ONCE[self._device.type])
        outputs = ([it.cpu().numpy() for it in module(lot.to(self._device).float())] for lot in lots)
        return [summarise(compute, self._taps(it)) for it in outputs]

    def add_to_graph(self, graph: Graph, images: str, summarise: Summaries) -> list[str]:
        from foldwise.networks.training.onnx_export import export_module  # loads onnx, which embedding need not

        outputs = graph.include_all(export_module(self._module.cpu(), (*self._size, 3)), images)
        return summarise(graph.op, self._taps(outputs))

    def _taps(self, outputs: list[Any]) -> list[Tap]:
        each = iter(outputs)
        return [Tap(next(each), grid, next(each) if has_token else None) for grid, has_token in self._layout]


class _Tapped(nn.Module):
    """From (images, height, width, 3), 0 to 255, to each tap's places, followed by its class token if it has one."""

    network: Any  # timm's models share no typed interface
    mean: Tensor
    deviation: Tensor

    def __init__(self, weights: Weights, size: tuple[int, ...], config: BackboneConfig) -> None:
        super().__init__()
        self.blocks = config.blocks
        timm_config = dict(weights.timm_config)
        architecture, arguments = timm_config.pop("architecture"), timm_config.pop("model_args") | {"num_classes": 0}
        arguments |= {"img_size": size} if timm_config.get("fixed_input_size") or "img_size" in arguments else {}
        arguments |= {"patch_size": config.patch_side} if config.patch_side else {}
        self.network = timm.create_model(
            architecture,
            pretrained=True,
            pretrained_cfg=timm_config,
            pretrained_cfg_overlay={"file": str(weights.folder / "model.safetensors"), "custom_load": False},
            checkpoint_path="",  # so that model_args cannot name another file
            **arguments,
        )
        if not hasattr(self.network, "forward_intermediates"):
            raise FoldwiseError(f"{weights.name} does not expose its layers. Choose another --backbone.")
        self.reads_grey = arguments.get("in_chans") == 1
        self.register_buffer("mean", 255 * torch.tensor(timm_config["mean"]))
        self.register_buffer("deviation", 255 * torch.tensor(timm_config["std"]))

    def layers(self, pixels: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        """Each tapped layer's (images, channels, rows, columns) map, and its class token."""
        image = ((pixels - self.mean) / self.deviation).permute(0, 3, 1, 2)
        image = image.mean(dim=1, keepdim=True) if self.reads_grey else image
        if isinstance(self.network, VisionTransformer) and self.network.has_class_token:
            blocks = tapped_blocks(len(self.network.blocks), self.blocks)
            layers: Any = self.network.forward_intermediates(
                image, indices=blocks, return_prefix_tokens=True, norm=True, stop_early=True, intermediates_only=True
            )
            return [(places, prefix[:, :1]) for places, prefix in layers]
        maps = self.network.forward_intermediates(image, intermediates_only=True)
        return [(places, None) for places in maps[-TAPPED_STAGES:]]

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        pairs = ((places.flatten(2).mT, token) for places, token in self.layers(pixels))
        return tuple(it for pair in pairs for it in pair if it is not None)
