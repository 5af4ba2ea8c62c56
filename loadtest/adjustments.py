"""Payments with about 1.2 adjustments each, by every way in but Kafka: `python -m loadtest.adjustments`."""

import secrets
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts
import msgspec
import polars as pl

from loadtest.report import print_table, progress
from loadtest.rulebook import install, read_rulebook
from loadtest.samples import Json, new_transactions
from loadtest.scratch import scratch_store
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stalls import deciding
from loadtest.stopwatch import Stopwatch
from loadtest.stores import Choice, Store, with_its_copy
from swipewatch.domain.time import Span
from swipewatch.simulator.simulation import Simulation

_HISTORY, _TURN = timedelta(days=60), timedelta(days=3)
_BATCH, _SINGLES = 1_000, 1_000
_ADJUST = "mutation ($sent: [AdjustmentInput!]!) { adjustTransactions(adjustments: $sent) { state } }"
_NET = "metrics { chargebackRatio billing { netTotal chargebackTotal } }"
_GROUPS = f"{{ nodes {{ {_NET} }} }}"
_REPORTS = {
    "Net amounts by day": f"series(every: DAY) {{ {_NET} }}",
    "Merchants by chargebacks": f"groups(by: [MERCHANT], orderBy: CHARGEBACK_RATIO) {_GROUPS}",
    "Accounts by net amount": f"groups(by: [ACCOUNT], orderBy: NET_AMOUNT) {_GROUPS}",
    "The largest, by billing amount": "transactions(orderBy: AMOUNT) { nodes { id billingAmount } }",
}

Result = tuple[str, int | None, float, str]


def main(*, rows: int = 200_000, database_url: str = "", seed: int = secrets.randbelow(10**6)) -> None:
    """Import 60 days into a new store, and send the next days as live traffic under the ten rules.

    Args:
        rows: Roughly how many payments are imported.
        database_url: A server, such as TimescaleDB, to make the database on. Default: the embedded one.
        seed: Picks the traffic. Default: a new one.
    """
    simulation = replace(Choice(rows).simulation, seed=seed, per_day=max(1, rows // _HISTORY.days))
    end = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - 4 * _TURN
    with scratch_store(database_url) as settings, TemporaryDirectory() as scratch:
        store = Store(settings, simulation, Span(end - _HISTORY, end))
        results = list(_imports(store, simulation, Path(scratch)))
        with serve(store) as server:
            install(read_rulebook(None), server, store, seed)
            with progress("Sending live traffic"):
                results += _live(store, simulation, server, seed)
            with_its_copy(store)
            results += _reports(server)
        print(f"{store.describe()}; seed {seed}")
    print_table(["Work", "Rows", "Measured", ""], results)


def _imports(store: Store, simulation: Simulation, folder: Path) -> Iterator[Result]:
    files = {
        "rates": simulation.rates(Span(store.year.start, datetime.now(UTC))),
        "transactions": pl.concat(simulation.frames(store.year, known_by=store.year.end)),
        "adjustments": pl.concat(simulation.adjustments(store.year, store.year)),
    }
    for kind, frame in files.items():
        frame.write_parquet(file := folder / f"{kind}.parquet")
        with progress(f"Importing {kind}"):
            began = time.perf_counter()
            store.run("import", "--as", kind, file)
            seconds = time.perf_counter() - began
        if kind != "rates":
            yield f"Importing {kind}", len(frame), len(frame) / seconds, "a second"
    store.sql("VACUUM ANALYZE")


def _live(store: Store, simulation: Simulation, server: Server, seed: int) -> Iterator[Result]:
    """Each way of sending gets the next few days, so adjustments reach back as far as they really do."""

    def turn(number: int) -> tuple[list[Json], list[Json]]:
        span = Span(store.year.end + number * _TURN, store.year.end + (number + 1) * _TURN)
        payments = pl.concat(simulation.frames(span)).drop("label", "labelledAt")
        adjustments = pl.concat(simulation.adjustments(Span(store.year.start, span.end), span))
        return _as_sent(payments), _as_sent(adjustments)

    def speed(work: str, sent: Sequence[Json]) -> Result:
        return work, len(sent), len(sent) / _ingest(server, sent), "a second"

    _ingest(server, _in_time_order(*turn(0)))  # It warms the windows up.
    payments, adjustments = turn(1)
    yield speed("Payments, in batches", payments)
    yield speed("Adjustments, in batches", adjustments)
    yield speed("Both in one stream", _in_time_order(*turn(2)))

    payments, adjustments = turn(3)
    _ingest(server, payments)
    yield from _singles(server, adjustments[-_SINGLES:])
    with deciding(server, cycle(new_transactions(store, seed, 2_000))) as waits:
        _ingest(server, adjustments[:-_SINGLES])
    yield "A decision during batches of adjustments", len(waits), statistics.median(waits), "ms, median"
    yield "The slowest of those", None, max(waits), "ms"


def _as_sent(frame: pl.DataFrame) -> list[Json]:
    return msgspec.json.Decoder(Json).decode_lines(frame.sort("occurredAt").write_ndjson())


def _in_time_order(payments: list[Json], adjustments: list[Json]) -> list[Json]:
    return sorted([*payments, *adjustments], key=lambda row: datetime.fromisoformat(row["occurredAt"]))


def _ingest(server: Server, sent: Sequence[Json]) -> float:
    """The seconds that it takes, one batch after another."""
    encode = msgspec.json.Encoder().encode_lines
    bodies = [encode(sent[start : start + _BATCH]) for start in range(0, len(sent), _BATCH)]
    began = time.perf_counter()
    replies = [server.http.post("/ingest", content=body).content for body in bodies]
    seconds = time.perf_counter() - began
    for receipt in msgspec.json.Decoder(Json).decode_lines(b"".join(replies)):
        if receipt.get("state") != "RECORDED" or receipt.get("warnings"):
            raise WrongAnswer(f"a receipt was {receipt}")
    return seconds


def _singles(server: Server, adjustments: Sequence[Json]) -> Iterator[Result]:
    waits = defaultdict(list)
    for sent in adjustments:
        began = time.perf_counter()
        (receipt,) = server.ask(_ADJUST, {"sent": [sent]})["adjustTransactions"]
        kind = "increment, decided" if sent["kind"] == "INCREMENT" else "other adjustment"
        waits[kind].append((time.perf_counter() - began) * 1000)
        if receipt["state"] != "RECORDED":
            raise WrongAnswer(f"an adjustment was {receipt['state']}")
    for kind, times in sorted(waits.items()):
        yield f"One {kind}", len(times), statistics.median(times), "ms, median"


def _reports(server: Server) -> Iterator[Result]:
    with closing(Stopwatch(server)) as stopwatch:
        for name, field in _REPORTS.items():
            times = [stopwatch.miss(f"{{ activity {{ {field} }} }}").milliseconds for _ in range(5)]
            yield name, None, statistics.median(times), "ms, median"


if __name__ == "__main__":
    cyclopts.run(main)
