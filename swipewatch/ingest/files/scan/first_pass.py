"""The first pass over a file. It settles each column's format, or stops before anything is written."""

from collections import Counter

import polars as pl

from swipewatch.domain.fields import ValueType
from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import Status
from swipewatch.ingest.files.columns.column_map import ColumnMap, FieldColumns
from swipewatch.ingest.files.doubts import Answer, Argument, Assumption, Doubt, InDoubt, give, map_to, quoted
from swipewatch.ingest.files.formats.raw_files import RawBatch, RawFile
from swipewatch.ingest.files.headings import unit_in
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.scan.balances import BalanceCheck
from swipewatch.ingest.files.scan.defaults import DefaultsCheck
from swipewatch.ingest.files.scan.format_votes import Example, FormatVotes, first_where
from swipewatch.ingest.files.scan.result import Check, ScanResult
from swipewatch.ingest.files.scan.secrets import SecretCheck
from swipewatch.ingest.files.scan.signs import SignCheck
from swipewatch.ingest.files.scan.time_checks import TimeCheck, ZoneCheck
from swipewatch.ingest.files.values import amounts, vocabulary

_EXPONENT = r"^-?[0-9](?:[.,][0-9]+)?(?:E\+?|e\+)[1-3][0-9]$"
# Of this many different card numbers, it is no chance if all end in zeros.
_TELLING = 8
_MOST_STATUSES, _SHOWN_STATUSES = 1_000, 5


def scan_file(raw_file: RawFile, column_map: ColumnMap, options: Options, currency: str) -> ScanResult:
    """`currency` is the server's. Raises InDoubt with all that the file leaves unclear."""
    checks = [
        *_checks(raw_file, column_map, options.without_default(currency), currency),
        DefaultsCheck(column_map, options, currency),
        SecretCheck(column_map),
    ]
    found = ScanResult()
    headed_again = False
    # Even with nothing to check, one column is read, so that the rows are counted.
    wanted = list({column: None for check in checks for column in check.columns}) or raw_file.columns[:1]
    for batch in raw_file.batches(wanted):
        found.rows += len(batch.lines)
        headed_again = headed_again or any(cells.is_in(raw_file.columns).any() for cells in batch.text)
        for check in checks:
            check.add(batch)
    if headed_again and not raw_file.verbatim:
        _refuse_second_table(raw_file)
    for check in checks:
        check.settle(found)
    if found.doubts:
        raise InDoubt(*found.doubts)
    return found


def _checks(raw_file: RawFile, column_map: ColumnMap, options: Options, currency: str) -> list[Check]:
    checks: list[Check] = []
    for name, mapped in column_map.by_field.items():
        if mapped.field.value_type is ValueType.TIME and str(mapped) not in raw_file.times:
            checks.append(TimeCheck(mapped, options, column_map.date_format))
        elif mapped.field.value_type in (ValueType.ID, ValueType.KEY, ValueType.CARD) and not (
            mapped.field.auxiliary or mapped.field.verbatim or name in column_map.copied
        ):
            checks.append(_KeyCheck(mapped))
        elif name == "amount":
            checks += [
                _AmountCheck(mapped, options, currency, "currency" in column_map.by_field),
                SignCheck(column_map, options),
            ]
        elif name == "status":
            checks.append(_StatusCheck(mapped, options))
        elif name == "timeZone":
            checks.append(ZoneCheck(mapped, options))
        elif name == "balance":
            checks.append(BalanceCheck(column_map, options, column_map.kept(raw_file.columns)))
    return checks


def _refuse_second_table(raw_file: RawFile) -> None:
    """A repeated header is harmless. One in another order would put each later value in the wrong field."""
    moved = [pl.col(name).is_in(raw_file.columns) & (pl.col(name) != name) for name in raw_file.columns]
    for batch in raw_file.batches(raw_file.columns):
        for place in batch.text.select(pl.sum_horizontal(moved) > 1).to_series().arg_true():
            raise Refusal(
                f"has a second table from line {batch.lines[place]}, with its columns in another order: "
                "put each table in a file of its own"
            )


