"""`swipewatch demo`."""

import asyncio
import threading
from datetime import timedelta
from typing import Annotated
from urllib.parse import quote

from cyclopts import Parameter
from cyclopts.types import Port
from cyclopts.validators import Number

from swipewatch.cli.demo.history import prepare
from swipewatch.cli.demo.ring import FIRST_ACCOUNT, plant_ring
from swipewatch.cli.demo.team import prepare_team
from swipewatch.cli.demo.traffic import send_traffic
from swipewatch.cli.store import read_settings, ready_settings
from swipewatch.embedded.provide import data_folder
from swipewatch.server import run

Days = Annotated[int, Parameter(validator=Number(gte=1, lte=3650))]


def demo(*, host: str = "127.0.0.1", port: Port = 8000, days: Days = 90) -> None:
    """Serve simulated traffic, and print a signed-in link. Its data is kept apart from yours.

    Args:
        host: The address to listen on.
        port: The port to listen on.
        days: How much history to simulate.
    """
    given = read_settings()
    stop = threading.Event()
    with ready_settings(given.model_copy(update={"data_dir": data_folder(given) / "demo"})) as settings:
        since = asyncio.run(prepare(settings, timedelta(days)))
        asyncio.run(plant_ring(settings))
        keys = asyncio.run(prepare_team(settings))
        local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"

        def begin() -> None:
            threading.Thread(target=send_traffic, args=(url, keys.gateway, since, stop), daemon=True).start()
            fragment = f"#key={quote(settings.admin_key, safe='')}"
            print(
                f"\nSwipewatch is running on simulated traffic. Ctrl-C stops it.\n\n"
                f"  Console   {url}/?last=1h{fragment}\n"
                f"  A ring    {url}/account?id={FIRST_ACCOUNT}&hops=3{fragment}\n"
                f"  GraphiQL  {url}/graphql{fragment}\n\n"
                f"To work on cases as a second person, open this in another browser or a private window:\n\n"
                f"  Reviewer  {url}/cases#key={keys.reviewer}\n\n"
                f"Other commands reach this data with SWIPEWATCH_DATA_DIR={settings.data_dir}\n",
                flush=True,
            )

        try:
            run.serve(settings, host=host, port=port, on_ready=begin)
        finally:
            stop.set()
