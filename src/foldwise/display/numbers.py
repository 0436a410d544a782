"""Numbers in words, the same on screen and on the page."""

from foldwise.stats.intervals import Estimate
from foldwise.words import figure, tr


def value(estimate: Estimate) -> str:
    return tr("not measurable") if estimate.value is None else _alike(estimate.value, estimate)


def _alike(number: float, estimate: Estimate) -> str:
    """A number near 0 gets no more decimals than the rest of its interval."""
    largest = max(abs(it) for it in vars(estimate).values() if it is not None)
    return f"{number:z.3f}" if abs(number) < 0.01 <= largest else figure(number)


def interval(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return tr("no interval")
    return tr("{low} to {high}", low=_alike(estimate.low, estimate), high=_alike(estimate.high, estimate))


def with_interval(estimate: Estimate) -> str:
    return value(estimate) if estimate.value is None else f"{value(estimate)} ({interval(estimate)})"


def with_ci(estimate: Estimate) -> str:
    """For a paper's sentences."""
    if estimate.value is None or estimate.low is None:
        return value(estimate)
    return tr("{value} (95% CI, {interval})", value=value(estimate), interval=interval(estimate))


def likelihood_ratio(estimate: Estimate) -> tuple[str, str]:
    """Its value and its interval, which have no end where a cell is empty."""
    if estimate.low is None:
        return value(estimate), interval(estimate)
    middle, high = ("∞" if it is None else f"{it:.2f}" for it in (estimate.value, estimate.high))
    return middle, tr("{low} to {high}", low=f"{estimate.low:.2f}", high=high)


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
