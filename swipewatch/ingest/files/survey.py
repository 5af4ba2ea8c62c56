"""The first pass over a file. It settles each column's format, or stops before anything is written."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files import numbers, times
from swipewatch.ingest.files.cells import text_of, typed_in
from swipewatch.ingest.files.fields import Form, currency_in
from swipewatch.ingest.files.mapping import Layout, Source
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.polls import Example, Poll, first_where
from swipewatch.ingest.files.tables import Batch, Table

_EXPONENT = r"^-?[0-9](?:[.,][0-9]+)?(?:E\+?|e\+)[1-3][0-9]$"
# Of this many different card numbers, it is no chance if all end in zeros.
_TELLING = 8


class Survey(NamedTuple):
    rows: int
    styles: Mapping[str, str]  # By field.
    # What each sign beside an amount stands for, in a row that names no currency. None if that is unclear.
    currencies: Mapping[str, str | None]


def survey(table: Table, layout: Layout, options: Options, currency: str) -> Survey:
    """`currency` is the server's."""
    checks = [
        _CHECKS[source.field.form](source, options)
        for source in layout.sources.values()
        if source.field.form in _CHECKS
        and (source.field.form is not Form.TIME or str(source) not in table.times)
    ]
    rows, headed_again = 0, False
    for batch in table.batches(list({column: None for check in checks for column in check.source.columns})):
        rows += len(batch.lines)
        headed_again = headed_again or any(cells.is_in(table.columns).any() for cells in batch.text)
        for check in checks:
            check.add(text_of(check.source, batch), batch)
    if headed_again:
        _refuse_second_table(table)
    styles = {check.source.field.name: style for check in checks if (style := check.settle())}
    signs = sorted(sign for check in checks if isinstance(check, _Amounts) for sign in check.signs)
    stated = "currency" in layout.sources
    return Survey(
        rows,
        styles,
        {sign: _currency_of(sign, options.currency, currency, stated=stated) for sign in signs},
    )


def _refuse_second_table(table: Table) -> None:
    """A repeated header is harmless. One in another order would put each later value in the wrong field."""
    moved = [pl.col(name).is_in(table.columns) & (pl.col(name) != name) for name in table.columns]
    for batch in table.batches(table.columns):
        for place in batch.text.select(pl.sum_horizontal(moved) > 1).to_series().arg_true():
            raise Refusal(
                f"has a second table from line {batch.lines[place]}, with its columns in another order: "
                "put each table in a file of its own"
            )


class _Check:
    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options, self.poll = source, options, Poll()

    def add(self, texts: pl.Series, batch: Batch) -> None:
        raise NotImplementedError

    def settle(self) -> str | None:
        """The column's style, if it has one. Raises a Refusal where there is doubt."""
        raise NotImplementedError

    def refusal(self, finding: str) -> Refusal:
        return Refusal(f'needs a hint: in the column "{self.source}", {finding}')


class _Times(_Check):
    true_dates = False  # Some cells are a spreadsheet's own dates, not text.

    def add(self, texts: pl.Series, batch: Batch) -> None:
        if codes := self.options.date_format:
            given = times.read_times(texts, times.style_for(codes), "UTC")[0].dt.replace_time_zone(None)
            if given.count() == texts.count():
                return self.poll.add(texts, batch.lines, {"given": given})
            self.poll.fits["given"] += given.count()
        readings = times.readings(texts)
        self.true_dates |= (readings[times.ISO].is_not_null() & typed_in(self.source, batch)).any()
        return self.poll.add(texts, batch.lines, readings)

    def settle(self) -> str | None:
        poll, codes = self.poll, self.options.date_format
        if codes and poll.fits["given"]:
            return times.style_for(codes)
        style = poll.leader()
        if not poll.filled:
            return None
        if codes and style != times.ISO and self.source.field.required:
            raise self.refusal(f"no value fits --date-format '{codes}'. The first is {poll.first}")
        if (
            style is None
            or not poll.fits[style]
            or (style == times.SERIAL and poll.fits[style] * 2 < poll.filled)
        ):
            if not self.source.field.required and not style:
                return times.ISO
            raise self.refusal(
                f"{poll.first} is not a time in a known format: give its strptime codes with --date-format"
            )
        if doubt := poll.doubt():
            raise self.refusal(
                f"{doubt[1]} can be read in two ways, and the other values don't settle it: "
                f"give --date-format '{style}' or --date-format '{doubt[0]}'"
            )
        if self.true_dates and (poll.fits[times.DAY_FIRST] or poll.fits[times.MONTH_FIRST]):
            raise self.refusal(
                "some cells are dates and some are text, as when a spreadsheet has swapped days and "
                "months: import the original file, or give the text's --date-format if the dates are right"
            )
        return style


