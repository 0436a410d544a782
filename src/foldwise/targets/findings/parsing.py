"""Findings as people ship them: joined in a cell, a column for each, or a row for each finding or box."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from foldwise.errors import FoldwiseError
from foldwise.names import (
    MISSING,
    NO_FINDING,
    chosen_names,
    has_word,
    heading_key,
    in_natural_order,
    listed,
    quoted,
    spelling_key,
    usual_spellings,
)
from foldwise.targets.parsing import BLANK_IS_ABSENT, MARKS, Guess, LabelTable, Parsed, holds_marks, is_nothing
from foldwise.words import counted, later

# A bar or a semicolon makes a list. The other signs also occur in a class's name, as in "3+4" or "benign, solid".
LIST_SIGNS, COMMAS = re.compile(r"[|;；\n]"), re.compile(r"[,，、]")
OTHER_SIGNS = (COMMAS, re.compile(r"[+&/]| and "), re.compile(" "))
STRAY_SHARE = 0.02  # up to this share of samples with two labels are slips, and not the table's design
TAKEN_AS = later("several findings an image")

Row = dict[str, bool | None]  # present, absent or unknown


@dataclass(frozen=True)
class FindingColumns:
    names: tuple[str, ...]
    rows: list[Row | None]  # for each row of the table, unless it says nothing
    unmentioned: bool | None  # a list leaves out what is absent, but a missing column says nothing

    def label(self, rows: Iterable[int], names: Iterable[str]) -> str | None:
        """One sample's findings, from all its rows. None if nothing is known of it."""
        said = [found for row in rows if (found := self.rows[row]) is not None]
        states = {name: {row.get(name, self.unmentioned) for row in said} for name in names}
        if not any(each - {None} for each in states.values()):
            return None
        return "|".join(
            name if True in it else f"?{name}" for name, it in states.items() if True in it or False not in it
        )


