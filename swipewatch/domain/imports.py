"""The record of an import, and the rows that were turned away."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct

from swipewatch.domain.problems import Problem

# What an export of rejected rows adds to their own columns, and an import of it leaves out.
REJECTION_COLUMNS = ("rejected_source", "rejected_line", "rejected_reason", "rejected_text")
# The extra columns in an export of transactions, keyed by the field that they follow.
EXPORTED_AFTER = {
    "card": ("cardDisplay",),
    "account": ("accountName",),
    "category": ("categoryName",),
    "riskScore": ("score", "outcome", "rules"),
}
EXPORT_COLUMNS = frozenset(name for names in EXPORTED_AFTER.values() for name in names)
# These end an export's row. They follow from the store and from adjustments, so an import leaves them out.
EXPORTED_LAST = ("billingCurrency", "netAmount", "chargebackTotal")
# Those of an export of adjustments.
ADJUSTMENT_COLUMNS = ("id", "transactionId", "kind", "occurredAt", "amount", "reason", "status", "receivedAt")
DERIVED_ID_PREFIX = "row_"
FIRST_FORMAT = 1  # The `format_version` of an import by release 0.1.0.


def derived_stem(id: str) -> str | None:
    """What the derived ids of equal rows have in common. None for an id that the sender gave."""
    return id.rpartition("_")[0] if id.startswith(DERIVED_ID_PREFIX) else None


class ImportKind(StrEnum):
    TRANSACTIONS = "TRANSACTIONS"
    LABELS = "LABELS"
    ACCOUNTS = "ACCOUNTS"
    CATEGORIES = "CATEGORIES"
    RECURRING = "RECURRING"
    ADJUSTMENTS = "ADJUSTMENTS"
    RATES = "RATES"


class ImportState(StrEnum):
    UNFINISHED = "UNFINISHED"
    FINISHED = "FINISHED"
    UNDOING = "UNDOING"
    UNDONE = "UNDONE"


class MappedField(Struct, frozen=True):
    field: str
    columns: list[str]
    completeness: float = 0  # The share of the accepted rows that have a value.


class Counts(Struct):
    recorded: int = 0
    duplicates: int = 0
    rejected: int = 0
    skipped: int = 0


class Import(Struct, frozen=True):
    id: int
    kind: ImportKind
    state: ImportState
    source: str
    format: str
    started_at: datetime
    finished_at: datetime | None
    undone_at: datetime | None
    mapping: list[MappedField]
    dropped_columns: list[str]
    recorded: int
    duplicates: int
    rejected: int
    skipped: int  # Totals and repeated headers.
    earliest: datetime | None  # When the first and the last of its transactions occurred.
    latest: datetime | None
    format_version: int


class RejectedRow(Struct, frozen=True):
    source: str  # A file's name, or the way in to the API.
    line: int
    errors: tuple[Problem, ...]
    # By column, with card numbers masked. None if the row has no clear columns.
    content: dict[str, Any] | None
    text: str | None = None  # If there are no columns, what could be kept of the raw line.
    # These two let an erasure find the row. Only the keyed hashes of its `mentions` are stored.
    account: str | None = None
    mentions: frozenset[str] = frozenset()  # See `domain.mentions`.
    import_id: int | None = None
    id: int = 0
    rejected_at: datetime | None = None


class RejectionReason(Struct, frozen=True):
    field: str | None
    code: str
    count: int
    example: str
