"""The European Central Bank's reference rates, read as rates into the store's currency.

The bank publishes a row for each day and a column for each currency, which holds the price of one euro.
"""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Context, Decimal
from typing import IO
from xml.etree import ElementTree

from swipewatch.domain.currencies import currency_code
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rates import to_rate
from swipewatch.ingest.files.formats.raw_files import MalformedRow, RawBatch, RawFile, batches_of

XML_MARK = b"http://www.ecb.int/vocabulary/2002-08-01/eurofxref"

_XML = "the ECB's XML"
_COLUMNS = ("from", "currency", "rate")
# With fewer, a table of days and currencies may be anyone's, and its prices may be of anything.
_FEWEST_CURRENCIES = 10
_CROSS_RATE = Context(prec=15)


def read_ecb_xml(stream: IO[bytes]) -> RawFile:
    """In the shape of the bank's CSV file. Days are numbered in place of lines."""
    days: list[dict[str, str]] = []
    try:
        for _, cube in ElementTree.iterparse(stream):
            if time := cube.get("time"):
                days.append(
                    {"Date": time} | {each.get("currency", ""): each.get("rate", "") for each in cube}
                )
                cube.clear()
    except ElementTree.ParseError as error:
        raise Refusal(f"is damaged or cut short: {error}") from None
    columns = list({"Date": None} | {name: None for day in days for name in day if name})

    def batches(wanted: Sequence[str]) -> Iterator[RawBatch]:
        rows = ((number, list(map(day.get, columns))) for number, day in enumerate(days, 1))
        return batches_of(rows, columns, wanted, typed=False)

    return RawFile(_XML, columns, batches)


def as_rates(wide: RawFile, store_currency: str) -> RawFile:
    """The bank's file with a row for each rate. Any other file is returned as it is."""
    codes = [column for column in wide.columns if len(column) == 3 and currency_code(column) == column]
    alike = wide.columns[0] == "Date" and len(codes) >= _FEWEST_CURRENCIES and "USD" in codes
    if not (wide.format == _XML or (alike and "EUR" not in codes)):
        return wide
    if store_currency not in (*codes, "EUR"):
        raise Refusal(
            f"has the ECB's rates, which can't be turned into {store_currency}: it has none for that"
        )

    def rows() -> Iterator[tuple[int, Sequence[str | Decimal | None] | MalformedRow]]:
        for batch in wide.batches(["Date", *codes]):
            for place, (line, (day, *cells)) in enumerate(zip(batch.lines, batch.text.rows(), strict=True)):
                if (fault := batch.malformed.get(place)) and (not fault.lacks or {*fault.lacks} & {*codes}):
                    yield line, MalformedRow(fault.cause, fault.text)
                    continue
                try:
                    rates = _cross_rates(dict(zip(codes, cells, strict=True)), store_currency)
                except Refusal as refusal:
                    yield line, MalformedRow(f"has a rate that {refusal}", day or "")
                else:
                    yield from ((line, (day, code, rate)) for code, rate in rates.items())

    return RawFile(
        f"{wide.format}, with the ECB's prices of a euro, turned into {store_currency}",
        _COLUMNS,
        lambda wanted: batches_of(rows(), _COLUMNS, wanted, typed=True),
    )


def _cross_rates(cells: Mapping[str, str | None], store_currency: str) -> dict[str, Decimal]:
    prices = {code: to_rate(cell) for code, cell in cells.items() if cell not in (None, "N/A")}
    prices["EUR"] = Decimal(1)
    own = prices.pop(store_currency, None)
    return {code: _CROSS_RATE.divide(own, price) for code, price in prices.items()} if own else {}
