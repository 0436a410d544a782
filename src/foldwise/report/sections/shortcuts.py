"""What predicts the label without a look at the anatomy."""

from collections import defaultdict

import numpy as np
from matplotlib.ticker import PercentFormatter

from foldwise.checks.contract import Check
from foldwise.checks.shortcuts import ADVICE, LEAST_AUC, Shortcut, Shortcuts
from foldwise.display import charts
from foldwise.display.blocks import Block, Bullets, Chart, Private, Table, Text
from foldwise.names import quoted
from foldwise.report.sections.galleries import Album
from foldwise.words import capitalised, listed, tr

MOST_ROWS = 12
MOST_CHARTS = 2
MOST_LEVELS = 14


def shortcuts_blocks(shortcuts: Shortcuts, check: Check, album: Album) -> list[Block]:
    classes = album.dataset.classes
    blocks: list[Block] = [
        Text(
            tr(
                "Each fact that is marked in the table predicts the label on its own, on groups that it was not "
                "fitted to. Where it shows in the pictures, a model may learn it in place of the disease, and fail "
                "where that link does not hold."
            )
            if shortcuts.found
            else tr("No header fact, border colour, part of a path or table column predicts the label on its own.")
        )
    ]
    if shortcuts.tested:
        shown = sorted(shortcuts.tested, key=lambda shortcut: not shortcut.flagged)[:MOST_ROWS]
        rows = [[capitalised(it.name), f"{it.auc:.2f}", _verdict(it, classes)] for it in shown]
        blocks.append(
            Table(
                [tr("Fact"), tr("AUC alone"), tr("Shortcut?")],
                rows,
                tr("Facts tested as shortcuts. An AUC of 0.5 is chance."),
            )
        )
    if in_names := [it for it in shortcuts.found if it.kind == "name"]:
        blocks.append(
            Private(
                Bullets(
                    [
                        tr(
                            "{fact} is one of {values}.",
                            fact=capitalised(it.name),
                            values=listed(map(quoted, it.levels[:MOST_ROWS])) + "…" * (len(it.levels) > MOST_ROWS),
                        )
                        for it in in_names
                    ]
                )
            )
        )
    gravest = sorted(shortcuts.found, key=lambda it: -ADVICE[it.kind][0])
    for number, shortcut in enumerate(gravest[:MOST_CHARTS], 1):
        chart = _chart(shortcut, classes, number)
        blocks.append(Private(chart) if shortcut.fact.is_users_text else chart)
    reasons = defaultdict(list)
    for name, reason in shortcuts.set_aside:
        reasons[reason].append(name)
    blocks += [
        Text(tr("Not tested, being {reason}: {facts}.", reason=reason, facts=listed(names)), "aside")
        for reason, names in reasons.items()
    ]
    return blocks


def _verdict(shortcut: Shortcut, classes: tuple[str, ...]) -> str:
    if not shortcut.flagged:
        return tr("No") if shortcut.auc < LEAST_AUC else tr("Unclear: it may be chance")
    if len(classes) == 2:
        return tr("Yes")
    if shortcut.only_class is not None:
        return tr("Yes, and this AUC is for {name} alone", name=classes[shortcut.only_class])
    best = int(np.nanargmax(shortcut.class_aucs))
    return tr("Yes, most of all for {name} ({auc:.2f})", name=classes[best], auc=shortcut.class_aucs[best])


def _chart(shortcut: Shortcut, classes: tuple[str, ...], number: int) -> Chart:
    totals = shortcut.counts.sum(axis=1)
    levels = np.sort(np.argsort(-totals, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(totals))])
    shares = shortcut.counts[levels] / totals[levels, None]
    figure, axes = charts.new_chart(height=3.4)
    places = np.arange(len(levels))
    for code, name in enumerate(classes[: shares.shape[1]]):  # the last may have no sample
        look = {"color": charts.colour(code), "edgecolor": "white", "linewidth": 0.4, "label": charts.literal(name)}
        axes.barh(places, shares[:, code], left=shares[:, :code].sum(axis=1), **look)
    names = [charts.literal(shortcut.levels[level]) for level in levels]
    if shortcut.fact.origin == "border":
        axes.barh(places, -0.1, left=-0.02, color=names, edgecolor=charts.GREY, linewidth=0.4)
    axes.set_yticks(places, [f"{name} ({totals[level]:,})" for name, level in zip(names, levels, strict=True)])
    axes.set_xticks([0, 0.5, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    if len(classes) <= len(charts.COLOURS):
        figure.legend(
            loc="outside upper center", ncols=4 if max(map(len, classes)) < 9 else 2, frameon=False, fontsize=8
        )
    return Chart(
        f"shortcut-{number}", figure, tr("Class shares by {fact}, with the number of samples.", fact=shortcut.name)
    )
