"""`swipewatch set-currency`"""

from swipewatch.cli.store import CALLER, ready_runtime
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.currencies import read_currency
from swipewatch.domain.problems import about
from swipewatch.ingest import conversion


async def set_currency(currency: str, /) -> None:
    """Change the store's currency, in which billing amounts are kept. It must have no rates yet.

    Args:
        currency: An ISO 4217 code.
    """
    async with ready_runtime() as runtime:
        with about("the currency"):
            code = read_currency(currency, runtime.settings.currency)
        await conversion.set_currency(runtime.db, code, CALLER.name)
        await refresh_all(runtime.db)
    print(f"The store's currency is {code}.")
