"""The defaults that apply because neither the file nor an option says otherwise."""

import polars as pl

from swipewatch.domain.fields import ValueType
from swipewatch.domain.time import format_duration
from swipewatch.ingest.files.columns.column_map import ColumnMap
from swipewatch.ingest.files.doubts import Assumption, fill_in
from swipewatch.ingest.files.headings import says_utc
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.scan.result import ScanResult
from swipewatch.ingest.files.values import times


def assumed_defaults(
    column_map: ColumnMap, scan: ScanResult, options: Options, sample: pl.DataFrame, currency: str
) -> list[Assumption]:
    """`sample` is the text of the first rows, and `currency` is the server's."""
    found, by_field = [], column_map.by_field

    def filled(field: str) -> bool:
        return field in by_field and not by_field[field].text(sample).has_nulls()

    named = scan.currencies and all(scan.currencies.values())
    # An adjustment is in its transaction's currency.
    if (
        "amount" in by_field
        and "transactionId" not in by_field
        and not (options.currency or filled("currency") or named)
    ):
        statement = f"Amounts that name no currency are in {currency}."
        found.append(Assumption(statement, [fill_in("currency", "CODE", "for another")]))
    local = [
        mapped
        for mapped in by_field.values()
        if mapped.field.value_type is ValueType.TIME
        and not (says_utc(mapped.columns[0]) or times.are_absolute(mapped.text(sample)))
    ]
    if local and not (options.time_zone or filled("timeZone") or (options.start and options.start.tzinfo)):
        statement = "Times that name no zone are in UTC."
        found.append(Assumption(statement, [fill_in("time-zone", "ZONE", "for another")]))
    labelled = "occurredAt" in by_field and ("label" in by_field or options.label)
    if labelled and not filled("labelledAt") and options.label_delay == Options().label_delay:
        statement = (
            f"A label with no date became known {format_duration(options.label_delay)} after its transaction."
        )
        found.append(Assumption(statement, [fill_in("label-delay", "DURATION", "for another delay")]))
    return found
