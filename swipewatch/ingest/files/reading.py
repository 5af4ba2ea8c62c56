"""A file whose layout and formats are settled, read as batches of field values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl

from swipewatch.domain.imports import REJECTION_COLUMNS, ImportKind, RejectedRow
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Problem
from swipewatch.ingest import rejected
from swipewatch.ingest.files import numbers
from swipewatch.ingest.files.cells import read_cells
from swipewatch.ingest.files.defaults import assumed_defaults
from swipewatch.ingest.files.disputes import dispute_assumptions, label_disputed
from swipewatch.ingest.files.doubts import Assumption
from swipewatch.ingest.files.fields import FIELDS, Form
from swipewatch.ingest.files.findings import Survey
from swipewatch.ingest.files.headings import unit_in
from swipewatch.ingest.files.layout import Layout, Source
from swipewatch.ingest.files.mapping import SECRET, lay_out, recogniser
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.polls import quoted
from swipewatch.ingest.files.sources import STANDARD_INPUT, naming, open_table
from swipewatch.ingest.files.summary_rows import rows_where, summary_rows
from swipewatch.ingest.files.survey import survey
from swipewatch.ingest.files.tables import Batch, Table
from swipewatch.ingest.sensitive import secrets_in

# A row may end early, if all that it lacks is among these or among the attributes.
_DISPENSABLE = {"notes", "note", "tags", "end", "description", "codes"}
_READ_WITH_OTHERS = {"timeZone", "direction", "balance", "chargebackOf"}
_UNREADABLE = "UNREADABLE"


@dataclass(frozen=True, slots=True)
class Part:
    batch: Batch
    values: dict[str, list[Any]]  # By field, with a value for each row of the batch.
    sound: Sequence[int]  # The places of the rows that could be read.
    faulty: dict[int, list[Problem]]
    skipped: list[int]  # The lines of totals and of repeated headers.


@dataclass(frozen=True, slots=True)
class Reading:
    name: str
    kind: ImportKind
    options: Options
    table: Table
    layout: Layout
    survey: Survey
    # When each chargeback that has a row of its own was booked, by the reference of its payment.
    chargebacks: Mapping[str, datetime]
    assumptions: Sequence[Assumption]  # Every default that stands in for something that the file doesn't say.

    def parts(self) -> Iterator[Part]:
        with naming(self.name):
            yield from map(self._part, self.table.batches(self.layout.kept(self.table.columns)))

    def rejected_row(self, batch: Batch, place: int, problems: Sequence[Problem]) -> RejectedRow:
        line, located = batch.lines[place], list(map(self._located, problems))
        if (damage := batch.damage.get(place)) and problems[0].code == _UNREADABLE:
            text = None if SECRET in self.layout.dropped.values() else damage.text
            return rejected.with_text(self.name, line, located, text)
        cells = {
            name: cell
            for name, cell in batch.text.row(place, named=True).items()
            if cell and not secrets_in(cell) and name not in self.layout.dropped
        }
        owner = self.layout.columns_of("id" if self.kind is ImportKind.ACCOUNTS else "account")
        account = " ".join(filter(None, map(cells.get, owner))) or None
        return rejected.with_cells(
            self.name,
            line,
            located,
            cells,
            card_columns=self.layout.columns_of("card"),
            key_columns=self.layout.columns_of(*rejected.KEY_FIELDS),
            account=account,
        )

    def _located(self, problem: Problem) -> Problem:
        if source := self.layout.sources.get(problem.field or ""):
            return Problem(problem.code, f'column "{source}": {problem.message}', problem.field)
        return problem

    def _part(self, batch: Batch) -> Part:
        faulty: dict[int, list[Problem]] = defaultdict(list)
        sources = self.layout.sources
        values = {
            name: self._values(sources[name], batch, faulty)
            for name in sources
            if name not in _READ_WITH_OTHERS
        }
        if "last4" in values and "card" not in values:
            values["card"] = list(map(_card_ending_in, values["last4"], values.get("network", repeat(None))))
        label_disputed(values, self.chargebacks)
        if "amount" in values:
            values["currency"] = self._currencies(batch, values.get("currency"), faulty)
        if self.layout.extra or "attributes" in values:
            values["attributes"] = _attributes(batch, self.layout.extra, values.get("attributes"))
        if self.options.label:
            values["label"] = [
                label or self.options.label for label in values.get("label", [None] * len(batch.lines))
            ]
        needed = self.layout.columns_of(
            *sources.keys() - _DISPENSABLE - {"balance", "last4", "disputedAt", "disputeReason"}
        )
        for place, damage in batch.damage.items():
            if not damage.lacks or any(column in damage.lacks for column in needed):
                faulty[place] = [Problem(_UNREADABLE, f"the row {damage.cause}")]

        blank = rows_where(batch, pl.all().is_null())
        empty = {place for place in blank if place not in batch.damage or batch.damage[place].lacks}
        if not self.layout.dropped.keys().isdisjoint(REJECTION_COLUMNS):
            # A rejected row that was kept as one text, and has not been repaired, is no empty row.
            empty &= batch.damage.keys()
        skipped = summary_rows(batch, values, faulty.keys() - empty, self.layout, needed) - empty
        if balances := set(self.survey.balance_lines):
            skipped |= {place for place, line in enumerate(batch.lines) if line in balances}
        unread = faulty.keys() | empty | skipped
        sound = [place for place in range(len(batch.lines)) if place not in unread]
        faulty = {place: faulty[place] for place in faulty.keys() - empty - skipped}
        return Part(batch, values, sound, faulty, sorted(batch.lines[place] for place in skipped))

    def _values(self, source: Source, batch: Batch, faulty: dict[int, list[Problem]]) -> list[Any]:
        name = source.field.name
        values, faults = read_cells(source, batch, self.layout, self.survey, self.options)
        for place, fault in faults.items():
            faulty[place].append(Problem("INVALID", fault, name))
        if (source.field.required or source.field.form is Form.ID) and None in values:
            for place, value in enumerate(values):
                if value is None and place not in faults:
                    faulty[place].append(Problem("MISSING", f"{name} is missing", name))
        return values

    def _currencies(
        self, batch: Batch, stated: list[Any] | None, faulty: dict[int, list[Problem]]
    ) -> list[Any]:
        """The row's own, or else the one beside its amount, or in the amounts' heading, or --currency."""
        source, signs = self.layout.sources["amount"], self.survey.currencies
        currencies = stated or [None] * len(batch.lines)
        if not signs:
            return [currency or self.options.currency for currency in currencies]
        heading = numbers.as_unit(unit_in(source.columns[0]))
        for place, own in enumerate(numbers.take_apart(source.text(batch.text)).unit.to_list()):
            currency, unit = currencies[place], own or heading
            if currency and unit and currency.upper() not in numbers.meanings(unit):
                faulty[place].append(
                    Problem("INVALID", f"{quoted(currency)} is not the amount's {unit}", "currency")
                )
            elif unit and not currency and signs.get(unit, "") is None:
                faulty[place].append(
                    Problem("MISSING", f"currency is missing, and {unit} may be several", "currency")
                )
            currencies[place] = currency or signs.get(unit or "", self.options.currency)
        return currencies


def _card_ending_in(digits: str | None, network: str | None) -> str | None:
    """A token such as "Visa ****0042". A spreadsheet takes the digits for a number, and drops their zeros."""
    last = re.fullmatch(
        r"(?:.*[*xX\u2022\u2026][ -]?|[0-9]{0,2})??([0-9][,. ]?[0-9]{3}|[0-9]{1,3})(?:\.0)?", digits or ""
    )
    return last and f"{network or ''} ****{re.sub('[,. ]', '', last[1]).zfill(4)}".lstrip()


def _attributes(batch: Batch, columns: Sequence[str], given: list[Any] | None) -> list[Any]:
    """The unmapped `columns`, over those `given` in a column of JSON."""
    rows = zip(*map(batch.json, columns), strict=True) if columns else [()] * len(batch.lines)
    extra = [
        {name: cell for name, cell in zip(columns, row, strict=False) if cell is not None} or None
        for row in rows
    ]
    if given is None:
        return extra
    return [
        own | more if more and isinstance(own, dict) else own or more
        for own, more in zip(given, extra, strict=True)
    ]


@contextmanager
def open_reading(path: Path, kind: ImportKind, options: Options, currency: str) -> Iterator[Reading]:
    """Reads the whole file once, and raises a Refusal that names it if anything is in doubt.

    `currency` is the server's.
    """
    name = "standard input" if path == STANDARD_INPUT else path.name
    name = mask_numbers(name.encode(errors="replace").decode())
    fields = [
        replace(field, required=False) if options.label and field.name == "label" else field
        for field in FIELDS[kind]
    ]
    given = options
    if options.currency == currency:  # To name the default makes no row differ from its earlier self.
        options = replace(options, currency=None)
    with ExitStack() as stack:
        with naming(name):
            table = open_table(path, recogniser(fields, options.columns), options, stack)
            first = next(table.batches(table.columns), None)
            sample = first.text if first else pl.DataFrame(schema=dict.fromkeys(table.columns, pl.String))
            layout = lay_out(fields, options, sample)
            found = survey(table, layout, options, currency)
            chargebacks = _chargebacks(table, layout, found, options)
        assumptions = [
            *assumed_defaults(layout, found, given, sample, currency),
            *layout.assumptions,
            *found.assumptions,
            *dispute_assumptions(layout, chargebacks),
        ]
        yield Reading(name, kind, options, table, layout, found, chargebacks, assumptions)


def _chargebacks(table: Table, layout: Layout, found: Survey, options: Options) -> dict[str, datetime]:
    """This takes a pass of its own, since a chargeback may come before or after its payment in the file."""
    booked: dict[str, datetime] = {}
    if source := layout.sources.get("chargebackOf"):
        for batch in table.batches(list(set(layout.columns_of("chargebackOf", "occurredAt", "timeZone")))):
            references = source.text(batch.text).to_list()
            if any(references):
                times = read_cells(layout.sources["occurredAt"], batch, layout, found, options).values
                for reference, time in zip(references, times, strict=True):
                    if reference and time:
                        booked[reference] = min(time, booked.get(reference, time))
    return booked
