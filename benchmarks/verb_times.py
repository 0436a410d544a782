"""Every verb's processor time, from the shell and from Python, on small and large inputs of each kind.

python benchmarks/verb_times.py DATA [--sets breast melanoma lidc heart]

Features come from the cache, so that the backbone, whose time `against_fine_tuning.py` covers, hides nothing. The model
learns from four fifths of the groups, and the last fifth is what `predict` and `evaluate` get. Python's figure is for
a call after the imports.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from measuring import measure
from questions import QUESTIONS
from real_data import DATA_HELP

import foldwise
from foldwise.jobs.cache import cache_folder


def calls(question, root, folder):
    """Each verb's title, name, arguments and keywords."""
    images, read = root / question.images, pd.read_excel if question.table.endswith("xlsx") else pd.read_csv
    table, asked = read(root / question.table, dtype=str), question.keywords
    patients = table.get(asked.get("case", asked.get("group")), table.index)
    is_new = pd.factorize(patients)[0] % 5 == 0
    for name, rows in (("old", ~is_new), ("new", is_new)):
        table[rows].to_csv(folder / f"{name}.csv", index=False)
    old, new = ({"labels": folder / f"{it}.csv"} | asked for it in ("old", "new"))
    foldwise.embed(images, **old)
    model = folder / "run-Python"
    yield "inspect", "inspect", [images], old
    yield from ((it, it, [images], old) for it in ("split", "audit", "run"))
    of_inputs = {name: it for name, it in new.items() if name not in ("label", "group", "classes", "target")}
    foldwise.predict(model, images, out=folder / "filling-the-cache.csv", **of_inputs)
    yield "predict", "predict", [model, images], of_inputs
    yield "evaluate", "evaluate", [model, images], new
    yield "export", "export", [model], {}
    yield "compare --runs", "compare", [], {"runs": f"{model},{folder / 'run-shell'}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--sets", nargs="+", choices=QUESTIONS, default=["breast", "melanoma", "lidc", "heart"])
    given, times = parser.parse_args(), {}
    cache = str(cache_folder())
    for name in given.sets:
        with tempfile.TemporaryDirectory() as scratch:
            for title, verb, arguments, keywords in calls(QUESTIONS[name], given.data, Path(scratch)):
                ending = {"predict": ".csv", "export": ".onnx"}.get(verb, "")
                shell, python = (
                    keywords | ({} if verb == "inspect" else {"out": Path(scratch) / f"{verb}-{it}{ending}"})
                    for it in ("shell", "Python")
                )
                flags = (word for flag, it in shell.items() for word in (f"--{flag.replace('_', '-')}", it))
                cost = measure("-m", "foldwise", verb, *arguments, *flags, cache=cache)
                call, start = getattr(foldwise, verb), time.process_time()
                call(*arguments, **python)
                times.setdefault(name, {})[title] = f"{cost.processor_seconds:.1f}, {time.process_time() - start:.1f}"
    print(pd.DataFrame(times).to_string())


if __name__ == "__main__":
    main()
