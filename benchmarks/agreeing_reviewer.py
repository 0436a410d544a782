"""Can a reviewer who only agrees with the model raise the headline unnoticed? And does the label error hold?

python benchmarks/agreeing_reviewer.py [--seeds 8]

Each data set is 400 synthetic pictures of two overlapping classes, with a tenth of the labels flipped. Simulated
reviewers work through the app's own queue, and `run --corrections` applies what they decided.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import foldwise
from foldwise.app.opened_run import OpenedRun
from foldwise.app.review_state import ReviewState, label_queue
from foldwise.corrections.quality import ReviewStratum, label_error
from foldwise.options.verbs import Review

SAMPLES, FLIPPED, QUEUES = 400, 0.1, 250
NAMES = np.array(["healthy", "sick"])

# Each is (whether they look at the model's answer first, their decision from the label, that answer and the truth).
REVIEWERS = {
    "knows the truth, blind": (False, lambda label, answer, truth: truth),
    "copies the model's answer": (True, lambda label, answer, truth: answer),
    "errs just as the model does, blind": (False, lambda label, answer, truth: answer),
    "excludes the model's mistakes": (True, lambda label, answer, truth: label if label == answer else None),
}


def draw(random):
    truth = random.integers(2, size=SAMPLES)
    pictures = 110 + 110 * gaussian_filter(random.normal(size=(SAMPLES, 32, 32)), (0, 1.5, 1.5))
    pictures[:, 8:24, 8:24] += (30 * (truth + random.normal(0, 0.3, SAMPLES)))[:, None, None]
    labels = np.where(random.random(SAMPLES) < FLIPPED, 1 - truth, truth)
    return pictures.clip(0, 255).astype(np.uint8), NAMES[labels], NAMES[truth]


def review(opened, truth, looks, decide):
    state = ReviewState(opened)
    if looks:
        state.record("simulated", [], "reveal", {})
    for (row,) in state.queues()["labels"]:
        label = decide(opened.labels[row], opened.predicted[row], truth[row])
        state.record("simulated", [row], "label" if label else "exclude", {"label": label, "reason": "unclear"})


def coverage(opened, wrong, stop):
    """Over other draws of the queue, for a reviewer who knows the truth and stops after `stop` samples."""
    for number in range(QUEUES):
        queue = label_queue([f"{number} {it}" for it in opened.ids], opened.flags)
        strata = []
        for is_random in (False, True):
            lot = {row: it.pool for row, it in queue.items() if (it.why == "random") == is_random}
            checked = [row for row in list(queue)[:stop] if row in lot]
            strata.append(ReviewStratum(max(lot.values(), default=0), len(checked), int(wrong[checked].sum())))
        if (found := label_error(strata)).value is not None:
            yield {"stop": stop, "held": found.low <= wrong.mean() <= found.high, "bias": found.value - wrong.mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    rows, intervals = [], []
    for seed in range(parser.parse_args().seeds):
        pictures, labels, truth = draw(np.random.default_rng(seed))
        given = {"labels": labels, "group": "none", "backbone": "pixels", "pictures": False}
        with tempfile.TemporaryDirectory() as scratch:
            first = foldwise.run(pictures, **given, out=Path(scratch, "first"))
            for number, (name, reviewer) in enumerate(REVIEWERS.items()):
                opened = OpenedRun(Review(first.folder, data=pictures, corrections=first.folder / f"{number}.csv"))
                review(opened, truth, *reviewer)
                new = foldwise.run(pictures, **given, corrections=opened.corrections, out=Path(scratch, str(number)))
                told = new.summary["review"]
                rows.append(
                    {
                        "reviewer": name,
                        "first AUC": first.metrics["auc"].value,
                        "new AUC": new.metrics["auc"].value,
                        "first score is beside it": told["first_labels"] == first.summary["metrics"],
                        "verdict warns": any("favour the model" in it for it in new.summary["verdict"]),
                        "share favouring the model": told["changes_favouring_model"] / len(new.table("changes")),
                        "share not blind": told["changes_not_blind"] / len(new.table("changes")),
                    }
                )
            intervals += [it for stop in (30, SAMPLES) for it in coverage(opened, labels != truth, stop)]
    print(pd.DataFrame(rows).groupby("reviewer", sort=False).mean().round(3).to_string())
    print(pd.DataFrame(intervals).groupby("stop").agg(["mean", "size"]).round(3).to_string())


if __name__ == "__main__":
    main()
