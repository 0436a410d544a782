"""`--effort high` beside the default on the same folds: the paired gain, and the time to train and to predict.

python benchmarks/high_effort.py DATA OUT [--tasks knee chest-age …]

The tasks are the ten sets and the locked list. OUT may be that of against_fine_tuning.py, whose runs are then used.
Predicting is timed in Python on pictures that are not in the cache, with the opening of the model.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import pandas as pd
from against_fine_tuning import answers, measure_once
from locked import locked_questions
from questions import QUESTIONS, score
from real_data import DATA_HELP

import foldwise

EFFORTS, PREDICTED = ("normal", "high"), 200


def seconds_to_predict_one(root, question, model):
    read = pd.read_excel if question.table.endswith("xlsx") else pd.read_csv
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FOLDWISE_CACHE"], table = scratch, Path(scratch) / "some.csv"
        read(root / question.table, dtype=str).head(PREDICTED).to_csv(table, index=False)
        start = time.process_time()
        found = foldwise.predict(model, root / question.images, labels=table, out=Path(scratch) / "answers.csv")
        return (time.process_time() - start) / len(found.table)


def gain(question, work):
    with tempfile.TemporaryDirectory() as scratch:
        foldwise.compare(runs=[work / it for it in reversed(EFFORTS)], out=Path(scratch) / "paired")
        paired = pd.read_csv(Path(scratch) / "paired/differences.csv").set_index("metric").loc[question.metric_key]
    return "{model} less {minus_model} {value:+.4f} ({low:+.4f} to {high:+.4f})".format(**paired)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tasks", nargs="+")
    given = parser.parse_args()
    questions = QUESTIONS | locked_questions(given.data, given.out / "locked")
    for name in given.tasks or questions:
        question, work, cells = questions[name], given.out / name, []
        for effort in EFFORTS:
            measure_once(given.data, question, effort, work)
            table, cost = answers(work / effort), json.loads((work / f"{effort}.json").read_text())
            cells.append(
                f"{effort} {score(question.metric, table, table['label']):.4f}, {cost['processor_seconds']:.0f} s, "
                f"{1000 * seconds_to_predict_one(given.data, question, work / effort):.0f} ms a picture"
            )
        print(f"{name} ({question.metric})", *cells, gain(question, work), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
