"""The pointing game: how often a heat map's peak lies in the region that a radiologist marked.

python benchmarks/pointing.py DATA breast|chest

The model learns from labels alone. Each picture is explained by the fold's model that did not train on it, and the
peak is read from the picture that foldwise draws.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from questions import QUESTIONS
from real_data import DATA_HELP, default_task

from foldwise.data import read_dataset
from foldwise.evaluation.splitting import FoldMaker
from foldwise.evaluation.survey import embed_dataset
from foldwise.models.model import Model
from foldwise.options.data import DataOptions
from foldwise.options.split import SplitOptions
from foldwise.report.heat_maps import overlay


def tumours(root, dataset):
    """For each picture, its label's output and a function that says whether a pixel is inside."""
    for row in np.flatnonzero(dataset.target.spell(dataset.truth) == "malignant"):
        mask = Image.open(root / "breast-us/images" / dataset.columns["Mask_tumor_filename"].iloc[row]).convert("L")
        yield row, dataset.truth[row], lambda x, y, mask=mask: mask.getpixel((x, y)) > 0


def boxes(root, dataset):
    table = pd.read_csv(root / "chest/boxes.csv").replace("Infiltrate", "Infiltration")
    for (name, finding), own in table.groupby(["filename", "label"]):

        def inside(x, y, it=own):
            return ((it.xmin <= x) & (x <= it.xmax) & (it.ymin <= y) & (y <= it.ymax)).any()

        yield dataset.ids.index(name), dataset.target.names.index(finding), inside


MARKS = {"breast": tumours, "chest": boxes}


def peak(pixels, heat):
    """The middle of the most orange pixels."""
    marked = np.asarray(overlay(np.zeros_like(pixels), heat, pixels.shape[1])[1])[..., 0]
    return np.median(np.argwhere(marked == marked.max()), axis=0).astype(int)[::-1].tolist()


def play(found, marks):
    task, target = default_task(found), found.dataset.target
    for split in FoldMaker.of(found, SplitOptions(), "cpu").split(0).rounds():
        predictor = task.train(split.name, split.train)
        model = Model("probe", predictor, found.backbone, None, None, None)
        rows = np.intersect1d(split.test, list(marks))
        for row, called in zip(rows, target.spell(predictor.answer(task.inputs, rows).predicted), strict=True):
            pixels, drops = model.explain(found.dataset.sources[row])
            for output, inside in marks[row]:
                yield {
                    "label": target.names[output],
                    "called": target.names[output] in called.split("|"),
                    "heat map": inside(*peak(pixels, drops[..., output])),
                    "centre": inside(pixels.shape[2] // 2, pixels.shape[1] // 2),
                }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("name", choices=MARKS)
    given = parser.parse_args()
    request = QUESTIONS[given.name].request(given.data)
    found, marks = embed_dataset(read_dataset(request.data, request[DataOptions]), request), defaultdict(list)
    for row, *mark in MARKS[given.name](given.data, found.dataset):
        marks[row].append(mark)
    table = pd.DataFrame(play(found, marks))
    for title, rows in (("All marks", table), ("Rightly called", table[table["called"]])):
        groups = pd.concat([rows, rows.assign(label="all")]).groupby("label")
        print(title, groups[["heat map", "centre"]].mean().round(3).assign(marks=groups.size()), sep="\n")


if __name__ == "__main__":
    main()
