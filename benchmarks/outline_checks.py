"""What the checks on outlines are worth.

python benchmarks/outline_checks.py plant IMAGES MASKS OUT   spoils 9 % of a folder's picture masks, and runs on them
python benchmarks/outline_checks.py replant IMAGES MASKS RUN spoils the masks that a finished run was tested on
python benchmarks/outline_checks.py flag RUN...              the flag "probably wrong", in finished runs
python benchmarks/outline_checks.py coverage                 how often the intervals hold the truth, in simulation
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import zoom
from sklearn.metrics import roc_auc_score

import foldwise
from foldwise.data import read_dataset
from foldwise.data.masks.learnt import labels_of
from foldwise.options.data import DataOptions
from foldwise.stats.intervals import Draws
from foldwise.stats.segmentation import dice
from foldwise.targets.masks import Masks
from foldwise.targets.masks.answers import OutlineRule, doubtful_from

FAULTS = ("shifted", "swapped", "emptied")
SPOILT = 0.03  # of the masks, by each fault
# Dice follows a beta distribution, but for a share of patients whose outlines all fail.
WORLDS = {"easy": (200, 5, 0.002), "rare failures": (60, 5, 0.03), "mixed": (12, 1.5, 0.05), "hard": (6, 1.5, 0.1)}


def read(images: str | Path, masks: str | Path) -> dict[str, np.ndarray]:
    dataset = read_dataset(images, DataOptions(target="masks", masks=str(masks), trust_masks=True))
    return {it.id: labels_of(it.region, it.region.schema) for (it,) in dataset.held}


def spoilt(mask: np.ndarray, fault: str, others: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """A shift is by half of the structure's width, and a swapped mask is another image's, stretched to fit."""
    if fault == "shifted":
        angle, width = random.uniform(0, 2 * np.pi), np.ptp(np.argwhere(mask), axis=0)[-2:]
        return np.roll(mask, np.rint(width / 2 * [np.sin(angle), np.cos(angle)]).astype(int), (-2, -1))
    if fault == "swapped":
        other = others[random.choice(len(others))]
        return zoom(other, np.divide(mask.shape, other.shape), order=0, grid_mode=True, mode="nearest")
    return 0 * mask if fault else mask


def tell(faults: np.ndarray, doubts: np.ndarray, flagged: np.ndarray) -> None:
    for name, kinds in {"all": FAULTS, **{it: (it,) for it in FAULTS}}.items():
        own = np.isin(faults, kinds)
        auc = roc_auc_score(own[own | (faults == "")], doubts[own | (faults == "")])
        print(f"{name}: AUC {auc:.3f}, {flagged[own].sum()} of {own.sum()} flagged")
    print(f"unspoilt: {flagged[faults == ''].sum()} of {(faults == '').sum()} flagged")


def plant(images: str, masks: str, out: str) -> None:
    drawn, random = read(images, masks), np.random.default_rng(0)
    faults = np.full(len(drawn), "", dtype=object)
    chosen = random.permutation(np.flatnonzero([it.any() for it in drawn.values()]))[: 3 * round(SPOILT * len(drawn))]
    faults[chosen] = np.resize(FAULTS, len(chosen))
    others = [it for it, fault in zip(drawn.values(), faults, strict=True) if not fault]
    given = [spoilt(*it, others, random) for it in zip(drawn.values(), faults, strict=True)]
    audit = foldwise.run([Path(images, it) for it in drawn], masks=given, target="masks", out=out).audit
    rows = pd.Index([Path(it).name for it in drawn]).get_indexer([Path(it).name for it in audit["id"]])
    tell(faults[rows], audit["label_doubt"].to_numpy(), audit["doubtful"].to_numpy())


def replant(images: str, masks: str, run: str) -> None:
    """Each tested mask is spoilt in each way, after training on the true ones."""
    drawn, outlines, random = read(images, masks), read(images, Path(run, "masks")), np.random.default_rng(0)
    table, rows = foldwise.open_result(run).predictions, []
    for name, expected in zip(table["id"], table["expected_dice"], strict=True):
        others = [it for other, it in drawn.items() if other != name]
        for fault in ("", *FAULTS) if name in outlines else ():
            pair = spoilt(drawn[name], fault, others, random), outlines[name]
            each = [dice(pair[0] == it, pair[1] == it) for it in np.union1d(*pair)[1:]]
            rows.append((fault, expected - (np.mean(each) if each else 1)))
    faults, doubts = map(np.array, zip(*rows, strict=True))
    tell(faults, doubts, doubts > doubtful_from(doubts[faults == ""]))


def flag(*runs: str) -> None:
    for run in runs:
        print(run, foldwise.open_result(run).summary["probably_wrong"])


def coverage(repeats: int = 2000) -> None:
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
            print(name, patients, *(f"{metric} {it / repeats:.3f}" for metric, it in held.items()), sep=" | ")


if __name__ == "__main__":
    {"plant": plant, "replant": replant, "flag": flag, "coverage": coverage}[sys.argv[1]](*sys.argv[2:])
