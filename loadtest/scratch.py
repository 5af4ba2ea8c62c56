"""An empty store for one run of a benchmark, which is thrown away after it."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg
from psycopg.sql import SQL, Identifier

from swipewatch.cli.store import ready_settings
from swipewatch.settings import Settings


@contextmanager
def scratch_store(server_url: str = "", within: Path | None = None) -> Iterator[Settings]:
    """On the embedded servers, or in a new database on the server given."""
    with ExitStack() as stack:
        folder, url = Path(stack.enter_context(TemporaryDirectory(dir=within))), ""
        folder.chmod(0o755)  # Under root, PostgreSQL runs as another user.
        if server_url:
            name = f"swipewatch_scratch_{secrets.token_hex(4)}"
            server = stack.enter_context(psycopg.connect(server_url, autocommit=True))
            server.execute(SQL("CREATE DATABASE {}").format(Identifier(name)))
            stack.callback(server.execute, SQL("DROP DATABASE {} WITH (FORCE)").format(Identifier(name)))
            url = urlsplit(server_url)._replace(path=f"/{name}").geturl()
        given = Settings(
            data_dir=folder / "data",
            database_url=url,
            secret_key=secrets.token_urlsafe(32),
            redis_url="",
            admin_key="",
            replica_urls="",
        )
        yield stack.enter_context(ready_settings(given))
