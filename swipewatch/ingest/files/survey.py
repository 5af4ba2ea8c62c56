"""The first pass over a file. It settles each column's format, or stops before anything is written."""

from collections import Counter

import polars as pl

from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import Status
from swipewatch.ingest.files import choices, numbers
from swipewatch.ingest.files.balances import BalanceCheck
from swipewatch.ingest.files.cells import typed_in
from swipewatch.ingest.files.doubts import Answer, Argument, Assumption, Doubt, InDoubt, give, map_to
from swipewatch.ingest.files.fields import Form
from swipewatch.ingest.files.findings import Check, Survey
from swipewatch.ingest.files.headings import unit_in
from swipewatch.ingest.files.layout import Layout, Source
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.polls import Example, Poll, first_where, quoted
from swipewatch.ingest.files.signs import SignCheck
from swipewatch.ingest.files.tables import Batch, Table
from swipewatch.ingest.files.time_checks import TimeCheck, ZoneCheck

_EXPONENT = r"^-?[0-9](?:[.,][0-9]+)?(?:E\+?|e\+)[1-3][0-9]$"
# Of this many different card numbers, it is no chance if all end in zeros.
_TELLING = 8
_MOST_STATUSES, _SHOWN_STATUSES = 1_000, 5


def survey(table: Table, layout: Layout, options: Options, currency: str) -> Survey:
    """`currency` is the server's. Raises InDoubt with all that the file leaves unclear."""
    checks, found = _checks(table, layout, options, currency), Survey()
    headed_again = False
    for batch in table.batches(list({column: None for check in checks for column in check.columns})):
        found.rows += len(batch.lines)
        headed_again = headed_again or any(cells.is_in(table.columns).any() for cells in batch.text)
        for check in checks:
            check.add(batch)
    if headed_again:
        _refuse_second_table(table)
    for check in checks:
        check.settle(found)
    if found.doubts:
        raise InDoubt(*found.doubts)
    return found


def _checks(table: Table, layout: Layout, options: Options, currency: str) -> list[Check]:
    checks: list[Check] = []
    for name, source in layout.sources.items():
        if source.field.form is Form.TIME and str(source) not in table.times:
            checks.append(TimeCheck(source, options, layout.date_format))
        elif source.field.form in (Form.ID, Form.KEY, Form.CARD) and not source.field.auxiliary:
            checks.append(_KeyCheck(source))
        elif name == "amount":
            checks += [
                _AmountCheck(source, options, currency, "currency" in layout.sources),
                SignCheck(layout, options),
            ]
        elif name == "status":
            checks.append(_StatusCheck(source, options))
        elif name == "timeZone":
            checks.append(ZoneCheck(source, options))
        elif name == "balance":
            checks.append(BalanceCheck(layout, options, layout.kept(table.columns)))
    return checks


def _refuse_second_table(table: Table) -> None:
    """A repeated header is harmless. One in another order would put each later value in the wrong field."""
    moved = [pl.col(name).is_in(table.columns) & (pl.col(name) != name) for name in table.columns]
    for batch in table.batches(table.columns):
        for place in batch.text.select(pl.sum_horizontal(moved) > 1).to_series().arg_true():
            raise Refusal(
                f"has a second table from line {batch.lines[place]}, with its columns in another order: "
                "put each table in a file of its own"
            )


