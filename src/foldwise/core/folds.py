from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Ints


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

    @property
    def is_holdout(self) -> bool:
        return bool((self.names == "train").any())

    def rounds(self) -> list[Round]:
        if not self.is_holdout:
            order = sorted(set(self.names.tolist()), key=int)
            return [Round(it, np.flatnonzero(self.names != it), np.flatnonzero(self.names == it)) for it in order]
        tested = "test" if (self.names == "test").any() else "val"
        validation = np.flatnonzero(self.names == "val") if tested == "test" else np.array([], dtype=np.int64)
        train, test = np.flatnonzero(self.names != tested), np.flatnonzero(self.names == tested)
        return [Round(tested, train, test, validation if len(validation) else None)]
