"""`split --folders` within Windows' 260 characters a path."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from foldwise.data import read_dataset
from foldwise.options.data import DataOptions
from foldwise.report.split_folders import write_folders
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
