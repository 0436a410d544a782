"""A table with a row for each case and a column for each view's file, as one with a row for each file."""

from dataclasses import replace

from foldwise.data.names import stem
from foldwise.data.tables.cells import Table
from foldwise.data.tables.columns import find_column
from foldwise.data.tables.headings import heading_key

FILE, VIEW, ROW = "file (of any view)", "view (from its column)", "case (from its row)"


def melted(table: Table, given: str | None) -> Table:
    """`given` is what --id says. Unless it names several of the table's columns, nothing changes."""
    keys, names = set(map(heading_key, table.columns)), (given or "").split(",")
    if len(names) < 2 or heading_key(given or "") in keys or keys.isdisjoint(map(heading_key, names)):
        return table
    views = tuple(dict.fromkeys(find_column(table, it, "id") for it in names))
    files = [[(it, cell) for it in views if (cell := table.columns[it][row])] for row in range(len(table))]
    rows = [row for row, own in enumerate(files) for _ in own]
    columns = {name: [cells[row] for row in rows] for name, cells in table.columns.items() if name not in views}
    columns[VIEW] = [view for own in files for view, _ in own]
    columns[FILE] = [cell for own in files for _, cell in own]
    columns[ROW] = [stem(files[row][0][1]) for row in rows]
    return replace(table, columns=columns, lines=[table.lines[row] for row in rows], view_columns=views)
