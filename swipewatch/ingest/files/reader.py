"""Opens a file, settles its columns and formats, and parses its rows into the values of fields."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl

from swipewatch.domain.currencies import currency_code
from swipewatch.domain.fields import ValueType
from swipewatch.domain.imports import REJECTION_COLUMNS, ImportKind, RejectedRow
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Problem
from swipewatch.ingest import rejected
from swipewatch.ingest.files.cells import read_cells
from swipewatch.ingest.files.columns.column_map import ColumnMap, FieldColumns
from swipewatch.ingest.files.columns.fields import FIELDS
from swipewatch.ingest.files.columns.mapping import SECRET, field_counter, map_columns
from swipewatch.ingest.files.disputes import dispute_assumptions, label_disputed
from swipewatch.ingest.files.doubts import Assumption, quoted
from swipewatch.ingest.files.formats.ecb import as_rates
from swipewatch.ingest.files.formats.opening import STANDARD_INPUT, errors_naming, open_raw_file
from swipewatch.ingest.files.formats.raw_files import RawBatch, RawFile
from swipewatch.ingest.files.formats.uploads import Upload
from swipewatch.ingest.files.headings import unit_in
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.sample import sample_of
from swipewatch.ingest.files.scan.first_pass import scan_file
from swipewatch.ingest.files.scan.result import ScanResult
from swipewatch.ingest.files.summary_rows import repeated_headers, rows_where, summary_rows
from swipewatch.ingest.files.values import amounts
from swipewatch.ingest.sensitive import secrets_in

# A row may end early, if all that it lacks is among these or among the attributes.
_DISPENSABLE = {"notes", "note", "tags", "end", "description", "codes"} | {
    "balance",
    "last4",
    "disputedAt",
    "disputeReason",
    "reason",
}
# These have no values of their own. They are consulted when a time or an amount is read.
_READ_WITH_OTHERS = {"timeZone", "direction", "balance", "chargebackOf"}
_UNREADABLE = "UNREADABLE"


@dataclass(frozen=True, slots=True)
class ParsedBatch:
    batch: RawBatch
    values: dict[str, list[Any]]  # By field, with a value for each row of the batch.
    readable: Sequence[int]  # The places of the rows that could be read.
    faulty: dict[int, list[Problem]]
    skipped: list[int]  # The lines that are no transactions, such as totals.

    def rows(self) -> Iterator[dict[str, Any]]:
        """The values of each readable row, by field."""
        return ({field: values[place] for field, values in self.values.items()} for place in self.readable)


@dataclass(frozen=True, slots=True)
class FileReader:
    """An open file about which no doubt is left. It can be parsed any number of times."""

    name: str
    kind: ImportKind
    options: Options
    raw_file: RawFile
    column_map: ColumnMap
    scan: ScanResult
    # When each chargeback that has a row of its own was booked, by the reference of its payment.
    chargebacks: Mapping[str, datetime]
    assumptions: Sequence[Assumption]  # Every default that stands in for something that the file doesn't say.

    @property
    def dropped(self) -> dict[str, str]:
        """The columns, and the keys within columns, that are not stored, and why."""
        return {**self.column_map.dropped, **self.scan.dropped}

    def parsed_batches(self) -> Iterator[ParsedBatch]:
        with errors_naming(self.name):
            yield from map(self._parse, self.raw_file.batches(self.column_map.kept(self.raw_file.columns)))

    def rejected_row(self, batch: RawBatch, place: int, problems: Sequence[Problem]) -> RejectedRow:
        line, located = batch.lines[place], list(map(self._located, problems))
        owner = self.column_map.columns_of("id" if self.kind is ImportKind.ACCOUNTS else "account")
        if (malformed := batch.malformed.get(place)) and problems[0].code == _UNREADABLE:
            if SECRET in self.dropped.values():
                return rejected.with_text(self.name, line, located, None)
            row = rejected.with_text(self.name, line, located, malformed.text)
            keys = (*owner, *self.column_map.columns_of("card"))
            return rejected.mentioning(row, malformed.cells_near(keys, self.raw_file.columns))
        cells = {
            name: cell
            for name, cell in batch.text.row(place, named=True).items()
            if cell and not secrets_in(cell) and name not in self.dropped
        }
        account = " ".join(filter(None, map(cells.get, owner))) or None
        return rejected.with_cells(
            self.name,
            line,
            located,
            cells,
            card_columns=self.column_map.columns_of("card"),
            key_columns=self.column_map.columns_of(*rejected.KEY_FIELDS),
            account=account,
        )

    def _located(self, problem: Problem) -> Problem:
        if mapped := self.column_map.by_field.get(problem.field or ""):
            return Problem(problem.code, f'column "{mapped}": {problem.message}', problem.field)
        return problem

    def _parse(self, batch: RawBatch) -> ParsedBatch:
        faulty: dict[int, list[Problem]] = defaultdict(list)
        by_field = self.column_map.by_field
        values = {
            name: self._values(by_field[name], batch, faulty)
            for name in by_field
            if name not in _READ_WITH_OTHERS
        }
        if "last4" in values and "card" not in values:
            values["card"] = list(map(_card_ending_in, values["last4"], values.get("network", repeat(None))))
        label_disputed(values, self.chargebacks)
        if "amount" in values:
            values["currency"] = self._currencies(batch, values.get("currency"), faulty)
        if "billingAmount" in values:
            values["billingAmount"] = list(map(_signed_as, values["amount"], values["billingAmount"]))
        if self.column_map.attribute_columns or "attributes" in values:
            values["attributes"] = self._attributes(batch, values.get("attributes"))
        if self.options.label:
            values["label"] = [
                label or self.options.label for label in values.get("label", [None] * len(batch.lines))
            ]
        needed = self.column_map.columns_of(*by_field.keys() - _DISPENSABLE - self.column_map.copied)
        for place, malformed in batch.malformed.items():
            if not malformed.lacks or any(column in malformed.lacks for column in needed):
                faulty[place] = [Problem(_UNREADABLE, f"the row {malformed.cause}")]

        blank = rows_where(batch, pl.all().is_null())
        empty = {place for place in blank if place not in batch.malformed or batch.malformed[place].lacks}
        if not self.column_map.dropped.keys().isdisjoint(REJECTION_COLUMNS):
            # A rejected row that was kept as one text, and has not been repaired, is no empty row.
            empty &= batch.malformed.keys()
        if self.raw_file.verbatim:
            skipped = repeated_headers(batch, needed)
        else:
            skipped = summary_rows(batch, values, faulty.keys() - empty, self.column_map, needed) - empty
        if balances := set(self.scan.balance_lines):
            skipped |= {place for place, line in enumerate(batch.lines) if line in balances}
        unread = faulty.keys() | empty | skipped
        readable = [place for place in range(len(batch.lines)) if place not in unread]
        faulty = {place: faulty[place] for place in faulty.keys() - empty - skipped}
        return ParsedBatch(batch, values, readable, faulty, sorted(batch.lines[place] for place in skipped))

    def _values(self, mapped: FieldColumns, batch: RawBatch, faulty: dict[int, list[Problem]]) -> list[Any]:
        name = mapped.field.name
        values, faults = read_cells(mapped, batch, self.column_map, self.scan, self.options)
        for place, fault in faults.items() if name not in self.column_map.copied else ():
            faulty[place].append(Problem("INVALID", fault, name))
        if (mapped.field.required or mapped.field.value_type is ValueType.ID) and None in values:
            for place, value in enumerate(values):
                if value is None and place not in faults:
                    faulty[place].append(Problem("MISSING", f"{name} is missing", name))
        return values

    def _attributes(self, batch: RawBatch, given: list[Any] | None) -> list[Any]:
        """Each row's attributes: those `given` in a column of JSON, and its cells in the unmapped columns."""
        columns = self.column_map.attribute_columns
        rows = zip(*map(batch.json, columns), strict=True) if columns else [()] * len(batch.lines)
        unmapped = [
            {name: cell for name, cell in zip(columns, row, strict=False) if cell is not None} or None
            for row in rows
        ]
        if given is None:
            return unmapped
        # A column that our export adds, such as "outcome", must not replace an attribute of the same name.
        verbatim = self.raw_file.verbatim
        return [
            (more | own if verbatim else own | more) if more and isinstance(own, dict) else own or more
            for own, more in zip(given, unmapped, strict=True)
        ]

    def _currencies(
        self, batch: RawBatch, stated: list[Any] | None, faulty: dict[int, list[Problem]]
    ) -> list[Any]:
        """A row's currency comes from its column, or else its amount's symbol or heading, or --currency."""
        mapped, symbols = self.column_map.by_field["amount"], self.scan.currencies
        currencies = stated or [None] * len(batch.lines)
        if not symbols:
            return [currency or self.options.currency for currency in currencies]
        heading = amounts.as_unit(unit_in(mapped.columns[0]))
        for place, own in enumerate(amounts.split_amounts(mapped.text(batch.text)).unit.to_list()):
            currency, unit = currencies[place], own or heading
            if (
                currency
                and unit
                and (currency_code(currency) or currency.upper()) not in amounts.meanings(unit)
            ):
                faulty[place].append(
                    Problem("INVALID", f"{quoted(currency)} is not the amount's {unit}", "currency")
                )
            elif unit and not currency and symbols.get(unit, "") is None:
                faulty[place].append(
                    Problem("MISSING", f"currency is missing, and {unit} may be several", "currency")
                )
            currencies[place] = currency or symbols.get(unit or "", self.options.currency)
        return currencies


