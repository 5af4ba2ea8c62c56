"""The demo's live traffic, sent over HTTP as any client would send it."""

import heapq
import threading
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter

import httpx
import msgspec

from swipewatch.cli.demo.scheme import plant_scheme
from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.time import Span
from swipewatch.domain.transaction import Label
from swipewatch.simulator.simulation import Simulation, as_adjustments

HISTORY = Simulation(cards=10_000, merchants=1_000, per_day=3_000)
# The same cards and merchants, busy enough to watch: two transactions a second, and an attack a minute.
_LIVE = replace(HISTORY, per_day=170_000, attacks_per_day=1_500)

_TICK_SECONDS = 0.25
# What was missed is sent at once, so the charts are full from the start: but no more than this.
_LONGEST_CATCH_UP = timedelta(minutes=65)
# A clearing or a chargeback takes days. Here it takes minutes, so that a visitor sees some arrive.
_HASTE = 500
_TIME = attrgetter("occurred_at")
_encode_lines = msgspec.json.Encoder().encode_lines
_LABEL = "mutation ($id: ID!, $label: Label!) { labelTransactions(ids: [$id], label: $label) { __typename } }"


def send_traffic(url: str, key: str, since: datetime, stop: threading.Event) -> None:
    labels: list[tuple[datetime, str | int, Label]] = []
    adjustments: list[AdjustmentInput] = []
    headers = {"Authorization": f"Bearer {key}"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http:
        while not stop.wait(_TICK_SECONDS):
            now = datetime.now(UTC)
            with suppress(httpx.HTTPError):  # What was not acknowledged goes again at the next tick.
                due = _send(http, span := Span(max(since, now - _LONGEST_CATCH_UP), now))
                since = max(since, now)
                adjustments = sorted([*adjustments, *_adjustments(span)], key=_TIME)
                for label in due:
                    heapq.heappush(labels, label)
                while labels and labels[0][0] <= now:
                    variables = {"id": labels[0][1], "label": labels[0][2]}
                    http.post("/graphql", json={"query": _LABEL, "variables": variables}).raise_for_status()
                    heapq.heappop(labels)
                if count := bisect(adjustments, now, key=_TIME):
                    http.post("/ingest", content=_encode_lines(adjustments[:count])).raise_for_status()
                    del adjustments[:count]


def _adjustments(span: Span) -> Iterator[AdjustmentInput]:
    """Those of the span's payments, each at the hastened time at which it is due."""
    for payments, day in zip(_LIVE.frames(span), _LIVE.adjustments(span, Span(span.start)), strict=False):
        paid_at = dict(payments["id", "occurredAt"].rows())
        for sent in as_adjustments(day):
            start = paid_at[sent.transaction_id]
            sent.occurred_at = start + (sent.occurred_at - start) / _HASTE
            yield sent


def _send(http: httpx.Client, span: Span) -> list[tuple[datetime, str | int, Label]]:
    """Sends the span's transactions without their labels. Returns those, each with when it is due."""
    batch = [sent for day in _LIVE.transactions(span) for sent in day]
    plant_scheme(batch)
    labels = []
    for sent in batch:
        if sent.label and sent.labelled_at:
            labels.append(
                (sent.occurred_at + (sent.labelled_at - sent.occurred_at) / _HASTE, sent.id, sent.label)
            )
            sent.label = sent.labelled_at = None
    if batch:
        http.post("/ingest", content=_encode_lines(batch)).raise_for_status()
    return labels
