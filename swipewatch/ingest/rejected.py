"""What is kept of a row that was turned away: enough to repair it, and no card number or CVV."""

import logging
import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from swipewatch.db.connection.database import Database
from swipewatch.db.tables.rejected import insert_rejected, trim_rejected
from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.card_numbers import find_own
from swipewatch.domain.cards import card_number
from swipewatch.domain.imports import RejectedRow
from swipewatch.domain.masking import mask_digits, mask_numbers
from swipewatch.domain.mentions import mentions_in
from swipewatch.domain.problems import Problem, Unavailable
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import UNSTORABLE, normalise
from swipewatch.domain.transaction import Receipt, TransactionInput
from swipewatch.ingest.files.columns.fields import CARD
from swipewatch.ingest.sensitive import secrets_in, without_secrets, without_spelt_secrets
from swipewatch.ingest.texts import MASKED, MAX_ATTRIBUTES_BYTES, MAX_ATTRIBUTES_DEPTH, MAX_NAME

log = logging.getLogger(__name__)

KEY_FIELDS = ("id", "card", "account", "merchant")

_TRIM_EVERY_ROWS = 1_000


async def keep_rejected(
    db: Database,
    source: str,
    sent: Sequence[object],
    receipts: Sequence[Receipt],
    numbers: Sequence[int] = (),
) -> None:
    """Keeps the rejected rows of an API call. The sender gets its receipts whether or not this works.

    `sent` holds what each receipt answers: a TransactionInput, an AdjustmentInput, or the bytes of a line.
    """
    rows = [
        from_api(source, line, row, receipt.errors)
        for line, row, receipt in zip(numbers or range(1, len(sent) + 1), sent, receipts, strict=True)
        if receipt.errors
    ]
    if rows:
        try:
            await keep_rows(db, rows)
        except Unavailable as error:
            log.warning("%d rejected rows were not kept: %s", len(rows), error)


async def keep_rows(db: Database, rows: Sequence[RejectedRow]) -> None:
    async with db.connection() as connection:
        await insert_rejected(connection, Secret(db.settings.secret_key), rows)
        # By chance, so that no process needs to keep count.
        if random.random() * _TRIM_EVERY_ROWS < len(rows):
            await trim_rejected(connection, db.settings.limits.rejected_api_rows)


def with_cells(
    source: str,
    line: int,
    errors: Sequence[Problem],
    cells: Mapping[str, Any],
    *,
    card_columns: Collection[str] = (),
    key_columns: Collection[str] = KEY_FIELDS,
    account: object = None,
) -> RejectedRow:
    """A row whose columns are clear, so that its own card can be found and masked wherever it occurs."""
    cells = _bounded(dict(cells), MAX_ATTRIBUTES_DEPTH)
    mentions = frozenset(mentions_in(cells))
    cells = without_secrets(cells)
    cards = {
        name: str(cell) for name, cell in cells.items() if name in card_columns or CARD.rank(name) is not None
    }
    own = next(filter(None, (card_number(card.removesuffix(".0")) for card in cards.values())), None)
    content = _masked(cells, own)
    content |= {name: mask_digits(_masked(card, own)) for name, card in cards.items()}
    for name in {*key_columns, *card_columns} & content.keys():
        if str(content[name]).count("*") > str(cells[name]).count("*"):
            content[name] = f"{content[name]} {MASKED}"
    known = normalise(_storable(str(account)))[:MAX_NAME] if isinstance(account, str | int) else None
    known = mask_numbers(known, own) if known and own and any(find_own(known, own)) else known
    row = RejectedRow(source, line, _safe(errors), content, account=known, mentions=mentions)
    return mentioning(row, cards.values())


def with_text(source: str, line: int, errors: Sequence[Problem], text: str | None) -> RejectedRow:
    """A row with no clear columns. Any long number in it may be its card, and any short one its CVV."""
    if text is None or secrets_in(masked := mask_digits(whole := _storable(text))):
        return RejectedRow(source, line, _safe(errors), None)
    return RejectedRow(source, line, _safe(errors), None, masked, mentions=frozenset(mentions_in(whole)))


def mentioning(row: RejectedRow, ids: Iterable[str | None]) -> RejectedRow:
    """The row, to be found by these too when a person is erased. Each may be a card or an account."""
    names = {normalise(_storable(id)) for id in ids if id}
    names |= {name.removesuffix(".0") for name in names}
    return replace(row, mentions=row.mentions | {card_number(name) or name for name in names})


def from_api(source: str, line: int, sent: object, errors: Sequence[Problem]) -> RejectedRow:
    if isinstance(sent, TransactionInput | AdjustmentInput):
        cells = msgspec.to_builtins(sent)
    elif isinstance(sent, bytes):
        try:
            cells = msgspec.json.decode(sent, type=dict)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return with_text(source, line, errors, sent[: 2 * MAX_ATTRIBUTES_BYTES].decode(errors="replace"))
    else:
        return with_text(source, line, errors, None)
    return with_cells(source, line, errors, cells, account=cells.get("account"))


def _bounded(value: Any, depth: int) -> Any:
    """JSON that PostgreSQL can hold, without nulls, and no deeper or longer than an accepted row could be."""
    if isinstance(value, dict | list) and not depth:
        return None
    if isinstance(value, dict):
        return {_storable(key): _bounded(item, depth - 1) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_bounded(item, depth - 1) for item in value]
    return _storable(value) if isinstance(value, str) else value


def _masked(value: Any, own: str | None) -> Any:
    if isinstance(value, dict):
        return {_masked(key, own): _masked(item, own) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, own) for item in value]
    masked = mask_numbers(without_spelt_secrets(str(value)), own)
    return value if masked == str(value) else masked


def _safe(errors: Sequence[Problem]) -> tuple[Problem, ...]:
    return tuple(
        Problem(error.code, _storable(error.message), error.field and _storable(error.field))
        for error in errors
    )


def _storable(text: str) -> str:
    if len(text) > MAX_ATTRIBUTES_BYTES:  # Part of a number that is cut in two would not be masked.
        text = text[:MAX_ATTRIBUTES_BYTES].rstrip("0123456789 -")
    return UNSTORABLE.sub("\ufffd", text)