def _signed_as(amount: str | float | None, size: str | float | None) -> str | float | None:
    if size is None or not str(amount).startswith("-"):
        return size
    return f"-{size}" if isinstance(size, str) else -size


def _card_ending_in(digits: str | None, network: str | None) -> str | None:
    """A token such as "Visa ****0042". A spreadsheet may have reformatted the digits as a number."""
    text = unicodedata.normalize("NFKC", digits or "")
    if re.fullmatch(r"[0-9](?:\.[0-9]+)?[eE]\+?0?[0-3]", text):
        text = f"{float(text):.0f}"
    last = re.search("[0-9]{1,4}$", re.sub(r"\.0$|[,. ]", "", text))
    return last and f"{network or ''} ****{last[0].zfill(4)}".lstrip()


@contextmanager
def open_file(file: Path | Upload, kind: ImportKind, options: Options, currency: str) -> Iterator[FileReader]:
    """Reads the file through. Raises InDoubt if anything is unclear, or Refusal if it is unreadable.

    `currency` is the server's.
    """
    name = "standard input" if file == STANDARD_INPUT else file.name
    name = mask_numbers(name.encode(errors="replace").decode())
    fields = [
        replace(field, required=False) if options.label and field.name == "label" else field
        for field in FIELDS[kind]
    ]
    given, options = options, options.without_default(currency)
    with ExitStack() as stack:
        with errors_naming(name):
            raw_file = open_raw_file(file, field_counter(fields, options.columns), options, stack)
            if kind is ImportKind.RATES:
                raw_file = as_rates(raw_file, currency)
            fields = [replace(field, verbatim=raw_file.verbatim) for field in fields]
            column_map = map_columns(fields, options, sample_of(raw_file))
            found = scan_file(raw_file, column_map, given, currency)
            chargebacks = _chargebacks(raw_file, column_map, found, options)
        assumptions = [
            *raw_file.assumptions,
            *found.assumptions,
            *column_map.assumptions,
            *dispute_assumptions(column_map, chargebacks),
        ]
        yield FileReader(name, kind, options, raw_file, column_map, found, chargebacks, assumptions)


def _chargebacks(
    raw_file: RawFile, column_map: ColumnMap, found: ScanResult, options: Options
) -> dict[str, datetime]:
    """This takes a pass of its own, since a chargeback may come before or after its payment in the file."""
    booked: dict[str, datetime] = {}
    if mapped := column_map.by_field.get("chargebackOf"):
        for batch in raw_file.batches(
            list(set(column_map.columns_of("chargebackOf", "occurredAt", "timeZone")))
        ):
            references = mapped.text(batch.text).to_list()
            if any(references):
                times = read_cells(
                    column_map.by_field["occurredAt"], batch, column_map, found, options
                ).values
                for reference, time in zip(references, times, strict=True):
                    if reference and time:
                        booked[reference] = min(time, booked.get(reference, time))
    return booked
