"""Several tables as one: side by side where their columns differ, and one below another where they agree."""

from collections import defaultdict
from dataclasses import replace

from foldwise.data.labels import spelling_key
from foldwise.data.tables.cells import Table
from foldwise.data.tables.headings import ID_WORDS, has_word, heading_key, names_group
from foldwise.data.tables.naming import Named

Row = dict[str, str]


def through_shared_column(table: Table, others: list[Named]) -> Named | None:
    """A table of patients names samples by way of another table, which has both the file and the patient."""
    keys = {heading_key(it): it for it in table.columns if names_group(it) or has_word(it, ID_WORDS)}
    for other in others:
        for theirs in (it for it in other.table.columns if heading_key(it) in keys):
            column, index = keys[heading_key(theirs)], defaultdict(list)
            for row, cell in enumerate(table.columns[column]):
                index[_id_key(cell)].append(row)
            wanted = {at: _id_key(other.table.columns[theirs][own[0]]) for at, own in other.rows.items()}
            if rows := {at: index[key] for at, key in wanted.items() if key and key in index}:
                return Named(table, column, rows)
    return None


def _id_key(cell: str) -> str:
    key = spelling_key(cell)
    return str(int(key)) if key.isdecimal() else key


def with_part(named: Named, part: str) -> Named:
    columns = named.table.columns | {"split (from the table's name)": [part] * len(named.table)}
    return replace(named, table=replace(named.table, columns=columns))


def merge(tables: list[Named]) -> Named:
    if len(tables) == 1:
        return tables[0]
    headings: dict[str, str] = {}
    of_sample: dict[int, list[Row]] = defaultdict(list)
    covered: dict[str, set[int]] = defaultdict(set)
    body: list[Row] = []
    lost, case_column = {}, None
    for named in tables:
        names = {it: headings.setdefault(heading_key(it), it) for it in named.table.columns}
        if named.case_column:
            case_column = case_column or names[named.case_column]
        cells = [dict(zip(names.values(), row, strict=True)) for row in zip(*named.table.columns.values(), strict=True)]
        for at, own in named.rows.items():
            of_sample[at] += [cells[row] for row in own]
        for name in names.values():
            covered[name] |= set(named.rows)
        for row, exclusion in named.lost.items():
            lost[len(body)] = exclusion
            body.append(cells[row])
    rows = {}
    for at, found in sorted(of_sample.items()):
        completed = _completed(found)
        rows[at] = list(range(len(body), len(body) + len(completed)))
        body += completed
    columns = {name: [row.get(name, "") for row in body] for name in headings.values()}
    table = Table(" and ".join(dict.fromkeys(it.table.name for it in tables)), columns, list(range(len(body))))
    table = replace(table, view_columns=max(it.table.view_columns for it in tables))
    return Named(table, tables[0].id_column, rows, lost, case_column, covered)


def _completed(rows: list[Row]) -> list[Row]:
    """One sample's rows, each with what the others add. Two remain only where they disagree."""
    filled = [{name: cell for name, cell in row.items() if cell} for row in rows]
    known = {name: cell for row in reversed(filled) for name, cell in row.items()}
    return list({tuple((known | row).values()): known | row for row in filled}.values())
