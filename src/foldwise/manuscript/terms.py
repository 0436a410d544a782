"""Metrics and P values, as a journal writes them."""

from scipy.special import stdtr

from foldwise.stats.intervals import Estimate, reach_of
from foldwise.targets.contract import Target
from foldwise.words import later, tr

# Where the report's plainer name would not do, or only questions of yes or no have the metric.
TERMS = {
    "mae": later("mean absolute error"),
    "mae_guessing": later("mean absolute error of the training mean"),
    "rmse_guessing": later("RMSE of the training mean"),
    "coverage": later("coverage of the 90% prediction interval"),
    "kappa": later("quadratic weighted κ"),
    "within_one": later("agreement within one grade"),
    "c_index": later("C index"),
    "dice": later("Dice coefficient"),
    "dice_guessing": later("Dice coefficient of one fixed mask, as a baseline"),
    "lesion_sensitivity": later("lesion sensitivity"),
    "false_lesions": later("false-positive detections per image"),
    "calibration_error": later("expected calibration error"),
}
OF_QUESTIONS = {
    "auc": later("AUC"),
    "sensitivity": later("sensitivity"),
    "specificity": later("specificity"),
    "balanced_accuracy": later("balanced accuracy"),
    "precision": later("positive predictive value"),
    "negative_predictive_value": later("negative predictive value"),
    "positive_likelihood_ratio": later("positive likelihood ratio"),
    "negative_likelihood_ratio": later("negative likelihood ratio"),
    "slope": later("calibration slope"),
    "intercept": later("calibration intercept"),
}


def term(target: Target, metric: str) -> str:
    return tr(TERMS.get(metric) or (target.metrics[metric].title if metric in target.metrics else OF_QUESTIONS[metric]))


def p_value(difference: Estimate, units: float) -> float | None:
    """Two-sided, from the interval of a paired difference, so that P < .05 just where that excludes 0."""
    if difference.value is None or difference.low is None or difference.high is None:
        return None
    half = max(difference.high - difference.value, difference.value - difference.low)  # one side may be cut short
    distance = abs(difference.value) / half * reach_of(units, False) if half else 0.0
    return float(2 * stdtr(max(units - 1, 1), -distance))


def p_text(p: float | None) -> str:
    if p is None:
        return "–"
    if not 0.001 <= p <= 0.99:
        return "<.001" if p < 0.001 else ">.99"
    return f"{p:.{3 if p < 0.01 or 0.045 <= p < 0.055 else 2}f}"[1:]


def p_clause(p: float | None) -> str:
    text = p_text(p)
    return f"P {text[0]} {text[1:]}" if text[0] in "<>" else f"P = {text}"
