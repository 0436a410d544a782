"""The order of grades."""

import re
from collections.abc import Collection, Sequence

from foldwise.errors import FoldwiseError
from foldwise.names import flag, in_natural_order, listed, spelling_key
from foldwise.targets.scales import usual_ranks

WIDEST_FILLED_SCALE = 20


def grades_in_order(present: Collection[str], given: Sequence[str], merged_away: Collection[str]) -> tuple[str, ...]:
    """`given` is the user's order. Numbers need none, and a number that no sample has keeps its place."""
    if given:
        names = {spelling_key(name): name for name in (*given, *present)}
        if len(set(map(spelling_key, given))) < len(given):
            raise FoldwiseError(f"--grades names a grade twice in {listed(given)}. Give each once, lowest first.")
        if others := list(names.values())[len(given) :]:
            raise FoldwiseError(f"--grades lacks {listed(others)}. Add each in its place, or merge it with --relabel.")
        return tuple(names.values())
    ordered = in_natural_order(present)
    if not all(re.fullmatch(r"\d+([.,]\d+)?", name) for name in ordered):
        raise _order_unknown(ordered)
    if not all(map(str.isdecimal, ordered)) or int(ordered[-1]) - int(ordered[0]) > WIDEST_FILLED_SCALE:
        return ordered
    gaps = set(map(str, range(int(ordered[0]), int(ordered[-1])))) - {str(int(name)) for name in ordered}
    return in_natural_order([*ordered, *(gaps - set(merged_away))])


def _order_unknown(names: Sequence[str]) -> FoldwiseError:
    """The alphabet's order is never suggested: pasted, it would train on a wrong scale without a word."""
    how = "with --grades, joined by commas"
    if ranks := usual_ranks(set(map(spelling_key, names))):
        how = f"as in {flag('grades', ','.join(sorted(names, key=lambda it: ranks[spelling_key(it)])))}"
    elif all(re.fullmatch(r"-?\d+(\.\d+)?", it) for it in names):
        how = f"as in {flag('grades', ','.join(names))}"
    return FoldwiseError(
        f"The grades {listed(names, 20)} are not all numbers from 0 up, so their order is not known. Give it, lowest "
        f"first, {how}. Leave out a grade that means unknown with --relabel."
    )
