"""Dice and time of the outliner on the real sets: one fold of five, or with --command the command itself.

python benchmarks/outlining.py DATA [--sets heart polyps] [--effort high] [--command OUT [--ratios 8:2] [--learn-masks]]
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure
from questions import QUESTIONS
from real_data import DATA_HELP

from foldwise.data import read_dataset
from foldwise.data.masks.learnt import labels_of
from foldwise.embeddings.backbones import choose_backbone
from foldwise.evaluation.outlining import OutlineSettings, cross_outline
from foldwise.jobs.tensors import Stages
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions
from foldwise.splitters.folds import Round
from foldwise.stats.segmentation import dice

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


def first_fold(data, keywords):
    images = read_dataset(data, DataOptions(**keywords), labelled=False)
    images = images.take(np.flatnonzero([bool(images.members(it)[0].region) for it in range(len(images))]))
    units = pd.factorize(patients(images.ids, keywords))[0]
    is_tested = np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS == 0
    return images, units, Round("0", np.flatnonzero(~is_tested), np.flatnonzero(is_tested))


def drawn(images, row):
    return labels_of(images.members(row)[0].region, images.layout.mask_schema)


def dice_of_each(images, row, outline):
    codes, truth = range(1, len(images.layout.mask_schema.structures) + 1), drawn(images, row)
    return [dice(outline == it, truth == it) for it in codes]


def one_fold(data, keywords, effort):
    start = time.process_time()
    images, units, split = first_fold(data, keywords)
    backbone = choose_backbone(images, FeatureOptions(effort=effort), ())[0]
    found = cross_outline(images, units, [split], backbone, OutlineSettings(effort), Stages())
    scores = [dice_of_each(images, row, it.labels()) for row, it in found.outlines.items()]
    seconds = time.process_time() - start
    return {
        "tested": f"{len(scores)} of {len(images)} images, {units.max() + 1} patients",
        "dice": round(np.nanmean(scores), 4),
        "each": np.nanmean(scores, axis=0).round(3).tolist(),
        "processor seconds": round(seconds),
        "peak gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
        "chosen": found.records[0].chosen,
    }


def by_command(data, keywords, out, cache):
    flags = [f"--{name.replace('_', '-')}" + (f"={it}" * (it is not True)) for name, it in keywords.items() if it]
    cost = measure("-m", "foldwise", "run", data, *flags, "--out", out, cache=cache)
    summary = json.loads((out / "summary.json").read_text())
    return summary["verdict"], summary.get("learnt_masks") or summary["metrics"]["dice"], vars(cost)


def with_learnt_masks(root, name):
    """The question that a set was collected for."""
    question, (_, outlined) = QUESTIONS[name], sets(root)[name]
    more = {"labels": root / question.table, "masks": outlined["masks"], "learn_masks": True}
    return root / question.images, question.keywords | more


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--command", type=Path, metavar="OUT", help="run the command itself, into this folder")
    parser.add_argument("--ratios", help="with --command: one split, such as 8:2, in place of five folds")
    parser.add_argument("--learn-masks", action="store_true", help="with --command: for heart, breast or fetal-head")
    parser.add_argument("--cache", help="with --command: a cache to use, in place of an empty one")
    asked = parser.parse_args()
    for name in asked.sets or sets(asked.data):
        data, keywords = with_learnt_masks(asked.data, name) if asked.learn_masks else sets(asked.data)[name]
        if asked.command:
            more = {"effort": asked.effort, "ratios": asked.ratios} | ({} if asked.learn_masks else {"target": "masks"})
            print(name, *by_command(data, keywords | more, asked.command / name, asked.cache), sep="\n", flush=True)
        else:
            print(name, one_fold(data, keywords, asked.effort), flush=True)
