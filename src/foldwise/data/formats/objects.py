"""Python's own containers of images: pairs with labels, a torch Dataset, tensors, a Series, PIL images."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from foldwise.data.formats.arrays import IMAGE_WORDS
from foldwise.data.formats.batches import LABEL_WORDS
from foldwise.data.formats.pictures import as_shown
from foldwise.errors import FoldwiseError
from foldwise.names import listed


def unpack(data: Any) -> tuple[Any, Any]:
    """The samples, as arrays or paths, and the labels that came with them, if any did."""
    if isinstance(data, str | os.PathLike | np.ndarray | pd.DataFrame) and not _holds_objects(data):
        return data, None
    if isinstance(data, Image.Image):
        return [_plain(data)], None
    if hasattr(data, "detach"):
        return _plain(data), None
    items = _items(data)
    if not items or isinstance(items[0], str | os.PathLike):
        return (data if isinstance(data, pd.Series) else items), None
    if isinstance(data, tuple) and len(items) == 2 and _are_labels(items[1], items[0]):
        return unpack(items[0])[0], _plain(items[1])
    images, labels = zip(*map(_image_and_label, items), strict=True)
    return list(images), None if all(label is None for label in labels) else list(labels)


def _holds_objects(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.hasobject and data.ndim == 1


def _items(data: Any) -> list[Any]:
    # A torch Dataset need not raise IndexError at its end, so iterating over one might never stop.
    if not hasattr(data, "__iter__") and hasattr(data, "__len__") and hasattr(data, "__getitem__"):
        return [data[at] for at in range(len(data))]
    if isinstance(data, Mapping) or not hasattr(data, "__iter__"):
        raise FoldwiseError(
            f"A {type(data).__name__} cannot be the data. Give a folder, a file, an array, a DataFrame, "
            "or a sequence of paths, images or (image, label) pairs."
        )
    if hasattr(data, "batch_sampler"):
        raise FoldwiseError("A DataLoader gives batches, perhaps in a random order. Give its .dataset as the data.")
    return list(data)


def _are_labels(second: Any, first: Any) -> bool:
    """Whether the two are (images, labels), and not two samples."""
    if not all(hasattr(it, "__len__") and not isinstance(it, str | Mapping) for it in (first, second)):
        return False
    labels = all(isinstance(it, str) or not _is_image(it) for it in second)
    return len(first) == len(second) and labels and all(map(_is_image, first))


def _is_image(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | Image.Image) or getattr(item, "ndim", 0) >= 2


def _image_and_label(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        images, labels = ([item[key] for key in item if key in role] for role in (IMAGE_WORDS, LABEL_WORDS))
        if len(images) != 1:
            raise FoldwiseError(f'The samples have the keys {listed(item)}. Name them "image" and "label".')
        item = (*images, *labels[:1])
    if not (isinstance(item, tuple | list) and item and _is_image(item[0])):
        return _plain(item), None
    label: Any = _plain(item[1]) if len(item) == 2 else None
    if len(item) > 2 or np.ndim(label) > 1:
        if all(np.shape(it) == np.shape(item[0]) for it in item) and isinstance(item, list):
            return item, None  # a volume, as a list of its slices
        raise FoldwiseError("Each sample holds more than an image and its label. Give (image, label) pairs.")
    return _plain(item[0]), label.item() if isinstance(label, np.ndarray) and label.size == 1 else label


def _plain(value: Any) -> Any:
    if isinstance(value, Image.Image):
        return as_shown(value)
    return value.detach().cpu().numpy() if hasattr(value, "detach") else value
