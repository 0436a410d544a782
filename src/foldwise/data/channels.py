"""Channels that are not a colour picture's, such as MRI sequences or stains."""

import colorsys
from dataclasses import replace

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.data.dataset import Header, Scan
from foldwise.data.formats.stored import as_scan, channels_of
from foldwise.data.preprocessing import Preprocessing
from foldwise.errors import UnreadableSample
from foldwise.words import counted


def separate_channels(header: Header) -> int:
    """How many, or 0 for a grey sample or a colour picture."""
    return 0 if header.channels == 1 or (header.kind, header.channels) == ("image", 3) else header.channels


def ends_in_filler(values: Array) -> bool:
    """Whether this is grey or RGB with an alpha channel that hides nothing, as libraries often hand pictures over."""
    return values.shape[-1] in (2, 4) and bool(0 < values[..., -1].min() == values[..., -1].max())


def as_planned(scan: Scan, preprocessing: Preprocessing) -> Scan:
    """The scan in the form that the model was trained on."""
    if preprocessing.revision == 1 and scan.earlier:
        scan = scan.earlier()
    header, wanted = scan.header, preprocessing.separate_channels
    if header.kind != preprocessing.kind:
        found, taken = ("volume", "pictures") if header.kind == "volume" else ("picture", "volumes")
        raise UnreadableSample(f"it is a {found}, and the model takes {taken}")
    if separate_channels(header) == wanted:
        return scan
    if not wanted and (header.channels <= 4 if preprocessing.revision == 1 else ends_in_filler(scan.values)):
        channels = channels_of(header.channels) if header.kind == "image" else 1
        return as_scan(scan.values, replace(header, channels=channels))
    raise UnreadableSample(
        f"it has {counted(header.channels, 'channel')}, and the model takes {wanted or 'grey or colour'}"
    )


def channel_views(channels: list[Pixels], colours: int) -> Pixels:
    """A blend in which each channel has its own hue, then each channel in grey.

    A model averages over views. The grey ones show it each channel undisturbed, and the blend tells it which is which.
    """
    hues = np.array([colorsys.hsv_to_rgb(at / len(channels), 1, 1) for at in range(len(channels))], np.float32)
    weights = hues if colours == 3 else np.ones((len(channels), 1), np.float32)
    blend = np.rint(np.concatenate(channels, axis=-1) @ (weights / weights.sum(axis=0))).astype(np.uint8)
    return np.concatenate([np.repeat(views, colours // views.shape[-1], axis=-1) for views in (blend, *channels)])
