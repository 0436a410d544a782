"""The int8 backbone against float32 at the same input size: images a second, share of the peak, and AUC.

python benchmarks/backbone_speed.py DATA melanoma [--speed-only]

The peak is the best rate that one core reaches in ONNX Runtime's int8 product of two matrices, over a few sizes. The
backbone is credited only with the products of its dense layers, which are all that it does in int8.
"""

import argparse
import statistics
import time
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np
from questions import QUESTIONS
from real_data import DATA_HELP, SETS, embedded
from sklearn.model_selection import StratifiedGroupKFold

from foldwise.data import prepare, read_dataset
from foldwise.embeddings.backbones import choose_backbone, reopen_backbone
from foldwise.embeddings.extraction import extract
from foldwise.graphs import Graph, open_session
from foldwise.models.contract import TrainingPart
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.options.data import DataOptions
from foldwise.stats.metrics import macro_auc

TIMED, ROUNDS = 32, 3
WIDTH, PATCH, BLOCKS = 384, 14, 12


def peak(side):
    """Operations a second."""
    graph, ones = Graph("product"), np.ones((side, side), np.float32)
    levels = graph.op("Cast", graph.input("values", [side, side]), to=2)  # uint8
    product = graph.op("Cast", graph.op("MatMulInteger", levels, ones.astype(np.int8)), to=1)
    session = open_session(graph.model({"product": (product, [side, side])}).SerializeToString(), threads=1)
    return 2 * side**3 / min(timeit.repeat(lambda: session.run(None, {"values": ones}), number=1, repeat=20))


def dense_operations(config, preprocessing):
    tokens = 1 + np.prod(config.look_size or preprocessing.size) / PATCH**2
    return 2 * 12 * WIDTH**2 * tokens * (config.blocks or BLOCKS) * preprocessing.views


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("--speed-only", action="store_true")
    given = parser.parse_args()
    request = QUESTIONS[given.name].request(given.data)
    dataset = read_dataset(request.data, request[DataOptions])
    chosen = choose_backbone(dataset, request, ())[0]
    config, preprocessing = chosen.config, chosen.preprocessing
    backbones = {
        it: reopen_backbone(replace(config, precision=it), preprocessing, None, "cpu") for it in ("float32", "int8")
    }
    pixels = np.stack([prepare(it.load(), preprocessing) for it in dataset.sources[:TIMED]])
    rates = {name: [] for name in backbones}
    for _ in range(1 + ROUNDS):  # the first builds the networks
        for name, backbone in backbones.items():
            start = time.process_time()
            backbone.features(pixels)
            rates[name].append(TIMED / (time.process_time() - start))
    slow, fast = (statistics.median(it[1:]) for it in rates.values())
    print(f"{preprocessing.size}: float32 {slow:.1f} samples/s, int8 {fast:.1f}, {fast / slow:.2f}×")
    reached, most = fast * dense_operations(config, preprocessing), max(map(peak, (512, 1024, 2048)))
    print(f"{reached / 1e9:.0f} of {most / 1e9:.0f} billion operations a second: {reached / most:.0%}", flush=True)
    if given.speed_only:
        return

    found = embedded(given.data, given.name)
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
