"""foldwise at each effort beside a fine-tuned ResNet-18, on every real data set: score, time and peak memory.

python benchmarks/against_fine_tuning.py DATA OUT [--sets knee …] [--models fast normal …] [--docs docs]

Each run starts from an empty cache. All share the folds of the run at `normal`, which therefore comes first.
The peer trains for one fold, which stands for five, and so does `high-one-fold`, which is a quicker stand-in for
`high`. What OUT already holds is not measured again. OUT gets table.md and score-against-time.svg, of all that it
holds, and with --docs these replace those of the evidence page.
"""

import argparse
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import Cost, measure
from questions import QUESTIONS, score
from real_data import DATA_HELP

from foldwise.display.charts import GREY, colour, new_chart, to_svg
from foldwise.jobs.files import write_text

DEALT, ONE_FOLD, PEER = "normal", "high-one-fold", "peer"
MODELS = ("fast", "normal", "high", ONE_FOLD, PEER)
TITLES = {PEER: "fine-tuned ResNet-18", ONE_FOLD: "`high`"}
FOLDS, SHARED_FOLD, MOST_MOVED = 5, "0", 0.02
CHART, ACROSS = "score-against-time.svg", 3
TABLE = re.compile(r"(?<=<!-- against_fine_tuning.py -->\n).*?(?=<!-- end -->)", re.S)


def answers(folder):
    return pd.read_csv(folder / "predictions.csv", dtype=str, keep_default_na=False)


def measure_once(root, name, model, work):
    out, cache, record = work / model, work / f"{model}-cache", work / f"{model}.json"
    if record.exists():
        return
    for unfinished in (out, cache):  # a resumed run would seem quick
        shutil.rmtree(unfinished, ignore_errors=True)
    if model == PEER:
        out.mkdir()
        script = Path(__file__).with_name("fine_tuning.py")
        cost = measure(script, root, name, work / DEALT, SHARED_FOLD, out / "predictions.csv")
    elif model == ONE_FOLD:
        cost = one_fold_at_high(QUESTIONS[name].words(root), work, out, cache)
    else:
        run = "-m", "foldwise", "run", *QUESTIONS[name].words(root)
        folds = () if model == DEALT else ("--folds-from", work / DEALT)
        cost = measure(*run, "--effort", model, *folds, "--out", out, cache=str(cache))
    write_text(record, json.dumps(vars(cost)))
    shutil.rmtree(cache, ignore_errors=True)


def one_fold_at_high(words, work, out, cache):
    """The cost is that of a whole run: the features once, and six fits."""
    split, flags = work / "shared-fold", (*words, "--effort", "high")
    shutil.rmtree(split, ignore_errors=True)
    features = measure(
        "-m", "foldwise", "split", *flags, "--folds-from", work / DEALT, "--out", split, cache=str(cache)
    )
    table = pd.read_csv(split / "folds.csv", dtype=str, keep_default_na=False)
    table.assign(fold=np.where(table["fold"] == SHARED_FOLD, "test", "train")).to_csv(split / "folds.csv", index=False)
    fit = measure("-m", "foldwise", "run", *flags, "--folds-from", split, "--out", out, cache=str(cache))
    seconds = {it: getattr(features, it) + (FOLDS + 1) * getattr(fit, it) for it in ("seconds", "processor_seconds")}
    return Cost(gigabytes=max(features.gigabytes, fit.gigabytes), **seconds)


