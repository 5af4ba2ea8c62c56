"""Finds the rows of a statement that state its balance as if it were an amount, in whatever language."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from swipewatch.ingest.files.columns.column_map import ColumnMap, present
from swipewatch.ingest.files.doubts import Doubt, give
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.scan.result import ScanResult
from swipewatch.ingest.files.values import amounts

_BALANCE_WORD = (
    r"(?i)sald[oi]|solde|balan[cç]|balans|kontostand|bestand|[üu]bertrag|vortrag|forward|\b[bc]/f\b|zůstat|"
    r"zostat|egyenleg|bakiye|остат|сальдо|残高|繰越|余额|餘額|잔액"
)
# A first deposit equals the balance too.
_MOVEMENT_WORD = (
    r"(?i)transfer|deposit|payment|purchase|top.?up|salary|payroll|einzahlung|[üu]berweisung|virement"
)


class BalanceCheck:
    """Such a row's amount equals the running balance, and it has none of the marks of a transaction."""

    def __init__(self, column_map: ColumnMap, options: Options, columns: Sequence[str]) -> None:
        self._column_map, self._first_row, self.columns = column_map, options.first_row, columns
        self._lines: list[int] = []
        self._first = self._last = pl.DataFrame()  # The first two and the last two rows with an amount.

    def add(self, batch: RawBatch) -> None:
        by_field = self._column_map.by_field

        def filled(*fields: str) -> pl.Expr:
            cells = (
                present(batch.text[column]).is_not_null() for column in self._column_map.columns_of(*fields)
            )
            return pl.any_horizontal(False, *cells)

        amount, balance = (
            amounts.approximate(by_field[name].text(batch.text)) for name in ("amount", "balance")
        )
        # Few rows pass this test, and only their words are searched.
        places = (amount.abs() == balance.abs()).arg_true()

        def says(pattern: str) -> pl.Series:
            found = batch.text[places].select(pl.any_horizontal(pl.all().str.contains(pattern))).to_series()
            return pl.int_range(len(amount), eager=True).is_in(places.filter(found).cast(pl.Int64).implode())

        rows = pl.select(
            line=pl.Series(batch.lines, dtype=pl.Int64),
            amount=amount.abs(),
            balance=balance.abs(),
            account=by_field["account"].text(batch.text) if "account" in by_field else pl.lit(""),
            identified=filled("id", "card"),
            classified=filled("type", "status"),
            named_balance=says(_BALANCE_WORD),
            named_movement=says(_MOVEMENT_WORD),
        ).drop_nulls("amount")
        rows = pl.concat([self._last, rows]) if len(self._last) else rows
        balance_of, account_of = pl.col("balance"), pl.col("account")
        # A balance that is carried over, or that closes the statement, is the same as in the row before.
        unmoved = (balance_of == balance_of.shift()) & account_of.eq_missing(account_of.shift())
        certain = _suspect() & (pl.col("named_balance") | (unmoved & ~pl.col("classified")))
        self._lines += rows.filter(certain)["line"].to_list()
        self._first, self._last = self._first if len(self._first) == 2 else rows.head(2), rows.tail(2)

    def settle(self, scan: ScanResult) -> None:
        lines = set(self._lines)
        # The oldest row is at the top or at the bottom.
        for end in (self._first, self._last.reverse()):
            if len(end) < 2 or not end.select(_suspect() & ~pl.col("classified")).item(0, 0):
                continue
            row, neighbour = end.rows(named=True)
            if row["line"] in lines or self._first_row == "transaction":
                continue
            if self._first_row == "balance" or _is_surely_balance(row, neighbour):
                lines.add(row["line"])
            else:
                question = (
                    f"The amount on line {row['line']} equals the running balance. "
                    "Is that row the opening balance, or the first transaction?"
                )
                scan.doubts.append(
                    Doubt(question, [give("first-row", "balance"), give("first-row", "transaction")])
                )
        scan.balance_lines = sorted(lines)


def _suspect() -> pl.Expr:
    equal = (pl.col("amount") == pl.col("balance")) & (pl.col("amount") != 0)
    return equal.fill_null(False) & ~pl.col("identified") & ~pl.col("named_movement")


def _is_surely_balance(row: dict[str, Any], neighbour: dict[str, Any]) -> bool:
    """The row beside it has an id or a type where it has none, or already has the same balance."""
    return bool(neighbour["identified"] or neighbour["classified"] or neighbour["balance"] == row["balance"])
