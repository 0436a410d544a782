"""What the checks on outlines are worth.

python benchmarks/outline_checks.py plant IMAGES MASKS OUT   spoils 9 % of a folder's picture masks, and runs on them
python benchmarks/outline_checks.py flag RUN...              the flag "probably wrong", in finished runs
python benchmarks/outline_checks.py coverage                 how often the intervals hold the truth, in simulation
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

import foldwise
from foldwise.data import read_dataset
from foldwise.data.masks.learnt import labels_of
from foldwise.options.data import DataOptions
from foldwise.stats.intervals import Draws
from foldwise.targets.masks import Masks
from foldwise.targets.masks.answers import OutlineRule

FAULTS = ("shifted", "swapped", "emptied")
SPOILT = 0.03  # of the masks, by each fault
# Dice follows a beta distribution, but for a share of patients whose outlines all fail.
WORLDS = {"easy": (200, 5, 0.002), "rare failures": (60, 5, 0.03), "mixed": (12, 1.5, 0.05), "hard": (6, 1.5, 0.1)}


def plant(images: str, masks: str, out: str) -> None:
    """A shift is by half of the structure's width, and a swapped mask is another image's, stretched to fit."""
    dataset, random = read_dataset(images, DataOptions(target="masks", masks=masks)), np.random.default_rng(0)
    regions = [dataset.members(row)[0].region for row in range(len(dataset))]
    drawn = [labels_of(it, it.schema) for it in regions]
    faults = np.full(len(drawn), "", dtype=object)
    chosen = random.permutation(np.flatnonzero(dataset.truth.any(axis=1)))[: 3 * round(SPOILT * len(drawn))]
    faults[chosen] = np.resize(FAULTS, len(chosen))

    def spoilt(mask: np.ndarray, fault: str) -> np.ndarray:
        if fault == "shifted":
            angle, width = random.uniform(0, 2 * np.pi), np.ptp(np.argwhere(mask), axis=0)
            return np.roll(mask, np.rint(width / 2 * [np.sin(angle), np.cos(angle)]).astype(int), (0, 1))
        if fault == "swapped":
            other = Image.fromarray(drawn[random.choice(np.flatnonzero(faults == ""))])
            return np.array(other.resize(mask.shape[::-1], Image.Resampling.NEAREST))
        return 0 * mask if fault else mask

    paths, given = [Path(images, it) for it in dataset.ids], list(map(spoilt, drawn, faults))
    result = foldwise.run(paths, masks=given, target="masks", out=out)
    rows = {Path(name).name: row for row, name in enumerate(dataset.ids)}
    audit = result.audit.assign(fault=[faults[rows[Path(it).name]] for it in result.audit["id"]])
    audit.to_csv(Path(out).with_suffix(".csv"))
    for name, kinds in {"all": FAULTS, **{it: (it,) for it in FAULTS}}.items():
        own = audit[audit["fault"].isin(("", *kinds))]
        is_spoilt = own["fault"] != ""
        auc, found = roc_auc_score(is_spoilt, own["label_doubt"]), own["doubtful"][is_spoilt]
        print(f"{name}: AUC {auc:.3f}, {found.sum()} of {len(found)} flagged")
    clean = audit["doubtful"][audit["fault"] == ""]
    print(f"unspoilt: {clean.sum()} of {len(clean)} flagged")


def flag(*runs: str) -> None:
    for run in runs:
        print(run, foldwise.open_result(run).summary["probably_wrong"])


def coverage(repeats: int = 300) -> None:
    """Of one fixed model, so without the widening for cross-validation. A patient has one to three images."""
    random, target = np.random.default_rng(0), Masks(("lesion",))

    def tested(world: tuple[float, float, float], patients: int):
        units = np.repeat(np.arange(patients), random.integers(1, 4, patients))
        fails = (random.random(patients) < world[2])[units]
        dice = np.mean([random.beta(*world[:2], patients)[units], random.beta(*world[:2], len(units))], axis=0) * ~fails
        hd95 = np.where(fails, 150, 40 * (1 - dice) * random.lognormal(0, 0.5, len(units)))
        measures = np.column_stack(
            [dice, dice**3, hd95, 1 + 0 * dice, ~fails, random.poisson(0.1 + fails), 150 + 0 * dice, dice]
        )
        sizes = np.ones((len(units), 2))
        return OutlineRule().tested(sizes, measures).tested(sizes[:, :1], units)

    for name, world in WORLDS.items():
        everyone = tested(world, 300_000)
        truth = target.measure(everyone, np.ones((1, len(everyone))))
        for patients in (20, 50, 200):
            held = dict.fromkeys(("dice", "surface_dice", "hd95", "lesion_sensitivity", "false_lesions"), 0)
            for own in (tested(world, patients) for _ in range(repeats)):
                counts = random.multinomial(patients, np.full(patients, 1 / patients), 200)[:, own.units]
                draws = Draws(np.vstack([np.ones(len(own)), counts]), own.units, False)
                measured = target.measure(own, draws.weights)
                for metric in held:
                    found = draws.estimate(measured[metric], lambda it=metric, own=own: target.scale(it, own))
                    held[metric] += found.low <= truth[metric][0] <= found.high
            print(name, patients, *(f"{metric} {it / repeats:.2f}" for metric, it in held.items()), sep=" | ")


if __name__ == "__main__":
    {"plant": plant, "flag": flag, "coverage": coverage}[sys.argv[1]](*sys.argv[2:])
