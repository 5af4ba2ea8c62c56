"""Rules, their language, and backtests."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import transactions_at
from swipewatch.db.reports.snapshots import reading
from swipewatch.db.tables import rules as stored
from swipewatch.db.tables.lists import all_lists
from swipewatch.db.tables.risk_tables import all_tables
from swipewatch.detect import backtest as backtests
from swipewatch.detect.language.currencies import across_currencies, compares_across_currencies
from swipewatch.detect.language.parse import PLAIN_FUNCTIONS, Condition
from swipewatch.detect.language.source import Fault
from swipewatch.detect.rulebook import read_condition
from swipewatch.detect.subprocess import apart_if_large
from swipewatch.detect.windows.functions import FUNCTIONS
from swipewatch.domain.conditions import FIELDS
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Problem
from swipewatch.domain.rules import (
    Backtest,
    Caveat,
    ConditionProblem,
    Place,
    Rule,
    Term,
    TermKind,
    TrackRecord,
)
from swipewatch.domain.text import unstorable
from swipewatch.domain.time import ALWAYS
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers import activity, payments
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import page_size
from swipewatch.resolvers.payloads import refusals_in
from swipewatch.resolvers.runtime import Runtime
from swipewatch.rules_file.file import EMPTY, RulesFile

T = TypeVar("T")


class RulePayload(NamedTuple):
    rule: Rule | None = None
    errors: Sequence[Problem] = ()


@refusals_in(RulePayload)
async def changing(change: Awaitable[Rule]) -> RulePayload:
    return RulePayload(await change)


async def rules(context: Context) -> list[Rule]:
    async with context.runtime.db.connection() as connection:
        return await stored.current_rules(connection)


async def as_file(context: Context) -> str:
    return await RulesFile(EMPTY, context.runtime.settings).updated(context.runtime.db)


async def versions(context: Context, name: str, first: int, through: int | None = None) -> list[Rule]:
    context.footprint.topics.add(Topic.RULES)
    if unstorable(name) is not None:
        return []
    async with context.runtime.db.connection() as connection:
        return await stored.versions(connection, name.strip(), page_size(first), through)


async def version(context: Context, name: str, number: int) -> Rule:
    context.footprint.topics.add(Topic.RULES)
    return await context.runtime.batch_loader.load(stored.fetch_versions, None, (name, number))


@despite_moves
async def track_record(context: Context, name: str, filter: Filter) -> TrackRecord:
    context.footprint.spans.add(filter.reach())
    context.footprint.topics |= {Topic.RULES, Topic.ALERTS}
    async with reading(context.runtime.db) as snapshot:
        snapshot.require_kept(filter)
        return await stored.track_record(snapshot.connection, name, filter)


async def faults(context: Context, text: str) -> list[ConditionProblem]:
    try:
        await _read(context, text)
    except Fault as fault:
        return [ConditionProblem(fault.reason, fault.start, fault.end, fault.line, fault.column)]
    return []


async def warnings(context: Context, text: str) -> list[Caveat]:
    try:
        condition = await _read(context, text)
    except Fault:
        return []
    if not compares_across_currencies(condition.expression):
        return []
    billing = await payments.billing(context)
    stored = await activity.metrics(context, activity.Activity(Filter()), frozenset({"count", "total"}))
    return [across_currencies(billing.currency)] if billing.converts or len(stored.amounts) > 1 else []


async def vocabulary(context: Context) -> list[Term]:
    async with context.runtime.db.connection() as connection:
        lists = [f"lists.{name}" for name in await all_lists(connection)]
        risks = {f"risk.{name}": table.by for name, table in (await all_tables(connection)).items()}
    return [
        *(Term(name, TermKind.FIELD, name, field.meaning) for name, field in FIELDS.items()),
        Term("attributes", TermKind.FIELD, "attributes.channel", "Read as text, a number, or true or false."),
        Term(
            "account.",
            TermKind.FIELD,
            "account.segment",
            "An attribute of the account, as it was at the time.",
        ),
        *(Term(name, TermKind.WINDOW, each.example, each.meaning) for name, each in FUNCTIONS.items()),
        *(Term(name, TermKind.FUNCTION, *each) for name, each in PLAIN_FUNCTIONS.items()),
        *(Term(name, TermKind.LIST, f"merchant in {name}", "A saved list.") for name in lists),
        *(
            Term(name, TermKind.RISK, f"{name} > 3", f"A saved risk table, by {by}.")
            for name, by in risks.items()
        ),
    ]


async def backtest(
    context: Context, text: str, filter: Filter, model: int | None, *, amounts: bool
) -> Backtest:
    condition = (await _read(context, text)).expression
    run = partial(backtests.backtest, condition=condition, filter=filter, model=model, amounts=amounts)
    return await over_history(context, run)


async def over_history(context: Context, work: Callable[[Database], Awaitable[T]]) -> T:
    """Runs work that sweeps stored history: one piece at a time, and in a large store in a subprocess."""
    context.footprint.spans.add(ALWAYS)
    context.footprint.topics.add(Topic.ENRICHMENT)
    db = context.runtime.db
    async with context.runtime.shared(_one_backtest_at_a_time):
        return await apart_if_large(db, work)


@despite_moves
async def samples(
    context: Context, places: list[Place], first: int, columns: frozenset[str]
) -> list[Transaction]:
    async with context.runtime.db.moment() as connection:
        return await transactions_at(connection, places[: page_size(first)], columns)


def _one_backtest_at_a_time(_: Runtime) -> asyncio.Lock:
    """A backtest takes a whole core and much of a process's memory."""
    return asyncio.Lock()


async def _read(context: Context, text: str) -> Condition:
    async with context.runtime.db.connection() as connection:
        return await read_condition(connection, context.runtime.secret, text)
