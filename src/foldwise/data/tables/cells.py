"""CSV, TSV, Excel and DataFrames as tables of text."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from foldwise.data.labels import as_text
from foldwise.data.sample import decoding
from foldwise.data.scan import MAX_TABLE_BYTES, check_unpacked
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.names import listed, printable, quoted, tidy

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Files that hold a table in a form of their own, by how they start.
OTHER_FORMS = {
    "an SPSS": rb"\$FL[23]",
    "a Stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00",
    "a SAS": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
    "an R": rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]",
    "an R or a compressed": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ",
    "a MATLAB": rb"MATLAB \d\.\d MAT",
    "a Parquet or Feather": rb"PAR1\x15|ARROW1\x00",
    "an HDF5": rb"\x89HDF",
    "a database": rb"SQLite format 3|\x00\x01\x00\x00Standard (Jet|ACE)",
    "a pickle": rb"\x80[\x02-\x05]",
    "a PDF": rb"%PDF-",
}
DELIMITERS = ",;\t|"
ROWS_TO_INSPECT = 200

NumberedRows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class TextTable:
    name: str  # for messages
    columns: dict[str, list[str]]
    lines: list[int]  # each row's number, as its author would count
    sheet: str | None = None
    view_columns: tuple[str, ...] = ()  # those that were put one below another

    def __len__(self) -> int:
        return len(self.lines)


@dataclass(frozen=True)
class HeaderHints:
    """What tells the header from the title above it and the rows below it."""

    is_heading: Callable[[str], bool]
    names_sample: Callable[[str], bool]


def table_from_frame(frame: pd.DataFrame) -> TextTable:
    if any(frame.index.names) or not pd.api.types.is_numeric_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    cells = [[as_text(value) for value in frame.iloc[:, at]] for at in range(frame.shape[1])]
    return TextTable("The DataFrame", _named(map(str, frame.columns), cells), list(range(len(frame))))


def read_tables(path: Path, hints: HeaderHints, encoding: str | None, sheet: str | None) -> list[TextTable]:
    """The file's table or, for a workbook, one for each sheet."""
    name = printable(path)
    if not path.is_file():
        raise FoldwiseError(f"{name}: there is no such table. Check the path after --labels.")
    try:
        with decoding("table"):
            check_unpacked(path.stat().st_size, MAX_TABLE_BYTES)
            content = path.read_bytes()
            sheets = _sheets(content) if content.startswith(WORKBOOK_SIGNATURES) else None
    except UnreadableSample as error:
        raise FoldwiseError(f"{name}: {error}. Save it again as CSV or .xlsx.") from error
    for form in (form for form, start in OTHER_FORMS.items() if re.match(start, content)):
        raise FoldwiseError(f"{name}: this is {form} file. Export it as CSV or .xlsx from the program that made it.")
    if sheets is None:
        tables = [_table(name, _delimited(name, _decoded(name, content, encoding)), hints)]
    elif sheet is not None and sheet not in sheets:
        raise FoldwiseError(f"{name}: there is no sheet {quoted(sheet)}. Give --sheet one of {listed(sheets)}.")
    else:
        tables = [_table(name, rows, hints, title) for title, rows in sheets.items() if sheet in (None, title)]
    if not any(tables):
        raise FoldwiseError(f"{name}: the table has no rows. It needs a header, then a row for each sample.")
    return [table for table in tables if table]


def _decoded(name: str, content: bytes, encoding: str | None) -> str:
    advice = "Name its encoding, such as --encoding gbk, --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise FoldwiseError(f"--encoding {quoted(encoding)} is not a known text encoding. {advice}") from None
    except UnicodeError:
        raise FoldwiseError(f"{name}: the table is not {printable(encoding or 'UTF-8')} text. {advice}") from None
    if "\0" in text:
        raise FoldwiseError(f"{name}: the table holds NUL characters, as UTF-16 or a binary file would. {advice}")
    return text.lstrip("\ufeff").rstrip("\x1a")


def _delimited(name: str, text: str) -> NumberedRows:
    def parse(delimiter: str) -> Iterable[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        return ((reader.line_num, [as_text(cell) for cell in row]) for row in reader if row)

    def regularity(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for _, row in islice(parse(delimiter), ROWS_TO_INSPECT) if len(row) > 1)
        return widths.total(), max(widths.values(), default=0)

    try:
        rows = list(parse(max(DELIMITERS, key=regularity)))
    except csv.Error as error:
        raise FoldwiseError(f"{name}: not a readable table ({error}). Look for a quote that is not closed.") from error
    if text.count('"') % 2 and (open_cells := [line for line, row in rows[-1:] if re.search("[\r\n]", row[-1])]):
        raise FoldwiseError(f"{name}: a quote is still open at line {open_cells[0]}. Close it, or remove it.")
    return rows


def _sheets(content: bytes) -> dict[str, NumberedRows]:
    from python_calamine import CalamineWorkbook

    open_document = False
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            open_document = "content.xml" in archive.namelist()
            check_unpacked(sum(member.file_size for member in archive.infolist()), MAX_TABLE_BYTES)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {}
    for title in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=not open_document)
        rows = [[as_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        # A cell merged down over a patient's rows holds for each of them.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        sheets[title] = list(enumerate(rows, start=1))
    return sheets


def _table(name: str, rows: NumberedRows, hints: HeaderHints, sheet: str | None = None) -> TextTable:
    rows = [(line, row) for line, row in rows if any(row)]
    if not rows:
        return TextTable(name, {}, [], sheet)
    at = _header_position([row for _, row in rows[:ROWS_TO_INSPECT]], hints)
    header = [] if at is None else rows[at][1]
    body = [(line, row) for line, row in rows[0 if at is None else at + 1 :] if row != header]
    usual_width = max([len(header), *(width for width, _ in Counter(len(row) for _, row in body).most_common(1))])
    # R's write.table gives the row names no heading.
    if header and body and all(len(row) == len(header) + 1 and row[-1] for _, row in body):
        header = ["", *header]
    for line, row in body:
        if any(row[len(header) or usual_width :]):
            raise FoldwiseError(
                f"{name}: line {line} has more cells than the header. Put quotes around a cell that holds a separator."
            )
    cells = [[row[column] if column < len(row) else "" for _, row in body] for column in range(usual_width)]
    headings = header + [""] * (usual_width - len(header))
    return TextTable(name, _named(headings, cells), [line for line, _ in body], sheet)


def _header_position(rows: list[list[str]], hints: HeaderHints) -> int | None:
    filled = [sum(map(bool, row)) for row in rows]
    usual = Counter(filled).most_common(1)[0][0]
    wide = [at for at, count in enumerate(filled) if 2 * count > usual]
    first_sample = next((at for at in wide if any(map(hints.names_sample, rows[at]))), len(rows))
    known = {at: sum(map(hints.is_heading, rows[at])) for at in wide if at <= first_sample}
    if any(known.values()):
        return max(known, key=lambda at: (known[at], filled[at]))
    return max((at for at in wide if at < first_sample), key=lambda at: min(filled[at], usual), default=None)


def _named(headings: Iterable[str], cells: list[list[str]]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for number, (heading, values) in enumerate(zip(headings, cells, strict=True), start=1):
        name = printable(tidy(heading))
        if (not name and not any(values)) or columns.get(name) == values:
            continue
        name = name or f"column {number}"
        columns[f"{name} (column {number})" if name in columns else name] = values
    return columns
