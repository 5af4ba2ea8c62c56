"""Lithic: Auth Stream Access, and its events. The structs have only the parts that are mapped."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from hashlib import blake2b
from typing import Annotated, Any

from msgspec import Meta, Struct, json
from standardwebhooks import Webhook, WebhookVerificationError

from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.adjustments import AdjustmentKind as Kind
from swipewatch.domain.countries import country_code
from swipewatch.domain.transaction import Outcome, Status, Transaction, TransactionInput
from swipewatch.processors.messages import (
    IGNORED,
    Increment,
    News,
    Reply,
    Request,
    from_minor_units,
    given,
    place,
    request_id,
)

# The declines that a rule's response code can name, each with the ISO 8583 codes that mean the same.
_DECLINES = {
    "INSUFFICIENT_FUNDS": ["51"],
    "UNAUTHORIZED_MERCHANT": ["57"],
    "VELOCITY_EXCEEDED": ["61", "65"],
    **{
        name: [] for name in ("CARD_PAUSED", "AVS_INVALID", "DRIVER_NUMBER_INVALID", "VEHICLE_NUMBER_INVALID")
    },
}
_RESULTS = {code: name for name, codes in _DECLINES.items() for code in (name, *codes)}
_CHALLENGE_HOLDS = timedelta(hours=1)
_MOVING_MONEY = ("CLEARING", "CORRECTION", "FINANCIAL", "RETURN")  # How the types of such events begin.

_Time = Annotated[datetime, Meta(tz=True)]


class _Typed(Struct):
    event_type: str = "card_authorization.approval_request"  # Older requests don't say.


class _Money(Struct):
    amount: int
    currency: str

    @property
    def size(self) -> Decimal:
        return from_minor_units(abs(self.amount), self.currency)


class _Amounts(Struct):
    cardholder: _Money
    merchant: _Money


class _Merchant(Struct):
    descriptor: str | None = None
    acceptor_id: str | None = None
    mcc: str | None = None
    city: str | None = None
    state: str | None = None
    country: str | None = None


class _Purchase(Struct, kw_only=True):
    token: str
    created: _Time
    status: str
    merchant: _Merchant
    network: str | None = None
    network_risk_score: int | None = None
    cardholder_authentication: dict[str, Any] | None = None
    pos: dict[str, dict[str, Any] | None] | None = None


class _Card(Struct):
    token: str


class _Challenge(Struct):
    status: str
    completed_at: _Time | None = None


class _Request(_Purchase, kw_only=True):
    amounts: _Amounts
    card: _Card
    event_token: str | None = None
    transaction_initiator: str | None = None
    latest_challenge: _Challenge | None = None


class _Event(Struct):
    token: str
    type: str
    created: _Time
    result: str
    effective_polarity: str
    amounts: _Amounts
    detailed_results: list[str] = []


class _Transaction(_Purchase, kw_only=True):
    card_token: str
    account_token: str
    updated: _Time
    events: Annotated[list[_Event], Meta(min_length=1)]


class _Dispute(Struct):
    token: str
    transaction_token: str
    amount: int
    reason: str
    status: str
    created: _Time
    network_filed_date: _Time | None = None
    resolution_date: _Time | None = None


class _DisputeStep(Struct):
    amount: int | None = None
    polarity: str | None = None  # Only a step that moves money has one.


class _DisputeEvent(Struct):
    token: str
    created: _Time
    data: _DisputeStep


class _Series(Struct):
    related_transaction_token: str


class _ManagedDispute(Struct):
    currency: str
    events: list[_DisputeEvent]
    transaction_series: _Series | None = None


def is_signed(body: bytes, headers: Mapping[str, str], secret: str) -> bool:
    try:
        Webhook(secret).verify(body, dict(headers), json_parse=False)
    except (WebhookVerificationError, ValueError):
        return False
    return True


def read(body: bytes) -> Request | News | Reply:
    match json.decode(body, type=_Typed).event_type:
        case "card_authorization.approval_request":
            return _request(json.decode(body, type=_Request), blake2b(body, digest_size=8).hexdigest())
        case "card_transaction.updated":
            return _transaction(json.decode(body, type=_Transaction))
        case "dispute.updated":
            return _dispute(json.decode(body, type=_Dispute))
        case "dispute_transaction.created" | "dispute_transaction.updated":
            return _managed_dispute(json.decode(body, type=_ManagedDispute))
    return IGNORED


def _request(sent: _Request, digest: str) -> Request | Reply:
    if sent.status == "BALANCE_INQUIRY":
        return Reply({"result": "APPROVED", "token": sent.token})
    payment = _payment(sent, sent.card.token, sent.amounts, sent.event_token, credit="CREDIT" in sent.status)

    def increment(stored: Transaction) -> AdjustmentInput | None:
        """A further request has the payment's token too. A retry is one that differs in nothing else."""
        event = (stored.attributes or {}).get("event_token") or sent.event_token
        same = (stored.amount, stored.occurred_at) == (payment.amount, sent.created)
        if not payment.amount or (same and sent.event_token in (None, event)):
            return None
        id = request_id(sent.token, sent.event_token or digest)
        return AdjustmentInput(id, sent.token, Kind.INCREMENT, datetime.now(UTC), abs(payment.amount))

    return Request(
        payment, increment, lambda *decided: Reply({"result": _result(sent, *decided), "token": sent.token})
    )


