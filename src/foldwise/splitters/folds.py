"""Each sample's fold, and the rows that train and test each fold's model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from foldwise.arrays import Array, Ints


@dataclass(frozen=True)
class Round:
    """One model's training rows, and the rows that test it."""

    name: str
    train: Ints
    test: Ints
    validation: Ints | None = None  # the rows within `train` that the split names for validation


@dataclass(frozen=True)
class Folds:
    """Each sample's fold: "0", "1", … or "train", "val", "test"."""

    names: Array
    method: str  # the splitter's name, "given" or "holdout-by"
    leaky: bool = False  # groups were ignored on purpose
    titles: Mapping[str, str] = field(default_factory=dict)  # with holdout-by, each fold's clinic: {"0": "Vienna"}
    barred: Mapping[str, Ints] = field(default_factory=dict)  # rows of other folds that must not train a fold's model
    notes: tuple[str, ...] = ()  # what splitting decided, in whole sentences

    @property
    def is_holdout(self) -> bool:
        return bool((self.names == "train").any())

    @property
    def order(self) -> list[str]:
        """The folds' names, as a person would list them."""
        present = set(self.names.tolist())
        return [it for it in ("train", "val", "test") if it in present] if self.is_holdout else sorted(present, key=int)

    def title(self, name: str) -> str:
        return self.titles.get(name, name)

    def rounds(self) -> list[Round]:
        if not self.is_holdout:
            return [Round(it, self._training_rows(it), np.flatnonzero(self.names == it)) for it in self.order]
        tested = "test" if (self.names == "test").any() else "val"
        validation = np.flatnonzero(self.names == "val") if tested == "test" else np.array([], dtype=np.int64)
        train, test = np.flatnonzero(self.names != tested), np.flatnonzero(self.names == tested)
        return [Round(tested, train, test, validation if len(validation) else None)]

    def _training_rows(self, name: str) -> Ints:
        return np.setdiff1d(np.flatnonzero(self.names != name), self.barred.get(name, []))
