"""Transactions recorded and decided, beside PostGraphile's bare insert."""

from collections.abc import Iterator

from loadtest.comparisons.bench import Bench, Goal, Line, cpu_note
from loadtest.comparisons.reads import PEER_WARM_UP_SECONDS
from loadtest.report import progress
from loadtest.samples import Json, new_transactions
from loadtest.servers import Server, WrongAnswer
from loadtest.wrk import NOW, UNIQUE, Load, Rate, bodies, hammer

CONNECTIONS = 32
BATCH_CONNECTIONS = 4
BATCH = 1_000

RECORD = """mutation ($transactions: [TransactionInput!]!) {
    recordTransactions(transactions: $transactions) { state decision { outcome } errors { message } } }"""
_INSERT = """mutation ($transaction: TransactionInput!) {
    createTransaction(input: {transaction: $transaction}) { transaction { rowId } } }"""
_SINGLES = "one transaction a request, decided"
_BATCHES = f"batches of {BATCH:,}, decided"
_DECIDED = '"state":"RECORDED","decision":{"outcome":'
_DIFFERENT_TRANSACTIONS = 200_000
_WARM_UP_SECONDS = 25


def decisions(bench: Bench, peer: Server) -> Iterator[Line]:
    sent = _transactions(bench)
    theirs = Load(
        peer, bodies(_INSERT, [{"transaction": _for_peer(row)} for row in sent]), CONNECTIONS, "rowId"
    )
    with progress(_BATCHES):
        batch = _batch_rate(bench, sent)
    with progress(_SINGLES):
        hammer(theirs, PEER_WARM_UP_SECONDS)
        single, insert = bench.race(_singles(bench, sent), theirs)
    flagged, simulated = _check_stored(bench), bench.store.simulation is not None
    for work, rows, rate, goal in (
        (_SINGLES, 1, single, Goal(1.2 if simulated else 0.9, 2)),
        (_BATCHES, BATCH, batch, Goal(5 if simulated else 4, 10)),
    ):
        ours = rate.per_second * rows
        note = f"{cpu_note(rate, insert, rows)}; p99 {rate.p99_milliseconds:,.0f} ms; {flagged:.0%} flagged"
        beside = "PostGraphile's insert"
        yield Line(work, "rows/s", ours, beside, insert.per_second, ours / insert.per_second, goal, note)


def decisions_alone(bench: Bench) -> list[tuple[str, float]]:
    sent = _transactions(bench)
    batch = _batch_rate(bench, sent)
    (single,) = bench.race(_singles(bench, sent))
    return [(_SINGLES, single.per_second), (_BATCHES, batch.per_second * BATCH)]


def _transactions(bench: Bench) -> list[Json]:
    rows = new_transactions(bench.store, bench.seed, _DIFFERENT_TRANSACTIONS)
    return [row | {"id": f"{UNIQUE}-{place % BATCH}", "occurredAt": NOW} for place, row in enumerate(rows)]


def _singles(bench: Bench, sent: list[Json]) -> Load:
    return Load(
        bench.server, bodies(RECORD, [{"transactions": [row]} for row in sent]), CONNECTIONS, _DECIDED
    )


def _batch_rate(bench: Bench, sent: list[Json]) -> Rate:
    """In the warm-up, the cards' histories are read into memory, where a running server has them."""
    batches = [{"transactions": sent[start : start + BATCH]} for start in range(0, len(sent), BATCH)]
    load = Load(bench.server, bodies(RECORD, batches), BATCH_CONNECTIONS, _DECIDED)
    return bench.race(load, warm_up=_WARM_UP_SECONDS)[0]


def _for_peer(row: Json) -> Json:
    return {("rowId" if name == "id" else name): value for name, value in row.items()}


def _check_stored(bench: Bench) -> float:
    """Gives the share that the rules flagged."""
    [(durable, rows, decided, flagged)] = bench.store.sql(
        """SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off',
            count(*), count(outcome), count(*) FILTER (WHERE outcome <> 'ALLOW')
        FROM transactions WHERE occurred_at >= %s""",
        bench.store.year.end,
    )
    if not durable:
        raise WrongAnswer("this PostgreSQL acknowledges commits that are not on disk")
    if not rows or decided != rows:
        raise WrongAnswer(f"of {rows} transactions stored, {decided} have a decision")
    return float(flagged / rows)
