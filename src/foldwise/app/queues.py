"""What a reviewer is asked, and in which order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from foldwise.corrections.decisions import FLAGGED, RANDOM
from foldwise.jobs.cache import key_of

FEWEST_RANDOM = 40


@dataclass(frozen=True)
class Asked:
    why: str
    pool: int = 0


def label_queue(ids: Sequence[str], flags: Mapping[str, Sequence[int]]) -> dict[int, Asked]:
    """Every flagged row and as many others, shuffled: however early a reviewer stops, each lot is a random draw."""
    flagged = {row: why for why in reversed(FLAGGED) for row in flags.get(why, ())}
    others = sorted((row for row in range(len(ids)) if row not in flagged), key=lambda row: key_of("draw", ids[row]))
    asked = {row: Asked(why, len(flagged)) for row, why in flagged.items()}
    asked |= dict.fromkeys(others[: max(FEWEST_RANDOM, len(flagged))], Asked(RANDOM, len(others)))
    return {row: asked[row] for row in sorted(asked, key=lambda row: key_of("order", ids[row]))}


def pair_queue(pairs: pd.DataFrame) -> list[list[int]]:
    """Equal pixels need no reviewer, and two samples of one patient stay together anyway."""
    return list(pairs.loc[(pairs["kind"] != "exact") & pairs["apart"], ["a", "b"]].to_numpy().tolist())
