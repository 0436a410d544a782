"""Whether more effort is likely to pay."""

from collections.abc import Iterator

from foldwise.embeddings.blocks import LAYOUT
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.account import Account
from foldwise.report.lines import Line, Rank
from foldwise.words import tr

ENOUGH_TO_TUNE = 1000


def effort_line(account: Account, card: Scorecard) -> Iterator[Line]:
    """Frozen features fall behind fine-tuning where the label lies in the detail of one place."""
    plan, weights = account.plan, account.kept.chosen.get("weights", {}) if account.kept else {}
    can_tune = plan.preprocessing.views == 1 and len(account.dataset) >= ENOUGH_TO_TUNE
    if account.verb != "run" or plan.options["effort"] == "high" or not can_tune:
        return
    if weights.get(LAYOUT, 0) > sum(weights.values()) / 2:
        yield Line(
            Rank.NEWS,
            tr(
                "The label rests on particular places in the pictures, and there are enough to fine-tune a network on, "
                "so --effort high is likely to score higher. It can take an hour or more."
            ),
        )
