"""How long an alert takes to reach every subscriber: `python -m loadtest.subscribers`.

Each subscriber has a WebSocket of its own. The clock starts before the transaction is sent, and stops when
this one client process has read the alert from the last socket.
"""

import asyncio
import json
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from uuid import uuid4

import cyclopts
import uvloop
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from loadtest.report import print_table, progress
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stores import Choice, open_store
from swipewatch.server.run import allow_many_sockets
from swipewatch.server.transports.websocket import PROTOCOL

ALERTS = """subscription ($where: TransactionFilter) { alerts(where: $where) {
    id cursor transaction { id amount merchant { name } card { display } decision { outcome } } } }"""
RECORD = "mutation ($t: TransactionInput!) { recordTransactions(transactions: [$t]) { state } }"
RULE = """mutation { saveRule(name: "fan-out", condition: "type == 'fan-out'", action: REVIEW, mode: LIVE) {
    errors { message } } }"""
# A store of its own, since it gains a rule and alerts.
SMALL = Choice(rows=20_000, folder=Path("/var/tmp/swipewatch-loadtest/subscribers"))

# Each subscriber's filter, and how many of them an alert on card 0 is for.
SCENARIOS: dict[str, tuple[Callable[[int], object], int | None]] = {
    "all follow every alert": (lambda number: None, None),
    "100 filters, all matching": (lambda number: {"amount": {"gt": number % 100}}, None),
    "each follows its own card": (lambda number: {"card": [f"holder-{number}"]}, 1),
}


def main(choice: Choice = SMALL, *, subscribers: int = 10_000, alerts: int = 10, workers: int = 1) -> None:
    allow_many_sockets()
    rows = []
    with open_store(choice) as store:
        for name, (where, concerned) in SCENARIOS.items():
            with progress(name), serve(store, workers=workers) as server:
                server.ask(RULE)
                filters = [where(number) for number in range(subscribers)]
                times, cpu = uvloop.run(_measure(server, filters, concerned or subscribers, alerts))
                rows.append([name, median(times), max(times), cpu, server.peak_megabytes])
        print(f"{subscribers:,} subscribers, {alerts} alerts, {workers} worker(s); {store.describe()}")
    print_table(["subscribers", "all have it, median ms", "worst ms", "server CPU ms", "peak MB"], rows)


class _Tally:
    """Which sockets have had the awaited alert."""

    def __init__(self, wanted: int) -> None:
        self.id, self.wanted = uuid4().hex, wanted
        self.reached: set[object] = set()
        self.complete = asyncio.Event()

    def note(self, socket: object, data: bytes) -> bool:
        if self.id.encode() not in data:
            return False
        if b'"errors"' in data:
            raise WrongAnswer(data)
        self.reached.add(socket)
        if len(self.reached) == self.wanted:
            self.complete.set()
        return True


async def _measure(
    server: Server, filters: list[object], concerned: int, alerts: int
) -> tuple[list[float], float]:
    tally = _Tally(concerned)

    class Subscriber(ClientConnection):
        def data_received(self, data: bytes) -> None:
            # To parse each frame would take this one process longer than it takes the server to send them.
            if not tally.note(self, data):
                super().data_received(data)

    sockets: list[ClientConnection] = []
    for start in range(0, len(filters), 200):
        joining = (_subscribe(server, where, Subscriber) for where in filters[start : start + 200])
        sockets += await asyncio.gather(*joining)
    times, cpu = [], server.cpu_seconds()
    for _ in range(alerts):
        tally = _Tally(concerned)
        now = datetime.now(UTC).isoformat()
        transaction = {
            "id": tally.id,
            "occurredAt": now,
            "amount": "500",
            "type": "fan-out",
            "card": "holder-0",
        }
        began = time.perf_counter()
        server.ask(RECORD, {"t": transaction})
        await asyncio.wait_for(tally.complete.wait(), 30)
        times.append((time.perf_counter() - began) * 1000)
        await asyncio.sleep(0.2)
        if len(tally.reached) != concerned:
            raise WrongAnswer("an alert reached a subscriber that had not asked for it")
    cpu = (server.cpu_seconds() - cpu) / alerts * 1000
    for socket in sockets:
        socket.transport.abort()
    return times, cpu


def greeting(server: Server, document: str, variables: object) -> tuple[str, str]:
    """The messages that open a socket and ask for a document on it."""
    return (
        json.dumps({"type": "connection_init", "payload": {"Authorization": f"Bearer {server.key}"}}),
        json.dumps({"type": "subscribe", "id": "1", "payload": {"query": document, "variables": variables}}),
    )


async def _subscribe(server: Server, where: object, kind: type[ClientConnection]) -> ClientConnection:
    socket = await connect(
        f"ws://127.0.0.1:{server.port}/graphql",
        subprotocols=[Subprotocol(PROTOCOL)],
        proxy=None,
        ping_interval=None,
        create_connection=kind,
    )
    for message in *greeting(server, ALERTS, {"where": where}), json.dumps({"type": "ping"}):
        await socket.send(message)
    for expected in "connection_ack", "pong":
        if json.loads(reply := await socket.recv())["type"] != expected:
            raise WrongAnswer(reply)
    return socket


if __name__ == "__main__":
    cyclopts.run(main)
