"""The files of `split --folders`."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image

from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset
from foldwise.data.scan import Header, Scan
from foldwise.options.data import DataOptions
from foldwise.report.split import write_folders
from foldwise.splitters.folds import Folds


@pytest.mark.parametrize("depth", [0, 200])
@pytest.mark.parametrize("letter", ["x", "瘤", "𠮷"])
def test_long_ids_and_classes_give_short_distinct_paths(tmp_path, depth, letter):
    out = tmp_path / ("d" * max(1, depth - len(str(tmp_path))))
    pictures = np.arange(4, dtype=np.uint8)[:, None, None] * np.ones((8, 8), dtype=np.uint8)
    dataset = replace(
        read_dataset(pictures, DataOptions(), labelled=False),
        ids=tuple(f"{row}/{letter * 300}/image.png" for row in range(4)),
        labels=tuple(letter * 300 + it for it in "abab"),
    )
    paths = [out / it for it in write_folders(dataset, Folds(np.array(["train"] * 4), "given"), out)]
    assert max(len(str(it).encode("utf-16-le")) // 2 for it in paths) < 260
    assert [np.asarray(Image.open(it))[0, 0] for it in paths] == [0, 1, 2, 3]
    assert paths[0].parent == paths[2].parent < paths[1].parent == paths[3].parent


@pytest.mark.parametrize(("kind", "shape", "axes"), [("image", (8, 9, 4), "CYX"), ("volume", (5, 8, 9, 2), "ZCYX")])
def test_channels_stay_channels(tmp_path, kind, shape, axes):
    values = np.random.default_rng(0).integers(0, 255, shape, dtype=np.uint8)
    scan = Scan(values, Header(kind, shape[:-1], shape[-1], "array"))
    dataset = Dataset(("one",), (SimpleNamespace(load=lambda: scan),), ("sick",))
    (path,) = write_folders(dataset, Folds(np.array(["train"]), "given"), tmp_path)
    with tifffile.TiffFile(tmp_path / path) as file:
        assert file.series[0].axes == axes
        assert np.array_equal(np.moveaxis(file.asarray(), -3, -1), values)
