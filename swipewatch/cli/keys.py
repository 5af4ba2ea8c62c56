"""`swipewatch keys`."""

import sys

from cyclopts import App
from rich.console import Console
from rich.table import Table

from swipewatch.access.keys import create_key, revoke_key
from swipewatch.cli.store import CALLER, ready_runtime
from swipewatch.db.tables.keys import list_keys
from swipewatch.domain.caller import Role

app = App(name="keys", help="Create, list and revoke API keys.")


@app.command
async def create(name: str, /, *, role: Role) -> None:
    """Create a key, and print its secret. The secret is not stored, so it can't be shown again.

    Args:
        name: Who or what will use it. The audit log shows this name.
        role: What it may do.
    """
    async with ready_runtime() as runtime:
        _, secret = await create_key(runtime.db, CALLER.name, name, role)
    print(secret)


@app.command(name="list")
async def list_(*, revoked: bool = False) -> None:
    """List the keys. The admin key, which is a setting, is not among them.

    Args:
        revoked: Include those that are revoked.
    """
    async with ready_runtime() as runtime:
        keys = await list_keys(runtime.db, revoked=revoked)
    table = Table("name", "role", "created (UTC)", "by", "revoked (UTC)", box=None, pad_edge=False)
    for key in keys:
        ended = f"{key.revoked_at:%F %R}" if key.revoked_at else ""
        table.add_row(key.name, key.role, f"{key.created_at:%F %R}", key.created_by, ended)
    Console(markup=False, emoji=False, highlight=False).print(table)


@app.command
async def revoke(name: str, /) -> None:
    """Revoke a key, with its tokens and its open subscriptions, on every server."""
    async with ready_runtime() as runtime:
        key = await revoke_key(runtime.db, CALLER.name, name)
    print(f'Revoked "{key.name}".', file=sys.stderr)
