"""The tables as one Excel workbook."""

import io
import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache

from xlsxwriter import Workbook

from foldwise.data.names import printable
from foldwise.paper.parts import Exhibit
from foldwise.report.blocks import Table
from foldwise.words import translated

NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,2}(?:,\d{3})*)(\.\d+)?")
HEADER_ROW, WIDEST = 2, 420  # pixels
UNDATED = datetime(2000, 1, 1)  # so that the same run gives the same bytes


def workbook(exhibits: Iterable[Exhibit]) -> bytes:
    """A sheet for each table. Text is always written as text, so it is never a formula or a link."""
    book = Workbook(content := io.BytesIO(), {"in_memory": True})
    book.set_properties({"created": UNDATED})
    bold, header = book.add_format({"bold": True}), book.add_format({"bold": True, "bottom": 1})
    words = book.add_format({"text_wrap": True, "valign": "top"})
    figures = cache(lambda form: book.add_format({"num_format": form, "align": "left", "valign": "top"}))
    for exhibit in exhibits:
        if not isinstance(table := exhibit.block, Table):
            continue
        sheet = book.add_worksheet(exhibit.label)
        for row, cells in enumerate((table.header, *table.rows), HEADER_ROW):
            for column, cell in enumerate(printable(translated(it)) for it in cells):
                if row > HEADER_ROW and column and (number := NUMBER.fullmatch(cell)):
                    form = "#,##0" + re.sub(r"\d", "0", number[1] or "")
                    sheet.write_number(row, column, float(cell.replace(",", "")), figures(form))
                else:
                    sheet.write_string(row, column, cell, words if row > HEADER_ROW else header)
        sheet.autofit(WIDEST)
        sheet.write_string(0, 0, printable(exhibit.title), bold)
        sheet.write_string(HEADER_ROW + len(table.rows) + 2, 0, printable(exhibit.note))
    book.close()
    return content.getvalue()
