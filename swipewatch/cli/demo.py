"""`swipewatch demo`: a store of its own, months of simulated history, rules, a model, and live traffic."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from cyclopts.types import Port, PositiveInt
from rich.console import Console
from rich.progress import Progress

from swipewatch.cli.store import read_settings, ready_settings
from swipewatch.cli.traffic import HISTORY, send_traffic
from swipewatch.db.cover import reading
from swipewatch.db.models import find_model
from swipewatch.db.refresh import refresh_all
from swipewatch.db.revisions import Verdict
from swipewatch.db.writing import writing
from swipewatch.detect.model.training import train
from swipewatch.detect.starters import install_starter_rules
from swipewatch.domain.enrichment import Account, Category
from swipewatch.domain.models import Recipe
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import MICROSECOND, Span
from swipewatch.embedded.provide import data_folder
from swipewatch.ingest import enrichment
from swipewatch.ingest.revisions import set_labels
from swipewatch.ingest.writer import Checked
from swipewatch.resolvers.runtime import Runtime, open_runtime
from swipewatch.server import run
from swipewatch.settings import Settings

_MARK = "demo"  # A topic that only the demo's store has.
# The end of the history is decided by the rules, so that the first page already has alerts.
_DECIDED = timedelta(days=2)


def demo(*, host: str = "127.0.0.1", port: Port = 8000, days: PositiveInt = 90) -> None:
    """Serve simulated traffic, and print a signed-in link. Its data is kept apart from yours.

    Parameters
    ----------
    host
        The address to listen on.
    port
        The port to listen on.
    days
        How much history to simulate.
    """
    given = read_settings()
    stop = threading.Event()
    with ready_settings(given.model_copy(update={"data_dir": data_folder(given) / "demo"})) as settings:
        since = asyncio.run(_prepare(settings, timedelta(days)))
        local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"

        def begin() -> None:
            threading.Thread(
                target=send_traffic, args=(url, settings.admin_key, since, stop), daemon=True
            ).start()
            fragment = f"#key={quote(settings.admin_key, safe='')}"
            print(
                f"\nSwipewatch is running on simulated traffic. Ctrl-C stops it.\n\n"
                f"  Console   {url}/{fragment}\n"
                f"  GraphiQL  {url}/graphql{fragment}\n\n"
                f"Other commands reach this data with SWIPEWATCH_DATA_DIR={settings.data_dir}\n",
                flush=True,
            )

        try:
            run.serve(settings, host=host, port=port, on_ready=begin)
        finally:
            stop.set()


async def _prepare(settings: Settings, length: timedelta) -> datetime:
    """Brings the history up to now, and returns where it had stopped. Any step can be cut short."""
    async with open_runtime(settings) as runtime:
        await _claim(runtime)
        await install_starter_rules(runtime.db, runtime.secret)
        async with reading(runtime.db) as snapshot:
            stored = snapshot.stored
        now = datetime.now(UTC)
        gap = Span(now - length, now) & Span(start=stored.end)
        with Progress(console=Console(stderr=True)) as progress:
            older = gap & Span(end=now - _DECIDED)
            await _simulate(runtime, older, runtime.writer.load, progress, "Loading history")
            if not stored.empty:
                labels = HISTORY.labels(stored, Span(stored.end, now))
                await set_labels(runtime.db, {id: Verdict(label, at) for id, label, at in labels})
            await _train(runtime, progress)
            newer = gap & Span(start=older.end)
            await _simulate(runtime, newer, runtime.writer.record, progress, "Deciding the last days")
            rollups = progress.add_task("Building rollups", total=None)
            await refresh_all(runtime.db)
            progress.update(rollups, total=1, completed=1)
    return gap.start


async def _claim(runtime: Runtime) -> None:
    """Makes an empty store the demo's, with its names. Any other is refused."""
    async with writing(runtime.db) as write:
        if _MARK in write.topics:
            return
        if write.arrivals or write.topics:
            raise Refusal("this database holds data of its own: give the demo an empty one, or no URL")
        write.changed(_MARK)
        accounts = [
            enrichment.read_account({"id": id, "name": n}) for id, n in HISTORY.account_names().items()
        ]
        await enrichment.save(write, Account, [row for row in accounts if isinstance(row, Account)])
        categories = [Category(id=id, name=name) for id, name in HISTORY.category_names().items()]
        await enrichment.save(write, Category, categories)


async def _simulate(
    runtime: Runtime,
    span: Span,
    store: Callable[[Sequence[Checked]], Awaitable[object]],
    progress: Progress,
    title: str,
) -> None:
    if span.empty:
        return
    task = progress.add_task(title, total=((span.end - MICROSECOND).date() - span.start.date()).days + 1)
    for day in HISTORY.transactions(span, known_by=datetime.now(UTC)):
        await store([runtime.validator(sent) for sent in day])
        progress.advance(task)


async def _train(runtime: Runtime, progress: Progress) -> None:
    async with runtime.db.connection() as connection:
        if await find_model(connection, None):
            return
    task = progress.add_task("Training a model", total=1)

    async def report(share: float, stage: str) -> None:
        progress.update(task, completed=share)

    try:
        await train(runtime.db, Recipe(_MARK), report)
    except Refusal as refusal:
        progress.console.print(f"No model was trained: {refusal}", markup=False)
    progress.update(task, completed=1)
