"""Dice and time of the outliner on the real sets: one fold of five, or with --whole the command itself.

python benchmarks/outlining.py DATA [--sets heart polyps] [--effort high] [--whole OUT]
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure
from real_data import DATA_HELP

from foldwise.data import read_dataset
from foldwise.data.masks.learnt import labels_of
from foldwise.embeddings.backbones import choose_backbone
from foldwise.evaluation.outlining import OutlineSettings, cross_outline
from foldwise.jobs.tensors import Stages
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions
from foldwise.splitters.folds import Round

FOLDS = 5


def sets(root):
    """Each one's images, and the keywords that name its masks and patients."""

    def beside(name, images="images", masks="masks", **more):
        return root / name / images, {"masks": str(root / name / masks)} | more

    breast = {"labels": root / "breast-us/clinical.xlsx", "id": "Image_filename", "masks": "Mask_tumor_filename"}
    return {
        "fetal-head": beside("fetal-head", group_pattern=r"^\d+"),
        "heart": (root / "heart/scans", {"masks": "auto", "group_pattern": r"^\d+"}),
        "polyps": beside("polyps"),
        "breast": (root / "breast-us/images", breast),
        "hippocampus": beside("hippocampus", "imagesTr", "labelsTr"),
        "lidc": beside("lidc", "nodules", labels=root / "lidc/labels.csv", group="patient"),
        "vessels": beside("vessels"),
    }


def patients(ids, keywords):
    names = pd.Series([Path(it).name for it in ids])
    if "group" in keywords:
        table = pd.read_csv(keywords["labels"])
        return names.map(dict(zip(table["file"].map(lambda it: Path(it).name), table[keywords["group"]], strict=True)))
    return names.str.extract(f"({keywords.get('group_pattern', '.*')})")[0]


def one_fold(data, keywords, effort):
    start = time.process_time()
    images = read_dataset(data, DataOptions(**keywords), labelled=False)
    images = images.take(np.flatnonzero([bool(images.members(it)[0].region) for it in range(len(images))]))
    units = pd.factorize(patients(images.ids, keywords))[0]
    is_tested = np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS == 0
    backbone = choose_backbone(images, FeatureOptions(effort=effort), ())[0]
    split = Round("0", np.flatnonzero(~is_tested), np.flatnonzero(is_tested))
    found, scores = cross_outline(images, units, [split], backbone, OutlineSettings(effort), Stages()), []
    for row, mask in found.outlines.items():
        pair = mask.labels(), labels_of(images.members(row)[0].region, mask.schema)
        each = ([it == code + 1 for it in pair] for code in range(len(mask.schema.structures)))
        scores.append([2 * (a & b).sum() / (a.sum() + b.sum()) if b.any() else np.nan for a, b in each])
    seconds = time.process_time() - start
    return {
        "tested": f"{len(scores)} of {len(images)} images, {units.max() + 1} patients",
        "dice": round(np.nanmean(scores), 4),
        "each": np.nanmean(scores, axis=0).round(3).tolist(),
        "doubt against dice, spearman": round(
            pd.Series(np.nanmean(scores, axis=1)).corr(
                pd.Series([it.doubt for it in found.outlines.values()]), "spearman"
            ),
            2,
        ),
        "processor seconds": round(seconds),
        "peak gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
        "chosen": found.records[0].chosen,
    }


def whole(data, keywords, effort, out):
    flags = [word for name, it in keywords.items() for word in (f"--{name.replace('_', '-')}", it)]
    cost = measure("-m", "foldwise", "run", data, *flags, "--target", "masks", "--effort", effort, "--out", out)
    return {"dice": json.loads((out / "summary.json").read_text())["metrics"]["dice"], "cost": vars(cost)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--whole", type=Path, metavar="OUT")
    asked = parser.parse_args()
    for name in asked.sets or sets(asked.data):
        own = *sets(asked.data)[name], asked.effort
        print(name, whole(*own, asked.whole / name) if asked.whole else one_fold(*own), flush=True)
