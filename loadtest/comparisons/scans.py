"""Reports that no rollup holds, beside plain DuckDB with a table of the same rows and no GraphQL."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
import psycopg

from loadtest.comparisons.bench import Bench, Goal, Line
from loadtest.questions import last, on_activity
from loadtest.report import progress
from loadtest.samples import Json, search_terms, stored_rows
from loadtest.servers import WrongAnswer
from loadtest.stopwatch import Stopwatch

_ALLOWANCE_MILLISECONDS = 30  # For HTTP, GraphQL and the check that the copy is current.
_RUNS = 5
_ROWS = """COPY (
    SELECT occurred_at, amount, currency, card, account, merchant, left(bin, 6) AS bin, last4, type,
        status, label, ' ' || array_to_string(tsvector_to_array(words), ' ') AS words, attributes
    FROM transactions ORDER BY occurred_at, seq
) TO STDOUT (FORMAT csv, HEADER)"""
# It changes with an erasure, such as the one that `loadtest.stalls` makes.
_FINGERPRINT = "SELECT sum(hashtext(concat(card, label)))::text FROM transactions"
_TYPES = {"amount": "decimal(18, 4)", "bin": "text", "last4": "text", "label": "text", "attributes": "json"}


class Scan(NamedTuple):
    name: str
    document: str
    where: Json
    sql: str  # Over `t`, the year's rows. Its last column is compared with our answer.
    read: Callable[[Json], list[Any]]


def _groups(name: str, by: str, keys: str, measure: str = "count", sql: str = "count(*)") -> Scan:
    order = {"count": "COUNT", "cardCount": "CARD_COUNT"}[measure]
    return Scan(
        name,
        on_activity(f"groups(by: {by}, orderBy: {order}) {{ nodes {{ key metrics {{ {measure} }} }} }}"),
        {},
        f"SELECT {keys}, {sql} AS n FROM t GROUP BY {keys} ORDER BY n DESC, {keys} LIMIT 20",
        lambda data: [node["metrics"][measure] for node in data["activity"]["groups"]["nodes"]],
    )


def _count(name: str, where: Json, test: str, measure: str = "count", sql: str = "count(*)") -> Scan:
    document = on_activity(f"metrics {{ {measure} }}")
    return Scan(
        name,
        document,
        where,
        f"SELECT {sql} FROM t WHERE {test}",
        lambda data: [data["activity"]["metrics"][measure]],
    )


def _scans(word: str) -> Iterator[Scan]:
    cards = "count(DISTINCT card)"
    yield _groups("merchants by day", "[MERCHANT, DAY]", "merchant, occurred_at::date")
    yield _groups("merchants by cardCount", "[MERCHANT]", "merchant", "cardCount", cards)
    yield _groups("top cards", "[CARD]", "card")
    yield _groups("by BIN and status", "[BIN, STATUS]", "bin, status")
    yield _groups("by last four", "[LAST4]", "last4")
    yield _groups("by label", "[LABEL]", "label")
    yield _groups("by an attribute", '[ATTRIBUTE], attribute: "channel"', "attributes ->> 'channel'")
    yield _count("cardCount", {}, "true", "cardCount", cards)
    yield _count("a range of amounts", {"amount": {"gte": 20, "lt": 60}}, "amount >= 20 AND amount < 60")
    yield _count("a common word", {"text": word}, f"contains(words, ' {word}')")
    has = "card IN (SELECT card FROM everything WHERE amount > 500)"
    yield _count("a wide cardHas", {"cardHas": {"amount": {"gt": 500}}}, has)
    yield Scan(
        "cardCount by day",
        on_activity("series(every: DAY) { metrics { cardCount } }"),
        {},
        f"SELECT occurred_at::date, {cards} FROM t GROUP BY 1 ORDER BY 1",
        lambda data: [
            count for point in data["activity"]["series"] if (count := point["metrics"]["cardCount"])
        ],
    )
    yield Scan(
        "a risk table by card",
        """query ($where: TransactionFilter) {
            riskTable(by: TYPE, unit: CARD, where: $where) { entries { key count } } }""",
        {},
        """SELECT type, count(fraud.card), count(*) FROM (SELECT DISTINCT card, type FROM t)
        LEFT JOIN (SELECT DISTINCT card FROM t WHERE label = 'FRAUD') AS fraud USING (card) GROUP BY 1
            ORDER BY 1""",
        lambda data: [
            count for _, count in sorted(tuple(each.values()) for each in data["riskTable"]["entries"])
        ],
    )


def scans(bench: Bench, home: Path) -> Iterator[Line]:
    word = search_terms(stored_rows(bench.store, bench.seed))["text, common"][0]["text"]
    with closing(_peer(bench, home)) as duck, closing(Stopwatch(bench.server)) as stopwatch:
        for scan in _scans(word):
            ours, theirs = [], []
            for _ in range(_RUNS):
                year = last(365, bench.store.year)
                timed = stopwatch.miss(scan.document, {"where": scan.where | year})
                ours.append(timed.milliseconds)
                began = time.perf_counter()
                within = (
                    "FROM everything WHERE occurred_at >= $from::timestamp AND occurred_at < $to::timestamp"
                )
                rows = duck.execute(f"WITH t AS NOT MATERIALIZED ({within}) {scan.sql}", year).fetchall()
                theirs.append((time.perf_counter() - began) * 1000)
                if scan.read(timed.data) != [row[-1] for row in rows]:
                    raise WrongAnswer(f"{scan.name}: our answer is not DuckDB's")
            us, them = statistics.median(ours), statistics.median(theirs)
            goal = Goal(round(1.5 + _ALLOWANCE_MILLISECONDS / them, 2), 0.5, at_most=True)
            yield Line(scan.name, "ms", us, "DuckDB", them, us / them, goal)


def _peer(bench: Bench, home: Path) -> duckdb.DuckDBPyConnection:
    duck = duckdb.connect(home / "peer.duckdb", config={"storage_compatibility_version": "latest"})
    [(fingerprint,)] = bench.store.sql(_FINGERPRINT)
    if not duck.execute("FROM duckdb_tables() WHERE comment = ?", [fingerprint]).fetchall():
        with progress("Copying the rows for DuckDB (once)"), TemporaryDirectory(dir=home) as scratch:
            file = Path(scratch, "rows.csv")
            with (
                psycopg.connect(bench.store.settings.database_url, options="-c TimeZone=UTC") as connection,
                connection.cursor().copy(_ROWS) as rows,
                file.open("wb") as csv,
            ):
                csv.writelines(rows)
            types = _TYPES | {"occurred_at": "timestamp"}
            duck.execute(f"""
                CREATE OR REPLACE TABLE everything AS FROM read_csv('{file}', types = {types});
                COMMENT ON TABLE everything IS '{fingerprint}'; CHECKPOINT""")
    return duck
