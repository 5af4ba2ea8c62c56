"""A file whose layout and formats are settled, read as batches of field values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from swipewatch.domain.cards import mask_numbers
from swipewatch.domain.imports import ImportKind, RejectedRow
from swipewatch.domain.problems import Problem
from swipewatch.ingest import rejected
from swipewatch.ingest.files import numbers
from swipewatch.ingest.files.cells import read_cells, text_of
from swipewatch.ingest.files.fields import FIELDS, Form, currency_in, is_secret
from swipewatch.ingest.files.mapping import SECRET, Layout, lay_out, recogniser
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.polls import quoted
from swipewatch.ingest.files.sources import STANDARD_INPUT, naming, open_table
from swipewatch.ingest.files.survey import Survey, survey
from swipewatch.ingest.files.tables import Batch, Table

_TOTAL = re.compile(
    r"(?i)\b(?:(?:sub-?)?totals?|totale|totaal|sum|(?:gesamt|zwischen)?summe|gesamt|итого|(?:opening|closing) balance)\b"
)
# A row may end early, if all that it lacks is among these or among the attributes.
_DISPENSABLE = ("notes", "note", "tags", "end", "description", "codes")


@dataclass(frozen=True, slots=True)
class Part:
    batch: Batch
    values: dict[str, list[Any]]  # By field, with a value for each row of the batch.
    sound: Sequence[int]  # The places of the rows that could be read.
    faulty: dict[int, list[Problem]]
    skipped: Sequence[int]  # The lines of totals and of repeated headers.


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
        line, located = batch.lines[place], [self._located(problem) for problem in problems]
        if (damage := batch.damage.get(place)) and problems[0].code == "UNREADABLE":
            return rejected.with_text(
                self.name, line, located, None if SECRET in self.layout.dropped.values() else damage.text
            )
        cells = batch.text.row(place, named=True)
        for column in self.layout.columns_of("attributes"):
            if any(map(is_secret, re.findall(r'"([^"]{1,40})"\s*:', cells[column] or ""))):
                del cells[column]
        owner = self.layout.columns_of("id" if self.kind is ImportKind.ACCOUNTS else "account")
        account = " ".join(filter(None, map(cells.get, owner))) or None
        return rejected.with_cells(
            self.name, line, located, cells, card_columns=self.layout.columns_of("card"), account=account
        )

    def _located(self, problem: Problem) -> Problem:
        source = self.layout.sources.get(problem.field or "")
        return (
            Problem(problem.code, f'column "{source}": {problem.message}', problem.field)
            if source
            else problem
        )

    def _part(self, batch: Batch) -> Part:
        values: dict[str, list[Any]] = {}
        faulty: dict[int, list[Problem]] = defaultdict(list)
        for name, source in self.layout.sources.items():
            values[name], faults = read_cells(
                source, batch, self.survey.styles.get(name), self.options.time_zone
            )
            for place, fault in faults.items():
                faulty[place].append(Problem("INVALID", fault, name))
            if (source.field.required or source.field.form is Form.ID) and None in values[name]:
                for place, value in enumerate(values[name]):
                    if value is None and place not in faults:
                        faulty[place].append(Problem("MISSING", f"{name} is missing", name))
        if "amount" in values:
            values["currency"] = self._currencies(batch, values.get("currency"), faulty)
        if self.layout.extra or "attributes" in values:
            values["attributes"] = self._attributes(batch, values.get("attributes"))
        needed = {
            column
            for name, source in self.layout.sources.items()
            if name not in _DISPENSABLE
            for column in source.columns
        }
        for place, damage in batch.damage.items():
            if not damage.lacks or needed.intersection(damage.lacks):
                faulty[place] = [Problem("UNREADABLE", f"the row {damage.cause}")]

        rows = len(batch.lines)
        blank = batch.text.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true()
        empty = {place for place in blank if place not in batch.damage or batch.damage[place].lacks}
        skipped = {place for place in faulty if place not in empty and self._is_no_data(batch, values, place)}
        skipped |= self._repeated_headers(batch)
        unread = faulty.keys() | empty | skipped
        sound = [place for place in range(rows) if place not in unread] if unread else range(rows)
        real = {
            place: problems
            for place, problems in faulty.items()
            if place not in empty and place not in skipped
        }
        return Part(batch, values, sound, real, sorted(batch.lines[place] for place in skipped))

    def _is_no_data(self, batch: Batch, values: dict[str, list[Any]], place: int) -> bool:
        """A total: it says so in its first words, and has no date, as a purchase from a shop named Total has."""
        cells = batch.text.row(place, named=True)
        label = next((cell for cell in cells.values() if cell and re.search(r"[^\W\d]{3}", cell)), "")
        dated = [column for name in ("occurredAt", "start") for column in self.layout.columns_of(name)]
        undated = bool(dated) and all(cells[column] in (None, label) for column in dated)
        named = any(values[name][place] not in (None, label) for name in ("id", "card") if name in values)
        return label.startswith("```") or (undated and not named and bool(_TOTAL.search(label)))

    def _repeated_headers(self, batch: Batch) -> set[int]:
        columns = {column for source in self.layout.sources.values() for column in source.columns}
        return set(
            batch.text.select(pl.all_horizontal(batch.text[column] == column for column in columns))
            .to_series()
            .arg_true()
        )

    def _currencies(
        self, batch: Batch, stated: list[Any] | None, faulty: dict[int, list[Problem]]
    ) -> list[Any]:
        """The row's own, or else the one beside its amount, or in the amounts' heading, or --currency."""
        source, signs = self.layout.sources["amount"], self.survey.currencies
        default = signs.get(currency_in(source.columns[0]) or "", self.options.currency)
        currencies = stated or [None] * len(batch.lines)
        if not signs:
            return [currency or default for currency in currencies] if default else currencies
        units = numbers.take_apart(text_of(source, batch)).unit.to_list()
        for place, (currency, unit) in enumerate(zip(currencies, units, strict=True)):
            if currency and unit and currency.upper() not in (unit, *numbers.meanings(unit)):
                faulty[place].append(
                    Problem("INVALID", f"{quoted(currency)} is not the amount's {unit}", "currency")
                )
            currencies[place] = currency or signs.get(unit, default)
        return currencies

    def _attributes(self, batch: Batch, given: list[Any] | None) -> list[Any]:
        names = self.layout.extra
        rows = zip(*map(batch.json, names), strict=True) if names else [()] * len(batch.lines)
        extra = [
            {name: cell for name, cell in zip(names, row, strict=True) if cell is not None} or None
            for row in rows
        ]
        if given is None:
            return extra
        return [
            {key: value for key, value in own.items() if not is_secret(key)} | (more or {})
            if isinstance(own, dict)
            else own or more
            for own, more in zip(given, extra, strict=True)
        ]


@contextmanager
def open_reading(path: Path, kind: ImportKind, options: Options, currency: str) -> Iterator[Reading]:
    """Reads the whole file once, and raises a Refusal that names it if anything is in doubt.

    `currency` is the server's.
    """
    name = (
        "standard input"
        if path == STANDARD_INPUT
        else mask_numbers(path.name.encode(errors="replace").decode())
    )
    with ExitStack() as stack:
        with naming(name):
            table = open_table(path, recogniser(FIELDS[kind], options.columns), options, stack)
            first = next(table.batches(table.columns), None)
            sample = first.text if first else pl.DataFrame(schema=dict.fromkeys(table.columns, pl.String))
            layout = lay_out(FIELDS[kind], options.columns, sample)
            reading = Reading(name, kind, options, table, layout, survey(table, layout, options, currency))
        yield reading