class _Amounts(_Check):
    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self.signs = {sign} if (sign := numbers.as_unit(currency_in(source.columns[0]))) else set()

    def add(self, texts: pl.Series, batch: Batch) -> None:
        texts = texts.set(typed_in(self.source, batch), None)
        written = numbers.take_apart(texts)
        self.signs.update(written.unit.drop_nulls().unique())
        self.poll.add(texts, batch.lines, numbers.readings(written.digits))

    def settle(self) -> str | None:
        if not self.options.decimal and (doubt := self.poll.doubt()):
            raise self.refusal(
                f"{doubt[1]} has either decimals or thousands, and the other values don't settle it: "
                "name the decimal mark with --decimal point or --decimal comma"
            )
        return self.options.decimal or self.poll.leader()


class _Keys(_Check):
    """A spreadsheet keeps 15 digits of a number, and may save as few as three."""

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self.rounded: set[str] = set()
        self.first: Example | None = None
        self.intact = self.typed = False

    def add(self, texts: pl.Series, batch: Batch) -> None:
        if example := first_where(texts.str.contains(_EXPONENT), texts, batch.lines):
            raise self._ruined(f"{example} has been cut short")
        long = texts.str.contains(r"^[0-9]{16,19}(?:\.0+)?$")
        if self.source.field.form is Form.CARD and not self.intact and long.any():
            self.intact = not texts.filter(long).str.contains("^[0-9]{15}[0.]+$").all()
            self.typed |= any(isinstance(cell, float) for cell in batch.typed.get(self.source.columns[0], ()))
            self.rounded.update(
                texts.filter(long).unique().head(_TELLING if len(self.rounded) < _TELLING else 0)
            )
            self.first = self.first or first_where(long, texts, batch.lines)

    def settle(self) -> None:
        if self.first and not self.intact and (self.typed or len(self.rounded) >= _TELLING):
            raise self._ruined(
                f"every long number, from line {self.first.line} on, has zeros after its 15th digit"
            )

    def _ruined(self, evidence: str) -> Refusal:
        name = self.source.field.name
        return Refusal(
            f'has numbers that Excel has ruined: in the column "{self.source}", {evidence}. '
            f"Different {name}s would be merged. Export the file again with that column as text"
            + ("" if self.source.field.required else f", or import the rest with --map {name}=")
        )


_CHECKS: Mapping[Form, type[_Check]] = {
    Form.TIME: _Times,
    Form.AMOUNT: _Amounts,
    **dict.fromkeys((Form.ID, Form.KEY, Form.CARD), _Keys),
}


def _currency_of(sign: str, given: str | None, server: str, *, stated: bool) -> str | None:
    """`stated`: the file has a column of currencies, so only a row that is blank there is in doubt."""
    meanings = numbers.meanings(sign)
    if len(meanings) == 1:
        return meanings[0]
    if (given or server) in meanings:
        return given or ""  # "$" says no more than the default does, and so leaves a row's content the same.
    if stated:
        return None
    raise Refusal(f'needs a hint: "{sign}" beside an amount may be {", ".join(meanings)}. Give --currency')
