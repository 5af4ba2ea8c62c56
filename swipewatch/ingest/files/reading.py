"""A file whose layout and formats are settled, read as batches of field values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from swipewatch.domain.imports import REJECTION_COLUMNS, ImportKind, RejectedRow
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Problem
from swipewatch.ingest import rejected
from swipewatch.ingest.files import numbers
from swipewatch.ingest.files.cells import read_cells, text_of
from swipewatch.ingest.files.fields import FIELDS, Form, currency_in
from swipewatch.ingest.files.mapping import SECRET, Layout, Source, lay_out, recogniser
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.polls import quoted
from swipewatch.ingest.files.sources import STANDARD_INPUT, naming, open_table
from swipewatch.ingest.files.survey import Survey, survey
from swipewatch.ingest.files.tables import Batch, Table
from swipewatch.ingest.sensitive import secrets_in

_TOTALS = "total|totals|sub-?totals?|totale|totaal|sum|summe|gesamt|(?:gesamt|zwischen)summe|итого"
_TOTAL = re.compile(rf"\b(?:{_TOTALS}|(?:opening|closing) balance)\b", re.IGNORECASE)
# No shop has one of these names, so such a row is a total even if it has a date.
_SUBTOTAL = (
    r"(?i)^(?:(?:sub|grand|day|daily|weekly|monthly|page)[ -]?totals?|zwischensumme"
    r"|(?:opening|closing) balance)(?: for .*|[\d\W]*)$"
)
# A row may end early, if all that it lacks is among these or among the attributes.
_DISPENSABLE = {"notes", "note", "tags", "end", "description", "codes"}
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

    def parts(self) -> Iterator[Part]:
        kept = [column for column in self.table.columns if column not in self.layout.dropped]
        with naming(self.name):
            yield from map(self._part, self.table.batches(kept))

    def rejected_row(self, batch: Batch, place: int, problems: Sequence[Problem]) -> RejectedRow:
        line, located = batch.lines[place], list(map(self._located, problems))
        if (damage := batch.damage.get(place)) and problems[0].code == _UNREADABLE:
            text = None if SECRET in self.layout.dropped.values() else damage.text
            return rejected.with_text(self.name, line, located, text)
        cells = {
            name: cell
            for name, cell in batch.text.row(place, named=True).items()
            if cell and not secrets_in(cell)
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
        values = {name: self._values(source, batch, faulty) for name, source in self.layout.sources.items()}
        if "amount" in values:
            values["currency"] = self._currencies(batch, values.get("currency"), faulty)
        if self.layout.extra or "attributes" in values:
            values["attributes"] = _attributes(batch, self.layout.extra, values.get("attributes"))
        if self.options.label:
            values["label"] = [
                label or self.options.label for label in values.get("label", [None] * len(batch.lines))
            ]
        needed = self.layout.columns_of(*self.layout.sources.keys() - _DISPENSABLE)
        for place, damage in batch.damage.items():
            if not damage.lacks or any(column in damage.lacks for column in needed):
                faulty[place] = [Problem(_UNREADABLE, f"the row {damage.cause}")]

        blank = _where(batch, pl.all().is_null())
        empty = {place for place in blank if place not in batch.damage or batch.damage[place].lacks}
        if not self.layout.dropped.keys().isdisjoint(REJECTION_COLUMNS):
            # A rejected row that was kept as one text, and has not been repaired, is no empty row.
            empty &= batch.damage.keys()
        skipped = {place for place in faulty.keys() - empty if self._is_total(batch, values, place)}
        skipped |= _where(batch, *(batch.text[column] == column for column in needed))
        if "amount" in values:
            subtotals = _where(batch, pl.any_horizontal(pl.all().str.contains(_SUBTOTAL)))
            skipped |= {place for place in subtotals if not _is_purchase(values, place, place not in faulty)}
        unread = faulty.keys() | empty | skipped
        sound = [place for place in range(len(batch.lines)) if place not in unread]
        faulty = {place: faulty[place] for place in faulty.keys() - empty - skipped}
        return Part(batch, values, sound, faulty, sorted(batch.lines[place] for place in skipped))

    def _values(self, source: Source, batch: Batch, faulty: dict[int, list[Problem]]) -> list[Any]:
        name = source.field.name
        values, faults = read_cells(source, batch, self.survey.styles.get(name), self.options.time_zone)
        for place, fault in faults.items():
            faulty[place].append(Problem("INVALID", fault, name))
        if (source.field.required or source.field.form is Form.ID) and None in values:
            for place, value in enumerate(values):
                if value is None and place not in faults:
                    faulty[place].append(Problem("MISSING", f"{name} is missing", name))
        return values

    def _is_total(self, batch: Batch, values: dict[str, list[Any]], place: int) -> bool:
        """It says so first, and unlike a purchase from a shop named Total it has no date, id or card."""
        cells = batch.text.row(place, named=True)
        label = next((cell for cell in cells.values() if cell and re.search(r"[^\W\d]{3}", cell)), "")
        dates = [cells[column] for column in self.layout.columns_of("occurredAt", "start")]
        names = [values[name][place] for name in ("id", "card") if name in values]
        return bool(dates and _TOTAL.search(label)) and all(cell in (None, label) for cell in dates + names)

    def _currencies(
        self, batch: Batch, stated: list[Any] | None, faulty: dict[int, list[Problem]]
    ) -> list[Any]:
        """The row's own, or else the one beside its amount, or in the amounts' heading, or --currency."""
        source, signs = self.layout.sources["amount"], self.survey.currencies
        currencies = stated or [None] * len(batch.lines)
        if not signs:
            return [currency or self.options.currency for currency in currencies]
        heading = numbers.as_unit(currency_in(source.columns[0]))
        for place, own in enumerate(numbers.take_apart(text_of(source, batch)).unit.to_list()):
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


def _is_purchase(values: dict[str, list[Any]], place: int, readable: bool) -> bool:
    """A row with an id or a shop of its own is one, even if its notes say "Subtotal 12.50"."""
    names = [values[name][place] for name in (("id", "merchant") if readable else ("id",)) if name in values]
    return any(name is not None and not re.match(_SUBTOTAL, name) for name in names)


def _where(batch: Batch, *tests: pl.Expr | pl.Series) -> set[int]:
    return set(batch.text.select(pl.all_horizontal(*tests)).to_series().arg_true())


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
    if options.currency == currency:  # To name the default makes no row differ from its earlier self.
        options = replace(options, currency=None)
    with ExitStack() as stack:
        with naming(name):
            table = open_table(path, recogniser(fields, options.columns), options, stack)
            first = next(table.batches(table.columns), None)
            sample = first.text if first else pl.DataFrame(schema=dict.fromkeys(table.columns, pl.String))
            layout = lay_out(fields, options.columns, sample)
            reading = Reading(name, kind, options, table, layout, survey(table, layout, options, currency))
        yield reading
