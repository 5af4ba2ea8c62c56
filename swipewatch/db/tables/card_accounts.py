"""Whose each card is, for a processor whose requests name only the card."""

from swipewatch.db.connection.database import Database


async def account_of(db: Database, card: str) -> str | None:
    async with db.connection(db.quick) as connection:
        account: str | None = await connection.fetchval(
            "SELECT account FROM card_accounts WHERE card = $1", card
        )
    return account


async def remember(db: Database, card: str, account: str) -> None:
    async with db.connection(db.quick) as connection:
        await connection.execute(
            "INSERT INTO card_accounts VALUES ($1, $2) ON CONFLICT DO NOTHING", card, account
        )
