"""What a webhook is sent. It is read afresh for each attempt, so what has been erased is never sent."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import msgspec

from swipewatch.db.connection.database import Database
from swipewatch.db.tables import incidents
from swipewatch.db.tables.case_events import fetch_events
from swipewatch.db.tables.cases import fetch_cases
from swipewatch.db.tables.webhooks import Due, alerted_transactions
from swipewatch.domain.cards import KeptCard, display
from swipewatch.domain.cases import Case, CaseEvent
from swipewatch.domain.events import EventType, Stream
from swipewatch.domain.monitors import Incident
from swipewatch.domain.time import format_duration
from swipewatch.domain.transaction import Transaction
from swipewatch.domain.webhooks import WebhookFormat
from swipewatch.live.webhooks.slack import slack_message


class _Content(NamedTuple):
    at: datetime
    data: dict[str, object]


async def read_messages(db: Database, due: Sequence[Due], format: WebhookFormat) -> list[bytes | None]:
    """The body of each delivery, or None if retention has dropped its event."""
    contents = {}
    for stream, read in _READERS.items():
        if seqs := [each.event_seq for each in due if each.type.stream is stream]:
            contents[stream] = await read(db, seqs)
    found = (contents[each.type.stream].get(each.event_seq) for each in due)
    return [
        content and _encoded(each.type, content, format) for each, content in zip(due, found, strict=True)
    ]


def _encoded(type_: EventType, content: _Content, format: WebhookFormat) -> bytes:
    if format is WebhookFormat.SLACK:
        return msgspec.json.encode(slack_message(type_, content.data))
    return msgspec.json.encode({"type": type_, "timestamp": content.at, "data": content.data})


async def _alerts(db: Database, seqs: list[int]) -> dict[int, _Content]:
    found = await alerted_transactions(db, seqs)
    return {seq: _Content(each.transaction.received_at, _alert(*each)) for seq, each in found.items()}


def _alert(t: Transaction, increment_id: str | None, increment: Decimal | None) -> dict[str, object]:
    card = t.card and {"id": t.card, "display": display(KeptCard(t.card, t.bin, t.last4, t.card_length))}
    transaction = {
        "id": t.id,
        "occurredAt": t.occurred_at,
        "amount": t.amount,
        "currency": t.currency,
        "card": card,
        "account": t.account,
        "merchant": t.merchant,
    }
    return {
        "transaction": transaction,
        "decision": {"outcome": t.outcome, "score": t.score, "rules": t.rules},
        **({"adjustment": {"id": increment_id, "amount": increment}} if increment else {}),
    }


async def _case_events(db: Database, seqs: list[int]) -> dict[int, _Content]:
    events = [event for event in await fetch_events(db, None, seqs) if event]
    cases = await fetch_cases(db, None, [event.case_id for event in events])
    alerts = await _alerts(db, [event.alert_seq for event in events if event.alert_seq])
    contents = {}
    for event, case in zip(events, cases, strict=True):
        if case:
            alert = alerts.get(event.alert_seq or 0)
            about = alert.data if alert else {"transaction": None, "decision": None}
            contents[event.seq] = _Content(event.at, {"case": _case(case), "event": _event(event), **about})
    return contents


def _case(case: Case) -> dict[str, object]:
    return {
        "id": str(case.id),
        "state": case.state,
        "priority": case.priority.name,
        "dueAt": case.due_at,
        "assignee": case.assignee,
        "account": case.account,
        "card": case.card,
        "label": case.label,
    }


def _event(event: CaseEvent) -> dict[str, object]:
    """Only the fields that this event has."""
    fields = {
        "version": event.seq,
        "author": event.author,
        "note": event.note,
        "label": event.label,
        "assignee": event.assignee,
        "priority": event.priority and event.priority.name,
        "until": event.until,
        "list": event.list,
        "field": event.field,
        "rule": event.rule,
        "movedTo": event.moved_to and str(event.moved_to),
    }
    return {name: value for name, value in fields.items() if value is not None}


async def _incident_events(db: Database, seqs: list[int]) -> dict[int, _Content]:
    events = await incidents.fetch_events(db, None, seqs)
    return {each.seq: _Content(each.at, _incident(each)) for each in events if each}


def _incident(incident: Incident) -> dict[str, object]:
    assert incident.monitor
    definition = incident.definition
    return {
        "incident": {
            "id": str(incident.id),
            "key": incident.key,
            "deviation": incident.deviation,
            "startedAt": incident.started_at,
            "endedAt": incident.ended_at,
            "ending": incident.ending,
            "value": incident.value,
            "expected": incident.expected,
        },
        "monitor": {
            "name": incident.monitor.name,
            "by": definition.by,
            "measure": definition.measure,
            "over": format_duration(definition.over),
        },
    }


_READERS: dict[Stream, Callable[[Database, list[int]], Awaitable[dict[int, _Content]]]] = {
    Stream.ALERTS: _alerts,
    Stream.CASES: _case_events,
    Stream.INCIDENTS: _incident_events,
}
