"""Spreadsheets: xlsx, xls, xlsb and ods."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import dropwhile, islice
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.doubts import Doubt, InDoubt, give
from swipewatch.ingest.files.formats.raw_files import (
    HEAD_ROWS,
    CountFields,
    Header,
    RawBatch,
    RawFile,
    Row,
    batches_of,
    column_names,
    find_header,
)


def read_workbook(stream: IO[bytes], count_fields: CountFields, sheet_name: str | None) -> RawFile:
    try:
        book = CalamineWorkbook.from_filelike(stream)
    except CalamineError as error:
        raise Refusal(f"is cut short or not a spreadsheet ({error}). If it is a zip, unpack it") from None
    name, header = _choose(book, count_fields, sheet_name)
    sheet, columns = book.get_sheet_by_name(name, load_merged_cells=False), column_names(header.cells)

    def batches(wanted: Sequence[str]) -> Iterator[RawBatch]:
        rows = dropwhile(lambda row: row[0] <= header.line, _rows(sheet))
        return batches_of(rows, columns, wanted, typed=True)

    return RawFile(f'the sheet "{name}", header on row {header.line}', columns, batches)


def _choose(book: CalamineWorkbook, count_fields: CountFields, wanted: str | None) -> tuple[str, Header]:
    if wanted is not None and wanted not in book.sheet_names:
        raise Refusal(f'has no sheet "{wanted}". Its sheets are: {", ".join(book.sheet_names)}')
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    headers = {
        name: header
        for name in ([wanted] if wanted else shown)
        if (
            header := find_header(
                list(islice(_rows(book.get_sheet_by_name(name, load_merged_cells=False)), HEAD_ROWS)),
                count_fields,
            )
        )
    }
    if not headers:
        raise Refusal("is empty")
    best = max(headers, key=lambda name: headers[name].merit)
    # A summary sheet may name a field or two. One that names nearly as many as the best also holds data.
    rivals = [name for name, header in headers.items() if header.fields >= max(2, headers[best].fields - 1)]
    if len(rivals) > 1:
        question = "It has data on several sheets. Which is to be imported?"
        raise InDoubt(Doubt(question, [give("sheet", name) for name in rivals]))
    return best, headers[best]


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
            yield number, list(map(_plain, cells))


def _plain(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, timedelta) else cell
