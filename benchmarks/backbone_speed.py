"""The int8 backbone against float32 at the same input size: images a second, and AUC.

python benchmarks/backbone_speed.py DATA melanoma
"""

import argparse
import statistics
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from real_data import DATA_HELP, SETS, embedded
from sklearn.model_selection import StratifiedGroupKFold

from foldwise.data import prepare
from foldwise.embeddings.backbones import reopen_backbone
from foldwise.embeddings.extraction import extract
from foldwise.models.contract import TrainingPart
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.stats.metrics import macro_auc

TIMED, ROUNDS = 96, 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("name", choices=SETS)
    given = parser.parse_args()
    found = embedded(given.data, given.name)
    config, preprocessing = found.backbone.config, found.backbone.preprocessing
    backbones = {
        it: reopen_backbone(replace(config, precision=it), preprocessing, None, "cpu") for it in ("float32", "int8")
    }
    pixels = np.stack([prepare(it.load(), preprocessing) for it in found.dataset.sources[:TIMED]])
    rates = {name: [] for name in backbones}
    for _ in range(1 + ROUNDS):  # the first builds the networks
        for name, backbone in backbones.items():
            start = time.perf_counter()
            backbone.features(pixels)
            rates[name].append(TIMED / (time.perf_counter() - start))
    slow, fast = (statistics.median(it[1:]) for it in rates.values())
    print(f"{preprocessing.size}: float32 {slow:.0f} samples/s, int8 {fast:.0f}, {fast / slow:.2f}×", flush=True)

    features = {name: extract(found.dataset, it).embedding.features for name, it in backbones.items()}
    labels, units, classes = found.labels, found.units, len(found.dataset.classes)
    scores = {(a, b): np.empty((len(labels), classes)) for a in features for b in features}
    for train, test in StratifiedGroupKFold(shuffle=True, random_state=0).split(labels, labels, units):
        for trained in features:
            part = TrainingPart("fold", train, labels[train], units[train], found.dataset.target)
            model = RidgeLearner().fit(features[trained], part).head
            for tested in features:
                scores[trained, tested][test] = model.scores(features[tested][test])
    for (trained, tested), each in scores.items():
        print(f"trained on {trained}, tested on {tested}: AUC {macro_auc(labels, each):.4f}")


if __name__ == "__main__":
    main()
