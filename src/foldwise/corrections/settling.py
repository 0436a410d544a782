"""From several reviewers' decisions to one outcome for each sample and pair, applied to the data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from foldwise.corrections.decisions import Decision, Item, decisions_in, digest_of_review, read_rows, standing
from foldwise.data.dataset import Dataset
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.names import quoted
from foldwise.targets.forms import Form
from foldwise.words import later

EXCLUDED = later("a reviewer excluded it")


@dataclass(frozen=True)
class Outcome:
    result: Literal["kept", "relabelled", "excluded", "same", "different", "unsure", "disputed"]
    decisions: tuple[Decision, ...]  # one for each reviewer, with labels in the form's spelling
    opening: Decision  # the first row about it, which says why it was shown
    label: str = ""  # where it is relabelled

    @property
    def is_blind(self) -> bool:
        return all(it.blind for it in self.decisions)

    @property
    def is_tied(self) -> bool:
        """Whether another reviewer is needed. A tied pair is joined meanwhile."""
        votes = Counter(it.action for it in self.decisions)
        return self.result == "disputed" or 0 < votes["same"] == votes["different"]


def settle(decisions: Sequence[Decision], labels: dict[str, str], form: Form) -> dict[Item, Outcome]:
    """`labels` are the first ones, by id. Decisions on other samples are passed over."""
    openings = {it.item: it for it in reversed(decisions)}
    outcomes = {}
    for item, by_reviewer in standing(decisions).items():
        if all(name in labels for name in item):
            first, opening = form.parse(labels[item[0]]), openings[item]
            made = tuple(_spelt(it, first, form) for it in by_reviewer.values())
            outcomes[item] = _of_pair(made, opening) if len(item) > 1 else _of_sample(made, opening, first, form)
    return outcomes


def require_same_labels(decisions: Sequence[Decision], labels: dict[str, str], form: Form) -> None:
    """A table that was corrected by hand would pass its new labels off as the first ones.

    A second round reviews the corrected labels, so only the rows before a sample's first new label can tell.
    """
    settled: set[str] = set()
    for decision in decisions:
        if (name := decision.id) in settled or name not in labels:
            continue
        if decision.was or decision.action == "relabel":
            settled.add(name)
        if decision.was and _was(decision, now := form.parse(labels[name]), form) != now:
            raise FoldwiseError(
                f"line {decision.line} reviews {quoted(name)} with the label {quoted(decision.was)}, and the data now "
                f"says {quoted(now)}. Give the labels and flags of the run that was reviewed."
            )


def _parsed(text: str, decision: Decision, form: Form) -> str:
    try:
        return form.parse(text)
    except FoldwiseError as error:
        raise FoldwiseError(f"on line {decision.line}, {error}. Correct it, or delete the line.") from None


def _was(decision: Decision, first: str, form: Form) -> str:
    was = _parsed(decision.was, decision, form) if decision.was else first
    return first if form.is_copy(decision.was or first, first) else was


def _spelt(decision: Decision, first: str, form: Form) -> Decision:
    if decision.action not in ("keep", "relabel"):
        return decision
    was = _was(decision, first, form)
    label = was if decision.action == "keep" and not decision.label else _parsed(decision.label, decision, form)
    return replace(decision, label=label, was=was)


def _of_pair(made: tuple[Decision, ...], opening: Decision) -> Outcome:
    votes = Counter(it.action for it in made)
    if not votes["same"] + votes["different"]:
        return Outcome("unsure", made, opening)
    # A tie joins, since joining too much only makes a score modest.
    return Outcome("same" if votes["same"] >= votes["different"] else "different", made, opening)


def _of_sample(made: tuple[Decision, ...], opening: Decision, first: str, form: Form) -> Outcome:
    proposals = [it.was if it.action == "keep" else it.label for it in made if it.action in ("keep", "relabel")]
    against = sum(it.action == "exclude" for it in made)
    if against > len(proposals):
        return Outcome("excluded", made, opening)
    if not proposals:
        return Outcome("unsure", made, opening)
    label = form.settle(proposals, first) if len(proposals) > against else None
    if label is None:
        return Outcome("disputed", made, opening)
    return Outcome("kept", made, opening) if label == first else Outcome("relabelled", made, opening, label)


@dataclass(frozen=True)
class Corrections:
    outcomes: dict[Item, Outcome]
    form: Form
    digest: str = ""

    @classmethod
    def read(cls, path: Path, dataset: Dataset, encoding: str | None = None) -> "Corrections":
        table, cases = read_rows(path.expanduser(), encoding), dataset.by_case()
        labels = dict(zip(cases.ids, cases.labels or (), strict=True))
        decisions = decisions_in(table, labels)
        form = cases.target.form(cases.target.names, cases.labels or ())
        known = {"", *labels, *(it.id for it in dataset.excluded)}
        try:
            for decision in decisions:
                if unknown := [it for it in decision.item if it not in known]:
                    raise FoldwiseError(
                        f"line {decision.line} names {quoted(unknown[0])}, which is not in the data. Its ids are like "
                        f"{quoted(cases.ids[0])}. Give the data and flags of the run that was reviewed."
                    )
            require_same_labels(decisions, labels, form)
            outcomes = settle(decisions, labels, form)
        except FoldwiseError as error:
            raise FoldwiseError(f"{table.name}: {error}") from None
        if not outcomes:
            raise FoldwiseError(f"{table.name}: it holds no decision on these samples. Make some in `foldwise review`.")
        return cls(outcomes, form, digest_of_review(decisions))

    @property
    def key(self) -> str:
        return key_of([repr(it) for it in self.outcomes.items()])

    def having(self, *results: str) -> dict[Item, Outcome]:
        return {item: it for item, it in self.outcomes.items() if it.result in results}

    def label_of(self, name: str, first: str) -> str:
        outcome = self.outcomes.get((name,))
        return self.form.as_label(outcome.label, first) if outcome and outcome.result == "relabelled" else first

    def applied_to(self, dataset: Dataset) -> Dataset:
        """A decision on a case holds for each of its images."""
        cases, excluded = dataset.by_case(), self.having("excluded")
        names = [cases.ids[it] for it in dataset.case_of]
        labels = tuple(map(self.label_of, names, dataset.labels or ()))
        # The reviewer's own words may name a patient, so they stay in changes.csv.
        reasons = {row: EXCLUDED for row, name in enumerate(names) if (name,) in excluded}
        return replace(dataset, labels=labels).exclude(reasons, on_purpose=True)
