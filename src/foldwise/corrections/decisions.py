"""The corrections file: a row for all that a reviewer did, oldest first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from foldwise.data.tables.cells import HeaderHints, TextTable, read_tables
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import key_of
from foldwise.jobs.files import from_text
from foldwise.names import folded, listed, plain, printable, quoted
from foldwise.targets.respelling import IDS, PLAIN_NUMBER, Namesakes, restored, rounds_to, spelling_of

FILE_NAME = "corrections.csv"
ON_A_SAMPLE = ("keep", "relabel", "exclude", "unsure")
ON_A_PAIR = ("same", "different", "unsure")
# "reveal" says that the reviewer looked at a sample's label before deciding or, with no id, at every label.
ASIDES = ("undo", "note", "reveal")
FLAGGED, RANDOM = ("doubtful", "rare", "conflict"), "random"
SPELLING = "spelling"

Item = tuple[str, ...]  # a sample's id, or a pair's two


@dataclass(frozen=True)
class Decision:
    id: str
    action: str
    label: str = ""  # the reviewer's
    was: str = ""  # the label under review
    other_id: str = ""
    reason: str = ""  # for excluding
    note: str = ""
    reviewer: str = ""
    time: str = ""
    blind: bool = False
    queue: str = ""  # why the sample was shown: one of FLAGGED, RANDOM, "pair" or "chosen"
    pool: int = 0  # the number of flagged, or unflagged, samples that it was drawn from
    line: int = field(default=0, compare=False)

    @property
    def item(self) -> Item:
        return tuple(sorted((self.id, self.other_id))) if self.other_id else (self.id,)

    def cells(self) -> dict[str, str]:
        texts = {name: getattr(self, name) for name in COLUMNS if name != SPELLING}
        return texts | {"blind": str(self.blind).lower(), "pool": str(self.pool or ""), SPELLING: spelling_of(texts)}


COLUMNS = (*(it.name for it in fields(Decision) if it.compare), SPELLING)


def read_rows(path: Path, encoding: str | None = None) -> TextTable:
    """Also as a spreadsheet saves it again, or as a person types it with only an id and a label."""
    if not path.is_file():
        raise FoldwiseError(
            f"{printable(path)}: there is no such file. `foldwise review` writes it in the run's folder."
        )
    hints = HeaderHints(lambda cell: _heading(cell) in COLUMNS, lambda _: False)
    try:
        table = read_tables(path, hints, None, None)[0]
    except FoldwiseError:
        if encoding is None:
            raise
        table = read_tables(path, hints, encoding, None)[0]  # --encoding may be meant for the label table alone
    columns = {_heading(name) if _heading(name) in COLUMNS else name: it for name, it in table.columns.items()}
    if not is_header(columns):
        raise FoldwiseError(
            f'{table.name}: a corrections file has the column "id", and "action" or "label". This one has '
            f"{listed(table.columns)}. Give the file that `foldwise review` wrote."
        )
    return TextTable(table.name, {name: list(map(from_text, it)) for name, it in columns.items()}, table.lines)


def decisions_in(table: TextTable, labels: Mapping[str, str]) -> list[Decision]:
    """`labels` are the first ones, by id."""
    rows = [{name: it[at] for name, it in table.columns.items() if name in COLUMNS} for at in range(len(table))]
    known, namesakes = {*labels, *labels.values()}, Namesakes(labels)
    whole = {it.strip(): it for it in sorted(labels, key=len, reverse=True)}  # a file's name may start with a space
    # One id that is still "007" shows that no spreadsheet has taken the ids for numbers.
    unspelt = [row["id"] for row in rows if not row.get(SPELLING)]
    as_typed = any(it in labels and namesakes.of(it) and not PLAIN_NUMBER.fullmatch(it) for it in unspelt)
    decisions = []
    for line, row in zip(table.lines, rows, strict=True):
        sure = restored(row, row.pop(SPELLING, ""), known)
        is_intact = as_typed or row.get("blind") in ("true", "false")  # a spreadsheet writes TRUE
        for column in IDS:
            if column in sure or not (cell := row.get(column)):
                continue
            if cell not in whole and cell == f"[{cell[1:-1]}]":
                sure[column] = cell[1:-1]
            elif cell in whole and (is_intact or not namesakes.of(cell)):
                sure[column] = whole[cell]
            else:
                sure[column] = _id_meant(row, column, namesakes.of(cell), labels, f"{table.name}: line {line}")
        decisions.append(_decision(table.name, line, row | sure))
    return decisions


def standing(decisions: Iterable[Decision]) -> dict[Item, dict[str, Decision]]:
    """For each sample and pair, each reviewer's last decision that was not undone."""
    made: dict[tuple[Item, str], list[Decision]] = defaultdict(list)
    for decision in decisions:
        own = made[decision.item, decision.reviewer]
        if decision.action == "undo":
            del own[-1:]
        elif decision.action not in ASIDES:
            own.append(decision)
    found: dict[Item, dict[str, Decision]] = {}
    for (item, reviewer), own in made.items():
        if own:
            found.setdefault(item, {})[reviewer] = own[-1]
    return found


def digest_of_review(decisions: Iterable[Decision]) -> str:
    """It changes with any decision that stands, and with no note."""
    made = (it for by_reviewer in standing(decisions).values() for it in by_reviewer.values())
    return key_of(sorted((it.item, it.reviewer, it.action, it.label * (it.action == "relabel")) for it in made))[:16]


def is_header(cells: Iterable[str]) -> bool:
    headings = set(map(_heading, cells))
    return "id" in headings and bool({"action", "label"} & headings)


def _id_meant(row: dict[str, str], column: str, alike: list[str], labels: Mapping[str, str], place: str) -> str:
    """`alike` are the ids that a spreadsheet would have saved as this cell."""
    if len(alike) > 1 and column == "id" and (was := row.get("was")):
        alike = [it for it in alike if folded(labels[it]) == folded(was) or rounds_to(labels[it], was)] or alike
    if len(alike) > 1:
        raise FoldwiseError(
            f"{place} names {quoted(row[column])}, which is how a spreadsheet saves each of {listed(alike)}. "
            f"Write the one that you mean in square brackets, as in [{alike[-1]}]."
        )
    return alike[0] if alike else row[column]


def _heading(cell: str) -> str:
    return folded(cell).replace(" ", "_")


def _decision(file: str, line: int, cells: dict[str, str]) -> Decision:
    action, blind, pool = (folded(cells.pop(name, "")) for name in ("action", "blind", "pool"))
    action = action or ("relabel" if cells.get("label") else "note")
    allowed = (*(ON_A_PAIR if cells.get("other_id") else ON_A_SAMPLE), *ASIDES)
    if action not in allowed:
        raise FoldwiseError(f"{file}: line {line} has the action {quoted(action)}. Write one of {listed(allowed)}.")
    if not cells["id"] and action != "reveal":
        raise FoldwiseError(f"{file}: line {line} has no id. Fill it in, or delete the line.")
    if pool and not plain(pool).isdecimal():
        raise FoldwiseError(f"{file}: line {line} has the pool {quoted(pool)}. Write it as plain digits, such as 1200.")
    return Decision(action=action, blind=blind == "true", pool=int(plain(pool) or 0), line=line, **cells)