def _result(sent: _Request, outcome: Outcome | None, code: str | None) -> str:
    if outcome is None:
        return "UNAVAILABLE"  # Lithic declines a result that it doesn't know, as CUSTOM_ASA_RESULT.
    if outcome in (Outcome.ALLOW, Outcome.REVIEW):
        return "APPROVED"
    if outcome is Outcome.CHALLENGE:
        last = sent.latest_challenge
        if (
            last
            and last.status == "COMPLETED"
            and last.completed_at
            and sent.created - last.completed_at < _CHALLENGE_HOLDS
        ):
            return "APPROVED"
        if sent.transaction_initiator == "CARDHOLDER":
            return "CHALLENGE"
    return _RESULTS.get((code or "").upper(), "SUSPECTED_FRAUD")


def _transaction(sent: _Transaction) -> News | Reply:
    """Every event of a transaction repeats all the earlier ones."""
    first, *_ = events = sorted(sent.events, key=lambda event: event.created)
    if first.type == "BALANCE_INQUIRY":
        return IGNORED
    approved = first.result == "APPROVED"
    payment = _payment(
        sent, sent.card_token, first.amounts, first.token, credit=first.effective_polarity == "CREDIT"
    )
    payment.account, payment.status = sent.account_token, Status.APPROVED if approved else Status.DECLINED
    payment.decline_reason = None if approved else next(iter(first.detailed_results), first.result)

    held, increments, adjustments = abs(payment.amount) * approved, [], []

    def add(id: str, kind: Kind, at: datetime, amount: Decimal) -> None:
        if amount > 0:
            adjustments.append(AdjustmentInput(id, sent.token, kind, at, amount))

    for event in events:
        size, passed = event.amounts.cardholder.size, event.result == "APPROVED"
        if event.type.startswith(_MOVING_MONEY):
            kind = Kind.CLEARING if event.effective_polarity == first.effective_polarity else Kind.REFUND
            add(event.token, kind, event.created, size * passed)
            held -= min(held, size * passed)
        elif event is first:
            continue
        elif event.type.endswith("AUTHORIZATION") and size:
            raised = AdjustmentInput(
                request_id(sent.token, event.token), sent.token, Kind.INCREMENT, event.created, size
            )
            increments.append(Increment(raised, passed))
            held += size * passed
        elif passed:
            # An advice gives the amount that is now held. A reversal or an expiry gives what is released.
            change = size - held if event.type.endswith("ADVICE") else -min(held, size)
            add(event.token, Kind.INCREMENT if change > 0 else Kind.REVERSAL, event.created, abs(change))
            held += change
    if sent.status in ("DECLINED", "EXPIRED", "VOIDED"):
        add(f"{sent.token}:released", Kind.REVERSAL, sent.updated, held)
    return News(payment, increments, adjustments=adjustments)


def _dispute(sent: _Dispute) -> News:
    if sent.status in ("NEW", "PENDING_CUSTOMER") or (
        sent.status == "CASE_CLOSED" and not sent.network_filed_date
    ):
        return News()
    amount = from_minor_units(abs(sent.amount), "USD")  # It names no currency, and is in cents.
    filed = AdjustmentInput(
        sent.token, sent.transaction_token, Kind.CHARGEBACK, sent.created, amount, sent.reason
    )
    ended = sent.resolution_date or sent.created
    lost = AdjustmentInput(
        f"{sent.token}:lost", sent.transaction_token, Kind.CHARGEBACK_REVERSAL, ended, amount
    )
    return News(adjustments=[filed, lost] if sent.status == "CASE_CLOSED" else [filed])


def _managed_dispute(sent: _ManagedDispute) -> News:
    return News(
        adjustments=[
            AdjustmentInput(
                event.token,
                sent.transaction_series.related_transaction_token,
                Kind.CHARGEBACK if event.data.polarity == "CREDIT" else Kind.CHARGEBACK_REVERSAL,
                event.created,
                from_minor_units(abs(event.data.amount), sent.currency),
            )
            for event in sent.events
            if sent.transaction_series and event.data.polarity and event.data.amount
        ]
    )


def _payment(
    sent: _Purchase, card: str, amounts: _Amounts, event: str | None, *, credit: bool
) -> TransactionInput:
    merchant, sign = sent.merchant, -1 if credit else 1
    return TransactionInput(
        id=sent.token,
        occurred_at=sent.created,
        amount=sign * amounts.cardholder.size,
        currency=amounts.cardholder.currency,
        card=card,
        network=None if sent.network == "UNKNOWN" else sent.network,
        merchant=merchant.descriptor,
        category=merchant.mcc,
        type=((sent.pos or {}).get("entry_mode") or {}).get("pan"),
        location=place(merchant.city, merchant.state),
        country=country_code(merchant.country or ""),
        three_d_secure=(sent.cardholder_authentication or {}).get("authentication_result"),
        attributes=given(
            processor="lithic",
            event_token=event,
            merchant_id=merchant.acceptor_id,
            merchant_amount=str(sign * amounts.merchant.size),
            merchant_currency=amounts.merchant.currency,
            network_risk_score=sent.network_risk_score,
        ),
    )
