"""Erases a person. Their account and cards get random ids, so every total and count stays as it was."""

from collections import defaultdict
from collections.abc import Mapping
from secrets import choice
from string import ascii_lowercase
from typing import NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import keys_in_use
from swipewatch.db.reports.engines import purge_copies
from swipewatch.db.tables import lists
from swipewatch.db.tables.audit import audit
from swipewatch.db.write import erasure
from swipewatch.db.write.casework import lock_cases
from swipewatch.db.write.deciders import until_held
from swipewatch.db.write.former_cards import forget_cards
from swipewatch.db.write.lock import Write, locked, preparing
from swipewatch.db.write.monitoring import lock_monitors
from swipewatch.detect.language.parse import saved_condition
from swipewatch.detect.language.renaming import renamed
from swipewatch.domain.conditions import IP, Field, InList, walk
from swipewatch.domain.lists import match_key
from swipewatch.domain.masking import fingerprint_salt
from swipewatch.domain.problems import Problem
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import fold
from swipewatch.domain.transaction import ERASED, TRACES
from swipewatch.ingest.monitor_erasure import named_by_monitors, scrub_monitors
from swipewatch.live.cache.redis_store import clear_redis_store

# For "account", "card" and each of TRACES, the new id of each old one.
Names = Mapping[str, Mapping[str, str]]


class Erasure(NamedTuple):
    account: str | None = None
    transaction_count: int = 0
    changed_rules: tuple[str, ...] = ()
    changed_lists: tuple[str, ...] = ()
    changed_monitors: tuple[str, ...] = ()
    errors: tuple[Problem, ...] = ()


async def erase_account(db: Database, account: str, author: str) -> Erasure:
    """One transaction: all of it is erased, or none."""
    try:
        erased = await _erase(db, account, author, ahead=True)
    except erasure.Overtaken:
        erased = await _erase(db, account, author, ahead=False)
    await until_held(db)
    await purge_copies(db)
    await clear_redis_store(db.settings.redis_url)
    return erased


async def _erase(db: Database, account: str, author: str, *, ahead: bool) -> Erasure:
    """`ahead` rewrites the rows before it takes the write lock, so that decisions go on meanwhile."""
    secret, new_account = Secret(db.settings.secret_key), _random_id()
    async with preparing(db) as connection:
        # Lists are locked before the write lock, the order that list edits use, to avoid a deadlock.
        claimed = [name for name in await lists.all_lists(connection) if await lists.claim(connection, name)]
        await lock_monitors(connection)
        cards: dict[str, str] = {}
        # Rejected rows are written without the write lock, so they are searched without it too.
        own = [card for card, is_own in (await erasure.cards_of(connection, [account], ())).items() if is_own]
        traces = {field: await erasure.traces_of(connection, field, account, own) for field in TRACES}
        rejected = await erasure.delete_rejected(connection, secret, account, own, traces["email"])
        named_traces = await _named_traces(connection, secret, claimed, traces, account, own)
        # Before any transaction's row is locked, since the holder may be waiting to label one.
        await lock_cases(connection)
        if ahead:
            await erasure.go_ahead(connection)
            cards = await _scrub(connection, account, new_account, cards)
            await erasure.give_way(connection)
        async with locked(connection) as write:
            cards = await _scrub(connection, account, new_account, cards)
            names = {"account": {account: new_account}, "card": cards, **named_traces}
            await forget_cards(connection, cards)
            count = await erasure.scrub_notes(write, new_account, cards.values())
            await erasure.scrub_cases(write, account, new_account, cards)
            enriched = await erasure.scrub_enrichment(write, account, new_account)
            changed_lists = await _unlist(write, secret, author, claimed, names)
            changed_rules = await _reword_rules(write, secret, names)
            changed_monitors = await scrub_monitors(connection, names)
            if not (count or enriched or rejected or changed_rules or changed_lists or changed_monitors):
                return Erasure(errors=(Problem("NOT_FOUND", "nothing is stored about this account", "id"),))
            detail = {"transactions": count, "rules": changed_rules, "lists": changed_lists}
            await audit(write, author, "eraseAccount", new_account, detail)
    return Erasure(new_account if count else None, count, changed_rules, changed_lists, changed_monitors)


async def _scrub(
    connection: Connection, account: str, new_account: str, done: dict[str, str]
) -> dict[str, str]:
    """Rewrites the account's remaining rows. `done` and the result map its own cards to their new ids."""
    found = await erasure.cards_of(connection, [account, new_account], done)
    if not all(found.get(card, True) for card in done):
        raise erasure.Overtaken  # Another account has used one since.
    own = {card for card, is_own in found.items() if is_own} - set(done.values())
    cards = {card: _random_id() for card in own} | done
    await erasure.scrub_transactions(connection, account, new_account, cards)
    return cards


async def _named_traces(
    connection: Connection,
    secret: Secret,
    saved: list[str],
    traces: Mapping[str, list[str]],
    account: str,
    cards: list[str],
) -> Names:
    """A new id for each device, address and email that a rule, list or monitor names, and only they used."""
    conditions = {condition for _, _, condition in await erasure.rule_texts(connection)}
    names = {}
    for field, values in traces.items():
        keys = {value: match_key(value, fingerprint_salt(secret)) for value in values}
        listed = await named_by_monitors(connection, field, values)
        for name in saved if values else ():
            listed |= await lists.among(connection, name, list(keys.values()))
            listed |= await lists.addresses_among(connection, name, values if field == "ip" else [])
        named = [
            value
            for value, key in keys.items()
            if {value, key} & listed or any(fold(value) in fold(condition) for condition in conditions)
        ]
        shared = await erasure.used_by_others(connection, field, named, account, cards)
        names[field] = {value: _random_id() for value in named if value not in shared}
    return names


async def _reword_rules(write: Write, secret: Secret, names: Names) -> tuple[str, ...]:
    changed = set()
    for name, version, condition in await erasure.rule_texts(write.connection):
        if (reworded := renamed(condition, names)) != condition:
            texts = saved_condition(condition, secret).windows
            windows = {text: new for text in texts if (new := renamed(text, names)) != text}
            await erasure.reword_rule(write, name, version, reworded, windows)
            changed.add(name)
    return tuple(sorted(changed))


async def _unlist(
    write: Write, secret: Secret, author: str, saved: list[str], names: Names
) -> tuple[str, ...]:
    """An item "42" may be a merchant, and not account 42. How rules use its list tells which."""
    uses = defaultdict(set)
    for condition in {condition for _, _, condition in await erasure.rule_texts(write.connection)}:
        for node in walk(saved_condition(condition, secret).expression):
            if isinstance(node, InList):
                uses[node.name].add(node.value)
    ids = [(Field(field), id) for field, renames in names.items() for id in renames]
    merchants = await keys_in_use(write.connection, "merchant", [id for _, id in ids])
    changed = []
    for name in saved:
        meant = [
            (field, id) for field, id in ids if (field in uses[name] if uses[name] else id not in merchants)
        ]
        keys = [match_key(id, fingerprint_salt(secret)) for _, id in meant]
        if await erasure.unlist(write.connection, name, keys, [id for field, id in meant if field == IP]):
            await lists.stamp(write, name, author)
            changed.append(name)
    return tuple(changed)


def _random_id() -> str:
    return ERASED + "".join(choice(ascii_lowercase) for _ in range(16))