class _AmountCheck:
    """Settles the decimal mark, and what the symbols of currencies stand for.

    `default` is the server's currency. `stated` says that the file has a column of currencies.
    """

    def __init__(self, mapped: FieldColumns, options: Options, default: str, stated: bool) -> None:
        self._mapped, self._options, self._default, self._stated = mapped, options, default, stated
        self._votes, self._typed, self.columns = FormatVotes(), 0, mapped.columns
        self._units = {unit} if (unit := amounts.as_unit(unit_in(mapped.columns[0]))) else set()

    def add(self, batch: RawBatch) -> None:
        typed = self._mapped.is_typed(batch)
        texts = self._mapped.text(batch.text).set(typed, None)
        written = amounts.split_amounts(texts)
        self._typed += int(typed.sum()) if batch.typed else 0
        self._units.update(written.unit.drop_nulls().unique())
        self._votes.add(texts, batch.lines, amounts.in_each_style(written.digits))

    def settle(self, scan: ScanResult) -> None:
        votes, column = self._votes, f'In the column "{self._mapped}"'
        style: str | None = self._options.decimal
        if not style and (doubt := votes.doubt()):
            question = (
                f"{column}, {doubt[1]} has either decimals or thousands, and the other values don't "
                "settle it. Which is the decimal mark?"
            )
            scan.doubts.append(Doubt(question, [give("decimal", "point"), give("decimal", "comma")]))
        elif not style and votes.mostly_unread(votes.leader()) and self._typed < votes.filled:
            question = (
                f"{column}, most values are not amounts. The first is {votes.first}. Is it the right column?"
            )
            other = Answer((Argument("map", "amount=", "COLUMN"),), "if not")
            scan.doubts.append(
                Doubt(question, [give("decimal", votes.leader() or "point", "to reject them"), other])
            )
        elif style := style or votes.leader():
            scan.styles["amount"] = style
        scan.currencies = {unit: self._currency_of(unit, scan) for unit in sorted(self._units)}

    def _currency_of(self, unit: str, scan: ScanResult) -> str | None:
        meanings, given = amounts.meanings(unit), self._options.currency
        if len(meanings) == 1:
            return meanings[0]
        if (given or self._default) in meanings:
            # "$" says no more than the default does, and so leaves a row's content the same.
            return given or ""
        # With a column of currencies, only a row that is blank there is in doubt, and it is rejected.
        if not self._stated:
            question = f'"{unit}" beside an amount may be one of several currencies. Which is it?'
            scan.doubts.append(Doubt(question, [give("currency", code) for code in meanings]))
        return None


class _StatusCheck:
    """Counts the words that are not known as statuses. Their rows are stored with none."""

    def __init__(self, mapped: FieldColumns, options: Options) -> None:
        self._mapped, self._given, self.columns = mapped, options.statuses, mapped.columns
        self._unknown = Counter[str]()

    def add(self, batch: RawBatch) -> None:
        counts = dict(
            self._mapped.text(batch.text).drop_nulls().rename("word").value_counts().sort("word").rows()
        )
        known = vocabulary.statuses(counts, str(self._mapped), self._given)
        if len(self._unknown) < _MOST_STATUSES:
            self._unknown.update(
                {word: rows for word, rows in counts.items() if word not in (*known, *self.columns)}
            )

    def settle(self, scan: ScanResult) -> None:
        for word, rows in self._unknown.most_common(_SHOWN_STATUSES):
            shown = quoted(word)
            scan.assumptions.append(
                Assumption(
                    f'{shown} in "{self._mapped}" is no known status, so {rows:,} of the rows have none.',
                    [give("status", f"{shown[1:-1]}={status}") for status in Status],
                )
            )


class _KeyCheck:
    """Refuses ids and card numbers that a spreadsheet has rounded to 15 digits, or even to three."""

    def __init__(self, mapped: FieldColumns) -> None:
        self._mapped, self.columns = mapped, mapped.columns
        self._rounded: set[str] = set()
        self._first: Example | None = None
        self._intact = self._typed = False

    def add(self, batch: RawBatch) -> None:
        texts = self._mapped.text(batch.text)
        for cells in [batch.text[column] for column in self.columns] if self._mapped.formula else [texts]:
            if example := first_where(cells.str.contains(_EXPONENT), cells, batch.lines):
                raise InDoubt(self._ruined(f"{example} has been cut short"))
        long = texts.str.contains(r"^[0-9]{16,19}(?:\.0+)?$")
        if self._mapped.field.value_type is ValueType.CARD and not self._intact and long.any():
            self._intact = not texts.filter(long).str.contains("^[0-9]{15}[0.]+$").all()
            self._typed |= any(isinstance(cell, float) for cell in batch.typed.get(self.columns[0], ()))
            self._rounded.update(
                texts.filter(long).unique().head(_TELLING if len(self._rounded) < _TELLING else 0)
            )
            self._first = self._first or first_where(long, texts, batch.lines)

    def settle(self, scan: ScanResult) -> None:
        if self._first and not self._intact and (self._typed or len(self._rounded) >= _TELLING):
            evidence = f"every long number, from line {self._first.line} on, has zeros after its 15th digit"
            scan.doubts.append(self._ruined(evidence))

    def _ruined(self, evidence: str) -> Doubt:
        field = self._mapped.field
        return Doubt(
            f'It has numbers that Excel has ruined: in the column "{self._mapped}", {evidence}. Different '
            f"{field.name}s would be merged. Can you export the file again, with that column as text?",
            [] if field.required else [map_to(field.name, "", "to import the rest")],
        )
