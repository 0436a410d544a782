"""Rare samples: the map, each class's extremes, and whether mistakes are rarer than right answers."""

import numpy as np
from scipy.ndimage import gaussian_filter

from foldwise.arrays import Flags, Floats
from foldwise.checks.contract import Check
from foldwise.checks.rarity import Rarity
from foldwise.report import style
from foldwise.report.blocks import Block, Chart, Gallery, Text
from foldwise.report.sections.audit_cards import Album, highest
from foldwise.stats.metrics import auc
from foldwise.stats.projection import some_rows
from foldwise.words import counted, tr

MOST_CLASSES = 12
MOST_POINTS = 2500
FEWEST_TO_COMPARE = 5
MARKERS = "os^vDP<>X*hp"


def rarity_blocks(rarity: Rarity, check: Check, album: Album) -> list[Block]:
    dataset, codes, correct = album.dataset, album.dataset.codes(), album.correct
    largest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CLASSES])
    members = {dataset.classes[code]: codes == code for code in largest if (codes == code).any()}
    blocks: list[Block] = [
        Text(
            tr(
                "Rarity is how unlikely a sample is under a Gaussian mixture fitted without its group; 0 is typical. "
                "Far rarer than the rest: {samples}.",
                samples=counted(int(rarity.rare.sum()), "sample"),
            )
        ),
        _map(rarity, members),
    ]
    if correct is not None and min(correct.sum(), (~correct).sum()) >= FEWEST_TO_COMPARE:
        blocks.append(_right_and_wrong(rarity.rarity, correct))

    each = 2 if album.glances[0].planes > 1 else 4
    extremes = []
    for name, flags in members.items():
        count = int(np.clip(flags.sum() // 2, 1, each))
        extremes.append(album.card(highest(-rarity.rarity, flags, count), tr("{name}: most typical", name=name)))
        extremes.append(album.card(highest(rarity.rarity, flags, count), tr("{name}: least typical", name=name)))
    which = (
        tr("Each {noun}'s most and least typical", noun=dataset.target.noun)
        if codes.max() < MOST_CLASSES
        else tr("The commonest labels' most and least typical")
    )
    return [*blocks, album.worst(tr("The rarest"), check, 2 * each), Gallery(which, extremes)]


def _map(rarity: Rarity, members: dict[str, Flags]) -> Chart:
    figure, axes = style.new_chart()
    x, y = rarity.places.T
    counts, across, up = np.histogram2d(x, y, bins=60)
    density = gaussian_filter(counts, float(np.clip(14 * len(x) ** (-1 / 6), 2, 8)), mode="constant")
    centres = (across[1:] + across[:-1]) / 2, (up[1:] + up[:-1]) / 2
    axes.contour(*centres, density.T, levels=6, colors="#333333", linewidths=0.6, zorder=3)
    for index, (name, flags) in enumerate(members.items()):
        rows = np.flatnonzero(flags)[some_rows(int(flags.sum()), MOST_POINTS // len(members))]
        look = {"color": style.colour(index), "marker": MARKERS[index], "alpha": 0.6, "linewidths": 0}
        axes.scatter(x[rows], y[rows], s=8, label=style.literal(name), rasterized=True, **look)
    if len(rare := highest(rarity.rarity, rarity.rare, 50)):
        axes.scatter(x[rare], y[rare], s=36, facecolors="none", edgecolors="black", linewidths=0.8, label=tr("rare"))
    axes.set(xticks=[], yticks=[], xlabel=tr("First principal direction"), ylabel=tr("Second"))
    figure.legend(loc="outside right center", frameon=False, fontsize=8, markerscale=1.5, handletextpad=0.1)
    caption = tr(
        "The samples in two dimensions, with contours of their density. One may be rare in a dimension not shown."
    )
    return Chart("rarity-map", figure, caption)


def _right_and_wrong(rarity: Floats, correct: Flags) -> Chart:
    figure, axes = style.new_chart()
    low, high = np.quantile(rarity, [0, 0.99])
    edges = np.histogram_bin_edges(rarity, bins=int(np.clip(np.sqrt((~correct).sum()), 6, 30)), range=(low, high))
    for index, (name, flags) in enumerate(((tr("right"), correct), (tr("wrong"), ~correct))):
        shares = np.histogram(rarity[flags].clip(max=high), edges)[0] / flags.sum()
        look = {"color": style.colour(index), "linestyle": style.DASHES[index], "linewidth": 1.6}
        axes.stairs(shares, edges, label=f"{name} ({flags.sum():,})", **look)
    axes.set(xlabel=tr("Rarity (minus log-likelihood, scaled)"), ylabel=tr("Share of predictions"))
    axes.legend(frameon=False, fontsize=9)
    chance = auc(~correct, rarity)[0]
    caption = tr(
        "A wrong prediction's sample is rarer than a right one's {chance:.0%} of the time; 50% is no link.",
        chance=chance,
    )
    return Chart("rarity-of-mistakes", figure, caption)
