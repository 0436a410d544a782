import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from data.writers import find, noise, pictures, read
from PIL import Image
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset

from foldwise.errors import FoldwiseError

IMAGES, LABELS = noise(4, 8, 9, 3), [0, 1, 1, 0]
TENSORS = TensorDataset(torch.from_numpy(IMAGES).permute(0, 3, 1, 2).float().requires_grad_(), torch.tensor(LABELS))


class Endless(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, at):
        return {"image": Image.fromarray(IMAGES[at % 4]), "label": LABELS[at % 4]}


def values_of(dataset):
    return np.stack([source.load().values for source in dataset.sources])


@pytest.mark.parametrize(
    "data",
    [list(zip(IMAGES, LABELS, strict=True)), (IMAGES, LABELS), TENSORS, Subset(TENSORS, range(4)), Endless()],
    ids=["pairs", "two sequences", "tensors", "subset", "dicts"],
)
def test_images_that_bring_their_labels(data):
    dataset = read(data)
    assert dataset.labels == tuple("0110")
    assert np.array_equal(values_of(dataset), IMAGES)


def test_pairs_of_paths_and_labels(tmp_path):
    pictures(tmp_path, "1.png", "2.png")
    assert read([(tmp_path / "1.png", "a"), (tmp_path / "2.png", "b")]).labels == ("a", "b")


def test_a_series_or_a_tuple_of_arrays():
    series = pd.Series(list(IMAGES), index=[7, 3, 5, 1])
    for data in (series, series.to_numpy(), tuple(IMAGES)):
        assert np.array_equal(values_of(read(data, labels=LABELS)), IMAGES)
    assert np.array_equal(values_of(find(tuple(IMAGES[:2]))), IMAGES[:2])


@pytest.mark.parametrize("mode", ["P", "CMYK", "RGBA", "YCbCr"])
def test_a_pil_image_gives_its_colours(mode):
    image = Image.fromarray(IMAGES[0]).convert(mode)
    assert np.array_equal(values_of(find([image]))[0], np.asarray(image.convert("RGB")))


@pytest.mark.parametrize(
    ("data", "message"),
    [(DataLoader(TENSORS), "Give its .dataset"), ([(IMAGES[0], IMAGES[0], 1)], "more than an image"), (7, "cannot be")],
)
def test_what_cannot_be_read_says_why(data, message):
    with pytest.raises(FoldwiseError, match=message):
        read(data)


def test_preparing_a_png_loads_no_heavy_library(tmp_path):
    script = (
        "import sys; from foldwise.options.data import DataOptions; from foldwise import data;"
        "from foldwise.data.preprocessing import Preprocessing; plan = Preprocessing('image', (8, 8), 3, revision=2);"
        "dataset = data.read_dataset(sys.argv[1], DataOptions(), labelled=False, kind='image');"
        "scan = dataset.sources[0].load(); data.preview(scan, data.prepare(scan, plan), plan);"
        "heavy = 'scipy.linalg scipy.ndimage scipy.sparse scipy.special sklearn pydicom nibabel tifffile torch';"
        "print(sorted(set(heavy.split()) & set(sys.modules)))"
    )
    arguments = [sys.executable, "-c", script, pictures(tmp_path, "a.png") / "a.png"]
    assert subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.strip() == "[]"
