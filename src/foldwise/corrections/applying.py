"""A corrections file, set against the data that was reviewed."""

from dataclasses import dataclass, replace
from pathlib import Path

from foldwise.corrections.decisions import Item, decisions_in, digest_of_review, read_rows
from foldwise.corrections.forms import FORMS, Form
from foldwise.corrections.settling import Outcome, require_same_labels, settle
from foldwise.data.dataset import Dataset
from foldwise.data.names import quoted
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.words import later

EXCLUDED = later("a reviewer excluded it")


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
        form = FORMS[cases.target.kind](cases.target.names, cases.labels or ())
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
