"""Numbers in words, the same on screen and on the page."""

from foldwise.stats.estimate import Estimate
from foldwise.targets.contract import Metric, Target
from foldwise.words import figure


def value(estimate: Estimate) -> str:
    return "not measurable" if estimate.value is None else figure(estimate.value)


def interval(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return "no interval"
    return f"{figure(estimate.low)} to {figure(estimate.high)}"


def with_interval(estimate: Estimate) -> str:
    return value(estimate) if estimate.value is None else f"{value(estimate)} ({interval(estimate)})"


def points(estimate: Estimate, form: str = ".1f", unit: str = "", *, scale: int = 100, no_interval: str = "") -> str:
    """In hundredths. `no_interval` follows a value that has none."""
    if estimate.value is None:
        return "not measurable"
    number = f"{scale * estimate.value:{form}}{unit}"
    if estimate.low is None or estimate.high is None:
        return number + no_interval
    return f"{number} ({scale * estimate.low:{form}} to {scale * estimate.high:{form}})"


def percent(estimate: Estimate, form: str = ".1f") -> str:
    return points(estimate, form, " %")


def gap(estimate: Estimate, metric: Metric, sign: str = "+") -> str:
    """A difference: in points for a score, and otherwise in the metric's own unit."""
    form, scale = (".1f", 100) if metric.is_score else (".3g", 1)
    return points(estimate, sign + form, scale=scale, no_interval=" (no interval)")


def headline(target: Target, metrics: dict[str, Estimate]) -> str:
    return ", ".join(f"{target.metrics[it].title} {with_interval(metrics[it])}" for it in target.headline)
