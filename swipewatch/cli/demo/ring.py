"""The demo's ring: accounts opened by one gang, of which no two look alike until their links are followed."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from swipewatch.cli.demo.traffic import HISTORY
from swipewatch.db.lookups import find_transactions
from swipewatch.db.write.lock import writing
from swipewatch.domain.enrichment import Account
from swipewatch.domain.transaction import Label, Status, TransactionInput
from swipewatch.ingest.enrichment import save
from swipewatch.resolvers.runtime import open_runtime
from swipewatch.settings import Settings
from swipewatch.simulator.world import World

_FIRST_NUMBER = 900_001
FIRST_ACCOUNT = f"acct-{_FIRST_NUMBER}"

_CARRIER = "198.51.100.1"  # One of the addresses that the simulator's honest buyers share.
# For each account: its device, its address, its email, and whether a chargeback has exposed it already.
_GANG = [
    ("d-burner-1", _CARRIER, "parcels.north@example.org", False),
    ("d-burner-1", _CARRIER, "giftdesk@example.org", True),
    ("d-burner-1", "192.0.2.44", "late.orders@example.org", False),
    ("d-burner-2", _CARRIER, "Parcels.North@Example.org", False),
    ("d-burner-2", _CARRIER, "unit12@example.org", True),
    ("d-tablet-7", "192.0.2.44", "resale@example.org", False),
    ("d-laptop-3", _CARRIER, "GiftDesk@example.org", False),
    ("d-laptop-3", _CARRIER, "homeoffice@example.org", True),
]
_TRIED_AMOUNTS = ("1.00", "1.50", "2.00", "480.00")  # The rule `card-testing` stops the last two.


async def plant_ring(settings: Settings) -> None:
    """Does nothing if an earlier start has planted it."""
    strangers = World(HISTORY.seed + 1, cards=100, merchants=50)
    names = strangers.accounts["name"].head(len(_GANG))
    accounts = [Account(id=f"acct-{_FIRST_NUMBER + place}", name=name) for place, name in enumerate(names)]
    sent = sorted(_payments(accounts, strangers, datetime.now(UTC)), key=lambda each: each.occurred_at)
    async with open_runtime(settings) as runtime:
        async with writing(runtime.db) as write:
            if await find_transactions(write.connection, [sent[0].id]):
                return
            await save(write, Account, accounts)
        await runtime.writer.record([runtime.validator(each) for each in sent])


def _payments(accounts: list[Account], strangers: World, now: datetime) -> Iterator[TransactionInput]:
    world = HISTORY.world
    shops = world.merchants.gather(world.online_merchants("electronics", "gifts"))
    for place, (account, (device, ip, email, exposed)) in enumerate(zip(accounts, _GANG, strict=True)):
        start = now - (timedelta(hours=20 + place) if exposed else timedelta(minutes=50 - 5 * place))
        for step, amount in enumerate(_TRIED_AMOUNTS):
            yield TransactionInput(
                id=f"ring-{place}-{step}",
                occurred_at=start + timedelta(seconds=40 * step),
                amount=amount,
                card=strangers.numbers[place],
                account=account.id,
                merchant=shops[(place + step) % len(shops)],
                type="online",
                device=device,
                ip=ip,
                email=email,
                status=Status.APPROVED,
                label=Label.FRAUD if exposed else None,
            )
