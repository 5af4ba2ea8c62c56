"""Gives transactions their billing amounts: as they arrive, or later, when a rate is saved."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from operator import attrgetter

from swipewatch.db.admin.currency import change_currency
from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import transactions_at
from swipewatch.db.tables import adjustments, rates
from swipewatch.db.tables.audit import audit
from swipewatch.db.write import revisions
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import Write, writing
from swipewatch.domain.adjustments import AMOUNT_COLUMNS, set_amounts
from swipewatch.domain.amounts import capped
from swipewatch.domain.money import EXACT, LIMIT
from swipewatch.domain.rates import BILLED
from swipewatch.domain.time import EARLIEST
from swipewatch.domain.transaction import Transaction

_conversion = attrgetter("billing_amount", "billing_rate", "unconverted")


async def convert(write: Write, transactions: Sequence[Transaction]) -> None:
    """Sets the billing amount of each one that has none, or marks it as unconverted."""
    foreign = []
    for t in transactions:
        if t.amount and not t.billing_amount:
            # Senders write zero for an amount that they don't know, and zero would pass every rule's limit.
            t.billing_amount = None
        if t.currency != write.currency:
            # An amount of zero says nothing of the rate, which its adjustments will need.
            if t.billing_amount is None or not t.amount:
                foreign.append(t)
            elif BILLED not in write.topics:
                write.changed(BILLED)
        elif t.billing_amount == t.amount:
            t.billing_amount = None
    for t, rate in zip(
        foreign, await rates.in_force(write.connection, foreign) if foreign else (), strict=True
    ):
        if rate is not None and abs(amount := EXACT.multiply(t.amount, rate)) < LIMIT:
            t.billing_amount, t.billing_rate = capped(amount), rate
        elif t.billing_amount is None:
            t.unconverted = True


async def convert_again(write: Write, transactions: Sequence[Transaction], *, logged: bool = True) -> int:
    """Converts stored transactions at the rates that are saved now. Returns how many changed.

    With `logged`, backtests go on seeing the billing amounts that earlier decisions saw.
    """
    if not transactions:
        return 0
    before = [_conversion(t) for t in transactions]
    for t in transactions:
        t.billing_amount = t.billing_rate = t.unconverted = None
    await convert(write, transactions)
    previous = [(t, old[0]) for t, old in zip(transactions, before, strict=True) if _conversion(t) != old]
    changed = [t for t, _ in previous]
    applied = await adjustments.of_transactions(write.connection, changed)
    for t in changed:
        set_amounts(t, applied[t.seq])
    if logged:
        await revisions.log_fields(write, "billing_amount", previous)
    await revisions.update(write, changed, revisions.BILLING_COLUMNS)
    return len(changed)


async def fill_billing_amounts(db: Database) -> int:
    """Converts the transactions that lacked a rate and have one now. Returns how many."""

    async def fill(write: Write, transactions: list[Transaction]) -> int:
        return await convert_again(write, [t for t in transactions if t.unconverted])

    count = 0
    for currency, start in (await rates.first_starts(db)).items():
        count += await _in_turns(db, rates.WITHOUT_A_RATE, currency, fill, start)
    return count


async def replace_withdrawn_rates(db: Database, import_id: int) -> int:
    """Converts again the transactions that got a rate of an import that was undone. Returns how many."""
    count = await _in_turns(db, rates.AT_A_WITHDRAWN_RATE, import_id, convert_again)
    await rates.forget_withdrawal(db, import_id)
    return count


async def set_currency(db: Database, currency: str, author: str) -> int:
    """Changes the store's currency, and returns how many transactions that changed. It can be run again."""

    async def mark(write: Write, transactions: list[Transaction]) -> int:
        write.changed(HISTORY)
        return await convert_again(write, transactions, logged=False)

    await change_currency(db, currency)
    count = await _in_turns(db, rates.MARKED_WRONGLY, currency, mark)
    async with writing(db) as write:
        await audit(write, author, "setCurrency", currency, {"transactions": count})
    return count


async def _in_turns(
    db: Database,
    condition: str,
    value: object,
    change: Callable[[Write, list[Transaction]], Awaitable[int]],
    start: datetime = EARLIEST,
) -> int:
    """Changes the matching transactions a few at a time, so that decisions go on between the writes."""
    count, after, turn = 0, (start, 0), db.settings.limits.converted_rows
    while places := await rates.next_transactions(db, condition, value, after, turn):
        async with writing(db) as write:
            kept = [place for place in places if place[0] >= write.kept_from]
            count += await change(write, await transactions_at(write.connection, kept, AMOUNT_COLUMNS))
        after = places[-1]
    return count
