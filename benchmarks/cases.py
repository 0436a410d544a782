"""Cases, regions and clinical columns on the real sets: scores, the cost of noise, and shuffled labels.

python benchmarks/cases.py DATA [NAME …]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from PIL import Image

from foldwise.data import read_dataset
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.evaluation.splitting import make_folds
from foldwise.evaluation.survey import embed_dataset
from foldwise.evaluation.tasks import task_of
from foldwise.models.learners import ModelChoice
from foldwise.options.data import DataOptions
from foldwise.options.split import SplitOptions
from foldwise.options.training import TrainingOptions
from foldwise.options.verbs import Run

SEEDS = 3
NOISE = [f"noise{number}" for number in range(10)]


def studies(root):
    """Each as a table with a row for each file, the flags, and the metric."""
    heart = pd.read_csv(root / "heart/labels.csv", dtype=str).merge(pd.DataFrame({"view": ["ED", "ES"]}), how="cross")
    stems = [root / f"heart/scans/{it.patient}/{it.patient}_{it.view}" for it in heart.itertuples()]
    heart = heart.assign(file=[f"{it}.nii.gz" for it in stems], mask=[f"{it}_seg.nii.gz" for it in stems])
    heart = heart.assign(label=heart.diagnosis, case=heart.patient)
    breast = pd.read_excel(root / "breast-us/clinical.xlsx", engine="calamine", dtype=str, keep_default_na=False)
    breast, images = breast[breast.Classification != "normal"], f"{root}/breast-us/images/"
    breast = breast.assign(file=images + breast.Image_filename, mask=images + breast.Mask_tumor_filename)
    breast = breast.assign(label=breast.Classification, case=breast.CaseID, patient=breast.CaseID)
    smears = pd.read_csv(root / "malaria/smears.csv")
    smears = smears.assign(file=f"{root}/malaria/cells/" + smears.file, case=smears.smear)
    head = pd.read_csv(root / "fetal-head/labels.csv", dtype=str)
    head = head.assign(file=f"{root}/fetal-head/images/" + head.file, label=head.circumference_mm, patient=head.exam)
    views = {"case": "case", "view": "view"}
    return {
        "heart": (heart, views | {"masks": "mask"}, "accuracy"),
        "heart-no-masks": (heart, views, "accuracy"),
        "breast": (breast, {"masks": "mask"}, "auc"),
        "breast-columns": (breast, {"masks": "mask", "clinical": "Age,Signs,Symptoms"}, "auc"),
        "smears": (smears, {"case": "case"}, "auc"),
        "head": (head, {"target": "values", "clinical": "pixel_mm"}, "mae"),
    }


def with_noise_columns(table, flags, folder):
    cases = table.case.unique()
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(cases), len(NOISE))).round(4), cases, NOISE)
    return table.join(noise, on="case"), flags | {"clinical": NOISE}


def with_noise_view(table, flags, folder):
    random, extra = np.random.default_rng(0), table.drop_duplicates("case").assign(view="noise", mask="")
    names = []
    for number, like in enumerate(extra.file):
        if like.endswith(".nii.gz"):
            scan = nibabel.load(like)
            names.append(folder / f"{number}.nii.gz")
            nibabel.Nifti1Image(random.integers(256, size=scan.shape, dtype=np.int16), scan.affine).to_filename(
                names[-1]
            )
        else:
            names.append(folder / f"{number}.png")
            Image.fromarray(random.integers(256, size=np.shape(Image.open(like)), dtype=np.uint8)).save(names[-1])
    table = pd.concat([table.assign(view=table.get("view", "own")), extra.assign(file=list(map(str, names)))])
    return table, flags | {"case": "case", "view": "view"}


def shuffled(embedded, seed):
    """Whole groups trade labels with groups of their size."""
    labels, random = np.array(embedded.dataset.labels), np.random.default_rng(seed)
    order, sizes = np.argsort(embedded.units, kind="stable"), np.bincount(embedded.units)
    for size in np.unique(sizes[sizes > 0]):
        rows = order[sizes[embedded.units[order]] == size].reshape(-1, size)
        labels[rows] = labels[random.permutation(rows)]
    dataset = replace(embedded.dataset, labels=tuple(labels.tolist()))
    return replace(embedded, dataset=dataset, labels=dataset.codes())


def score(embedded, metric, seed, folder):
    task = task_of(ModelChoice("probe", TrainingOptions(), seed=seed), embedded, folder)
    tested = cross_validate(task, make_folds(embedded, SplitOptions(), seed, "cpu", folder)).predictions
    return task.target.measure(tested, np.ones((1, len(tested))))[metric or task.target.main][0]


def looked_at(table, flags):
    request = Run(table.reset_index(drop=True), id="file", label="label", group="patient", out="unused", **flags)
    return embed_dataset(read_dataset(request.data, request[DataOptions]), request)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the real sets")
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    for name, (table, flags, metric) in studies(given.data.resolve()).items():
        if given.names and name not in given.names:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder, plain = Path(scratch), looked_at(table, flags)
            arms = {metric: [plain] * SEEDS, "shuffled": [shuffled(plain, seed) for seed in range(SEEDS)]}
            for change in (with_noise_columns, with_noise_view) if name in ("heart", "breast", "smears") else ():
                arms[change.__name__] = [looked_at(*change(table, flags, folder))] * SEEDS
            for arm, each in arms.items():
                scores = [
                    score(it, None if arm == "shuffled" else metric, seed, folder) for seed, it in enumerate(each)
                ]
                print(f"{name}, {arm}: {np.mean(scores):.3f} {np.round(scores, 3)}", flush=True)


if __name__ == "__main__":
    main()
