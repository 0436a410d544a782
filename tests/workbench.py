"""Small data sets with a planted answer, and a way to run the command."""

import subprocess
import sys

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

from foldwise.data.columns.inference import with_schema
from foldwise.data.dataset import Dataset

SIDE = 48
PIXELS = {"backbone": "pixels"}


def table_of(columns):
    """A data set that has nothing but these columns."""
    return with_schema(Dataset((), (), columns=pd.DataFrame(columns, dtype=str).fillna("")))


def texture(random, side=SIDE, blur=2.0):
    field = gaussian_filter(random.normal(size=(side, side, 3)), (blur, blur, 0))
    return field / field.std()


def write_patients(folder, patients=30, each=3, classes=("healthy", "sick"), sign=30, seed=0, prefix="p"):
    """Class folders of pictures. A patient's pictures share a background; class k has a bright patch at place k."""
    random = np.random.default_rng(seed)
    rows = []
    for patient in range(patients):
        code, background = patient % len(classes), texture(random, blur=5)
        for shot in range(each):
            picture = 110 + 18 * background + 22 * texture(random)
            picture[16:32, 4 + 12 * code : 16 + 12 * code] += sign
            name = f"{classes[code]}/{prefix}{patient:03d}_{shot}.png"
            save(folder / name, picture)
            rows.append((name, classes[code], f"{prefix}{patient:03d}"))
    return pd.DataFrame(rows, columns=["file", "label", "patient"])


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.clip(picture, 0, 255).astype(np.uint8)).save(path)


def command(*words, **settings):
    return subprocess.run(
        [sys.executable, "-m", "foldwise", *map(str, words)], capture_output=True, text=True, **settings
    )
