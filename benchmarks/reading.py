"""Time and memory of reading: many files, many array rows, and one whole CT scan.

python benchmarks/reading.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from foldwise.data import plan_preprocessing, prepare, preview, read_dataset
from foldwise.data.preprocessing import InputNeeds
from foldwise.options.data import DataOptions

FILES, ROWS, SCAN = 100_000, 70_000, (512, 512, 300)


def write(folder: Path) -> None:
    Image.new("RGB", (32, 32)).save(folder / "one.png")
    content, names = (folder / "one.png").read_bytes(), [f"{number // 100}/img_{number}" for number in range(FILES)]
    for name in names:
        (folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "files" / f"{name}.png").write_bytes(content)
    rows = (f"{name},{number % 2},{number // 5}\n" for number, name in enumerate(names))
    (folder / "labels.csv").write_text("file,label,patient\n" + "".join(rows), encoding="utf-8")
    np.savez(folder / "rows.npz", images=np.zeros((ROWS, 28, 28), np.uint8), labels=np.arange(ROWS) % 10)
    values = np.random.default_rng(0).integers(-1024, 400, SCAN, dtype=np.int16)
    nibabel.save(nibabel.Nifti1Image(values, np.diag([0.7, 0.7, 1.25, 1])), folder / "scan.nii")


def files(folder: Path) -> None:
    read_dataset(folder / "files", DataOptions(labels=folder / "labels.csv", group="patient"))


def rows(folder: Path) -> None:
    read_dataset(folder / "rows.npz", DataOptions())


def scan(folder: Path) -> None:
    dataset = read_dataset(folder / "scan.nii", DataOptions(), labelled=False)
    plan, _ = plan_preprocessing(dataset, InputNeeds(max_pixels=154**2, multiple=14, channels=3), (-1000, 400))
    decoded = dataset.sources[0].load()
    preview(decoded, prepare(decoded, plan), plan)


TASKS = {"write": write, "files": files, "rows": rows, "scan": scan}

if __name__ == "__main__" and sys.argv[1:]:
    start = time.process_time()
    TASKS[sys.argv[1]](Path(sys.argv[2]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{sys.argv[1]}: {time.process_time() - start:.1f} CPU seconds, {peak:.0f} MiB at the peak")
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for task in TASKS:  # each in a process of its own, for its own peak
            subprocess.run([sys.executable, __file__, task, scratch], check=True)
