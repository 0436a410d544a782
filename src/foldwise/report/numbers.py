"""Numbers in words, the same on screen and on the page."""

from foldwise.stats.estimate import Estimate
from foldwise.targets.contract import Metric, Target
from foldwise.words import figure, listed, tr


def value(estimate: Estimate) -> str:
    return tr("not measurable") if estimate.value is None else figure(estimate.value)


def interval(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return tr("no interval")
    return tr("{low} to {high}", low=figure(estimate.low), high=figure(estimate.high))


def with_interval(estimate: Estimate) -> str:
    return value(estimate) if estimate.value is None else f"{value(estimate)} ({interval(estimate)})"


def points(estimate: Estimate, form: str = ".1f", unit: str = "", *, scale: int = 100, no_interval: str = "") -> str:
    """In hundredths. `no_interval` follows a value that has none."""
    if estimate.value is None:
        return tr("not measurable")
    number = f"{scale * estimate.value:{form}}{unit}"
    if estimate.low is None or estimate.high is None:
        return number + no_interval
    low, high = (f"{scale * it:{form}}" for it in (estimate.low, estimate.high))
    return f"{number} ({tr('{low} to {high}', low=low, high=high)})"


def percent(estimate: Estimate, form: str = ".1f") -> str:
    return points(estimate, form, " %")


def gap(estimate: Estimate, metric: Metric, sign: str = "+") -> str:
    """A difference: in points for a score, and otherwise in the metric's own unit."""
    form, scale = (".1f", 100) if metric.is_score else (".3g", 1)
    return points(estimate, sign + form, scale=scale, no_interval=f" ({tr('no interval')})")


def headline(target: Target, metrics: dict[str, Estimate]) -> str:
    return listed(f"{tr(target.metrics[it].title)} {with_interval(metrics[it])}" for it in target.headline)
