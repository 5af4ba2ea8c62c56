"""How lists of transactions are ordered, and a place in such a list."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple


class Direction(StrEnum):
    ASC = "ASC"
    DESC = "DESC"


class TransactionOrder(StrEnum):
    OCCURRED_AT = "OCCURRED_AT"
    AMOUNT = "AMOUNT"
    RISK_SCORE = "RISK_SCORE"

    @property
    def column(self) -> str:
        return self.lower()

    @property
    def columns(self) -> set[str]:
        """Those that a transaction's `Position` is read from."""
        by_amount = self is TransactionOrder.AMOUNT
        return {"seq", self.column, *(("billing_amount", "unconverted", "currency") if by_amount else ())}


class Position(NamedTuple):
    """A transaction's value of the ordering column. Arrival breaks ties, so a position is unique."""

    value: datetime | Decimal | float | None
    seq: int
    # Its currency, if it has no billing amount. By amount, those follow the rest, a currency at a time.
    unconverted_in: str = ""
