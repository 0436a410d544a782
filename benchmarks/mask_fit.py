"""How often the check that masks lie on something stops a run: on real masks as they are, and flipped or shifted."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from real_data import DATA_HELP

from foldwise.data import read_dataset
from foldwise.data.masks.fit import MOST_IMAGES, fault_in, try_moves
from foldwise.data.regions import Outline, box_around, within
from foldwise.options.data import DataOptions

SETS = {
    "heart": ("heart/scans", None),
    "breast": ("breast-us/images", None),
    "lidc": ("lidc/nodules", "lidc/masks"),
    "fetal head": ("fetal-head/images", "fetal-head/masks"),
    "polyps": ("polyps/images", "polyps/masks"),
    "hippocampus": ("hippocampus/imagesTr", "hippocampus/labelsTr"),
    "vessels": ("vessels/images", "vessels/masks"),
}
MOVES = {
    "as drawn": lambda mask, shift: mask,
    "upside down": lambda mask, shift: np.flip(mask, -2),
    "mirrored": lambda mask, shift: np.flip(mask, -1),
    "shifted a tenth": lambda mask, shift: np.roll(mask, shift, -1),
}
DRAWS = 200


@dataclass
class Planted:
    mask: np.ndarray

    def outline(self):
        box = box_around(self.mask > 0)
        return box and Outline(box, self.mask[within(box)], ())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--images", type=int, default=64, help="of each set, from which subsets are drawn")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    print(f"set | masks | stopped of {DRAWS} subsets of 8 images | of {MOST_IMAGES} | own fit | on all")
    for name, (images, masks) in SETS.items():
        options = DataOptions(masks=arguments.data / masks if masks else "auto")
        dataset = read_dataset(arguments.data / images, options, labelled=False)
        members = [it for row in rng.permutation(len(dataset)) for it in dataset.members(row) if it.region]
        pairs = [(it.source, it.region.mask()) for it in members[: arguments.images]]
        shift = round(np.median([mask.shape[-1] for _, mask in pairs]) / 10)
        for move, moved in MOVES.items():
            trials, *grid = try_moves([(source, Planted(moved(mask, shift))) for source, mask in pairs])
            stopped = [
                sum(
                    bool(fault_in([trials[at] for at in rng.permutation(len(trials))[:size]], *grid))
                    for _ in range(DRAWS)
                )
                for size in (8, MOST_IMAGES)
            ]
            own = f"{np.mean([it.own for it in trials]):.3f}"
            print(name, move, *stopped, own, fault_in(trials, *grid), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
