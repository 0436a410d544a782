"""How a reviewer states each kind of label, and how several statements become one."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldwise.data.dataset import NO_FINDING
from foldwise.data.labels import spelling_key
from foldwise.data.names import listed, quoted
from foldwise.errors import FoldwiseError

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

    def settle(self, proposals: Sequence[str], first: str) -> str | None:
        """The label that most reviewers give, if there is one."""
        label, votes = Counter(proposals).most_common(1)[0]
        return label if 2 * votes > len(proposals) else None

    def as_label(self, stated: str, first: str = "") -> str:
        """As a data set holds it."""
        return stated

    def _name(self, text: str) -> str:
        found = text if text in self.names else {spelling_key(it): it for it in self.names}.get(spelling_key(text))
        if found is None:
            raise FoldwiseError(f"{quoted(text)} is none of {listed(self.names, 20)}")
        return found


@dataclass(frozen=True)
class Findings(Form):
    entry = "some"

    def parse(self, text: str) -> str:
        parts = (it for it in text.split("|") if it.strip() and not it.startswith("?"))
        present = {self._name(it) for it in parts if spelling_key(it) != spelling_key(NO_FINDING)}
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
            raise FoldwiseError(f"{quoted(text)} is not a plain number, such as 1234.5")
        return f"{number:.12g}"

    def agree(self, one: str, other: str) -> bool:
        return bool(abs(float(one) - float(other)) <= TOLERANCE * np.array(self.labels, dtype=float).std())

    def settle(self, proposals: Sequence[str], first: str) -> str | None:
        kept = 2 * proposals.count(first)
        if kept >= len(proposals):
            return first if kept > len(proposals) else None
        return self.parse(str(statistics.median(map(float, proposals))))


FORMS: dict[str, type[Form]] = {"classes": Form, "grades": Form, "findings": Findings, "values": Measurement}
