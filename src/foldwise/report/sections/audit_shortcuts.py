"""What predicts the label without a look at the anatomy."""

from collections import defaultdict

import numpy as np
from matplotlib.ticker import PercentFormatter

from foldwise.checks.shortcuts import LEAST_AUC, Shortcut, Shortcuts
from foldwise.report import style
from foldwise.report.blocks import Block, Chart, Section, Table, Text
from foldwise.report.sections.audit_cards import not_run
from foldwise.words import capitalised

TITLE = "Shortcuts"
MOST_ROWS = 12
MOST_CHARTS = 2
MOST_LEVELS = 14


def shortcuts_section(shortcuts: Shortcuts, classes: tuple[str, ...]) -> Section:
    if shortcuts.not_run:
        return Section(TITLE, [not_run(shortcuts.not_run)])
    blocks: list[Block] = [
        Text(
            "Each fact marked below predicts the label on its own, on groups that it was not fitted to. Where it shows "
            "in the pictures, a model may learn it in place of the disease, and fail where that link does not hold."
            if shortcuts.found
            else "No header fact, border colour or table column predicts the label on its own."
        )
    ]
    if shortcuts.tested:
        listed = sorted(shortcuts.tested, key=lambda shortcut: not shortcut.flagged)[:MOST_ROWS]
        rows = [[capitalised(it.name), f"{it.auc:.2f}", _verdict(it, classes)] for it in listed]
        blocks.append(Table(["Fact", "AUC alone", "Shortcut?"], rows, "An AUC of 0.5 is chance."))
    # Sources and what is in the pictures come first: a model never sees the other columns.
    telling = sorted(shortcuts.found, key=lambda it: (not it.fact.named_as_source, it.fact.column is not None))
    blocks += [_chart(shortcut, classes, number) for number, shortcut in enumerate(telling[:MOST_CHARTS], 1)]
    reasons = defaultdict(list)
    for name, reason in shortcuts.set_aside:
        reasons[reason].append(name)
    blocks += [Text(f"Not tested, being {reason}: {', '.join(names)}.", "aside") for reason, names in reasons.items()]
    return Section(TITLE, blocks)


def _verdict(shortcut: Shortcut, classes: tuple[str, ...]) -> str:
    if not shortcut.flagged:
        return "No" if shortcut.auc < LEAST_AUC else "Unclear: it may be chance"
    if len(classes) == 2:
        return "Yes"
    best = int(np.nanargmax(shortcut.class_aucs))
    return f"Yes, most of all for {classes[best]} ({shortcut.class_aucs[best]:.2f})"


def _chart(shortcut: Shortcut, classes: tuple[str, ...], number: int) -> Chart:
    totals = shortcut.counts.sum(axis=1)
    levels = np.sort(np.argsort(-totals, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(totals))])
    shares = shortcut.counts[levels] / totals[levels, None]
    figure, axes = style.new_chart(height=3.4)
    places = np.arange(len(levels))
    for code, name in enumerate(classes):
        look = {"color": style.colour(code), "edgecolor": "white", "linewidth": 0.4, "label": style.literal(name)}
        axes.barh(places, shares[:, code], left=shares[:, :code].sum(axis=1), **look)
    names = [style.literal(shortcut.levels[level]) for level in levels]
    if shortcut.fact.origin == "border":
        axes.barh(places, -0.1, left=-0.02, color=names, edgecolor=style.GREY, linewidth=0.4)
    axes.set_yticks(places, [f"{name} ({totals[level]:,})" for name, level in zip(names, levels, strict=True)])
    axes.set_xticks([0, 0.5, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    if len(classes) <= len(style.COLOURS):
        figure.legend(
            loc="outside upper center", ncols=4 if max(map(len, classes)) < 9 else 2, frameon=False, fontsize=8
        )
    return Chart(f"shortcut-{number}", figure, f"Class shares by {shortcut.name}, with the number of samples.")
