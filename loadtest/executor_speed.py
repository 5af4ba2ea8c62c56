"""The executor's CPU time for a request, beside Strawberry's stock execution with its caches on.

    .venv/bin/python -m loadtest.executor_speed

The real schema runs with the database taken away: each look-up is answered at once, from memory.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from typing import Any

import msgspec
import strawberry
from strawberry.extensions import ParserCache, ValidationCache

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.metrics import Metrics, Point
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Receipt, ReceiptState, Status, Transaction
from swipewatch.resolvers.context import Context
from swipewatch.schema.roots import schema
from swipewatch.server.execution import Executor

_START = datetime(2024, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_ROWS = [
    Transaction(
        n, _START, id=f"t{n}", amount=Decimal(n), currency="USD", status=Status.APPROVED, type="online"
    )
    for n in range(101)
]
_POINTS = [Point(_START + n * _DAY, _START + (n + 1) * _DAY, Metrics(count=n)) for n in range(365)]
_SENT = {
    "occurredAt": "2024-01-01T00:00:00Z",
    "amount": "12.50",
    "card": "tok",
    "merchant": "m",
    "account": "a",
}

_PAGE = """query ($merchant: String!, $first: Int!) { activity(where: {merchant: [$merchant]}) {
    transactions(first: $first) {
        nodes { id occurredAt amount currency status type location riskScore } } } }"""
_SERIES = """{ activity(where: {from: "2024-01-01T00:00:00Z", to: "2024-12-31T00:00:00Z"}) {
    series(every: DAY) { start metrics { count fraudCount } } } }"""
_RECORD = """mutation ($all: [TransactionInput!]!) {
    recordTransactions(transactions: $all) { transactionId state errors { message } } }"""
_CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "1 row": (_PAGE, {"merchant": "m", "first": 1}),
    "100 rows": (_PAGE, {"merchant": "m", "first": 100}),
    "365 points": (_SERIES, {}),
    "record 1": (_RECORD, {"all": [_SENT | {"id": "t"}]}),
    "record 1,000": (_RECORD, {"all": [_SENT | {"id": f"t{n}"} for n in range(1000)]}),
}


async def _load(fetch: Callable[..., Any], shape: Any, key: object) -> object:
    return _ROWS[: shape.limit] if hasattr(shape, "limit") else _POINTS


async def _record(drafts: list[Any]) -> list[Receipt]:
    return [Receipt(draft.id, ReceiptState.RECORDED) for draft in drafts]


async def _microseconds(request: Callable[[], Awaitable[bytes]]) -> float:
    """The best of five tenths of a second."""
    assert b'"errors":[{' not in (reply := await request()), reply
    rounds = []
    for _ in range(5):
        start, count = time.process_time(), 0
        while (spent := time.process_time() - start) < 0.1:
            await request()
            count += 1
        rounds.append(spent / count * 1e6)
    return min(rounds)


async def main() -> None:
    runtime: Any = SimpleNamespace(
        db=None,
        secret=Secret(""),
        validator=lambda row: row,
        batch_loader=SimpleNamespace(load=_load),
        writer=SimpleNamespace(record=_record),
    )
    context = partial(Context, runtime, Caller("benchmark", Role.ADMIN))
    executor = Executor(schema)
    caches = [ParserCache, ValidationCache]
    stock = strawberry.Schema(schema.query, schema.mutation, config=schema.config, extensions=caches)

    async def ours(document: str, variables: dict[str, Any]) -> bytes:
        return msgspec.json.encode(await executor.execute(document, context(), variables))

    async def theirs(document: str, variables: dict[str, Any]) -> bytes:
        result = await stock.execute(document, variables, context())
        assert not result.errors, result.errors
        return msgspec.json.encode({"data": result.data})

    print(f"{'µs of CPU':14}{'ours':>10}{'stock':>10}{'ratio':>8}")
    for name, case in _CASES.items():
        fast, slow = await _microseconds(partial(ours, *case)), await _microseconds(partial(theirs, *case))
        print(f"{name:14}{fast:10,.0f}{slow:10,.0f}{slow / fast:8.1f}")


if __name__ == "__main__":
    asyncio.run(main())
