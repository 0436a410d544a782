"""Splitters, side by side against the truth."""

from collections.abc import Mapping

from foldwise.report.blocks import Block, Bullets, Chart, Section, Table, Text
from foldwise.report.numbers import points
from foldwise.report.style import GREY, colour, new_chart
from foldwise.splitters.references import SCIKIT_LEARN, UNGROUPED
from foldwise.stats.split_errors import SplitErrors

TITLES = {SCIKIT_LEARN: "StratifiedGroupKFold", UNGROUPED: "ungrouped (leaky)"}
HEADER = ("splitter", "bias", "one fold's error", "pooled error", "fold variance", "true score")


def splitter_sections(
    errors: Mapping[str, Mapping[str, SplitErrors]], method: str, warning: str | None
) -> list[Section]:
    """`errors` is by metric and then by splitter. `method` says how the draws were made."""
    explained = Bullets(
        [
            "Bias: a fold's score less its model's score on the set-aside data. Above zero, the splitter flatters.",
            "Error: the root mean square of that difference, for one fold and for all folds pooled.",
            "Fold variance: how much the folds of one draw disagree. A splitter can shrink it by design, "
            "so it is no error bar.",
            "True score: the fold models' mean score on the set-aside data.",
        ]
    )
    unit = Text("All figures are in points (hundredths), with 95 % intervals over the draws.", "aside")
    warnings = [Text(warning, "warning")] if warning else []
    return [
        Section("Verdict", [*warnings, Bullets(splitter_verdict(errors["auc"]))]),
        Section("How the splitters were measured", [Text(method), explained, unit]),
        Section("AUC", _blocks("auc", errors["auc"])),
        Section("Accuracy", _blocks("accuracy", errors["accuracy"])),
    ]


def splitter_verdict(errors: Mapping[str, SplitErrors]) -> list[str]:
    """A line for each splitter, the most reliable first."""
    ranked = sorted(errors, key=lambda name: errors[name].fold_error.value or 0)
    return [
        f"{TITLES.get(name, name)}: one fold's AUC is off by {points(errors[name].fold_error)} points, "
        f"with a bias of {points(errors[name].bias, '+.1f')}."
        for name in ranked
    ]


def _error_table(errors: Mapping[str, SplitErrors]) -> Table:
    rows = [
        [
            TITLES.get(name, name),
            points(it.bias, "+.1f"),
            points(it.fold_error),
            points(it.pooled_error),
            points(it.fold_variance, scale=100**2),
            points(it.truth),
        ]
        for name, it in errors.items()
    ]
    return Table(HEADER, rows)


def _blocks(metric: str, errors: Mapping[str, SplitErrors]) -> list[Block]:
    figure, (left, right) = new_chart(8, 1.2 + 0.3 * len(errors), columns=2)
    for row, each in enumerate(errors.values()):
        for axes, it in ((left, each.bias), (right, each.fold_error)):
            if it.value is not None:
                axes.plot(100 * it.value, row, "o", color=colour(0))
            if it.low is not None and it.high is not None:
                axes.hlines(row, 100 * it.low, 100 * it.high, color=colour(0))
    left.axvline(0, color=GREY, linewidth=1)
    rows, limits = range(len(errors)), (len(errors) - 0.5, -0.5)
    left.set(yticks=rows, yticklabels=[TITLES.get(it, it) for it in errors], ylim=limits, xlabel="bias, points")
    right.set(yticks=rows, yticklabels=[], ylim=limits, xlim=(0, None), xlabel="one fold's error, points")
    return [_error_table(errors), Chart(f"splitters-{metric}", figure, "Nearer zero is better in both.")]
