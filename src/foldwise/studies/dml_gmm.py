"""Zheng, Yang, Xie, Ni and Li: data splitting by distance metric learning with a Gaussian mixture model."""

from typing import Any

import numpy as np

from foldwise.display.blocks import Block, Chart, Section, Table
from foldwise.display.charts import GREY, colour, new_chart
from foldwise.display.numbers import percent, with_interval
from foldwise.studies.contract import StudyArm, StudyContext, StudyResults, beats, error_of
from foldwise.verbs.compare import compare
from foldwise.verbs.compare_splitters import largest_draw

SPLITTERS = {
    "random": "random",
    "sbss:cross-entropy": "SBSS, cross-entropy",
    "sbss:centre": "SBSS, centre loss",
    "dml-gmm:cross-entropy": "DML-GMM, cross-entropy",
    "dml-gmm:centre": "DML-GMM, centre loss",
    "balanced": "balanced (ours)",
}
CLAIMS = {
    "DML-GMM beats SBSS": ("dml-gmm:centre", "sbss:centre"),
    "SBSS beats random": ("sbss:centre", "random"),
    "the centre loss helps DML-GMM": ("dml-gmm:centre", "dml-gmm:cross-entropy"),
    "the centre loss helps SBSS": ("sbss:centre", "sbss:cross-entropy"),
}
# Each set's network and samples, at full scale and on a laptop.
SETS = {
    "mnist": (("conv6", "conv6"), (70_000, 2500)),
    "fashion-mnist": (("resnet50", "conv6"), (70_000, 2500)),
    "cifar10": (("resnet50", "conv6"), (60_000, 2500)),
    "lidc": (("resnet50-3d", "resnet10-3d"), (994, 994)),
}
CHOICES = (
    "The source's formulas and figures are lost. Bias is taken as the mean test error, and variance as that of the "
    "five folds' accuracies.",
    "Each fold in turn tests, the next picks the stopping epoch, and three train. Every splitter gets the same "
    "network and seed. The embedding only chooses folds.",
    "Patients and duplicates are grouped before any splitter sees them.",
    "A splitter can shrink the variance between folds by design. So a fifth of the samples, up to 2,000, is set aside "
    "first, and each fold's model is scored on that too.",
    "λ is 0.01 and the embedding has 16 columns. ResNet-50 starts from ImageNet's weights. LIDC stands in for the "
    "source's private CT volumes. A nodule's class has no side, so each fold's network sees them mirrored at random.",
    "Intervals do not cover how training varies with the seed, and are not widened for the number of claims.",
    "One split of each data set has little power. The dml-gmm-draws study tests the same claims on hundreds.",
)


def study(context: StudyContext) -> StudyResults:
    findings = StudyResults(choices=CHOICES)
    for name in context.sets:
        networks, sizes = SETS[name]
        samples = context.samples(name, *sizes).without("split")
        network = context.network(samples.title, *networks)
        result = context.call(
            compare,
            name,
            samples,
            splitters=tuple(SPLITTERS),
            model=network,
            augment=("mirror",) if name == "lidc" else (),
            epochs=context.epochs("Each fold's network", 50, 8),
            dml_network=network,
            dml_epochs=context.epochs("The metric network", 50, 10),
            draws=1,
            draw_size=largest_draw(len(samples)),
            validation_fold=True,
        )
        tested = result.predictions.groupby("splitter")
        arms = {it: StudyArm(f"{samples.title}, {title}", tested.get_group(it)) for it, title in SPLITTERS.items()}
        findings.arms += arms.values()
        findings.claims += [beats(f"{samples.title}: {it}", arms[a], arms[b]) for it, (a, b) in CLAIMS.items()]
        caption = f"{network} on {result.summary['draw_size']:,} samples."
        blocks: list[Block] = [_table(arms, result.summary["splitters"], caption), _chart(name, result.table("trials"))]
        findings.sections.append(Section(samples.title, blocks))
    return findings


def _table(arms: dict[str, StudyArm], against_truth: dict[str, Any], caption: str) -> Table:
    rows = []
    for name, arm in arms.items():
        found = {figure: it["value"] for figure, it in against_truth[name]["accuracy"].items()}
        rows.append(
            [
                SPLITTERS[name],
                percent(arm.metrics["accuracy"]),
                percent(error_of(arm.metrics["accuracy"])),
                f"{100**2 * found['fold_variance']:.2f}",
                with_interval(arm.metrics["auc"]),
                f"{100 * found['truth']:.1f} %",
                f"{100 * found['fold_error']:.1f}",
            ]
        )
    header = ["Splitter", "Accuracy", "Bias", "Variance", "AUC", "Set aside", "One fold's error"]
    explained = (
        "Variance is in squared points. Set aside is the fold models' accuracy there, and one fold's error is the root "
        "mean square of a fold's distance from it, in points. Five folds give only a rough variance."
    )
    return Table(header, rows, f"{caption} {explained}")


def _chart(name: str, trials: Any) -> Chart:
    folds = trials.query("metric == 'accuracy' and fold != 'pooled'")
    figure, axes = new_chart(7, 2.8)
    for row, splitter in enumerate(SPLITTERS):
        own = folds[folds["splitter"] == splitter]
        axes.plot(100 * own["score"], np.full(len(own), row - 0.12), "o", color=colour(0), alpha=0.7)
        axes.plot(100 * own["truth"], np.full(len(own), row + 0.12), "|", color=GREY, markeredgewidth=2)
    axes.set(yticks=range(len(SPLITTERS)), yticklabels=SPLITTERS.values(), xlabel="Accuracy, %")
    axes.invert_yaxis()
    return Chart(f"folds-{name}", figure, "A dot is one fold's score, and a bar its model's on the set-aside data.")
