"""Zheng, Yang, Xie, Ni and Li: a sample's likelihood under the mixture says how rare it is."""

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.decomposition import PCA

import foldwise
from foldwise.arrays import Array, Flags, Floats
from foldwise.display.blocks import Block, Chart, Section
from foldwise.display.charts import DASHES, colour, new_chart
from foldwise.display.numbers import with_interval
from foldwise.stats.intervals import estimate_statistic
from foldwise.stats.metrics import auc
from foldwise.stats.mixture import fit_mixture
from foldwise.studies.contract import Claim, StudyArm, StudyContext, StudyResults, sign_of, tiles_chart
from foldwise.studies.datasets import rows_of
from foldwise.verbs.run import run

SHOWN = 8
MAPPED_CLASS = "2"
CHOICES = (
    "conv6 is trained with the centre loss (λ = 0.01) on a 16-column embedding, and its last epoch is kept.",
    "The mixture is fitted to at most 5,000 training embeddings, with up to 20 components chosen by BIC.",
    "The source shows figures only. The AUROC is ours, and is given beside that of the network's own confidence.",
)


def study(context: StudyContext) -> StudyResults:
    digits, epochs = context.samples("mnist", 70_000, 15_000).without("split"), context.epochs("conv6", 50, 10)
    recipe = {"loss": "centre", "embedding_size": 16, "epochs": epochs, "validation_share": 0}
    result = context.call(run, "conv6", digits, model="conv6", splitter="random", ratios="8:2", **recipe)
    arm = StudyArm("conv6", result.predictions)

    assert digits.pictures is not None
    embeddings = foldwise.open_network(result.model, device=context.options.device).embeddings(digits.pictures)
    train, test = rows_of(result.folds.query("fold == 'train'")["id"]), rows_of(arm.table["id"].sort_values())
    likelihood = fit_mixture(embeddings[train], seed=context.seed, max_components=20).log_likelihood(embeddings[test])
    labels, tested = digits.table["label"].to_numpy(), arm.predictions
    wrong = tested.predicted != tested.truth

    by_likelihood, by_confidence = (
        estimate_statistic(lambda weights, it=it: auc(wrong, -it, weights), tested.units, cross_validated=False)  # type: ignore[misc]
        for it in (likelihood, tested.scores.max(axis=1))
    )
    ours = f"AUROC {with_interval(by_likelihood)}; the network's own confidence has {with_interval(by_confidence)}"
    claim = Claim(
        f"Low likelihood predicts the {wrong.sum():,} mistakes", "no figure", ours, sign_of(by_likelihood, 0.5)
    )

    mapped = labels[test] == MAPPED_CLASS
    charts: list[Block] = [
        *_extremes(digits.pictures[test], labels[test], likelihood),
        _map(
            embeddings[train[labels[train] == MAPPED_CLASS]], embeddings[test[mapped]], likelihood[mapped], context.seed
        ),
        _densities(likelihood, wrong),
    ]
    return StudyResults([arm], [claim], [Section("The test images' likelihood", charts)], CHOICES, result.model)


def _extremes(pictures: Array, labels: Array, likelihood: Floats) -> list[Chart]:
    charts = []
    for end, order in (("most", np.argsort(-likelihood)), ("least", np.argsort(likelihood))):
        rows = {name: pictures[order[labels[order] == name][:SHOWN]] for name in np.unique(labels)}
        charts.append(tiles_chart(f"{end}-likely", rows, f"Each class's {end} likely images.", width=4.6))
    return charts


def _map(train: Floats, test: Floats, likelihood: Floats, seed: int) -> Chart:
    plane = PCA(2, random_state=seed).fit(train)
    known = plane.transform(train)
    places = (test - plane.mean_) @ plane.components_.T
    both = np.vstack([known, places])
    across, up = np.meshgrid(*np.linspace(both.min(axis=0), both.max(axis=0), 120).T)
    density = fit_mixture(known, seed=seed).log_likelihood(np.column_stack([across.ravel(), up.ravel()]))
    levels = density.max() - np.array([12, 8, 5, 3, 1.5, 0.5])
    figure, axes = new_chart()
    axes.contour(across, up, density.reshape(up.shape), levels, colors="#555555", linewidths=0.6, linestyles="-")
    floor = np.quantile(likelihood, 0.03) if len(likelihood) else None
    dots = axes.scatter(*places.T, c=likelihood, s=9, cmap="viridis", vmin=floor, linewidths=0, rasterized=True)
    figure.colorbar(dots, label="Log-likelihood", extend="min")
    axes.set(xticks=[], yticks=[], xlabel="First principal direction", ylabel="Second")
    return Chart("class-map", figure, f"Test images of {MAPPED_CLASS}, over the density of its training images.")


def _densities(likelihood: Floats, wrong: Flags) -> Chart:
    figure, axes = new_chart()
    grid = np.linspace(np.quantile(likelihood, 0.002), likelihood.max(), 300)
    for index, (name, values) in enumerate((("right", likelihood[~wrong]), ("wrong", likelihood[wrong]))):
        if len(np.unique(values)) > 1:
            look = {"color": colour(index), "linestyle": DASHES[index]}
            axes.plot(grid, gaussian_kde(values)(grid), label=f"{name} ({len(values):,})", **look)
    axes.set(xlabel="Log-likelihood", ylabel="Density", ylim=(0, None))
    axes.legend(frameon=False)
    return Chart("likelihood-of-mistakes", figure, "The log-likelihood of right and of wrong predictions.")
