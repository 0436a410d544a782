"""Numbers in words, the same on screen and on the page."""

from foldwise.stats.estimate import Estimate

METRIC_NAMES = {
    "auc": "AUC",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "brier": "Brier score",
    "calibration_error": "calibration error",
}


def value(estimate: Estimate) -> str:
    return "not measurable" if estimate.value is None else f"{estimate.value:.3f}"


def interval(estimate: Estimate) -> str:
    return "no interval" if estimate.low is None else f"{estimate.low:.3f} to {estimate.high:.3f}"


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
