"""foldwise at each effort beside a fine-tuned ResNet-18: score, wall time and peak memory from a cold cache.

python benchmarks/against_fine_tuning.py DATA OUT

foldwise is timed over its whole default run. The peer trains for one grouped fold, which stands for five, and each
effort is then trained and tested on that same fold. OUT gets scores.csv and score-against-time.svg.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from measuring import measure
from real_data import DATA_HELP, SETS
from sklearn.metrics import roc_auc_score

import foldwise
from foldwise.report.style import GREY, colour, new_chart, to_svg

EFFORTS = ("normal", "fast", "high")  # the first deals the shared fold
TWO_CLASS_PICTURES = ("melanoma", "malaria")
FOLDS, SHARED_FOLD, PEER = 5, "0", "ResNet-18"


def fold_auc(labels, scores):
    return roc_auc_score(labels == labels.max(), scores)


def one_effort(root, name, effort, work):
    images, table, label, group = SETS[name]
    run = ("-m", "foldwise", "run", root / images, "--effort", effort)
    shared = work / "shared-fold.csv"
    with tempfile.TemporaryDirectory() as cache:
        columns = ("--labels", root / table, "--label", label, "--group", group)
        cost = measure(*run, *columns, "--out", work / effort, cache=cache)
        whole = foldwise.open_result(work / effort)
        if not shared.exists():
            parts = whole.folds["fold"].eq(SHARED_FOLD).map({True: "test", False: "train"})
            whole.folds[["id", "label", "group"]].assign(split=parts).to_csv(shared, index=False)
        measure(*run, "--labels", shared, "--group", "group", "--out", work / f"{effort}-fold", cache=cache)
    tested = foldwise.open_result(work / f"{effort}-fold").predictions
    return {
        "model": effort,
        "AUC on the shared fold": fold_auc(tested["label"], tested[f"score_{tested['label'].max()}"]),
        **vars(cost),
        **{f"five-fold {it}": whole.metrics[it].value for it in ("auc", "accuracy")},
    }


def peer(root, name, work):
    script, scores = Path(__file__).with_name("fine_tuning.py"), work / "peer.csv"
    cost = measure(script, root / SETS[name][0], work / "shared-fold.csv", scores)
    tested = pd.read_csv(scores)
    auc = fold_auc(tested["label"], tested["score"])
    return {"model": PEER, "AUC on the shared fold": auc, "seconds": FOLDS * cost.seconds, "gigabytes": cost.gigabytes}


def chart(table):
    sets = table.groupby("data", sort=False)
    figure, _ = new_chart(4 * len(sets), 3, len(sets))
    for axes, (name, rows) in zip(figure.axes, sets, strict=True):
        for model, seconds, auc in zip(rows["model"], rows["seconds"], rows["AUC on the shared fold"], strict=True):
            axes.plot(seconds, auc, "s" if model == PEER else "o", color=GREY if model == PEER else colour(0))
            axes.annotate(model, (seconds, auc), xytext=(0, 6), textcoords="offset points", ha="center")
        axes.set(title=name, xscale="log", xlabel="Seconds for five folds", ylabel="AUC on the shared fold")
        axes.margins(0.2)
    return to_svg(figure)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--sets", nargs="+", choices=TWO_CLASS_PICTURES, default=TWO_CLASS_PICTURES)
    given, rows = parser.parse_args(), []
    given.out.mkdir(parents=True)
    for name in given.sets:
        work = given.out / name
        for model in (*EFFORTS, PEER):
            row = peer(given.data, name, work) if model == PEER else one_effort(given.data, name, model, work)
            rows.append({"data": name} | row)
            pd.DataFrame(rows).round(4).to_csv(given.out / "scores.csv", index=False)
    (given.out / "score-against-time.svg").write_text(chart(pd.DataFrame(rows)), encoding="utf-8")
    print(pd.DataFrame(rows).round(4).to_string(index=False))


if __name__ == "__main__":
    main()
