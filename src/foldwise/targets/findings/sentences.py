"""Findings in the words of a clinician, and of a reviewer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.names import NO_FINDING, spelling_key
from foldwise.stats.calibration import logistic
from foldwise.targets.findings.rule import FindingsRule
from foldwise.targets.forms import Form
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import UNREACHABLE, Bar, WordedAnswer, percent
from foldwise.words import listed, tr


def worded(names: tuple[str, ...], rule: FindingsRule, answers: Predictions) -> Iterator[WordedAnswer]:
    cuts, learnt = logistic(rule.slopes * rule.thresholds + rule.offsets), np.abs(rule.thresholds) < UNREACHABLE
    for called, stated in zip(answers.predicted, rule.outputs(answers)["probabilities"], strict=True):
        order = np.lexsort((-stated, ~called))
        flagged = order[: called.sum()]
        low = [tr("{name} from {cut}", name=names[it], cut=percent(cuts[it])) for it in flagged if stated[it] < 0.5]
        why = tr(
            "Why flag a finding that is more likely absent? Each is flagged from a probability of its own, so that "
            "rare ones are not missed: {cuts}. A flag is a reason to look closer.",
            cuts=listed(low),
        )
        yield WordedAnswer(
            tr("Flagged: {names}", names=listed(names[it] for it in flagged))
            if called.any()
            else tr("No finding was flagged"),
            tr("highest probability {probability}", probability=percent(stated[order[0]])),
            {int(it): tr('Evidence for "{name}"', name=names[it]) for it in order[: np.clip(len(flagged), 1, 3)]},
            [Bar(names[it], stated[it], called[it], cuts[it] if learnt[it] else None) for it in order],
            [why] * bool(low),
        )


@dataclass(frozen=True)
class FindingsForm(Form):
    entry = "some"

    def parse(self, text: str) -> str:
        present = set(map(self._name, self._names_in(text)))
        return "|".join(it for it in self.names if it in present) or NO_FINDING

    def settle(self, proposals: Sequence[str], first: str) -> str | None:
        """Finding by finding. Where the reviewers tie, the first label decides."""
        votes = Counter(name for label in (*proposals, *proposals, first) for name in label.split("|"))
        settled = self.parse("|".join(name for name, it in votes.items() if it > len(proposals)))
        return None if settled == first and 2 * proposals.count(first) <= len(proposals) else settled

    def as_label(self, stated: str, first: str = "") -> str:
        """What was not known stays so, unless it was found."""
        present = [it for it in stated.split("|") if it != NO_FINDING]
        return "|".join(present + [it for it in first.split("|") if it.startswith("?") and it[1:] not in present])

    def _names_in(self, label: str) -> list[str]:
        parts = (it for it in label.split("|") if it.strip() and not it.startswith("?"))
        return [it for it in parts if spelling_key(it) != spelling_key(NO_FINDING)]
