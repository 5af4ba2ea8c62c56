"""An empty store for one run of a benchmark, which is thrown away after it."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from loadtest import databases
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
            databases.create(server_url, name)
            stack.callback(databases.drop, server_url, name)
            url = databases.url_of(server_url, name)
        given = Settings(
            data_dir=folder / "data",
            database_url=url,
            secret_key=secrets.token_urlsafe(32),
            redis_url="",
            admin_key="",
            replica_urls="",
        )
        yield stack.enter_context(ready_settings(given))
