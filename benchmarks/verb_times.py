"""Every verb's processor time, from the shell and from Python, on small and large inputs of each kind.

python benchmarks/verb_times.py DATA [--sets breast melanoma survival outlines] [--verbs run predict …]

Features come from the cache, so that the backbone, whose time `against_fine_tuning.py` covers, hides nothing. The model
learns from four fifths of the groups, and the last fifth is what `predict`, `evaluate` and `adapt` get. Python's figure
is for a call after the imports. Outlines are learnt briefly and once, since `outlining.py` times their training.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from measuring import measure
from questions import QUESTIONS, Question
from real_data import DATA_HELP

import foldwise
from foldwise.jobs.cache import cache_folder

BRIEFLY = {"effort": "fast", "ratios": "8:2"}
OF_TRAINING = ("effort", "ratios", "target")
OF_LABELS = ("label", "time", "group", "classes")
DEATH = {"label": "died", "time": "days", "group": "none", "clinical": "age,sex,site,t_stage"}
TUMOURS = {"id": "Image_filename", "masks": "Mask_tumor_filename", "group": "none", "target": "masks"}
SETS = QUESTIONS | {
    "survival": Question("head-neck/images", "head-neck/labels.csv", "", DEATH),
    "outlines": Question("breast-us/images", "breast-us/clinical.xlsx", "", TUMOURS | BRIEFLY),
}


def without(keywords, names):
    return {name: it for name, it in keywords.items() if name not in names}


def calls(question, root, folder):
    """Each verb's name, arguments and keywords."""
    images, read = root / question.images, pd.read_excel if question.table.endswith("xlsx") else pd.read_csv
    table, asked = read(root / question.table, dtype=str), question.keywords
    patients = table.get(asked.get("case", asked.get("group")), table.index)
    is_new = pd.factorize(patients)[0] % 5 == 0
    for name, rows in (("old", ~is_new), ("new", is_new)):
        table[rows].to_csv(folder / f"{name}.csv", index=False)
    old, new = {"labels": folder / "old.csv"} | asked, {"labels": folder / "new.csv"} | without(asked, OF_TRAINING)
    model, outside = folder / "model", folder / "outside"
    if foldwise.run(images, **old, out=model).summary["target"] != "masks":
        yield "inspect", [images], without(old, BRIEFLY)
        yield from ((it, [images], old) for it in ("split", "audit", "run"))
    foldwise.evaluate(model, images, **new, out=outside)
    yield "predict", [model, images], without(new, [*OF_LABELS, *["masks"] * (asked.get("target") == "masks")])
    yield from ((it, [model, images], new) for it in ("evaluate", "adapt"))
    yield "paper", [model], {"external": outside}
    yield "export", [model], {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["breast", "melanoma", "survival", "outlines"])
    parser.add_argument("--verbs", nargs="+")
    given, times = parser.parse_args(), {}
    cache = str(cache_folder())
    for name in given.sets:
        with tempfile.TemporaryDirectory() as scratch:
            for verb, arguments, keywords in calls(SETS[name], given.data, Path(scratch)):
                if given.verbs and verb not in given.verbs:
                    continue
                ending = {"predict": ".csv", "export": ".onnx"}.get(verb, "")
                shell, python = (
                    keywords | ({} if verb == "inspect" else {"out": Path(scratch) / f"{verb}-{it}{ending}"})
                    for it in ("shell", "Python")
                )
                flags = (word for flag, it in shell.items() for word in (f"--{flag.replace('_', '-')}", it))
                cost = measure("-m", "foldwise", verb, *arguments, *flags, cache=cache)
                call, start = getattr(foldwise, verb), time.process_time()
                call(*arguments, **python)
                times.setdefault(name, {})[verb] = f"{cost.processor_seconds:.1f}, {time.process_time() - start:.1f}"
        print(pd.DataFrame(times).to_string(), flush=True)


if __name__ == "__main__":
    main()
