"""How the time and memory of `run` and `predict` grow with the number of images.

python benchmarks/growth.py [--sizes 10000 100000] [--backbone pixels]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import measure
from PIL import Image
from scipy.ndimage import gaussian_filter

import foldwise

SIDE = 32
IMAGES_A_PATIENT = 4


def write_images(folder: Path, count: int) -> None:
    """Three classes of cloudy pictures, each with a faint patch in its own place."""
    random = np.random.default_rng(count)
    for patient in range(count // IMAGES_A_PATIENT):
        label = patient % 3
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        clouds = gaussian_filter(random.normal(size=(IMAGES_A_PATIENT + 1, SIDE, SIDE, 3)), (0, 1.5, 1.5, 0))
        pictures = 120 + 90 * clouds[0] + 150 * clouds[1:]
        pictures[:, 12:20, 4 + 8 * label : 12 + 8 * label] += 12
        for shot, picture in enumerate(np.clip(pictures, 0, 255).astype(np.uint8)):
            Image.fromarray(picture).save(folder / str(label) / f"p{patient}_{shot}.jpg", quality=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--backbone", default="pixels")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # One model predicts at every size, so that only the batch grows.
        model = Path(scratch) / f"run-{arguments.sizes[0]}"
        for size in arguments.sizes:
            data, out = Path(scratch) / f"data-{size}", Path(scratch) / f"run-{size}"
            write_images(data, size)
            flags = ("--group-pattern", r"^p\d+", "--backbone", arguments.backbone, "--out", out)
            run = measure("-m", "foldwise", "run", data, *flags)
            predict = measure("-m", "foldwise", "predict", model, data, "--out", f"{out}.csv")
            auc = foldwise.open_result(out).metrics["auc"].value
            print(f"{size:,} images: run {run} (AUC {auc:.3f}); predict {predict}", flush=True)


if __name__ == "__main__":
    main()