def rows_in(out):
    for name, question in QUESTIONS.items():
        for model in (it for it in MODELS if (out / name / f"{it}.json").exists()):
            cost, table = json.loads((out / name / f"{model}.json").read_text()), answers(out / name / model)
            dealt = answers(out / name / DEALT)
            labels, shared = dealt["label"], table[table["fold"].isin([SHARED_FOLD, "test"])]
            ids = set(dealt["id"][dealt["fold"] == SHARED_FOLD])
            # Another effort may find one more pair of alike pictures, and move a patient to keep them together.
            if len(ids ^ set(shared["id"])) > MOST_MOVED * len(ids):
                raise SystemExit(f"{out / name / model} was measured on other folds. Delete {model}.json beside it.")
            yield {
                "data": name,
                "model": model,
                "all": None if model in TITLES else score(question.metric, table, labels),
                "shared": score(question.metric, shared[shared["id"].isin(ids)], labels),
                "seconds": cost["processor_seconds"] * (FOLDS if model == PEER else 1),
                "gigabytes": cost["gigabytes"],
            }


def markdown(table):
    def figure(value):
        return "" if pd.isna(value) else f"{value:.3f}" if value <= 1 else f"{value:.1f}"

    lines = ["| data | model | five folds | the shared fold | processor time | memory |", "|---" * 6 + "|"]
    for name, rows in table.groupby("data", sort=False):
        peer = rows[rows["model"] == PEER]["seconds"].sum()
        for at, row in enumerate(rows.itertuples()):
            time = f"{row.seconds:.0f} s" if row.seconds < 300 else f"{row.seconds / 60:.0f} min"
            cells = (
                "" if at else f"{name}: {QUESTIONS[name].metric}",
                TITLES.get(row.model, f"`{row.model}`"),
                figure(row.all),
                figure(row.shared),
                time + (f", 1/{peer / row.seconds:.0f} of the peer's" if peer > 5 * row.seconds else ""),
                f"{row.gigabytes:.1f} GB",
            )
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def chart(table):
    """Of the sets on which the peer has run."""
    sets = table[table["data"].isin(table[table["model"] == PEER]["data"])].groupby("data", sort=False)
    down = -(-len(sets) // ACROSS)
    figure, _ = new_chart(3.4 * ACROSS, 2.8 * down, ACROSS, down)
    for spare in figure.axes[len(sets) :]:
        spare.remove()
    for axes, (name, rows) in zip(figure.axes, sets, strict=True):
        for row in rows.itertuples():
            marker, ink, title = (
                ("s", GREY, "ResNet-18") if row.model == PEER else ("o", colour(0), row.model.split("-")[0])
            )
            axes.plot(row.seconds, row.shared, marker, color=ink)
            beside = (0, -13 if row.model == "fast" else 6)  # or it would run into the name of `normal`
            axes.annotate(title, (row.seconds, row.shared), xytext=beside, textcoords="offset points", ha="center")
        axes.set(title=name, xscale="log", xlabel="Processor seconds for five folds", ylabel=QUESTIONS[name].metric)
        # Shared times and a least span of scores, so that a tiny gap looks tiny.
        middle, reach = (rows["shared"].min() + rows["shared"].max()) / 2, max(np.ptp(rows["shared"]), 0.06) * 0.75
        middle = min(middle, 1 - reach) if middle <= 1 else middle  # no AUC is above 1
        axes.set(xlim=(table["seconds"].min() / 3, table["seconds"].max() * 3), ylim=(middle - reach, middle + reach))
    return to_svg(figure)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="*", choices=QUESTIONS, default=QUESTIONS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[it for it in MODELS if it != ONE_FOLD])
    parser.add_argument("--docs", type=Path, help="the folder of evidence.md")
    given = parser.parse_args()
    for name in given.sets:
        for model in dict.fromkeys([DEALT, *given.models]):
            measure_once(given.data, name, model, given.out / name)
    table = pd.DataFrame(rows_in(given.out))
    write_text(given.out / "table.md", text := markdown(table))
    if (table["model"] == PEER).any():
        for folder in filter(None, (given.out, given.docs)):
            write_text(folder / CHART, chart(table))
    if given.docs:
        page = given.docs / "evidence.md"
        write_text(page, TABLE.sub(lambda _: text, page.read_text(encoding="utf-8")))
    print(text)


if __name__ == "__main__":
    main()
