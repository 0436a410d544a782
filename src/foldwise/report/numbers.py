"""A target's scores in words."""

from foldwise.display.numbers import points, with_interval
from foldwise.stats.intervals import Estimate
from foldwise.targets.contract import Metric, Target
from foldwise.words import later, listed, tr

# What a question of yes or no is measured by: the title for one question, and for the mean of several.
RATES = {
    "auc": (later("AUC"), later("mean AUC")),
    "sensitivity": (later("sensitivity"), later("mean sensitivity")),
    "specificity": (later("specificity"), later("mean specificity")),
    "balanced_accuracy": (later("balanced accuracy"), later("balanced accuracy")),
}


def metric_of(target: Target, name: str, questions: int) -> Metric:
    return Metric(RATES[name][questions > 1], "") if name in RATES else target.metrics[name]


def gap(estimate: Estimate, metric: Metric, sign: str = "+") -> str:
    """A difference: in points for a score, and otherwise in the metric's own unit."""
    form, scale = (".1f", 100) if metric.is_score else (".3g", 1)
    return points(estimate, sign + form, scale=scale, no_interval=f" ({tr('no interval')})")


def headline(target: Target, metrics: dict[str, Estimate]) -> str:
    return listed(f"{tr(target.metrics[it].title)} {with_interval(metrics[it])}" for it in target.headline)
