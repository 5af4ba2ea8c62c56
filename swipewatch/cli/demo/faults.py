"""Three faults in the last days of the demo's history, and the starter monitors that find them."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time, timedelta

from msgspec.structs import replace

from swipewatch.cli.demo.traffic import HISTORY
from swipewatch.db.connection.database import Database
from swipewatch.db.tables.monitors import all_monitors
from swipewatch.db.write import monitoring
from swipewatch.domain.time import Span
from swipewatch.domain.transaction import Status, TransactionInput
from swipewatch.monitors.saving import stage
from swipewatch.monitors.starters import STARTER_MONITORS

_WATCHED = timedelta(days=5)
_RETRIES, _GUESSES = 3, 200
# The history is sparse, so its largest merchant is missed only after some hours. The live traffic is far
# busier, so a few dozen declined cards of one BIN are no attack there. And fraud is so common that about 25
# merchants pass the starter's 1% of chargebacks, where two or three pass 5%.
_FITTED: dict[str, dict[str, object]] = {
    "merchant-silence": {"over": timedelta(hours=3)},
    "bin-attack": {"min_count": 80},
    "merchant-chargebacks": {"range": {"gt": 0.05}},
}


class Faults:
    """The largest merchant stops, the largest issuer makes its holders retry, and its BIN is guessed at."""

    def __init__(self, now: datetime) -> None:
        today = datetime.combine(now.astimezone(UTC).date(), time(), UTC)

        def hours(days_ago: int, start: float, end: float) -> Span:
            return Span(*(today + timedelta(days=-days_ago, hours=hour) for hour in (start, end)))

        self.silence, self.outage, self.attack = hours(1, 14, 22), hours(3, 17, 20), hours(4, 18, 18.25)
        (sample,) = HISTORY.frames(hours(7, 0, 24))
        self.merchant = str(sample["merchant"].mode().min())
        self.bin = str(sample["card"].str.head(6).mode().min())
        self.target = HISTORY.breached_merchant(today.date())

    def planted(self, day: list[TransactionInput]) -> list[TransactionInput]:
        """A day's transactions, in order of time, with the faults that fall among them."""
        if not day:
            return day
        span = Span(day[0].occurred_at, day[-1].occurred_at)
        kept = [sent for sent in day if sent.merchant != self.merchant or not _during(self.silence, sent)]
        guesses = [sent for sent in self._guesses() if _during(span, sent)]
        return sorted([*kept, *self._retries(kept), *guesses], key=lambda sent: sent.occurred_at)

    def _retries(self, day: Iterable[TransactionInput]) -> Iterator[TransactionInput]:
        for sent in day:
            if _during(self.outage, sent) and str(sent.card).startswith(self.bin) and not sent.label:
                for n in range(1, _RETRIES + 1):
                    earlier = sent.occurred_at - timedelta(seconds=20 * n)
                    yield replace(sent, id=f"{sent.id}-try{n}", occurred_at=earlier, status=Status.DECLINED)

    def _guesses(self) -> Iterator[TransactionInput]:
        start, end = self.attack
        for n in range(_GUESSES):
            name = f"guess-{start:%y%m%d}-{n:03}"
            yield TransactionInput(
                id=name,
                occurred_at=start + (end - start) * n / _GUESSES,
                amount="1",
                card=name,
                bin=self.bin,
                merchant=self.target,
                type="online",
                status=Status.DECLINED,
            )


def _during(span: Span, sent: TransactionInput) -> bool:
    return bool(span.start <= sent.occurred_at < span.end)


async def has_monitors(db: Database) -> bool:
    """Those that a visitor has deleted count, so that they don't come back."""
    async with db.connection() as connection:
        return bool(await all_monitors(connection))


async def install_monitors(db: Database, author: str, now: datetime) -> None:
    """As if they had been saved before the faults. The server then makes up their checks."""
    fitted = {each.name: replace(each.definition, **_FITTED.get(each.name, {})) for each in STARTER_MONITORS}
    async with monitoring.monitoring(db) as connection:
        await stage(connection, fitted, author, db.settings.limits, now - _WATCHED)
