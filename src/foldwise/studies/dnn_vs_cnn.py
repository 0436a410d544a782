"""A dense network against a CNN on cancer images, and what twice the data adds."""

from dataclasses import replace

import numpy as np
import pandas as pd

import foldwise
from foldwise.display.blocks import Block, Section, Table
from foldwise.display.numbers import percent, with_interval
from foldwise.jobs.result import Result
from foldwise.splitters import ClassStratifiedKFold
from foldwise.studies.contract import StudyArm, StudyContext, StudyResults, beats, curves_chart, layer_table, reaches
from foldwise.studies.datasets import Collection
from foldwise.verbs.compare import compare

DNN, CNN, PROBE = MODELS = ("cancer-dnn", "cancer-cnn", "probe")
# Accuracy and loss, with the smaller and the larger set.
SMALLER = {DNN: (0.72, 0.8), CNN: (0.75, 0.5)}
LARGER = {DNN: (0.73, 0.7), CNN: (0.78, 0.51)}
CHOICES = (
    "HAM10000 has only 1,113 melanomas, so 2,000 against 4,000 images is run on the malaria cells, whose counts the "
    "source quotes. Its figures may be for either set.",
    "The source ignores lesions and patients. Splits that do the same are marked leaky, and flatter every model.",
    "A tenth of each training part gives the validation curves, so that the test part is scored once. The last epoch "
    "is kept.",
    "The CNN's third kernel is 3×3, which gives the printed map sizes, and its pictures are resized, not cropped. "
    "The dense network's 8-unit layer is a sigmoid.",
)


def study(context: StudyContext) -> StudyResults:
    findings = StudyResults(choices=CHOICES)
    if "ham10000" in context.sets:
        lesions = context.samples("ham10000", 2000, equal_classes=True)
        grouped = _compare(context, "ham10000-grouped", lesions, splitter="stratified", ratios="9:1")
        _record(findings, "HAM10000, grouped split", grouped, SMALLER, leaky=False)
        random = _compare(context, "ham10000-random", _at_random(lesions, context.seed))
        _record(findings, "HAM10000, random split (leaky)", random, SMALLER, leaky=True)
    if "malaria" in context.sets:
        cells = _at_random(context.samples("malaria", 4000, equal_classes=True), context.seed)
        most = int((cells.table["split"] == "train").sum())
        result = _compare(context, "malaria-sizes", cells, sizes=(most // 2, most))
        fewer, more = (
            _record(findings, f"malaria, {size:,} training images (leaky)", result, published, leaky=True, size=size)
            for size, published in ((most // 2, SMALLER), (most, LARGER))
        )
        for model in (DNN, CNN):
            gain = _points(LARGER[model][0] - SMALLER[model][0])
            findings.claims.append(beats(f"malaria: twice the data helps {model}", more[model], fewer[model], gain))
    findings.sections.append(Section("The networks", [layer_table(foldwise.describe(it)) for it in (DNN, CNN)]))
    return findings


def _at_random(samples: Collection, seed: int) -> Collection:
    labels = samples.table["label"]
    parts = ClassStratifiedKFold(random_state=seed).assign(np.arange(len(labels))[:, None], labels, ratios=(9, 1))
    return replace(samples, table=samples.table.assign(split=np.array(["train", "test"])[parts])).without("group")


def _compare(context: StudyContext, name: str, samples: Collection, **split: object) -> Result:
    recipe = {"preset": "published", "epochs": context.epochs("Both networks", 500, 50), "validation_share": 0.1}
    return context.call(compare, name, samples, models=MODELS, **recipe, **split)


def _record(
    findings: StudyResults,
    title: str,
    result: Result,
    published: dict[str, tuple[float, float]],
    *,
    leaky: bool,
    size: int | None = None,
) -> dict[str, StudyArm]:
    def rows(table: pd.DataFrame, model: str) -> pd.DataFrame:
        return table[(table["model"] == model) & (table["size"] == str(size or ""))]

    arms = {
        it: StudyArm(f"{it}, {title}", rows(result.predictions, it), leaky, calibrated=it == PROBE) for it in MODELS
    }
    findings.arms += arms.values()
    for model, (accuracy, _) in published.items():
        findings.claims.append(reaches(f"{title}: accuracy of {model}", accuracy, arms[model].metrics["accuracy"]))
    lead = _points(published[CNN][0] - published[DNN][0])
    findings.claims.append(beats(f"{title}: the CNN is better", arms[CNN], arms[DNN], lead))

    cells = [
        [
            model,
            percent(arm.metrics["accuracy"]),
            f"{100 * published[model][0]:.0f} %" if model in published else "",
            with_interval(arm.metrics["log_loss"]),
            f"{published[model][1]:g}" if model in published else "",
        ]
        for model, arm in arms.items()
    ]
    caption = f"On {len(arms[DNN].table):,} test images. probe is foldwise's default model."
    curves = {it: rows(result.table("curves"), it) for it in published}
    blocks: list[Block] = [
        Table(["Model", "Accuracy", "Published", "Loss", "Published"], cells, caption),
        curves_chart(f"curves-{len(findings.sections)}", curves, "Loss and accuracy in each epoch."),
    ]
    findings.sections.append(Section(title, blocks))
    return arms


def _points(difference: float) -> str:
    return f"{100 * difference:+.0f} points"
