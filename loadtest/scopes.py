"""What a scope costs beside the same filter, with 10,000 scopes in use: `python -m loadtest.scopes`.

Each account is asked about twice: by a key with `where: {account: [...]}`, and by that account's own scoped
token with no filter. The two take turns in short rounds on one server, and their answers must be equal. The
figures are CPU time, which other work on the machine disturbs far less than it does elapsed time.
"""

import asyncio
import http.client
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import cyclopts
import psutil
import uvloop
from websockets.asyncio.client import connect
from websockets.typing import Subprotocol

from loadtest.report import print_table, progress
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store, restoring
from swipewatch.server.run import allow_many_sockets
from swipewatch.server.transports.websocket import PROTOCOL

MINT = "mutation ($id: ID!) { createToken(role: VIEWER, where: {account: [$id]}) { token } }"
RECORD = "mutation ($t: TransactionInput!) { recordTransactions(transactions: [$t]) { state } }"
QUESTIONS = {
    "totals": "metrics { count amounts { currency approvedTotal } }",
    "newest 20": "transactions(first: 20) { nodes { id occurredAt amount merchant { name } } }",
    "by merchant": "groups(by: [MERCHANT], first: 5) { nodes { key metrics { count } } }",
}

_ROUND = 250


class Asker(NamedTuple):
    credential: str
    where: object


def main(
    *, rows: int = 200_000, folder: Path = DEFAULT_CHOICE.folder, scopes: int = 10_000, watchers: int = 1_000
) -> None:
    """`watchers` is how many of the scopes then hold a live query each."""
    allow_many_sockets()
    with open_store(Choice(rows, folder=folder)) as store, restoring(store), serve(store) as server:
        found = store.sql(
            "SELECT DISTINCT account FROM transactions WHERE account IS NOT NULL LIMIT %s", scopes
        )
        accounts = [account for (account,) in found]
        if len(accounts) < scopes:
            raise WrongAnswer(f"the store has only {len(accounts):,} accounts: give more --rows")
        with progress(f"Minting {scopes:,} tokens"):
            tokens = [server.ask(MINT, {"id": account})["createToken"]["token"] for account in accounts]
        sides = {
            "filter": [Asker(server.key, {"account": [account]}) for account in accounts],
            "scope": [Asker(token, None) for token in tokens],
        }
        table = []
        for name, selection in QUESTIONS.items():
            # The comment makes the document new to the cache that earlier runs have left in Redis.
            document = (
                f"query ($w: TransactionFilter) {{ activity(where: $w) {{ {selection} }} }} # {uuid4()}"
            )
            for cache in ("miss", "hit"):
                with progress(f"{name}, cache {cache}"):
                    table.append([name, cache, *_compare(server, store, document, sides, cache)])
        with progress(f"{watchers:,} live queries"):
            busy = uvloop.run(_watch(server, store, tokens[:watchers], accounts[0]))
        print(f"{scopes:,} scopes; {store.describe()}; the server's peak was {server.peak_megabytes:.0f} MB")
    headers = ["question", "cache", "filter: server µs", "scope: server µs"]
    print_table([*headers, "filter: PostgreSQL µs", "scope: PostgreSQL µs", "scope / filter"], table)
    print(f"{watchers:,} scoped live queries cost {busy * 1000:.0f} ms of CPU in each second with a payment")


def _compare(
    server: Server, store: Store, document: str, sides: dict[str, list[Asker]], cache: str
) -> list[float]:
    """The CPU time of one request, in the server and in PostgreSQL, for each side.

    Then the ratio of the sums.
    """
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    ours, theirs, count = dict.fromkeys(sides, 0.0), dict.fromkeys(sides, 0.0), len(sides["scope"])
    for number, start in enumerate(range(0, count, _ROUND)):
        answers = []
        # Whichever side goes second finds the rows in PostgreSQL's memory, so they swap places each round.
        for side in sorted(sides, reverse=bool(number % 2)):
            before = server.cpu_seconds(), _database_seconds(store)
            answers.append(list(_ask(connection, document, sides[side][start : start + _ROUND], cache)))
            ours[side] += server.cpu_seconds() - before[0]
            theirs[side] += _database_seconds(store) - before[1]
        if answers[0] != answers[1]:
            raise WrongAnswer("a scope's answer differs from its filter's")
    connection.close()
    each = [spent[side] / count * 1e6 for spent in (ours, theirs) for side in sides]
    return [*each, (ours["scope"] + theirs["scope"]) / (ours["filter"] + theirs["filter"])]


def _ask(
    connection: http.client.HTTPConnection, document: str, askers: Sequence[Asker], cache: str
) -> Iterator[bytes]:
    for credential, where in askers:
        headers = {"Authorization": f"Bearer {credential}", "Content-Type": "application/json"}
        connection.request(
            "POST", "/graphql", json.dumps({"query": document, "variables": {"w": where}}), headers
        )
        response = connection.getresponse()
        if b'"errors"' in (body := response.read()) or response.headers["x-cache"] != cache:
            raise WrongAnswer(f"expected a clean cache {cache}, and got: {body[:200]!r}")
        yield body


def _database_seconds(store: Store) -> float:
    """Of the postmaster and all its children, those that have ended included."""
    assert store.settings.data_dir
    (pid_file,) = store.settings.data_dir.glob("*/postmaster.pid")
    postmaster = psutil.Process(int(pid_file.read_text().split()[0]))
    seconds = sum(postmaster.cpu_times()[:4])
    for child in postmaster.children():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return seconds


async def _watch(server: Server, store: Store, tokens: list[str], account: str, payments: int = 10) -> float:
    """The CPU seconds that one payment costs.

    Any payment makes every live query of today be computed again.
    """
    document = f"subscription {{ activity {{ {QUESTIONS['totals']} {QUESTIONS['newest 20']} }} }}"
    sockets = []
    for token in tokens:
        url = f"ws://127.0.0.1:{server.port}/graphql"
        sockets.append(socket := await connect(url, subprotocols=[Subprotocol(PROTOCOL)], proxy=None))
        await socket.send(
            json.dumps({"type": "connection_init", "payload": {"Authorization": f"Bearer {token}"}})
        )
        await socket.send(json.dumps({"type": "subscribe", "id": "1", "payload": {"query": document}}))
        if [json.loads(await socket.recv())["type"] for _ in range(2)] != ["connection_ack", "next"]:
            raise WrongAnswer("a live query was refused")
    before = server.cpu_seconds() + _database_seconds(store)
    for _ in range(payments):
        payment = {
            "id": uuid4().hex,
            "occurredAt": datetime.now(UTC).isoformat(),
            "amount": "5",
            "account": account,
        }
        await asyncio.to_thread(server.ask, RECORD, {"t": payment})
        await asyncio.wait_for(sockets[0].recv(), 30)
    busy = (server.cpu_seconds() + _database_seconds(store) - before) / payments
    for socket in sockets:
        socket.transport.abort()
    return busy


if __name__ == "__main__":
    cyclopts.run(main)
