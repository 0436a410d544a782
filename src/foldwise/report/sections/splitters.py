"""Splitters, side by side against the truth."""

from collections.abc import Mapping

from foldwise.report.blocks import Block, Bullets, Chart, Section, Table, Text
from foldwise.report.numbers import points
from foldwise.report.style import GREY, colour, new_chart
from foldwise.splitters.references import SCIKIT_LEARN, UNGROUPED
from foldwise.stats.split_errors import SplitErrors
from foldwise.targets.contract import Target
from foldwise.words import capitalised, later, tr, translated

TITLES = {SCIKIT_LEARN: "StratifiedGroupKFold", UNGROUPED: later("ungrouped (leaky)")}
HEADER = (
    later("splitter"),
    later("bias"),
    later("one fold's error"),
    later("pooled error"),
    later("fold variance"),
    later("true score"),
)


Errors = Mapping[str, SplitErrors]  # by splitter
EXPLAINED = [
    later("Bias: a fold's score less its model's score on the set-aside data. For a score, above zero flatters."),
    later("Error: the root mean square of that difference, for one fold and for all folds together."),
    later("Fold variance: how much the folds of one draw disagree. A splitter can shrink it, so it is no error bar."),
    later("True score: the fold models' mean score on the set-aside data."),
]


def splitter_sections(target: Target, errors: Mapping[str, Errors], method: str, warning: str | None) -> list[Section]:
    """`errors` is by metric. `method` says how the draws were made."""
    unit = Text(tr("Scores are in points (hundredths), with 95 % intervals over the draws."), "aside")
    warnings = [Text(warning, "warning")] if warning else []
    return [
        Section(tr("Verdict"), [*warnings, Bullets(splitter_verdict(target, errors))]),
        Section(tr("How the splitters were measured"), [Text(method), Bullets(EXPLAINED), unit]),
        *(
            Section(capitalised(target.metrics[name].title), _blocks(name, it, 100 ** target.metrics[name].is_score))
            for name, it in errors.items()
        ),
    ]


def splitter_verdict(target: Target, errors: Mapping[str, Errors]) -> list[str]:
    """A line for each splitter, the most reliable first."""
    own, title = errors[target.main], target.metrics[target.main].title
    return [
        tr(
            "{splitter}: one fold's {metric} is off by {error} points, with a bias of {bias}.",
            splitter=TITLES.get(name, name),
            metric=title,
            error=points(own[name].fold_error),
            bias=points(own[name].bias, "+.1f"),
        )
        for name in sorted(own, key=lambda name: own[name].fold_error.value or 0)
    ]


def _error_table(errors: Errors, scale: int) -> Table:
    form = ".1f" if scale > 1 else ".3g"
    rows = [
        [
            TITLES.get(name, name),
            points(it.bias, f"+{form}", scale=scale),
            *(points(each, form, scale=scale) for each in (it.fold_error, it.pooled_error)),
            points(it.fold_variance, form, scale=scale**2),
            points(it.truth, form, scale=scale),
        ]
        for name, it in errors.items()
    ]
    return Table(HEADER, rows)


def _blocks(metric: str, errors: Errors, scale: int) -> list[Block]:
    figure, (left, right) = new_chart(8, 1.2 + 0.3 * len(errors), columns=2)
    for row, each in enumerate(errors.values()):
        for axes, it in ((left, each.bias), (right, each.fold_error)):
            if it.value is not None:
                axes.plot(scale * it.value, row, "o", color=colour(0))
            if it.low is not None and it.high is not None:
                axes.hlines(row, scale * it.low, scale * it.high, color=colour(0))
    left.axvline(0, color=GREY, linewidth=1)
    rows, limits = range(len(errors)), (len(errors) - 0.5, -0.5)
    left.set(
        yticks=rows,
        yticklabels=[translated(TITLES.get(it, it)) for it in errors],
        ylim=limits,
        xlabel=tr("bias, points" if scale > 1 else "bias"),
    )
    right.set(
        yticks=rows,
        yticklabels=[],
        ylim=limits,
        xlim=(0, None),
        xlabel=tr("one fold's error, points" if scale > 1 else "one fold's error"),
    )
    return [_error_table(errors, scale), Chart(f"splitters-{metric}", figure, tr("Nearer zero is better in both."))]
