"""How a reviewer states a label, and how several statements become one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from foldwise.errors import FoldwiseError
from foldwise.names import listed, quoted, spelling_key
from foldwise.targets.respelling import Namesakes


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
