"""Finds the defaults that apply because neither the file nor an option says otherwise."""

from swipewatch.domain.fields import ValueType
from swipewatch.domain.time import format_duration
from swipewatch.ingest.files.columns.column_map import ColumnMap
from swipewatch.ingest.files.doubts import Assumption, fill_in
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.headings import says_utc
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.scan.result import ScanResult
from swipewatch.ingest.files.values import times


class DefaultsCheck:
    """`currency` is the server's. This settles last, since it reads what was found about the amounts."""

    def __init__(self, column_map: ColumnMap, options: Options, currency: str) -> None:
        self._by_field, self._options, self._currency = column_map.by_field, options, currency
        # The fields that every row has had so far.
        self._filled = self._by_field.keys() & {"currency", "timeZone", "labelledAt"}
        self._times = [
            name
            for name, mapped in self._by_field.items()
            if mapped.field.value_type is ValueType.TIME and not says_utc(mapped.columns[0])
        ]
        self._has_local_times = False
        self.columns = column_map.columns_of(*self._filled, *self._times)

    def add(self, batch: RawBatch) -> None:
        self._filled = {
            name for name in self._filled if not self._by_field[name].text(batch.text).has_nulls()
        }
        self._has_local_times = self._has_local_times or not all(
            times.are_absolute(self._by_field[name].text(batch.text)) for name in self._times
        )

    def settle(self, scan: ScanResult) -> None:
        found, fields, options = [], self._by_field, self._options
        named = "currency" in self._filled or (scan.currencies and all(scan.currencies.values()))
        # An adjustment is in its transaction's currency.
        if "amount" in fields and "transactionId" not in fields and not (options.currency or named):
            statement = f"Amounts that name no currency are in {self._currency}."
            found.append(Assumption(statement, [fill_in("currency", "CODE", "for another")]))
        zoned = options.time_zone or "timeZone" in self._filled or (options.start and options.start.tzinfo)
        if self._has_local_times and not zoned:
            statement = "Times that name no zone are in UTC."
            found.append(Assumption(statement, [fill_in("time-zone", "ZONE", "for another")]))
        labelled = "occurredAt" in fields and ("label" in fields or options.label)
        if labelled and "labelledAt" not in self._filled and options.label_delay == Options().label_delay:
            delay = format_duration(options.label_delay)
            statement = f"A label with no date became known {delay} after its transaction."
            found.append(Assumption(statement, [fill_in("label-delay", "DURATION", "for another delay")]))
        scan.assumptions[:0] = found
