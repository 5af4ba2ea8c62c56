"""PostGraphile, on its own copy of the store's rows in the same database."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtest.report import progress
from loadtest.servers import Server, free_port, started
from loadtest.stores import Store
from swipewatch.embedded.programs import NODE, programs

_SOURCE = Path(__file__).with_name("postgraphile")

# A plain table, on TimescaleDB too, with only the indexes that a sender and a dashboard can't do without:
# every other index of ours would slow its inserts. It breaks ties by the primary key, so the merchant's
# index ends with that, and no page needs a sort.
_COPY = """
    CREATE SCHEMA peer;
    CREATE TABLE peer.transactions AS
        SELECT occurred_at, latitude, longitude, id, amount, currency, card, account, merchant, category,
            type, location, status::text, label::text, tags, notes, items, attributes, risk_score,
            billing_amount, country, device, ip, email
        FROM transactions ORDER BY occurred_at, seq;
    ALTER TABLE peer.transactions ADD PRIMARY KEY (id), ALTER currency SET DEFAULT 'USD';
    CREATE INDEX ON peer.transactions (merchant, occurred_at, id);
    CREATE INDEX ON peer.transactions (card, occurred_at);
    CREATE INDEX ON peer.transactions (occurred_at);
"""


def _match_rows(store: Store) -> None:
    """Leaves its table with the store's history, and nothing that an earlier run inserted."""
    if not store.sql("SELECT 1 FROM pg_namespace WHERE nspname = 'peer'"):
        with progress("Copying the rows for PostGraphile (once)"):
            store.sql(_COPY)
            store.sql("VACUUM ANALYZE peer.transactions")
    elif store.sql("SELECT 1 FROM peer.transactions WHERE occurred_at >= %s LIMIT 1", store.year.end):
        with progress("Taking back what PostGraphile inserted"):
            store.sql("DELETE FROM peer.transactions WHERE occurred_at >= %s", store.year.end)
            store.sql("VACUUM (INDEX_CLEANUP ON) peer.transactions")


@contextmanager
def serve_peer(store: Store, folder: Path, workers: int, pool: int) -> Iterator[Server]:
    """`folder` keeps its npm packages."""
    _match_rows(store)
    node, home, port = programs(NODE), folder / "postgraphile", free_port()
    environment = os.environ | {
        "PATH": f"{node}{os.pathsep}{os.environ['PATH']}",
        "NODE_ENV": "production",
        "GRAPHILE_ENV": "production",
        "PEER_DATABASE_URL": store.settings.database_url,
        "PEER_PORT": str(port),
        "PEER_WORKERS": str(workers),
        "PEER_POOL": str(pool),
    }
    shutil.copytree(_SOURCE, home, dirs_exist_ok=True)
    with progress("Installing PostGraphile"):
        install = [str(node / "npm"), "install", "--silent", "--no-audit", "--no-fund", "--prefer-offline"]
        subprocess.run(install, cwd=home, env=environment, check=True)
    with started([str(node / "node"), str(home / "server.js")], environment, port, key="none") as server:
        yield server
