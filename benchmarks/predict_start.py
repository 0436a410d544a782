"""`foldwise predict` on one picture, from the shell: seconds and peak memory. It runs on Linux.

python benchmarks/predict_start.py MODEL FOLDER_OF_JPEGS [PYTHON_OF_ANOTHER_VERSION ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 4  # the first finds the cache empty, and builds the backbone's graph


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("others", nargs="*")
    given = parser.parse_args()
    pictures = sorted(given.pictures.rglob("*.jpg"))[:ROUNDS]
    for python in (sys.executable, *given.others):
        with tempfile.TemporaryDirectory() as scratch:
            for number, picture in enumerate(pictures):
                words = [python, "-m", "foldwise", "predict", given.model, picture, "--out", f"{scratch}/{number}.csv"]
                start = time.perf_counter()
                process = subprocess.Popen(words, env=os.environ | {"FOLDWISE_CACHE": f"{scratch}/cache"})
                _, status, usage = os.wait4(process.pid, 0)
                assert status == 0
                times = f"{time.perf_counter() - start:.2f} s ({usage.ru_utime + usage.ru_stime:.2f} s of processor)"
                print(f"{python}: {times}, {usage.ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
