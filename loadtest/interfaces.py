"""The features that are more than one GraphQL query: writes, sockets, exports and commands."""

import json
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from uuid import uuid4

import msgspec
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from loadtest.comparisons.writes import RECORD
from loadtest.questions import FIRST_PAGE, last
from loadtest.samples import Json, new_transactions
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stores import Store
from loadtest.subscribers import ALERTS, greeting
from swipewatch.server.transports.websocket import PROTOCOL

Feature = tuple[str, Callable[[], float]]  # Its name, and what uses it once and gives the milliseconds.

_LABEL = "mutation ($ids: [ID!]!) { labelTransactions(ids: $ids, label: FRAUD) { errors { message } } }"
_ALERTING_AMOUNT = "9999999"
_lines = msgspec.json.Encoder().encode_lines


def writes(store: Store, server: Server, seed: int) -> Iterator[Feature]:
    source = cycle(new_transactions(store, seed, 50_000))

    def new(count: int) -> list[Json]:
        now = datetime.now(UTC).isoformat()
        return [row | {"id": uuid4().hex, "occurredAt": now} for row in islice(source, count)]

    def mutation(count: int) -> float:
        return _clocked(server.ask, RECORD, {"transactions": new(count)})

    def ndjson(count: int) -> float:
        body = _lines(new(count))
        return _clocked(lambda: server.http.post("/ingest", content=body).raise_for_status())

    def label(count: int) -> float:
        server.ask(RECORD, {"transactions": (rows := new(count))})
        return _clocked(server.ask, _LABEL, {"ids": [row["id"] for row in rows]})

    def alert() -> float:
        sent = {"transactions": [new(1)[0] | {"amount": _ALERTING_AMOUNT}]}
        return _over_socket(server, ALERTS, {}, partial(server.ask, RECORD, sent))

    def file(count: int) -> float:
        with NamedTemporaryFile(suffix=".ndjson") as written:
            Path(written.name).write_bytes(_lines(new(count)))
            return _clocked(store.run, "import", written.name)

    for count in 1, 1_000, 10_000:
        yield f"recordTransactions: {count:,}", partial(mutation, count)
        yield f"NDJSON: {count:,}", partial(ndjson, count)
    for count in 1, 1_000:
        yield f"labelTransactions: {count:,}", partial(label, count)
    yield "WebSocket: a transaction's alert", alert
    yield "WebSocket: a page", lambda: _over_socket(server, FIRST_PAGE, {"nonce": uuid4().hex})
    yield "command: import, 10,000", partial(file, 10_000)


def commands(store: Store, server: Server) -> Iterator[Feature]:
    def run(*arguments: str) -> Callable[[], float]:
        return partial(_clocked, store.run, *arguments)

    def download(format: str) -> None:
        server.http.get("/export", params={"where": week, "format": format}).raise_for_status()

    def score() -> float:
        if not (models := server.ask("{ models { id } }")["models"]):
            raise WrongAnswer("no model has been trained")
        since = store.year.end - timedelta(days=7)
        return run("score", f"--model={models[0]['id']}", f"--from={since.isoformat()}")()

    def start() -> float:
        with serve(store) as another:
            return another.start_seconds * 1000

    week = json.dumps(last(7, store.year))
    for format in "csv", "parquet":
        yield f"export: {format} over HTTP, 7d", partial(_clocked, download, format)
    yield "command: export, 7d", run("export", "--where", week)
    yield "command: export --anonymised, 7d", run("export", "--anonymised", "--where", week)
    yield "command: train, 90d", run("train", "--inactive")
    yield "command: score, 7d", score
    yield "command: --help", run("--help")
    yield "command: import --help", run("import", "--help")
    yield "command: query", run("query", "{ activity { metrics { count } } }")
    yield "command: serve, until it answers", start


def _over_socket(
    server: Server, document: str, variables: Json, cause: Callable[[], object] | None = None
) -> float:
    """Until the first result: from the request, or from the `cause` of a subscription's event."""
    url = f"ws://127.0.0.1:{server.port}/graphql"
    with connect(url, subprotocols=[Subprotocol(PROTOCOL)], proxy=None) as socket:
        hello, request = greeting(server, document, variables)
        socket.send(hello)
        socket.recv()
        began = time.perf_counter()
        socket.send(request)
        if cause:
            time.sleep(0.1)
            began = time.perf_counter()
            cause()
        reply = json.loads(socket.recv(timeout=10))
        if reply["type"] != "next" or reply["payload"].get("errors"):
            raise WrongAnswer(reply)
        return (time.perf_counter() - began) * 1000


def _clocked(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000
