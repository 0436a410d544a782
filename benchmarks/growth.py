"""How the time and memory of `run` and `predict` grow with the number of images.

python benchmarks/growth.py [--sizes 10000 100000] [--kinds classes cases findings] [--backbone pixels] [--effort fast]

One cache serves a run and its `predict`, which therefore leaves out the backbone.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure
from PIL import Image
from scipy.ndimage import gaussian_filter

import foldwise
from foldwise.options.common import DEFAULT_BACKBONE

SIDE = 32
IMAGES_A_PATIENT = 4
FLAGS = {
    "classes": ("--label", "class", "--group", "patient"),
    "cases": ("--label", "class", "--case", "patient"),
    "findings": ("--label", "findings", "--group", "patient", "--target", "findings"),
}


def write_images(folder: Path, count: int) -> None:
    """Three classes of cloudy pictures, each with a faint patch in its own place."""
    random = np.random.default_rng(count)
    rows = []
    folder.mkdir()
    for patient in range(count // IMAGES_A_PATIENT):
        label = patient % 3
        clouds = gaussian_filter(random.normal(size=(IMAGES_A_PATIENT + 1, SIDE, SIDE, 3)), (0, 1.5, 1.5, 0))
        pictures = 120 + 90 * clouds[0] + 150 * clouds[1:]
        pictures[:, 12:20, 4 + 8 * label : 12 + 8 * label] += 12
        for shot, picture in enumerate(np.clip(pictures, 0, 255).astype(np.uint8)):
            Image.fromarray(picture).save(folder / f"p{patient}_{shot}.jpg", quality=90)
            findings = [f"patch {label}", *(f"noise {it}" for it in range(5) if random.random() < 0.1)]
            rows.append((f"p{patient}_{shot}.jpg", patient, "abc"[label], "|".join(findings)))
    pd.DataFrame(rows, columns=["file", "patient", "class", "findings"]).to_csv(f"{folder}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--kinds", nargs="+", choices=FLAGS, default=FLAGS)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--effort", default="normal")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for size in arguments.sizes:
            data = Path(scratch) / f"data-{size}"
            write_images(data, size)
            for kind in arguments.kinds:
                out, table = Path(scratch) / f"{kind}-{size}", ("--labels", f"{data}.csv")
                flags = (*table, *FLAGS[kind], "--backbone", arguments.backbone, "--effort", arguments.effort)
                run = measure("-m", "foldwise", "run", data, *flags, "--out", out, cache=f"{out}-cache")
                auc = foldwise.open_result(out).metrics["auc"].value
                print(f"{size:,} images, {kind}: run {run} (AUC {auc:.3f})", flush=True)
                words = "predict", out, data, *table, "--out", f"{out}.csv"
                print("predict", measure("-m", "foldwise", *words, cache=f"{out}-cache"), flush=True)


if __name__ == "__main__":
    main()
