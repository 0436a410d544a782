"""How much quicker each stage of a run is on two cores than on one. It needs Linux, and an otherwise idle machine.

python benchmarks/two_cores.py DATA SET
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd

STAGES = {
    "embed_dataset": "reading and embedding",
    "make_folds": "folds",
    "cross_validate": "fitting",
    "fit_once": "fitting",
    "assess": "audit",
    "write_outputs": "report and paper",
    "write_paper": "report and paper",
}


def run_by_stage(root, name, out):
    start, seconds = time.perf_counter(), Counter()
    from questions import QUESTIONS  # its imports are part of the run

    def timed(stage, work, *given, **named):
        start = time.perf_counter()
        answer = work(*given, **named)
        seconds[stage] += time.perf_counter() - start
        return answer

    verb, question = import_module("foldwise.verbs.run"), QUESTIONS[name]
    for step, stage in STAGES.items():
        setattr(verb, step, partial(timed, stage, getattr(verb, step)))
    verb.run(root / question.images, labels=root / question.table, out=out, **question.keywords)
    whole = time.perf_counter() - start
    print(json.dumps({**seconds, "the rest": whole - seconds.total(), "whole": whole}))


def on_cores(count):
    with tempfile.TemporaryDirectory() as scratch:
        environment = {name: it for name, it in os.environ.items() if not name.endswith("_NUM_THREADS")}
        printed = subprocess.check_output(
            [sys.executable, *sys.argv, f"{scratch}/run"],
            env=environment | {"FOLDWISE_CACHE": f"{scratch}/cache"},
            preexec_fn=partial(os.sched_setaffinity, 0, range(count)),
        )
    return json.loads(printed)


if __name__ == "__main__":
    if sys.argv[3:]:
        run_by_stage(Path(sys.argv[1]), *sys.argv[2:])
    else:
        table = pd.DataFrame({"one core": on_cores(1), "two": on_cores(2)})
        print(table.assign(gain=table["one core"] / table["two"]).round(2))