class _AmountCheck:
    """Settles the decimal mark, and what the signs of currencies stand for.

    `default` is the server's currency. `stated` says that the file has a column of currencies.
    """

    def __init__(self, source: Source, options: Options, default: str, stated: bool) -> None:
        self._source, self._options, self._default, self._stated = source, options, default, stated
        self._poll, self._typed, self.columns = Poll(), 0, source.columns
        self._units = {unit} if (unit := numbers.as_unit(unit_in(source.columns[0]))) else set()

    def add(self, batch: Batch) -> None:
        typed = typed_in(self._source, batch)
        texts = self._source.text(batch.text).set(typed, None)
        written = numbers.take_apart(texts)
        self._typed += int(typed.sum()) if batch.typed else 0
        self._units.update(written.unit.drop_nulls().unique())
        self._poll.add(texts, batch.lines, numbers.readings(written.digits))

    def settle(self, survey: Survey) -> None:
        poll, column = self._poll, f'In the column "{self._source}"'
        style: str | None = self._options.decimal
        if not style and (doubt := poll.doubt()):
            question = (
                f"{column}, {doubt[1]} has either decimals or thousands, and the other values don't "
                "settle it. Which is the decimal mark?"
            )
            survey.doubts.append(Doubt(question, [give("decimal", "point"), give("decimal", "comma")]))
        elif not style and poll.mostly_unread(poll.leader()) and self._typed < poll.filled:
            question = (
                f"{column}, most values are not amounts. The first is {poll.first}. Is it the right column?"
            )
            other = Answer((Argument("map", "amount=", "COLUMN"),), "if not")
            survey.doubts.append(
                Doubt(question, [give("decimal", poll.leader() or "point", "to reject them"), other])
            )
        elif style := style or poll.leader():
            survey.styles["amount"] = style
        survey.currencies = {unit: self._currency_of(unit, survey) for unit in sorted(self._units)}

    def _currency_of(self, unit: str, survey: Survey) -> str | None:
        meanings, given = numbers.meanings(unit), self._options.currency
        if len(meanings) == 1:
            return meanings[0]
        if (given or self._default) in meanings:
            return (
                given or ""
            )  # "$" says no more than the default does, and so leaves a row's content the same.
        # With a column of currencies, only a row that is blank there is in doubt, and it is rejected.
        if not self._stated:
            question = f'"{unit}" beside an amount may be one of several currencies. Which is it?'
            survey.doubts.append(Doubt(question, [give("currency", code) for code in meanings]))
        return None


class _StatusCheck:
    """Counts the words that are not known as statuses. Their rows are stored with none."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._given, self.columns = source, options.statuses, source.columns
        self._unknown = Counter[str]()

    def add(self, batch: Batch) -> None:
        counts = dict(
            self._source.text(batch.text).drop_nulls().rename("word").value_counts().sort("word").rows()
        )
        known = choices.statuses(counts, str(self._source), self._given)
        if len(self._unknown) < _MOST_STATUSES:
            self._unknown.update(
                {word: rows for word, rows in counts.items() if word not in (*known, *self.columns)}
            )

    def settle(self, survey: Survey) -> None:
        for word, rows in self._unknown.most_common(_SHOWN_STATUSES):
            shown = quoted(word)
            survey.assumptions.append(
                Assumption(
                    f'{shown} in "{self._source}" is no known status, so {rows:,} of the rows have none.',
                    [give("status", f"{shown[1:-1]}={status}") for status in Status],
                )
            )


class _KeyCheck:
    """Refuses ids and card numbers that a spreadsheet has rounded to 15 digits, or even to three."""

    def __init__(self, source: Source) -> None:
        self._source, self.columns = source, source.columns
        self._rounded: set[str] = set()
        self._first: Example | None = None
        self._intact = self._typed = False

    def add(self, batch: Batch) -> None:
        texts = self._source.text(batch.text)
        for cells in [batch.text[column] for column in self.columns] if self._source.formula else [texts]:
            if example := first_where(cells.str.contains(_EXPONENT), cells, batch.lines):
                raise InDoubt(self._ruined(f"{example} has been cut short"))
        long = texts.str.contains(r"^[0-9]{16,19}(?:\.0+)?$")
        if self._source.field.form is Form.CARD and not self._intact and long.any():
            self._intact = not texts.filter(long).str.contains("^[0-9]{15}[0.]+$").all()
            self._typed |= any(isinstance(cell, float) for cell in batch.typed.get(self.columns[0], ()))
            self._rounded.update(
                texts.filter(long).unique().head(_TELLING if len(self._rounded) < _TELLING else 0)
            )
            self._first = self._first or first_where(long, texts, batch.lines)

    def settle(self, survey: Survey) -> None:
        if self._first and not self._intact and (self._typed or len(self._rounded) >= _TELLING):
            evidence = f"every long number, from line {self._first.line} on, has zeros after its 15th digit"
            survey.doubts.append(self._ruined(evidence))

    def _ruined(self, evidence: str) -> Doubt:
        field = self._source.field
        return Doubt(
            f'It has numbers that Excel has ruined: in the column "{self._source}", {evidence}. Different '
            f"{field.name}s would be merged. Can you export the file again, with that column as text?",
            [] if field.required else [map_to(field.name, "", "to import the rest")],
        )
