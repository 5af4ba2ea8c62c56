"""Saved lists. Items are written before the write lock is taken, so a million of them stall no decision."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from swipewatch.db.connection.database import Connection
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables import lists as stored
from swipewatch.db.tables.audit import audit
from swipewatch.db.write.lock import locked, preparing
from swipewatch.detect.language.source import unknown
from swipewatch.detect.readers import first_reader
from swipewatch.detect.rulebook import list_tests
from swipewatch.domain.cards import UNKNOWN_STAND_IN, is_stand_in
from swipewatch.domain.conditions import Field, lists_in
from swipewatch.domain.lists import KeptItem, ListItem, SavedList, keep_item
from swipewatch.domain.masking import fingerprint_salt
from swipewatch.domain.names import read_list_name
from swipewatch.domain.problems import Problem, Refusal, about
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import normalise
from swipewatch.domain.time import to_instant
from swipewatch.ingest.texts import read_text
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, page_size, read_cursor
from swipewatch.resolvers.payloads import refusals_in

MAX_ITEMS_AT_ONCE = 1_000_000

_PAGE = 2_000

Action = Literal["saveList", "addListItems", "removeListItems", "deleteList"]


class ListPayload(NamedTuple):
    list_: SavedList | None = None
    errors: Sequence[Problem] = ()


async def lists(context: Context) -> dict[str, SavedList]:
    async with context.runtime.db.connection() as connection:
        return await stored.all_lists(connection)


@despite_moves
async def size(context: Context, name: str) -> int:
    async with context.runtime.db.snapshot() as connection:
        return await stored.size(connection, name)


@despite_moves
async def items(context: Context, name: str, search: str, first: int, after: str | None) -> Page[ListItem]:
    secret = context.runtime.secret
    beginning = keep_item(_text(search, "search"), secret, fingerprint_salt(secret)).key
    place = None if after is None else _text(read_cursor(after, str), "after")
    async with context.runtime.db.snapshot() as connection:
        found = await stored.items(connection, name, beginning, place, page_size(first) + 1)
    return Page.of(found, first, after, lambda item: item.key)


@refusals_in(ListPayload)
async def edit(
    context: Context, action: Action, name: str, texts: Sequence[str] = (), expires_at: datetime | None = None
) -> ListPayload:
    return ListPayload(await _edit(context, action, read_list_name(name), texts, read_expiry(expires_at)))


async def _edit(
    context: Context, action: Action, name: str, texts: Sequence[str], expires_at: datetime | None
) -> SavedList | None:
    if len(texts) > MAX_ITEMS_AT_ONCE:
        raise Refusal(f"one call takes up to {MAX_ITEMS_AT_ONCE:,} items", code="LIMIT", field="items")
    secret, author = context.runtime.secret, context.caller.name
    async with preparing(context.runtime.db) as connection:
        if not await stored.claim(connection, name) and action != "saveList":
            raise Refusal(
                unknown("list", name, await stored.all_lists(connection)), code="NOT_FOUND", field="name"
            )
        if action in ("saveList", "addListItems"):
            await _check_stand_ins(connection, secret, name, texts)
        if action in ("saveList", "deleteList"):
            await stored.clear(connection, name)
        if action == "removeListItems":
            await stored.remove(connection, name, _kept(texts, secret))
        else:
            await stored.add(connection, name, _kept(texts, secret), expires_at)
        async with locked(connection) as write:
            await audit(write, author, action, name, {"items": len(texts)})
            if action != "deleteList":
                return await stored.stamp(write, name, author)
            if reader := await first_reader(connection, secret, lists_in, name):
                raise Refusal(f"{reader} reads this list", code="IN_USE", field="name")
            await stored.delete(write, name)
    return None


async def _check_stand_ins(connection: Connection, secret: Secret, name: str, texts: Sequence[str]) -> None:
    """A list that rules test only against other fields may hold anything, masked numbers included."""
    tested = {test.value for _, test in await list_tests(connection, secret, name)}
    if tested and Field("card") not in tested:
        return
    places = await asyncio.to_thread(_stand_ins, texts, expected=tested == {Field("card")})
    if cards := await stored.unknown_cards(connection, [*places]):
        raise Refusal(f"item {places[cards[0]]}: {UNKNOWN_STAND_IN}", field="items")


def _stand_ins(texts: Sequence[str], *, expected: bool) -> dict[str, int]:
    items = enumerate(map(normalise, texts), 1)
    return {item: place for place, item in items if is_stand_in(item, expected=expected)}


async def _kept(texts: Sequence[str], secret: Secret) -> AsyncIterator[Collection[KeptItem]]:
    """Pages without blanks or repeats."""
    salt = fingerprint_salt(secret)

    def page(start: int) -> Collection[KeptItem]:
        places = range(start, min(start + _PAGE, len(texts)))
        kept = (keep_item(_text(texts[at], "items", f"item {at + 1}"), secret, salt) for at in places)
        return {item.key: item for item in kept if item.key}.values()

    for start in range(0, len(texts), _PAGE):
        if kept := await asyncio.to_thread(page, start):
            yield kept


def _text(text: str, field: str, what: str = "") -> str:
    try:
        return read_text(text)
    except Refusal as refusal:
        raise refusal.about(field, what) from None


def read_expiry(expires_at: datetime | None) -> datetime | None:
    with about("expiresAt"):
        if expires_at is not None and to_instant(expires_at) <= datetime.now(UTC):
            raise Refusal("is in the past")
    # Rounded up, because the cache's clock counts whole seconds.
    return expires_at and expires_at + timedelta(microseconds=-expires_at.microsecond % 10**6)
