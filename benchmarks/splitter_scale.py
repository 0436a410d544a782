"""Time and peak memory of a splitter on made-up features as wide as the default backbone's.

python benchmarks/splitter_scale.py 100000 --splitters balanced
"""

import argparse
import resource
import time

import numpy as np

from foldwise.splitters import SPLITTERS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("samples", type=int)
parser.add_argument("--columns", type=int, default=6144)
parser.add_argument("--splitters", default=",".join(SPLITTERS))
given = parser.parse_args()

random = np.random.default_rng(0)
groups = random.integers(given.samples, size=given.samples)
labels = random.choice(7, given.samples, p=[0.67, 0.11, 0.11, 0.05, 0.03, 0.02, 0.01])[groups]
latent = random.normal(size=(given.samples, 40))[groups] + 0.4 * random.normal(size=(7, 40))[labels]
features = latent.astype(np.float32) @ random.standard_normal((40, given.columns), dtype=np.float32)
for block in np.array_split(features, 100):
    block += 4 * random.standard_normal(block.shape, dtype=np.float32)

for name in given.splitters.split(","):
    start, cpu_start = time.perf_counter(), time.process_time()
    folds = SPLITTERS[name]().assign(features, labels, groups)
    print(
        f"{name}: {time.perf_counter() - start:.1f} s ({time.process_time() - cpu_start:.1f} CPU s); "
        f"peak so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB, "
        f"of which features {features.nbytes / 1e9:.2f}; fold sizes {np.bincount(folds).tolist()}",
        flush=True,
    )
