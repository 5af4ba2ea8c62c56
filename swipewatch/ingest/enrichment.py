"""Checks and saves accounts, categories, recurring payments and rates, from a file or from a mutation."""

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from swipewatch.db.tables.enrichment import find_entries, put_entries
from swipewatch.db.write.lock import Write
from swipewatch.domain.currencies import read_currency
from swipewatch.domain.enrichment import CODE_RANGE, Account, Category, E, RecurringPayment
from swipewatch.domain.masking import mask_numbers, stored_name
from swipewatch.domain.money import to_amount
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.rates import Rate, to_rate
from swipewatch.domain.time import LATEST, to_instant
from swipewatch.domain.transaction import ReceiptState
from swipewatch.ingest.texts import (
    read_attributes,
    read_id,
    read_key,
    read_name,
    read_note,
    read_required_name,
)
from swipewatch.ingest.validate import Rejection

T = TypeVar("T")
Values = Mapping[str, Any]  # By field, as in the API.


def checked(values: Values, make: Callable[..., T], **checks: Callable[[Any], Any]) -> T | Rejection:
    """`make` of each value that is set, once its check has read it."""
    read, problems = {}, []
    for field, check in checks.items():
        try:
            if values.get(field) is not None:
                read[field] = check(values[field])
        except Refusal as refusal:
            problems.append(refusal.about(field).problem)
    return Rejection(read.get("id"), tuple(problems)) if problems else make(**read)


def read_account(values: Values) -> Account | Rejection:
    return checked(values, Account, id=read_required_name, name=_title, attributes=read_attributes)


def read_category(values: Values) -> Category | Rejection:
    return checked(values, Category, id=read_required_name, name=_title, description=read_note, codes=_codes)


def read_payment(values: Values, currency: str, salt: bytes) -> RecurringPayment | Rejection:
    """`currency` is for a payment that names none."""
    payment = checked(
        {**values, "currency": (values.get("currency") or "").strip() or currency},
        RecurringPayment,
        id=read_id,
        account=read_required_name,
        category=partial(_name, "category", salt),
        merchant=partial(_name, "merchant", salt),
        amount=to_amount,
        currency=partial(read_currency, default=currency),
        start=to_instant,
        end=lambda end: None if end >= LATEST else to_instant(end),  # 9999-12-31 means "never".
    )
    if isinstance(payment, RecurringPayment) and payment.end and payment.end < payment.start:
        return Rejection(payment.id, (Problem("INVALID", "end is before start", "end"),))
    return payment


def read_rate(values: Values, store_currency: str) -> Rate | Rejection:
    def read_code(text: str) -> str:
        if (code := read_currency(read_required_name(text), store_currency)) == store_currency:
            raise Refusal(f"is {code}, the store's own currency, which needs no rate")
        return code

    def make(currency: str, rate: Decimal, **start: datetime) -> Rate:
        return Rate.of(currency, start["from"], rate)

    named = {**values, "from": values["start"]}
    return checked(named, make, currency=read_code, rate=to_rate, **{"from": to_instant})


async def save(
    write: Write,
    kind: type[E],
    entries: Sequence[E],
    import_id: int | None = None,
    repeats: Container[int] = (),
) -> list[ReceiptState]:
    """One whose place is in `repeats` is REJECTED unless it is a DUPLICATE.

    A DUPLICATE changes only whose the entry is, so that undoing the earlier import doesn't take it away.
    """
    stored = await find_entries(write.connection, kind, [entry.id for entry in entries])
    changed: dict[str, E] = {}
    states = []
    for place, entry in enumerate(entries):
        old = stored.get(entry.id)
        new = replace(old.updated(entry) if old else entry, import_id=import_id)
        if old and replace(old, import_id=import_id) == new:
            states.append(ReceiptState.DUPLICATE)
            if old.import_id not in (None, import_id):
                stored[entry.id] = changed[entry.id] = new
        elif place in repeats:
            states.append(ReceiptState.REJECTED)
        else:
            stored[entry.id] = changed[entry.id] = new
            states.append(ReceiptState.RECORDED)
    await put_entries(write, kind, list(changed.values()), import_id)
    return states


def _name(field: str, salt: bytes, text: str) -> str | None:
    return stored_name(field, read_key(text), salt) or None


def _title(text: str) -> str | None:
    return (name := read_name(text)) and mask_numbers(name)


def _codes(codes: str | Iterable[str]) -> list[str]:
    """Reads "5411, 5412" and "3000-3299; 4511"."""
    text = codes if isinstance(codes, str) else ",".join(codes)
    ranges = {(int(first), int(last or first)) for first, last in CODE_RANGE.findall(text)}
    if (
        re.search(r'[^\s,;|"\[\]]', CODE_RANGE.sub("", text))
        or re.search("[0-9]{5}", text)
        or any(a > b for a, b in ranges)
    ):
        raise Refusal('must be codes of four digits, or ranges of them, as in "5411, 3000-3299"')
    found: list[int] = []
    for first, last in sorted(ranges):
        found += range(max(first, found[-1] + 1 if found else 0), last + 1)
    return [f"{code:04}" for code in found]
