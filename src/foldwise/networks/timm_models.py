"""Any model of the timm library, by its name there."""

import importlib
from collections import OrderedDict
from functools import cache, partial
from typing import Any

from torch import nn

from foldwise.data.preprocessing import InputNeeds
from foldwise.errors import FoldwiseError
from foldwise.jobs.downloads import MIRROR_ADVICE, token_only_if_needed
from foldwise.networks.contract import Blueprint, Network, output_width


def _timm() -> Any:
    # Importing timm takes seconds, which the small networks need not pay.
    return importlib.import_module("timm")


def is_timm_model(name: str) -> bool:
    return bool(_timm().is_model(name))


def timm_names() -> list[str]:
    return list(_timm().list_models())


def published_settings(name: str) -> Any:
    """What timm records of the model's default weights, or None."""
    try:
        return _timm().models.get_pretrained_cfg(name)
    except RuntimeError as error:
        known = ", ".join(_timm().list_pretrained(f"{name.partition('.')[0]}.*")) or "none"
        raise FoldwiseError(f'timm has no weights called "{name}". For this network it has: {known}.') from error


def hub_repository(name: str) -> str | None:
    settings = published_settings(name) if is_timm_model(name) else None
    return settings.hf_hub_id if settings else None


def has_weights(name: str) -> bool:
    settings = published_settings(name)
    return bool(settings and settings.has_weights)


def untrained(name: str) -> Any:
    return _timm().create_model(name, pretrained=False)


@cache
def has_batch_norm(name: str) -> bool:
    layers = untrained(name).modules()
    return any(isinstance(layer, nn.BatchNorm2d) for layer in layers)


def timm_needs(name: str, pretrained: bool) -> InputNeeds:
    settings = published_settings(name)
    if settings and settings.fixed_input_size:
        return InputNeeds(size=tuple(settings.input_size[1:]))
    # Most of these networks shrink a picture 32 times, and published filters expect more than a thumbnail.
    side = 64 if pretrained else 32
    if settings and settings.min_input_size:
        side = max(side, settings.min_input_size[-1])
    return InputNeeds(min_pixels=side**2, max_pixels=max(side, 224) ** 2, multiple=32)


def create(name: str, blueprint: Blueprint, **changes: Any) -> Any:
    """timm's model without its classifier."""
    if blueprint.weights:
        changes["pretrained_cfg_overlay"] = {"file": str(blueprint.weights)}
    changes |= {"pretrained": blueprint.pretrained, "in_chans": blueprint.channels, "num_classes": 0}
    try:
        return token_only_if_needed(partial(_timm().create_model, name, **changes))
    except Exception as error:  # timm passes on whatever its downloader or file reader raised
        if not blueprint.pretrained:
            raise
        cause = str(error).strip().partition("\n")[0]
        raise FoldwiseError(
            f"The pretrained weights of {name} could not be loaded from {blueprint.weights or 'Hugging Face'} "
            f"({cause}). {'' if blueprint.weights else MIRROR_ADVICE + ' '}You can also fetch its model.safetensors "
            "from huggingface.co/timm and name that file with --weights, or train from scratch with --no-pretrained."
        ) from error


def with_classifier(body: Any, blueprint: Blueprint) -> Network:
    head = nn.Sequential(OrderedDict(output=nn.Linear(output_width(body, blueprint), len(blueprint.classes))))
    if not blueprint.pretrained:
        return Network(body, head)
    mean, deviation = (tuple(255 * it for it in body.pretrained_cfg[key]) for key in ("mean", "std"))
    return Network(body, head, (mean, deviation))


def timm_network(blueprint: Blueprint) -> Network:
    settings = published_settings(blueprint.name)
    resized = settings and settings.fixed_input_size and tuple(settings.input_size[1:]) != blueprint.size
    changes = {"img_size": blueprint.size} if resized else {}
    return with_classifier(create(blueprint.name, blueprint, **changes), blueprint)
