"""The slowest decision while something heavy is done to the store: `python -m loadtest.stalls`."""

import secrets
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import cyclopts
import polars as pl

from loadtest.comparisons.writes import RECORD
from loadtest.report import print_table, progress
from loadtest.rulebook import install, read_rulebook
from loadtest.samples import Json, new_transactions, stored_rows
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store, restoring, with_its_copy

LIMIT_MILLISECONDS = 250

_PAUSE_SECONDS = 0.005
_IMPORTED, _LABELLED = 200_000, 10_000
_NEW_RULES = {
    "an attribute": 'distinct(card, by=attributes.channel, over="90d") < 0',
    "device": 'distinct(card, by=device, over="90d") < 0',
    "merchant": 'sum(amount, by=merchant, over="90d") < -1e9',
    "category": 'mean(amount, by=category, over="90d") < 0',
}


def main(*, choice: Choice = DEFAULT_CHOICE, seed: int = secrets.randbelow(10**6)) -> int:
    """Send one transaction after another through each kind of work. Exits with 1 if one waits too long."""
    with open_store(choice) as store, restoring(store), TemporaryDirectory() as scratch:
        sent = cycle(new_transactions(store, seed, 20_000))
        with serve(store) as server:
            install(read_rulebook(None), server, store, seed)
            with_its_copy(store)
        with serve(store) as server:
            results = []
            for name, work in _works(store, server, Path(scratch), seed):
                with progress(name), deciding(server, sent) as waits:
                    began = time.perf_counter()
                    work()
                    seconds = time.perf_counter() - began
                    time.sleep(2)
                results.append((name, seconds, len(waits), max(waits)))
        print(f"{store.describe()}; seed {seed}")
    print_table(["During", "Its seconds", "Decisions", "The slowest, ms"], results)
    return int(max(slowest for *_, slowest in results) > LIMIT_MILLISECONDS)


def _works(
    store: Store, server: Server, scratch: Path, seed: int
) -> Iterator[tuple[str, Callable[[], object]]]:
    def change(call: str, declared: str = "", **variables: object) -> None:
        (payload,) = server.ask(
            f"mutation {declared} {{ {call} {{ errors {{ message }} }} }}", variables
        ).values()
        if payload["errors"]:
            raise WrongAnswer(payload["errors"][0]["message"])

    yield "just after ready", lambda: None

    run, file = secrets.token_hex(4), scratch / "today.parquet"
    step = (datetime.now(UTC) - store.year.end) / _IMPORTED
    pl.DataFrame(
        [
            row | {"id": f"{run}-{place}", "occurredAt": store.year.end + place * step}
            for place, row in enumerate(new_transactions(store, seed + 1, _IMPORTED))
        ],
        infer_schema_length=None,
    ).write_parquet(file)
    yield f"an import of {_IMPORTED:,}", lambda: store.run("import", file)

    ids = [f"{run}-{place}" for place in range(0, _IMPORTED, _IMPORTED // _LABELLED)]
    yield (
        f"{_LABELLED:,} labels",
        lambda: change("labelTransactions(ids: $ids, label: FRAUD)", "($ids: [ID!]!)", ids=ids),
    )

    for key, condition in _NEW_RULES.items():
        save = 'saveRule(name: "stalls", condition: $c, action: REVIEW, mode: SHADOW)'
        yield f"a new 90-day rule by {key}", partial(change, save, "($c: String!)", c=condition)

    (row,) = stored_rows(store, seed, 1)
    yield (
        "a list edit",
        lambda: change(
            'addListItems(name: "watch", items: [$item])', "($item: String!)", item=row["merchant"]
        ),
    )
    yield "an erasure", lambda: change("eraseAccount(id: $id)", "($id: ID!)", id=row["account"])
    imported = server.ask("{ imports(first: 1) { nodes { id } } }")["imports"]["nodes"][0]["id"]
    yield "an undo", lambda: change("undoImport(id: $id, force: true)", "($id: ID!)", id=imported)
    yield "deleting the rule", lambda: change('deleteRule(name: "stalls")')


@contextmanager
def deciding(server: Server, sent: Iterator[Json]) -> Iterator[list[float]]:
    """The milliseconds that each decision takes, for as long as this lasts."""
    waits: list[float] = []
    done, run = Event(), secrets.token_hex(4)

    def send() -> None:
        for number in count():
            row = next(sent) | {"id": f"{run}-{number}", "occurredAt": datetime.now(UTC).isoformat()}
            began = time.perf_counter()
            (receipt,) = server.ask(RECORD, {"transactions": [row]})["recordTransactions"]
            waits.append((time.perf_counter() - began) * 1000)
            if receipt["state"] != "RECORDED":
                raise WrongAnswer(f"a transaction was {receipt['state']}")
            if done.wait(_PAUSE_SECONDS):
                return

    with ThreadPoolExecutor() as thread:
        sending = thread.submit(send)
        try:
            yield waits
        finally:
            done.set()
        sending.result()


if __name__ == "__main__":
    sys.exit(cyclopts.run(main))
