"""A merchant's newest transactions, beside PostGraphile."""

import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from loadtest.comparisons.bench import Bench, Goal, Line, cpu_note
from loadtest.report import progress
from loadtest.samples import Json
from loadtest.servers import Server, WrongAnswer
from loadtest.wrk import NOW, Load, bodies, hammer

CONNECTIONS = 16
PEER_WARM_UP_SECONDS = 10

_FIELDS = "occurredAt amount currency status label type location"
_OURS = """query ($merchant: String!, $to: DateTime) { activity(where: {merchant: [$merchant], to: $to}) {
    transactions(first: %d) { nodes { id %s } } } }"""
_THEIRS = """query ($merchant: String!) {
    allTransactionsList(condition: {merchant: $merchant}, orderBy: OCCURRED_AT_DESC, first: %d) {
        id: rowId %s } }"""
_GOALS = {1: (Goal(1, 2), Goal(3, 5)), 100: (Goal(1.3, 2.5), Goal(10, 20))}
_FILL_SECONDS = 2
_HOT_MERCHANTS = 200
_CHECKED_MERCHANTS = 50


def newest(bench: Bench, peer: Server, size: int) -> Iterator[Line]:
    """With the cache missed, then hit. PostGraphile has no cache, but is asked for the same keys."""
    ours, theirs = _OURS % (size, _FIELDS), _THEIRS % (size, _FIELDS)
    merchants = _merchants(bench, size)
    for merchant in merchants[:_CHECKED_MERCHANTS]:
        variables = {"merchant": merchant}
        page = bench.server.ask(ours, variables)["activity"]["transactions"]["nodes"]
        if len(page) != size or not same_rows(page, peer.ask(theirs, variables)["allTransactionsList"]):
            raise WrongAnswer(f"the two servers disagree on the newest {size} of {merchant}")

    # Each request has a bound of its own. PostGraphile has no filter by range, and so ignores it.
    fresh = [{"merchant": merchant, "to": NOW} for merchant in merchants]
    hot = [{"merchant": merchant} for merchant in merchants[:_HOT_MERCHANTS]]
    for cache, variables_sent, goal in zip(("miss", "hit"), (fresh, hot), _GOALS[size], strict=True):
        work = f"a merchant's newest {size}, cache {cache}"
        with progress(work):
            our_load = Load(bench.server, bodies(ours, variables_sent), CONNECTIONS, '"occurredAt"', cache)
            their_load = replace(our_load, server=peer, bodies=bodies(theirs, variables_sent), cache="")
            if cache == "miss":  # Each side brings its rows into PostgreSQL's memory.
                hammer(our_load, PEER_WARM_UP_SECONDS)
                hammer(their_load, PEER_WARM_UP_SECONDS)
            else:
                hammer(replace(our_load, cache=""), _FILL_SECONDS)  # This fills the cache of each process.
            us, them = bench.race(our_load, their_load)
        ratio = us.per_second / them.per_second
        note = f"{cpu_note(us, them)}; wrk at {us.generator_cores:.0%}"
        yield Line(work, "requests/s", us.per_second, "PostGraphile", them.per_second, ratio, goal, note)


def same_rows(ours: list[Json], theirs: list[Json]) -> bool:
    """The two write times and decimals differently."""

    def read(row: Json) -> Json:
        return row | {
            "occurredAt": datetime.fromisoformat(row["occurredAt"]),
            "amount": Decimal(row["amount"]),
        }

    return list(map(read, ours)) == list(map(read, theirs))


def _merchants(bench: Bench, size: int) -> list[str]:
    """All that can fill the page, shuffled."""
    rows = bench.store.sql(
        "SELECT merchant FROM peer.transactions GROUP BY merchant HAVING count(*) >= %s ORDER BY merchant",
        size,
    )
    return random.Random(bench.seed).sample([merchant for (merchant,) in rows], len(rows))
