"""Decisions for a merchant with a million rows in its window, beside a small merchant's.

    python -m loadtest.hot_key

Times are those of the writer, from validated rows to the commit, with no HTTP.
"""

import asyncio
import statistics
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import cyclopts
import psutil

from loadtest.report import print_table, progress
from loadtest.scratch import scratch_store
from loadtest.servers import WrongAnswer
from swipewatch.detect.rulebook import save_rule
from swipewatch.domain.transaction import Label, Outcome, Receipt, TransactionInput
from swipewatch.ingest.writer import Checked
from swipewatch.resolvers.runtime import Runtime, open_runtime
from swipewatch.settings import Settings

COUNT = 'count(by=merchant, over="30d")'
WINDOWS = [
    COUNT,
    'mean(amount, by=merchant, over="30d")',
    'max(amount, by=merchant, over="30d")',
    'distinct(card, by=merchant, over="30d")',
    'fraud_rate(by=merchant, over="30d")',
    'sum(amount, by=card, over="24h")',
]
MOST_SLOWDOWN = 3

_CARDS = 100_000
_ROWS_A_COMMIT = 20_000
# For each size of batch, how many are timed.
_BATCHES = {1: 100, 30: 10, 1000: 3}


class _Sender:
    def __init__(self, runtime: Runtime, seed: int) -> None:
        self._runtime, self._random, self._ids = runtime, Random(seed), count()

    def row(self, merchant: str, age: timedelta = timedelta(), card: str | None = None) -> Checked:
        at, random = datetime.now(UTC) - age, self._random
        label = Label.FRAUD if age and random.random() < 0.005 else None
        card = card or f"card {random.randrange(_CARDS)}"
        amount = f"{random.lognormvariate(3, 1):.2f}"
        sent = TransactionInput(
            next(self._ids), at, amount, card=card, merchant=merchant, label=label, labelled_at=at
        )
        return self._runtime.validator(sent)

    async def timed(self, rows: list[Checked]) -> tuple[float, list[Receipt]]:
        """In milliseconds."""
        began = time.perf_counter()
        receipts = await self._runtime.writer.record(rows)
        return (time.perf_counter() - began) * 1000, receipts


async def _measure(settings: Settings, rows: int, seed: int) -> bool:
    async with open_runtime(settings) as runtime:
        sender = _Sender(runtime, seed)
        with progress(f"Storing {rows:,} rows of one merchant"):
            for start in range(0, rows, _ROWS_A_COMMIT):
                places = range(start, min(rows, start + _ROWS_A_COMMIT))
                ages = (timedelta(days=29.9) * (1 - place / rows) for place in places)
                await runtime.writer.load([sender.row("large", age) for age in ages])
            await runtime.db.fetch("VACUUM ANALYZE")
        condition = " and ".join(f"{window} >= 0" for window in WINDOWS)
        await save_rule(runtime.db, runtime.secret, "loadtest", "all", condition, Outcome.REVIEW, {})

        first, (receipt,) = await sender.timed([sender.row("large")])
        assert receipt.stored and receipt.stored.explanation  # noqa: PT018
        if (seen := receipt.stored.explanation["hits"][0]["values"][COUNT]) != rows + 1:
            raise WrongAnswer(f"the window holds {seen} rows, not {rows + 1}")
        lines = []
        for size, batches in _BATCHES.items():
            times: dict[bool, list[float]] = {True: [], False: []}
            for batch in range(2 * batches):
                merchant = "large" if batch % 2 else f"small {size} {batch}"
                times[merchant == "large"].append(
                    (await sender.timed([sender.row(merchant) for _ in range(size)]))[0]
                )
            large, small = statistics.median(times[True]), statistics.median(times[False])
            lines.append((size, large, small, large / small))
        burst, _ = await sender.timed([sender.row("shop", card="one card") for _ in range(10_000)])
        spread, _ = await sender.timed([sender.row("shop") for _ in range(10_000)])

    print_table(["batch", f"{rows:,} rows in the window, ms", "a new merchant, ms", "ratio"], lines)
    print(f"The first decision, which reads the window: {first:,.0f} ms")
    print(f"One card 10,000 times in a batch: {burst:,.0f} ms. 10,000 random cards: {spread:,.0f} ms")
    print(f"Memory at the end: {psutil.Process().memory_info().rss / 2**20:.0f} MB")
    return all(ratio <= MOST_SLOWDOWN for *_, ratio in lines)


def main(*, rows: int = 1_000_000, database_url: str = "", seed: int = 1) -> int:
    """Exits with 1 if the large merchant's median is over three times the small one's.

    Args:
        rows: In the large merchant's window.
        database_url: A server, such as TimescaleDB, to make a database on. Default: the embedded one.
        seed: Of the cards and amounts.
    """
    with scratch_store(database_url) as settings:
        return int(not asyncio.run(_measure(settings, rows, seed)))


if __name__ == "__main__":
    cyclopts.run(main)
