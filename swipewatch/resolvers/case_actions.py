"""Checks the arguments of each action on a case, and hands it to `swipewatch.cases`."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from swipewatch.cases import actions, closing, measures, rings
from swipewatch.domain.cards import keep_card
from swipewatch.domain.cases import Case, CasePriority, ListedField
from swipewatch.domain.links import Holder
from swipewatch.domain.problems import Problem, Refusal, about
from swipewatch.domain.text import normalise, stored_id
from swipewatch.domain.time import to_instant
from swipewatch.domain.transaction import Label
from swipewatch.ingest.texts import read_note
from swipewatch.resolvers.cases import case_id
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.lists import read_expiry
from swipewatch.resolvers.payloads import refusals_in
from swipewatch.resolvers.recording import check_size


class CasePayload(NamedTuple):
    case: Case | None = None
    errors: Sequence[Problem] = ()


@refusals_in(CasePayload)
async def claim(context: Context, id: str | None) -> CasePayload:
    wanted = None if id is None else case_id(id)
    return CasePayload(await actions.claim(context.runtime.db, context.caller.name, wanted))


@refusals_in(CasePayload)
async def assign(
    context: Context, id: str, to: str | None, note: str | None, version: int | None
) -> CasePayload:
    db, author, name = context.runtime.db, context.caller.name, to and to.strip()
    return CasePayload(await actions.assign(db, author, case_id(id), name, _note(note), _version(version)))


@refusals_in(CasePayload)
async def snooze(context: Context, id: str, until: datetime | None, note: str | None) -> CasePayload:
    with about("until"):
        if until and (until := to_instant(until)) <= datetime.now(UTC):
            raise Refusal("is in the past. To wake the case now, send null")
    db, author = context.runtime.db, context.caller.name
    return CasePayload(await actions.snooze(db, author, case_id(id), until, _note(note)))


@refusals_in(CasePayload)
async def prioritise(
    context: Context, id: str, priority: CasePriority | None, due_at: datetime | None
) -> CasePayload:
    if priority is None and due_at is None:
        raise Refusal("give `priority`, `dueAt` or both", field="priority")
    with about("dueAt"):
        due_at = due_at and to_instant(due_at)
    db, author = context.runtime.db, context.caller.name
    return CasePayload(await actions.prioritise(db, author, case_id(id), priority, due_at))


@refusals_in(CasePayload)
async def add_note(context: Context, id: str, text: str) -> CasePayload:
    if (note := _note(text)) is None:
        raise Refusal("note is blank", field="note")
    return CasePayload(await actions.add_note(context.runtime.db, context.caller.name, case_id(id), note))


@refusals_in(CasePayload)
async def close(
    context: Context,
    id: str,
    label: Label | None,
    note: str | None,
    transactions: Sequence[str] | None,
    others: Label | None,
    version: int | None,
) -> CasePayload:
    if transactions is None and others:
        raise Refusal("`others` is for those that `transactions` leaves out: give both", field="others")
    if transactions is not None:
        check_size(transactions)
        if not transactions:
            raise Refusal("name a transaction, or leave `transactions` out for all", field="transactions")
        transactions = [stored_id(each) for each in transactions]
    verdict = closing.Closing(
        context.caller.name, label, _note(note), transactions, others, _version(version)
    )
    return CasePayload(await closing.close(context.runtime.db, case_id(id), verdict))


@refusals_in(CasePayload)
async def reopen(context: Context, id: str, note: str | None, version: int | None) -> CasePayload:
    db, author = context.runtime.db, context.caller.name
    return CasePayload(await closing.reopen(db, author, case_id(id), _note(note), _version(version)))


@refusals_in(CasePayload)
async def change_members(
    context: Context,
    id: str,
    cards: Sequence[str] | None,
    accounts: Sequence[str] | None,
    note: str | None,
    version: int | None,
    *,
    adding: bool,
) -> CasePayload:
    check_size([*(cards or ()), *(accounts or ())])
    holders = [
        *(Holder(card=keep_card(card, context.runtime.secret).id) for card in cards or ()),
        *(Holder(account=normalise(account)) for account in accounts or ()),
    ]
    if not holders:
        raise Refusal("name a card in `cards`, or an account in `accounts`", field="cards")
    change = rings.Change(context.caller.name, holders, adding, _note(note), _version(version))
    return CasePayload(await rings.change_members(context.runtime.db, case_id(id), change))


@refusals_in(CasePayload)
async def add_to_list(
    context: Context,
    id: str,
    name: str,
    field: ListedField,
    transaction: str | None,
    expires_at: datetime | None,
) -> CasePayload:
    db, author, source = context.runtime.db, context.caller.name, transaction and stored_id(transaction)
    name, expires_at = name.strip(), read_expiry(expires_at)
    return CasePayload(await measures.add_to_list(db, author, case_id(id), name, field, source, expires_at))


@refusals_in(CasePayload)
async def exempt(
    context: Context, id: str, rule: str, duration: timedelta, transaction: str | None
) -> CasePayload:
    db, author, source = context.runtime.db, context.caller.name, transaction and stored_id(transaction)
    return CasePayload(await measures.exempt(db, author, case_id(id), rule.strip(), duration, source))


@refusals_in(CasePayload)
async def end_exemption(context: Context, rule: str, card: str) -> CasePayload:
    db, author = context.runtime.db, context.caller.name
    return CasePayload(
        await measures.end_exemption(db, author, rule.strip(), keep_card(card, context.runtime.secret).id)
    )


def _note(text: str | None) -> str | None:
    with about("note"):
        return read_note(text) if text else None


def _version(version: object) -> int | None:
    if version is None or (type(version) is int and 0 < version < 2**62):
        return version
    raise Refusal("this is not a case's `version`", field="version")
