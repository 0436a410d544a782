"""How a reviewer states each kind of label, and how several statements become one."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from foldwise.corrections.respelling import Namesakes, rounds_to
from foldwise.data.dataset import NO_FINDING
from foldwise.data.labels import spelling_key
from foldwise.data.names import listed, quoted
from foldwise.errors import FoldwiseError
from foldwise.words import later

# No second measurement equals the first. This share of the labels' standard deviation is no difference.
TOLERANCE = 0.1


@dataclass(frozen=True)
class Form:
    """One of the names."""

    names: tuple[str, ...]
    labels: Sequence[str]  # of the whole data set

    entry: ClassVar[str] = "one"

    def parse(self, text: str) -> str:
        """In the one spelling that the corrections file uses."""
        return self._name(text)

    def agree(self, one: str, other: str) -> bool:
        return one == other

    def is_copy(self, cell: str, label: str) -> bool:
        """Whether the cell still says that label, after a spreadsheet has saved it."""
        return self.parse(cell) == label

    def settle(self, proposals: Sequence[str], first: str) -> str | None:
        """The label that most reviewers give, if there is one."""
        label, votes = Counter(proposals).most_common(1)[0]
        return label if 2 * votes > len(proposals) else None

    def as_label(self, stated: str, first: str = "") -> str:
        """As a data set holds it."""
        return stated

    def knowing(self, labels: Iterable[str]) -> "Form":
        """With any further names that these labels hold."""
        names = {spelling_key(it): it for it in self.names}
        for label in dict.fromkeys(labels):
            for name in self._names_in(label):
                names.setdefault(spelling_key(name), name)
        return replace(self, names=tuple(names.values()))

    def _names_in(self, label: str) -> list[str]:
        return [label] * bool(label and not Namesakes(self.names).of(label))

    def _name(self, text: str) -> str:
        found = text if text in self.names else {spelling_key(it): it for it in self.names}.get(spelling_key(text))
        if found is None and len(alike := Namesakes(self.names).of(text)) == 1:
            return alike[0]
        if found is None:
            raise FoldwiseError(f"{quoted(text)} is none of {listed(self.names, 20)}")
        return found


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


@dataclass(frozen=True)
class Measurement(Form):
    entry = "number"

    def parse(self, text: str) -> str:
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        whole, comma, rest = text.partition(",")
        if not math.isfinite(number) or (comma and len(rest) == 3 and whole.lstrip("-") != "0"):
            raise FoldwiseError(later("{text} is not a plain number, such as 1234.5", text=quoted(text)))
        return f"{number:.12g}"

    def agree(self, one: str, other: str) -> bool:
        return bool(abs(float(one) - float(other)) <= TOLERANCE * np.array(self.labels, dtype=float).std())

    def is_copy(self, cell: str, label: str) -> bool:
        return rounds_to(label, cell) or super().is_copy(cell, label)

    def settle(self, proposals: Sequence[str], first: str) -> str | None:
        kept = 2 * proposals.count(first)
        if kept >= len(proposals):
            return first if kept > len(proposals) else None
        return self.parse(str(statistics.median(map(float, proposals))))

    def _names_in(self, label: str) -> list[str]:
        return []


FORMS: dict[str, type[Form]] = {"classes": Form, "grades": Form, "findings": FindingsForm, "values": Measurement}
