"""The methods' sentences on the measures beyond the scores."""

from collections.abc import Iterator

from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.references import cite
from foldwise.stats.draws import FEWEST_RESAMPLES
from foldwise.words import listed, tr


def measure_sentences(card: Scorecard) -> Iterator[str]:
    uses = card.clinical_use.values()
    if any(it.calibration.curve for it in uses):
        said = tr(
            "Calibration was assessed by its slope and intercept, and by a logistic regression on a restricted cubic "
            "spline of the log-odds. The calibration error was set beside that of labels drawn from the model's own "
            "probabilities."
        )
        yield cite(said, "calibration")
    if card.calibration and card.calibration.curve:
        yield cite(tr("Measured values were regressed on predicted ones, by a line and by a spline."), "calibration")
    if any(it.net_benefit for it in uses):
        yield cite(tr("Net benefit was compared with treating all and treating none."), "decision-curve")
        yield tr(
            "The limits of likelihood ratios were recovered from those of sensitivity and specificity. The bands of "
            "curves are pointwise; they and the other secondary intervals use at least {count} resamples.",
            count=FEWEST_RESAMPLES,
        )
    if card.readers:
        yield tr(
            "The model was compared with {readers} on the samples that each had answered, resampling the same units "
            "for both. [Say who the readers were, and what they could see.]",
            readers=listed(f'"{it}"' for it in card.readers),
        )
    if card.subgroup_gaps:
        yield tr(
            "Each subgroup of {columns} was compared with all other samples by Newcombe's interval for a difference, "
            "with no correction for multiple comparisons.",
            columns=listed(f'"{it}"' for it in card.subgroup_gaps),
        )
    if card.groups_needed:
        yield tr(
            "The number of patients needed for a narrower interval assumes that the standard error falls with the "
            "square root of that number."
        )
