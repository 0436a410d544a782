"""foldwise at each effort beside a fine-tuned ResNet-18, on every real data set: score, time and peak memory.

python benchmarks/against_fine_tuning.py DATA OUT [--sets knee …] [--models fast normal …] [--docs docs]

Each run starts from an empty cache. All share the folds of the run at `normal`, which therefore comes first.
The peer trains for one fold, which stands for five. Where it has not run, its time is projected from a few steps.
What OUT already holds is not measured again. OUT gets table.md, of all that it holds, and with --docs this replaces
the table of the evidence page.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from measuring import measure
from questions import QUESTIONS, score
from real_data import DATA_HELP

from foldwise.jobs.files import write_text

DEALT, PEER = "normal", "peer"
MODELS = ("fast", "normal", "high", PEER)
FOLDS, SHARED_FOLD, MOST_MOVED = 5, "0", 0.02
PEER_SCRIPT, PROJECTED = Path(__file__).with_name("fine_tuning.py"), "projected-seconds.txt"
TABLE = re.compile(r"(?<=<!-- against_fine_tuning.py -->\n).*?(?=<!-- end -->)", re.S)


def answers(folder):
    return pd.read_csv(folder / "predictions.csv", dtype=str, keep_default_na=False)


def measure_once(root, question, model, work):
    out, cache, record = work / model, work / f"{model}-cache", work / f"{model}.json"
    if record.exists():
        return
    for unfinished in (out, cache):  # a resumed run would seem quick
        shutil.rmtree(unfinished, ignore_errors=True)
    if model == PEER:
        out.mkdir()
        cost = measure(PEER_SCRIPT, root, work.name, work / DEALT, SHARED_FOLD, out / "predictions.csv")
    else:
        run = "-m", "foldwise", "run", *question.words(root)
        folds = () if model == DEALT else ("--folds-from", work / DEALT)
        cost = measure(*run, "--effort", model, *folds, "--out", out, cache=str(cache))
    write_text(record, json.dumps(vars(cost)))


def project_peer(root, name, work):
    if not (work / PROJECTED).exists():
        write_text(work / PROJECTED, subprocess.check_output([sys.executable, PEER_SCRIPT, root, name], text=True))


def rows_in(out):
    for name, question in QUESTIONS.items():
        for model in (it for it in MODELS if (out / name / f"{it}.json").exists()):
            cost, table = json.loads((out / name / f"{model}.json").read_text()), answers(out / name / model)
            dealt = answers(out / name / DEALT)
            labels, shared = dealt["label"], table[table["fold"] == SHARED_FOLD]
            ids = set(dealt["id"][dealt["fold"] == SHARED_FOLD])
            # Another effort may find one more pair of alike pictures, and move a patient to keep them together.
            if len(ids ^ set(shared["id"])) > MOST_MOVED * len(ids):
                raise SystemExit(f"{out / name / model} was measured on other folds. Delete {model}.json beside it.")
            yield {
                "data": name,
                "model": model,
                "all": None if model == PEER else score(question.metric, table, labels),
                "shared": score(question.metric, shared[shared["id"].isin(ids)], labels),
                "seconds": cost["processor_seconds"] * (FOLDS if model == PEER else 1),
                "gigabytes": cost["gigabytes"],
                "projected": float((out / name / PROJECTED).read_text()),
            }


def markdown(table):
    def figure(value):
        return "" if pd.isna(value) else f"{value:.3f}" if value <= 1 else f"{value:.1f}"

    lines = ["| data | model | five folds | the shared fold | processor time | memory |", "|---" * 6 + "|"]
    for name, rows in table.groupby("data", sort=False):
        peer = rows[rows["model"] == PEER]["seconds"].sum() or rows["projected"].max()
        for at, row in enumerate(rows.itertuples()):
            time = f"{row.seconds:.0f} s" if row.seconds < 300 else f"{row.seconds / 60:.0f} min"
            time = f"about {time}" if row.model == PEER else time
            cells = (
                "" if at else f"{name}: {QUESTIONS[name].metric}",
                "fine-tuned ResNet-18" if row.model == PEER else f"`{row.model}`",
                figure(row.all),
                figure(row.shared),
                time + (f", 1/{peer / row.seconds:.0f} of the peer's" if peer > 5 * row.seconds else ""),
                f"{row.gigabytes:.1f} GB",
            )
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="*", choices=QUESTIONS, default=QUESTIONS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--docs", type=Path, help="the folder of evidence.md")
    given = parser.parse_args()
    for name in given.sets:
        project_peer(given.data, name, given.out / name)
        for model in dict.fromkeys([DEALT, *given.models]):
            measure_once(given.data, QUESTIONS[name], model, given.out / name)
    table = pd.DataFrame(rows_in(given.out))
    write_text(given.out / "table.md", text := markdown(table))
    if given.docs:
        page = given.docs / "evidence.md"
        write_text(page, TABLE.sub(lambda _: text, page.read_text(encoding="utf-8")))
    print(text)


if __name__ == "__main__":
    main()
