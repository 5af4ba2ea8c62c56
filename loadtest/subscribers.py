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
from swipewatch.server.sockets import PROTOCOL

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


async def _measure(
    server: Server, filters: list[object], concerned: int, alerts: int
) -> tuple[list[float], float]:
    sockets: list[ClientConnection] = []
    for start in range(0, len(filters), 200):
        sockets += await asyncio.gather(
            *(_subscribe(server, where) for where in filters[start : start + 200])
        )
    times, cpu = [], server.cpu_seconds()
    for _ in range(alerts):
        id, now = uuid4().hex, datetime.now(UTC).isoformat()
        transaction = {"id": id, "occurredAt": now, "amount": "500", "type": "fan-out", "card": "holder-0"}
        began = time.perf_counter()
        server.ask(RECORD, {"t": transaction})
        async with asyncio.timeout(30):
            for socket in sockets[:concerned]:
                if id not in str(message := await socket.recv()):
                    raise WrongAnswer(message)
        times.append((time.perf_counter() - began) * 1000)
        await asyncio.sleep(0.2)
    cpu = (server.cpu_seconds() - cpu) / alerts * 1000
    for socket in sockets:
        socket.transport.abort()
    return times, cpu


async def _subscribe(server: Server, where: object) -> ClientConnection:
    address = f"ws://127.0.0.1:{server.port}/graphql"
    socket = await connect(address, subprotocols=[Subprotocol(PROTOCOL)], proxy=None, ping_interval=None)
    for message in [
        {"type": "connection_init", "payload": {"Authorization": f"Bearer {server.key}"}},
        {"type": "subscribe", "id": "1", "payload": {"query": ALERTS, "variables": {"where": where}}},
        {"type": "ping"},
    ]:
        await socket.send(json.dumps(message))
    for expected in "connection_ack", "pong":
        if json.loads(reply := await socket.recv())["type"] != expected:
            raise WrongAnswer(reply)
    return socket


if __name__ == "__main__":
    cyclopts.run(main)
