"""The search for copies: on HAM10000 with its lesion ids withheld, on knees, and on planted copies beside CleanVision.

python benchmarks/audit_duplicates.py DATA
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from cleanvision import Imagelab
from PIL import Image, ImageEnhance
from real_data import DATA_HELP, SETS, embedded

from foldwise.checks.duplicates import find_duplicates, merge_units
from foldwise.data import read_dataset
from foldwise.embeddings.extraction import extract
from foldwise.evaluation.survey import embed_dataset
from foldwise.models.fingerprints import Fingerprints
from foldwise.options.data import DataOptions
from foldwise.options.verbs import Embed

TOP, COPIES_OF_EACH_KIND = 500, 50


def cropped(picture, left, top, right, bottom):
    width, height = picture.size
    return picture.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


EDITS = {
    "re-saved at quality 50": lambda it: it,
    "half size": lambda it: it.reduce(2),
    "brighter by 15 %": lambda it: ImageEnhance.Brightness(it).enhance(1.15),
    "flipped": lambda it: it.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned 90°": lambda it: it.transpose(Image.Transpose.ROTATE_90),
    "turned 10°": lambda it: it.rotate(10, Image.Resampling.BILINEAR),
    "5 % off each side": lambda it: cropped(it, 0.05, 0.05, 0.05, 0.05),
    "10 % off two sides": lambda it: cropped(it, 0.1, 0, 0, 0.1),
}


def lesions_withheld(root):
    found = embedded(root, "ham10000")
    pairs, lesions = find_duplicates(found.embedding, None), np.array(found.dataset.groups)
    same = lesions[pairs.a] == lesions[pairs.b]
    largest = np.bincount(merge_units(len(lesions), None, pairs)).max()
    print(
        f"HAM10000: {same[:TOP].mean():.1%} of the top {TOP} pairs share a lesion id, and "
        f"{same[pairs.confident].mean():.1%} of the {pairs.confident.sum():,} merged. The largest unit has {largest}."
    )


def other_knees(root):
    options = DataOptions(labels=root / "knee/labels.csv", label="grade", group="patient")
    found = embed_dataset(read_dataset(root / "knee/images", options), Embed(None))
    pairs, first = found.duplicates, ~pd.Series(found.dataset.groups).duplicated().to_numpy()
    trained, others = (found.embedding.take(np.flatnonzero(rows)) for rows in (first, ~first))
    kinds = Counter(kind for _, kind in Fingerprints.of(trained).find_copies(others))
    print(
        f"Knees: {pairs.copies.sum()} pairs are called copies, and {pairs.confident.sum()} are joined. "
        f"Of the patients' other knees, evaluate finds {dict(kinds)}."
    )


def small_tumours(root):
    options = DataOptions(labels=root / "head-neck/labels.csv", label="died", group="none")
    found = embed_dataset(read_dataset(root / "head-neck/images", options), Embed(None))
    print(f"Head and neck: {len(found.units)} patients' tumours make {len(set(found.units))} units.")


def planted(root, name, folder):
    found = embedded(root, name)
    ids = found.dataset.ids
    kinds = np.repeat(list(EDITS), COPIES_OF_EACH_KIND)
    originals = np.random.default_rng(1).permutation(len(ids))[: len(kinds)]
    for row, each in enumerate(ids):
        shutil.copyfile(root / SETS[name][0] / each, folder / f"{row:06d}.jpg")
    for row, (original, kind) in enumerate(zip(originals, kinds, strict=True), start=len(ids)):
        copy = EDITS[kind](Image.open(folder / f"{original:06d}.jpg"))
        copy.save(folder / f"{row:06d}.jpg", quality=50 if kind.startswith("re-saved") else 85)
    copies = len(ids) + np.arange(len(kinds))

    files = read_dataset(sorted(folder.iterdir()), DataOptions(), labelled=False)
    embedding = extract(files, found.backbone).embedding
    pairs = find_duplicates(embedding, None)
    units = merge_units(len(files), None, pairs)
    names = [*found.dataset.groups, *map(str, copies)]  # each copy is filed under a patient of its own
    named = merge_units(len(files), names, find_duplicates(embedding, names, np.ones(len(files), dtype=bool)))
    known = [row for row, _ in Fingerprints.of(found.embedding).find_copies(embedding.take(copies))]

    lab, theirs = Imagelab(data_path=str(folder), verbose=False), np.arange(len(files))
    lab.find_issues({"exact_duplicates": {}, "near_duplicates": {}}, verbose=False)
    for members in (*lab.info["exact_duplicates"]["sets"], *lab.info["near_duplicates"]["sets"]):
        rows = [int(Path(it).stem) for it in members]
        theirs[np.isin(theirs, theirs[rows])] = theirs[rows[0]]

    table = pd.DataFrame(
        {
            "foldwise": units[copies] == units[originals],
            "and called a copy": np.isin(copies, pairs.b[pairs.copies]),
            "across named patients": named[copies] == named[originals],
            "CleanVision": theirs[copies] == theirs[originals],
            "evaluate, from fingerprints": np.isin(np.arange(len(kinds)), known),
        }
    )
    by_kind = table.groupby(kinds, sort=False).mean()
    print(f"\n{name}: the share of planted copies that are merged")
    print(pd.concat([by_kind, table.mean().to_frame("all").T]).round(3).to_string())
    groups = pd.Series(found.dataset.groups)
    for tool, merged in (("foldwise", units), ("CleanVision", theirs)):
        joined = (groups.groupby(merged[: len(ids)]).nunique() - 1).sum()
        print(f"{tool} made {joined} joins between originals of different groups")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"{DATA_HELP}, knee/ and head-neck/")
    root = parser.parse_args().data
    lesions_withheld(root)
    other_knees(root)
    small_tumours(root)
    for name in ("melanoma", "malaria"):
        with tempfile.TemporaryDirectory() as folder:
            planted(root, name, Path(folder))


if __name__ == "__main__":
    main()
