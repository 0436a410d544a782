"""The data checks' part of a report: doubtful labels, copies and rare samples."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from foldwise.arrays import Flags, Floats
from foldwise.checks.audit import AuditResult
from foldwise.checks.contract import Check, Checker
from foldwise.checks.duplicates import DUPLICATES, Duplicates, conflicts
from foldwise.checks.labels import LABELS
from foldwise.checks.rarity import RARE
from foldwise.checks.shortcuts import SHORTCUTS
from foldwise.data.dataset import Dataset
from foldwise.data.linking import group_codes
from foldwise.data.thumbnails import Preview
from foldwise.display import charts
from foldwise.display.blocks import Block, Chart, Figures, Gallery, Private, Section, Table, Text
from foldwise.embeddings.rarity import Rarity
from foldwise.report.sections.galleries import Album, highest
from foldwise.report.sections.shortcuts import shortcuts_blocks
from foldwise.report.sections.subgroups import FEWEST_PATIENTS
from foldwise.stats.metrics import auc
from foldwise.stats.projection import some_rows
from foldwise.targets.contract import Doubts
from foldwise.words import capitalised, counted, later, listed, tr

MOST_ROWS = 6

PAIRS_SHOWN = 8
KINDS = {  # a pair's caption, the title of their count, and what they are
    "exact": (later("exact: {labels}"), later("Exact pairs"), later("the same pixels; kept in one fold")),
    "near": (later("near: {labels}"), later("Near pairs"), later("the same picture, edited; kept in one fold")),
    "alike": (later("alike: {labels}"), later("Alike pairs"), later("perhaps one patient or scene; kept in one fold")),
    "possible": (later("possible: {labels}"), later("Possible pairs"), later("a resemblance only; for you to judge")),
}

MOST_CLASSES = 12
MOST_POINTS = 2500
FEWEST_TO_COMPARE = 5
MARKERS = "os^vDP<>X*hp"


def labels_blocks(doubts: Doubts, check: Check, album: Album) -> list[Block]:
    dataset, suggestions = album.dataset, album.dataset.target.say(doubts.suggested)
    rows, checked = np.flatnonzero(doubts.doubtful), int(np.isfinite(doubts.score).sum())
    blocks: list[Block] = [
        Text(
            tr(
                "A model that never saw the sample's group clearly prefers another label for {count:,} of {samples}. "
                "The label may be wrong, or the case may be hard. Nothing was dropped: dropping hard cases inflates "
                "the score.",
                count=len(rows),
                samples=counted(checked, "sample"),
            )
            if len(rows)
            else tr("No label is clearly doubtful among the {samples} checked.", samples=counted(checked, "sample"))
        )
    ]
    if len(unchecked := np.unique(dataset.codes()[np.isnan(doubts.score)])):
        names = listed(dataset.classes[code] for code in unchecked)
        blocks.append(Text(tr("Not checked, as they come from too few groups: {names}.", names=names), "warning"))
    if len(rows) and not doubts.reasons:
        swaps = Counter((album.label(row), suggestions[row]) for row in rows.tolist()).most_common(MOST_ROWS)
        cells = [[given, suggested, f"{count:,}"] for (given, suggested), count in swaps]
        caption = tr("The commonest doubts about labels. audit.csv scores every sample.")
        table = Table([tr("Labelled"), tr("Looks like"), tr("Samples")], cells, caption)
        # A measurement, or a rare set of findings, is one patient's.
        holders = Counter(
            it for it, _ in set(zip(dataset.target.say(dataset.truth), group_codes(dataset), strict=True))
        )
        blocks.append(table if all(holders[it[0]] >= FEWEST_PATIENTS for it in cells) else Private(table))
    return [*blocks, album.worst(tr("The most doubtful"), check)]


def plain_blocks(evidence: object, check: Check, album: Album) -> list[Block]:
    """For a check with nothing to show but its flagged samples."""
    if not check.flagged.any():
        return [
            Text(
                tr(
                    "None of the {samples} checked was flagged.",
                    samples=counted(int(np.isfinite(check.score).sum()), "sample"),
                )
            )
        ]
    reasons = Counter(check.reason[check.flagged].tolist()).most_common()
    tally = listed(tr("{count:,} {reason}", count=count, reason=reason) for reason, count in reasons)
    return [Text(tr("Flagged, and kept in the data: {reasons}.", reasons=tally)), album.worst(tr("The worst"), check)]


def duplicates_blocks(duplicates: Duplicates, check: Check, album: Album) -> list[Block]:
    if not len(duplicates):
        return [Text(tr("No exact or near copy was found."))]
    dataset = album.dataset
    counts = [(title, f"{(duplicates.kind == kind).sum():,}", note) for kind, (_, title, note) in KINDS.items()]
    blocks: list[Block] = [Figures(counts)]
    if duplicates.held_back:
        pairs = counted(duplicates.held_back, "pair")
        blocks.append(
            Text(
                tr("Listed as possible, lest one chain of look-alikes swallow the data: {pairs}.", pairs=pairs),
                "warning",
            )
        )

    def gallery(title: str, pairs: Flags) -> Gallery:
        cards = []
        for pair in np.flatnonzero(pairs)[:PAIRS_SHOWN]:
            rows = duplicates.a[pair], duplicates.b[pair]
            labels = tr(" and ").join(dict.fromkeys(album.label(row) for row in rows))
            cards.append(album.card(rows, tr(KINDS[duplicates.kind[pair]][0], labels=labels)))
        return Gallery(title, cards)

    galleries, shown = [], np.zeros(len(duplicates), dtype=bool)
    for conflict in conflicts(duplicates, dataset):
        blocks.append(Text(tr("{sentence}.", sentence=conflict.what), "warning"))
        galleries.append(gallery(conflict.what, conflict.pairs & ~shown))
        shown |= conflict.pairs
    # A possible pair within one group is in one fold whatever it is, so it is not worth a look.
    open_question = ~duplicates.confident & duplicates.differing(dataset.groups or dataset.ids)
    galleries.append(gallery(tr("Other copies") if shown.any() else tr("Copies"), duplicates.copies & ~shown))
    galleries.append(gallery(tr("So alike that they stay together"), (duplicates.kind == "alike") & ~shown))
    galleries.append(gallery(tr("Look-alikes that may be in different folds"), open_question))
    return [*blocks, *galleries, Text(tr("duplicates.csv lists every pair."), "aside")]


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

    each = 2 if album.previews[0].planes > 1 else 4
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
    figure, axes = charts.new_chart()
    x, y = rarity.places.T
    counts, across, up = np.histogram2d(x, y, bins=60)
    density = gaussian_filter(counts, float(np.clip(14 * len(x) ** (-1 / 6), 2, 8)), mode="constant")
    centres = (across[1:] + across[:-1]) / 2, (up[1:] + up[:-1]) / 2
    axes.contour(*centres, density.T, levels=6, colors="#333333", linewidths=0.6, zorder=3)
    for index, (name, flags) in enumerate(members.items()):
        rows = np.flatnonzero(flags)[some_rows(int(flags.sum()), MOST_POINTS // len(members))]
        look = {"color": charts.colour(index), "marker": MARKERS[index], "alpha": 0.6, "linewidths": 0}
        axes.scatter(x[rows], y[rows], s=8, label=charts.literal(name), rasterized=True, **look)
    if len(rare := highest(rarity.rarity, rarity.rare, 50)):
        axes.scatter(x[rare], y[rare], s=36, facecolors="none", edgecolors="black", linewidths=0.8, label=tr("rare"))
    axes.set(xticks=[], yticks=[], xlabel=tr("First principal direction"), ylabel=tr("Second"))
    figure.legend(loc="outside right center", frameon=False, fontsize=8, markerscale=1.5, handletextpad=0.1)
    caption = tr(
        "The samples in two dimensions, with contours of their density. One may be rare in a dimension not shown."
    )
    return Chart("rarity-map", figure, caption)


def _right_and_wrong(rarity: Floats, correct: Flags) -> Chart:
    figure, axes = charts.new_chart()
    low, high = np.quantile(rarity, [0, 0.99])
    edges = np.histogram_bin_edges(rarity, bins=int(np.clip(np.sqrt((~correct).sum()), 6, 30)), range=(low, high))
    for index, (name, flags) in enumerate(((tr("right"), correct), (tr("wrong"), ~correct))):
        shares = np.histogram(rarity[flags].clip(max=high), edges)[0] / flags.sum()
        look = {"color": charts.colour(index), "linestyle": charts.DASHES[index], "linewidth": 1.6}
        axes.stairs(shares, edges, label=f"{name} ({flags.sum():,})", **look)
    axes.set(xlabel=tr("Rarity (minus log-likelihood, scaled)"), ylabel=tr("Share of predictions"))
    axes.legend(frameon=False, fontsize=9)
    chance = auc(~correct, rarity)[0]
    caption = tr(
        "A wrong prediction's sample is rarer than a right one's {chance:.0%} of the time; 50% is no link.",
        chance=chance,
    )
    return Chart("rarity-of-mistakes", figure, caption)


# These come first, in this order. Any other check is shown by its flagged samples.
OWN_BLOCKS: dict[Checker[Any], Callable[[Any, Check, Album], list[Block]]] = {
    SHORTCUTS: shortcuts_blocks,
    DUPLICATES: duplicates_blocks,
    LABELS: labels_blocks,
    RARE: rarity_blocks,
}


def audit_sections(
    audit: AuditResult, dataset: Dataset, previews: Sequence[Preview], correct: Flags | None = None
) -> list[Section]:
    """`correct` says of every sample whether its out-of-fold prediction was right."""
    album, checks, sections = Album(dataset, previews, correct), audit.checks(dataset), []
    for checker in OWN_BLOCKS | audit.evidence:
        check, show = checks[checker.name], OWN_BLOCKS.get(checker, plain_blocks)
        not_run: list[Block] = [Text(tr("This check could not run: {why}.", why=check.not_run), "warning")]
        blocks = not_run if check.not_run else show(audit.evidence[checker], check, album)
        sections.append(Section(capitalised(checker.name), blocks))
    return sections