def _names(found: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """In the model's spelling, or else the commonest. A bar and a leading question mark have a meaning in labels."""
    as_known = {heading_key(name): name for name in known}
    usual = usual_spellings(found)
    return {text: as_known.get(heading_key(text), it.replace("|", "/").lstrip("?") or it) for text, it in usual.items()}


def from_lists(cells: list[str], rules: Mapping[str, str], known: Iterable[str]) -> FindingColumns:
    signs = joining_signs(cell for cell in set(cells) if not is_nothing(cell))
    split = {cell: [cell] if is_nothing(cell) or not cell else pieces(cell, signs) for cell in set(cells)}
    split = {cell: [rules.get(spelling_key(it), it) for it in each] for cell, each in split.items()}
    # With --relabel "=0", a blank is the absence of all, unless the findings themselves are numbered.
    is_numbered = any(name.isdecimal() for cell, each in split.items() if cell for name in each)
    found = {
        cell: [it for it in each if it and not is_nothing(it) and (it != "0" or (is_numbered and cell))]
        for cell, each in split.items()
        if not each or any(spelling_key(it) not in MISSING or is_nothing(it) for it in each)
    }
    names = _names((name for cell in cells for name in found.get(cell, ())), known)
    rows: list[Row | None] = [{names[it]: True for it in found[cell]} if cell in found else None for cell in cells]
    return FindingColumns(in_natural_order(names.values()), rows, unmentioned=False)


def from_columns(table: LabelTable) -> FindingColumns:
    keys = {name: list(map(spelling_key, cells)) for name, cells in table.cells.items()}
    nothing = [keys.pop(name) for name in list(keys) if is_nothing(name) and len(keys) > 1]
    for row in range(len(table)):
        if any(MARKS.get(cells[row]) for cells in nothing):
            for cells in keys.values():
                cells[row] = cells[row] or "0"
    _require_plain_marks(table, {name: [cells[row] for row in table.used] for name, cells in keys.items()})
    names = _names(list(keys), table.known_names)
    rows: list[Row | None] = [
        {names[it]: MARKS.get(cells[row]) for it, cells in keys.items()} for row in range(len(table))
    ]
    return FindingColumns(in_natural_order(names.values()), rows, unmentioned=None)


def _require_plain_marks(table: LabelTable, columns: dict[str, list[str]]) -> None:
    cells = [cell for each in columns.values() for cell in each]
    blanks, unsure = cells.count(""), cells.count("-1")
    never_absent = all(MARKS.get(cell) is not False for cell in set(cells))
    if unsure or ("" not in table.rules and blanks and (2 * blanks > len(cells) or never_absent)):
        raise FoldwiseError(
            f"{table.name}: of the {len(cells):,} cells of the findings {listed(columns, 40)}, {blanks:,} are blank"
            f"{f' and {unsure:,} hold -1' * bool(unsure)}. Say what they mean: with {BLANK_IS_ABSENT}, a blank is "
            "absent and -1 is unknown."
        )
    for name, each in columns.items():
        if odd := sorted(set(each) - set(MARKS)):
            raise FoldwiseError(
                f"{table.name}: a finding's column holds 0, 1 or nothing, but {quoted(name)} holds {listed(odd, 3)}. "
                "Check --label, or say what they mean with --relabel."
            )


def recognise(table: LabelTable) -> Guess | None:
    if len(table.raw) > 1:
        return _in_columns(table)
    said, speaks_of_findings = table.said, table.has_boxes or has_word(table.first, {"finding", "findings"})
    cells, several = Counter(cell for each in said for cell in each), [each for each in said if len(each) > 1]
    joined = [cell for signs in (LIST_SIGNS, *OTHER_SIGNS) for cell in _joined(cells, signs)]
    if len(joined) > (0 if speaks_of_findings else 2) or _are_many(sum(cells[cell] for cell in joined), len(said)):
        return Guess(TAKEN_AS, later("its cells join several"))
    if not _are_many(len(several), len(said)):
        return None
    doubt = (
        f"One has {listed(sorted(several[0]), 3)}. If each row is a finding, add --target findings. "
        "To leave those samples out, add --target classes."
    )
    evidence = f"{len(several):,} of {len(said):,} samples have rows with different labels"
    return Guess(TAKEN_AS, evidence, "" if speaks_of_findings else doubt)


def _in_columns(table: LabelTable) -> Guess | None:
    keys, filled = [list(map(spelling_key, it)) for it in table.cells.values()], table.filled
    used = {each[row] for each in keys for own in filled for row in own}
    one_each = all(sum(bool(MARKS.get(each[own[0]])) for each in keys) == 1 for own in filled)
    if "-1" in used or ({"", "0"} <= used and not one_each):
        return Guess(TAKEN_AS, later("it has a column for each"))
    odd = sum(sum(any(MARKS.get(each[row]) for row in own) for each in keys) != 1 for own in filled)
    evidence = later(
        "{count:,} of {total:,} samples have a 1 in several columns, or in none", count=odd, total=len(filled)
    )
    return Guess(TAKEN_AS, evidence) if _are_many(odd, len(filled)) else None


def parse(table: LabelTable) -> Parsed:
    known, wanted = table.known_names, table.options.classes
    if len(table.raw) > 1 or holds_marks(table.cells[table.first]):
        found = from_columns(table)
    else:
        table.require_few_blanks(is_nothing)
        found = from_lists(table.raw[table.first], table.rules, known)
    present = {name for row in table.used for name in found.rows[row] or ()}
    own = chosen_names(wanted, found.names) if wanted else [it for it in found.names if it in present]
    if known and own and set(known).isdisjoint(own):
        raise FoldwiseError(
            f"{table.name}: its findings, {listed(own)}, are not the model's, {listed(known)}. Rename them with "
            "--relabel, or choose others with --label."
        )
    if not (names := known or tuple(own)):
        raise FoldwiseError(f"{table.name}: no sample has a finding in {listed(table.raw)}. Check --label.")
    notes = []
    if others := [name for name in own if name not in names]:
        unknown = counted(len(others), "finding")
        notes.append(later("The model does not know {findings}: {names}.", findings=unknown, names=listed(others)))
    samples = {at: found.label(rows, names) for at, rows in table.rows.items()}
    if table.unlisted and "" not in samples.values():
        notes.append(
            later(
                "Every listed sample has a finding, and {files} had no row. If those have no finding, add a row of "
                "{name} for each.",
                files=counted(table.unlisted, "file"),
                name=quoted(NO_FINDING),
            )
        )
    each = (found.label([row], names) for row in range(len(table)))
    return Parsed([[] if it is None else [it or NO_FINDING] for it in each], samples, names, notes=tuple(notes))


def pieces(cell: str, signs: re.Pattern[str]) -> list[str]:
    """A list may be written as Python or JSON writes it."""
    return [name for piece in signs.split(cell) if (name := piece.strip("[]{}'\" "))]


def joining_signs(cells: Iterable[str]) -> re.Pattern[str]:
    """What separates the findings in these cells."""
    keys = set(map(spelling_key, cells))
    if any(map(LIST_SIGNS.search, keys)):
        return LIST_SIGNS
    recurring = Counter(name for cell in keys for name in set(pieces(cell, COMMAS)))
    otherwise = COMMAS if max(recurring.values(), default=0) > 1 else LIST_SIGNS
    return next((signs for signs in OTHER_SIGNS if _joined(keys, signs)), otherwise)


def _are_many(count: int, samples: int) -> bool:
    return count >= max(3, STRAY_SHARE * samples)


def _joined(cells: Iterable[str], signs: re.Pattern[str]) -> list[str]:
    """The cells that list findings which also occur in other cells."""
    split = {cell: set(pieces(cell, signs)) for cell in cells}
    alone = {name for names in split.values() if len(names) == 1 for name in names}
    anywhere = Counter(name for names in split.values() for name in names)
    return [
        cell
        for cell, names in split.items()
        if len(names) > 1 and (any(anywhere[it] > 1 for it in names) if signs is LIST_SIGNS else names <= alone)
    ]
