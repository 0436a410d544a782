"""The time to outline one scan of 512 × 512 × 300 with five networks, in a first pass and a close one.

python benchmarks/outlining_time.py FOLDER

The outliner learns briefly from one synthetic scan, since its speed does not depend on how well it learnt.
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np

from foldwise.data import read_dataset
from foldwise.data.masks.learnt import labels_of
from foldwise.embeddings.backbones import choose_backbone
from foldwise.evaluation.outlining import OutlineSettings, OutlineTrainer
from foldwise.jobs.tensors import Stages
from foldwise.models.outlining.outliner import Outliner
from foldwise.models.outlining.plan import BUDGETS
from foldwise.options.common import FeatureOptions
from foldwise.options.data import DataOptions
from foldwise.splitters.folds import Round

SHAPE = 512, 512, 300

if __name__ == "__main__":
    folder, random = Path(sys.argv[1]), np.random.default_rng(0)
    for at, centre in enumerate([(200, 300, 120), (320, 220, 190)]):
        offsets = (np.float32(it - own) ** 2 for it, own in zip(np.indices(SHAPE, sparse=True), centre, strict=True))
        ball = sum(offsets) < 18**2
        scan = random.integers(-60, 60, SHAPE, np.int16) + np.int16(120) * ball
        for name, values in (("images", scan), ("masks", ball.view(np.uint8))):
            (folder / name).mkdir(parents=True, exist_ok=True)
            nibabel.Nifti1Image(values, np.diag([0.8, 0.8, 1, 1])).to_filename(folder / name / f"{at}.nii")
    images = read_dataset(folder / "images", DataOptions(masks=str(folder / "masks")), labelled=False)
    backbone = choose_backbone(images, FeatureOptions(), ())[0]
    BUDGETS["normal"] = replace(BUDGETS["normal"], copies=1, steps=240)
    trainer = OutlineTrainer(images.take(np.array([0])), np.zeros(1, int), backbone, OutlineSettings())
    ((one, _),) = trainer.train([Round("0", np.array([0]), np.array([], int))], Stages())
    start = time.process_time()
    mask = Outliner.together([one] * 5).outline(images.sources[1])
    seconds, gigabytes = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    found, drawn = mask.labels() > 0, labels_of(images.members(1)[0].region, mask.schema) > 0
    print(one.plan, f"Dice {2 * (found & drawn).sum() / (found.sum() + drawn.sum()):.3f}")
    print(f"{seconds:.0f} processor seconds; {gigabytes:.1f} GB at most, with training")
