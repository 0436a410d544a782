"""The time of `run` for each kind of label, against the same images as classes.

    python benchmarks/target_time.py DATA

The features are cached first. They cost the same for every kind, so from an empty cache the ratios are nearer to 1.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from real_data import DATA_HELP, SETS, embedded

import foldwise


def tables(root):
    """For each set, its table with a column for each kind of label."""
    chest, head = (pd.read_csv(root / SETS[it][1], dtype={"exam": str}) for it in ("chest", "fetal-head"))
    findings, sizes = chest.pop("Finding Labels"), head.pop("circumference_mm")
    ranges = pd.qcut(sizes, 5, labels=False)
    yield "chest", chest, {"classes": findings.eq("No Finding"), "findings": findings}
    yield "fetal-head", head, {"classes": ranges, "grades": ranges, "values": sizes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    root = parser.parse_args().data
    for name, table, kinds in tables(root):
        embedded(root, name)
        folder, _, _, group = SETS[name]
        seconds = {}
        for kind, labels in kinds.items():
            with tempfile.TemporaryDirectory() as out:
                start = time.process_time()
                foldwise.run(root / folder, labels=table.assign(label=labels), target=kind, group=group, out=out)
                seconds[kind] = time.process_time() - start
            print(f"{name} as {kind}: {seconds[kind]:.0f} s, {seconds[kind] / seconds['classes']:.2f}×", flush=True)


if __name__ == "__main__":
    main()
