"""Finds a ring by a breadth-first search, in one snapshot of either engine.

Each hop reads the values that the newest members have used, and then everyone who has used those. Nothing is
stored for it. The search goes by the engine's own keys, which in the copy are numbers, and reads their texts
only at the end.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.snapshots import Engine, Read
from swipewatch.db.sql import Parameters
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter, In, having
from swipewatch.domain.links import Holder, Link, Ring, RingMember, RingQuestion, SharedValue
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import ALWAYS

_HOLDER = "t.card, CASE WHEN t.card IS NULL THEN t.account END AS account"
_HAS_HOLDER = "(t.card IS NOT NULL OR t.account IS NOT NULL)"


@dataclass
class _Found:
    """What the search has met so far. Every card, account and value in it is a key of the engine's."""

    hops: dict[Holder, int]
    followed: dict[Link, set[Any]] = field(default_factory=lambda: defaultdict(set))
    shared: dict[SharedValue, list[Holder]] = field(default_factory=dict)
    passed_over: list[SharedValue] = field(default_factory=list)


async def fetch_ring(db: Database, question: RingQuestion, _: list[None]) -> list[Ring]:
    async def report(engine: Engine) -> Ring:
        engine.require_kept(question.where)
        newest = await _starts(engine, question, db.settings.limits.ring_start_cards)
        found = _Found(dict.fromkeys(newest, 0))
        for hop in range(1, question.hops + 1):
            # The nearest come first, so once there are enough, a further hop could add none.
            if not newest or sum(found.hops[each] > 0 for each in _wanted(found, question)) > question.first:
                break
            newest = await _take_hop(engine, question, found, newest, hop)
        return await _describe(engine, question, found)

    return [await run_report(db, report, question.where)]


def _wanted(found: _Found, question: RingQuestion) -> list[Holder]:
    return [each for each in found.hops if each.card is not None or not question.cards_only]


async def _starts(engine: Engine, question: RingQuestion, most: int) -> list[Holder]:
    p, (card, account) = engine.parameters(), question.start
    if card is not None:
        return [Holder(key) for (key,) in await engine.fetch(p.key_of("card", card), p)]
    own = question.where.narrowed(having(Dimension.ACCOUNT, account))
    engine.will_read([Read(None, [own.span], own)])
    sql = f"SELECT DISTINCT {_HOLDER} FROM transactions AS t WHERE {where(own, p)} LIMIT {most + 1}"
    if len(rows := await engine.fetch(sql, p)) > most:
        message = f"this account is over the limit of {most:,} cards: narrow `where`, or start from a card"
        raise Refusal(message, code="LIMIT")
    return [Holder(*row) for row in rows]


async def _take_hop(
    engine: Engine, question: RingQuestion, found: _Found, newest: Collection[Holder], hop: int
) -> list[Holder]:
    """Follows the values that these members have used. Returns the members that this adds."""
    added = []
    for link, keys in (await _values_of(engine, question, newest)).items():
        keys -= found.followed[link]
        found.followed[link] |= keys
        for (key, count), holders in (await _holders_of(engine, question, link, keys)).items():
            value = SharedValue(link, key, hop, count)
            if count > question.max_holders:
                found.passed_over.append(value)
            elif len(holders) > 1:
                found.shared[value] = holders
                added += (new := [each for each in holders if each not in found.hops])
                found.hops.update(dict.fromkeys(new, hop))
    return added


async def _values_of(
    engine: Engine, question: RingQuestion, holders: Collection[Holder]
) -> dict[Link, set[Any]]:
    p = engine.parameters()
    columns = [f"t.{link.lower()}" for link in question.via]
    rows = " UNION ALL ".join(
        f"SELECT {', '.join(columns)} FROM transactions AS t WHERE {own} AND {where(question.where, p)}"
        for own in _rows_of(engine, p, holders)
    )
    lists = ", ".join(f"array_agg(DISTINCT {column})" for column in columns)
    (row,) = await engine.fetch(f"SELECT {lists} FROM ({rows}) AS t", p)
    return {link: set(keys or ()) - {None} for link, keys in zip(question.via, row, strict=True)}


