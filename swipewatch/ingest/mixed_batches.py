"""Records a batch in which transactions and adjustments are mixed, as /ingest and Kafka get them."""

from collections.abc import Sequence

from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import find_transactions
from swipewatch.domain.adjustments import Adjustment
from swipewatch.domain.transaction import Receipt, Transaction
from swipewatch.ingest.validate import Draft, Rejection
from swipewatch.ingest.writer import Writer


async def record_mixed_batch(
    db: Database, writer: Writer, rows: Sequence[Draft | Adjustment | Rejection]
) -> list[Receipt]:
    """Returns the receipts in the order of the rows.

    The two kinds share no commit, so transactions go ahead of the adjustments before them. None overtakes an
    adjustment of its own id, card or account, which its decision may depend on.
    """
    ids = list({row.transaction_id for row in rows if isinstance(row, Adjustment)})
    known = {row.transaction.id: row.transaction for row in rows if isinstance(row, Draft)} if ids else {}
    if known:
        columns = frozenset({"id", "card", "account"})
        known |= await db.read_at_one_moment(lambda connection: find_transactions(connection, ids, columns))
    receipts: dict[int, Receipt] = {}
    transactions: dict[int, Draft | Rejection] = {}
    adjustments: dict[int, Adjustment | Rejection] = {}
    adjusted: set[str] = set()

    async def store() -> None:
        if transactions:
            receipts.update(zip(transactions, await writer.record(list(transactions.values())), strict=True))
        receipts.update(zip(adjustments, await writer.adjust(list(adjustments.values())), strict=True))
        for held in (transactions, adjustments, adjusted):
            held.clear()

    for place, row in enumerate(rows):
        if isinstance(row, Adjustment):
            adjustments[place] = row
            adjusted |= _owners(known.get(row.transaction_id) or Transaction(row.transaction_id))
        elif isinstance(row, Rejection):
            (transactions if row.adjustment_id is None else adjustments)[place] = row
        else:
            if adjusted and not adjusted.isdisjoint(_owners(row.transaction)):
                await store()
            transactions[place] = row
    await store()
    return [receipts[place] for place in range(len(rows))]


def _owners(t: Transaction) -> set[str]:
    return {f"{name} {value}" for name in ("id", "card", "account") if (value := getattr(t, name))}
