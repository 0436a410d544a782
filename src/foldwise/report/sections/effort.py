"""Whether more effort is likely to pay."""

from collections.abc import Iterator

from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, LAYOUT, TALLY
from foldwise.embeddings.tuning import FEWEST_SAMPLES
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.account import Account
from foldwise.report.lines import Line, Rank
from foldwise.words import tr

OF_PLACES, MOSTLY = (LAYOUT, TALLY, CLOSER, CLOSER_LAYOUT), 0.6


def effort_line(account: Account, card: Scorecard) -> Iterator[Line]:
    """Frozen features fall behind fine-tuning where the label lies in the detail of one place."""
    plan, weights = account.plan, account.kept.chosen.get("weights", {}) if account.kept else {}
    can_tune = (
        plan.preprocessing.views == 1 and len(account.dataset) >= FEWEST_SAMPLES and not account.dataset.are_cases
    )
    if account.verb != "run" or plan.options["effort"] == "high" or not can_tune:
        return
    if sum(weights.get(it, 0) for it in OF_PLACES) > MOSTLY * sum(weights.values()):
        yield Line(
            Rank.NEWS,
            tr(
                "The label rests on particular places in the pictures, and there are enough to fine-tune a network on, "
                "so --effort high is likely to score higher. It can take an hour or more."
            ),
        )