async def _holders_of(
    engine: Engine, question: RingQuestion, link: Link, keys: Collection[Any]
) -> dict[tuple[Any, int], list[Holder]]:
    """By each value that has several holders, and their number: those that it links, if it is not common."""
    if not keys:
        return {}
    p, column = engine.parameters(), link.lower()
    # A window counts the holders. A join to their counts could compare every row with every other.
    linked = f"matches AND holders <= {question.max_holders:d}"
    sql = f"""
        WITH uses AS MATERIALIZED (
            SELECT t.{column} AS key, {_HOLDER}, bool_or({where(question.where, p, nested=True)}) AS matches
            FROM transactions AS t WHERE {_rows_with(engine, p, column, keys)} AND {_HAS_HOLDER}
            GROUP BY 1, 2, 3
        )
        SELECT DISTINCT key, holders, CASE WHEN {linked} THEN card END, CASE WHEN {linked} THEN account END
        FROM (SELECT *, count(*) OVER (PARTITION BY key) AS holders FROM uses) AS counted WHERE holders > 1"""
    found: dict[tuple[Any, int], list[Holder]] = defaultdict(list)
    for key, count, *holder in await engine.fetch(sql, p):
        found[key, count] += [Holder(*holder)] if holder != [None, None] else []
    return found


async def _fraud_counts(engine: Engine, holders: Collection[Holder]) -> dict[Holder, int]:
    p = engine.parameters()
    sql = " UNION ALL ".join(
        f"SELECT {_HOLDER}, count(*) FROM transactions AS t WHERE t.label = 'FRAUD' AND {own} GROUP BY 1, 2"
        for own in _rows_of(engine, p, holders)
    )
    return {Holder(card, account): count for card, account, count in await engine.fetch(sql, p)}


def _rows_of(engine: Engine, p: Parameters, holders: Collection[Holder]) -> Iterator[str]:
    """Conditions that together match these holders' rows. Joined by OR, they could use no index."""
    if cards := [each.card for each in holders if each.card is not None]:
        yield _rows_with(engine, p, "card", cards)
    if accounts := [each.account for each in holders if each.account is not None]:
        yield f"t.card IS NULL AND {_rows_with(engine, p, 'account', accounts)}"


def _rows_with(engine: Engine, p: Parameters, column: str, keys: Collection[Any]) -> str:
    test = In(Facet(Dimension(column.upper())), tuple(keys))
    engine.will_read([Read(None, [ALWAYS], Filter(tests=(test,)))])
    return p.has_keys(column, keys)


async def _describe(engine: Engine, question: RingQuestion, found: _Found) -> Ring:
    """Turns keys into texts, and keeps the first members: the nearest, and of those, the most defrauded."""
    if not (holders := _wanted(found, question)):
        return Ring([], [], truncated=False)
    fraud, texts = await _fraud_counts(engine, holders), await _texts(engine, found)

    def tie(text: str) -> str:
        return text if question.tie_salt is None else sha256((question.tie_salt + text).encode()).hexdigest()

    def named(value: SharedValue) -> SharedValue:
        return value._replace(value=texts[value.via.lower()][value.value])

    shared = defaultdict(list)
    for value, users in sorted(
        ((named(value), users) for value, users in found.shared.items()),
        key=lambda pair: (pair[0].hops, pair[0].via, tie(pair[0].value)),
    ):
        for holder in users:
            shared[holder].append(value)
    members = [
        RingMember(
            Holder(texts["card"].get(each.card), texts["account"].get(each.account)),
            found.hops[each],
            fraud.get(each, 0),
            shared[each],
        )
        for each in holders
    ]
    members.sort(key=lambda m: (m.hops, -m.fraud_count, [(not id, tie(id or "")) for id in m.holder]))
    kept = sum(not member.hops for member in members) + question.first
    common = sorted(map(named, found.passed_over), key=lambda v: (-v.holder_count, v.via, tie(v.value)))
    return Ring(members[:kept], common, truncated=len(members) > kept)


async def _texts(engine: Engine, found: _Found) -> Mapping[str, Mapping[Any, str]]:
    """By column, the text of each key that was found."""
    keys: dict[str, set[Any]] = defaultdict(set)
    for card, account in found.hops:
        keys["account" if card is None else "card"].add(account if card is None else card)
    for value in (*found.shared, *found.passed_over):
        keys[value.via.lower()].add(value.value)
    texts: dict[str, dict[Any, str]] = defaultdict(dict)
    for column, wanted in keys.items():
        p = engine.parameters()
        texts[column] = dict(await engine.fetch(p.texts_of(column, wanted), p))
    return texts
