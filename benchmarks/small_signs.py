"""A small sign in a large input: a few pixels in 4,000-pixel pictures, and a lesion in 512 × 512 × 300 scans.

python benchmarks/small_signs.py FOLDER pictures|scans
"""

import argparse
import resource
import time
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

import foldwise

SIDE, SIGN, SCAN = 4000, 5, (512, 512, 300)


def write_pictures(folder, count, random):
    """Tissue on a black ground. In half of the pictures, one spot of 5 pixels a side is brighter."""
    y, x = np.ogrid[:SIDE, :SIDE]
    for number in range(count):
        clouds = (
            Image.fromarray(random.normal(size=(it, it)).astype("f")).resize((SIDE, SIDE), Image.BICUBIC)
            for it in (20, 250)
        )
        centre = random.integers(1000, 3000, 2)
        picture = (110 + sum(12 * np.asarray(it) for it in clouds)) * (np.hypot(y - centre[0], x - centre[1]) < 700)
        top, left = centre + random.integers(-400, 400, 2)
        picture[top : top + SIGN, left : left + SIGN] += 80 * (number % 2)
        path = folder / ("clear", "sign")[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save(path, compress_level=1)


def write_scans(folder, count, random):
    """A ball of 8 mm somewhere in the body, with its mask. In half of the scans it is hollow."""
    radius = np.linalg.norm((np.indices((21, 21, 21)).T - 10) * (0.7, 0.7, 1.0), axis=-1).T
    for number in range(count):
        scan, mask = np.full(SCAN, -1000, np.int16), np.zeros(SCAN, np.uint8)
        scan[60:450, 100:400] = random.normal(-700, 60, (39, 30, 30)).repeat(10, 0).repeat(10, 1).repeat(10, 2)
        box = tuple(slice(it, it + 21) for it in random.integers(110, 260, 3))
        mask[box] = radius < 4
        scan[box] += (
            (700.0 * mask[box] - 400 * (radius < 2) * (number % 2)) + random.normal(0, 40, radius.shape)
        ).astype(np.int16)
        for name, values in (("", scan), ("_seg", mask)):
            path = folder / ("solid", "hollow")[number % 2] / f"{number}{name}.nii.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(values, np.diag([0.7, 0.7, 1.0, 1])), path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=("pictures", "scans"))
    given = parser.parse_args()
    write, count, closer = {
        "pictures": (write_pictures, 48, {"tile": 200}),
        "scans": (write_scans, 20, {"masks": "auto"}),
    }[given.kind]
    if not (data := given.folder / given.kind).exists():
        write(data, count, np.random.default_rng(0))
    for name, options in (("closer", closer), ("whole", {})):
        start = time.process_time()
        result = foldwise.run(data, group="none", out=given.folder / f"{given.kind}-{name}", overwrite=True, **options)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{options}: AUC {result.metrics['auc']}, {time.process_time() - start:.0f} s of CPU, {peak:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
