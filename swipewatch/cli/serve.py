"""`swipewatch serve`."""

import sys
from typing import Annotated

from cyclopts import Parameter
from cyclopts.types import Port
from cyclopts.validators import Number

from swipewatch.cli.store import read_settings, ready_settings
from swipewatch.server import run
from swipewatch.server.logs import configure_logs


def serve(
    *,
    host: str = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Parameter(validator=Number(gte=1))] = 1,
) -> None:
    """Migrate the database and serve the API. SIGTERM or Ctrl-C drains requests and stops what it started.

    Args:
        host: The address to listen on.
        port: The port to listen on.
        workers: How many processes serve requests.
    """
    given = read_settings()
    configure_logs(given)
    with ready_settings(given) as settings:
        if not given.admin_key:
            print(f"The admin key is in {settings.data_dir}/admin.key", file=sys.stderr)
        run.serve(settings, host=host, port=port, workers=workers)
