"""Stripe Issuing. The structs have only the parts of its objects that are mapped."""

import hmac
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, json

from swipewatch.domain.adjustments import AdjustmentInput, AdjustmentKind
from swipewatch.domain.countries import country_code
from swipewatch.domain.money import ZERO
from swipewatch.domain.transaction import Outcome, Status, TransactionInput
from swipewatch.processors.messages import (
    IGNORED,
    Increment,
    News,
    Reply,
    Request,
    Reversed,
    from_minor_units,
    given,
    place,
    request_id,
)

_TOLERANCE_SECONDS = 300
_DEFAULT_VERSION = "2025-03-31.basil"
_PLACES = {"ISK": 2, "MGA": 0}

_Seconds = Annotated[int, Meta(ge=0, le=2**35)]


class _Event(Struct):
    type: str
    created: _Seconds
    data: dict[str, Raw]
    api_version: Annotated[str, Meta(pattern=r"\A[0-9a-z._-]+\Z")] | None = None


class _Object(Struct):
    id: str


class _Card(_Object):
    brand: str | None = None
    cardholder: _Object | str | None = None


class _Merchant(Struct):
    category_code: str | None = None
    name: str | None = None
    network_id: str | None = None
    city: str | None = None
    state: str | None = None
    country: str | None = None


class _Amount(Struct, kw_only=True):
    amount: int
    currency: str
    merchant_amount: int
    merchant_currency: str
    network_risk_score: int | None = None


class _Attempt(_Amount, kw_only=True):
    approved: bool
    created: _Seconds
    reason: str | None = None


class _Purchase(_Amount, kw_only=True):
    id: str
    created: _Seconds
    card: _Card | str
    cardholder: _Object | str | None = None
    merchant_data: _Merchant
    wallet: str | None = None


class _Transaction(_Purchase, kw_only=True):
    """Money that has moved. Its amount is negative where the cardholder pays."""

    type: str
    authorization: _Object | str | None = None


class _Authorization(_Purchase, kw_only=True):
    approved: bool
    status: str
    authorization_method: str | None = None
    pending_request: _Amount | None = None
    request_history: list[_Attempt] = []
    transactions: list[_Transaction] = []
    verification_data: dict[str, Any] = {}
    verified_by_fraud_challenge: bool | None = None


class _Dispute(_Object):
    amount: int
    currency: str
    created: _Seconds
    status: str
    transaction: _Object | str
    evidence: dict[str, Any]


def is_signed(body: bytes, headers: Mapping[str, str], secret: str) -> bool:
    header = headers.get("stripe-signature", "")
    stamp = re.search(r"\bt=([0-9]{1,12})\b", header)
    if stamp is None or abs(time.time() - int(stamp[1])) > _TOLERANCE_SECONDS:
        return False
    expected = hmac.new(secret.encode(), f"{stamp[1]}.".encode() + body, "sha256").hexdigest()
    return any(hmac.compare_digest(expected, each) for each in re.findall(r"\bv1=([0-9a-f]+)", header))


def read(body: bytes) -> Request | News | Reply:
    event = json.decode(body, type=_Event)
    decode, now = partial(json.decode, event.data.get("object", b"null")), _time(event.created)
    match event.type.split("."):
        case ["issuing_authorization", "request"]:
            return _request(decode(type=_Authorization), now, event.api_version or _DEFAULT_VERSION)
        case ["issuing_authorization", _]:
            return _authorization(decode(type=_Authorization), now)
        case ["issuing_transaction", _]:
            return _transaction(decode(type=_Transaction))
        case ["issuing_dispute", _]:
            return _dispute(decode(type=_Dispute), now)
    return IGNORED


def _request(sent: _Authorization, now: datetime, version: str) -> Request:
    asked, increment = sent.pending_request or sent, None
    if sent.request_history:
        id = request_id(sent.id, len(sent.request_history))
        increment = AdjustmentInput(id, sent.id, AdjustmentKind.INCREMENT, now, _amount(asked))

    def reply(outcome: Outcome | None, code: str | None) -> Reply:
        challenge = outcome is Outcome.CHALLENGE and not sent.verified_by_fraud_challenge
        body = given(
            approved=outcome not in (None, Outcome.BLOCK) and not challenge,
            send_fraud_challenges=["sms"] if challenge else None,
            metadata={"swipewatch_response_code": code} if code else None,
        )
        return Reply(body, {"stripe-version": version})

    return Request(_authorised(sent), lambda _: increment, reply)


def _authorization(sent: _Authorization, now: datetime) -> News:
    payment = _authorised(sent)
    payment.status = payment.status or (Status.APPROVED if sent.approved else Status.DECLINED)
    increments = [
        Increment(
            AdjustmentInput(
                request_id(sent.id, number),
                sent.id,
                AdjustmentKind.INCREMENT,
                _time(each.created),
                _amount(each),
            ),
            each.approved,
        )
        for number, each in enumerate(sent.request_history[1:], 1)
    ]
    # `amount` is what is still held. Once a payment is captured, a drop in it is no reversal.
    authorised = sum((_amount(each) for each in sent.request_history if each.approved), ZERO)
    held = {"pending": _amount(sent), "reversed": ZERO, "expired": ZERO}.get(sent.status, authorised)
    reversed = None if sent.transactions else Reversed(authorised - held, now)
    return News(
        payment, increments, reversed, [_settled(each, sent.id) for each in sent.transactions if each.amount]
    )


def _transaction(sent: _Transaction) -> News:
    """A forced capture or a refund that has no authorisation is a payment of its own."""
    if sent.authorization:
        return News(adjustments=[_settled(sent, _id(sent.authorization))] if sent.amount else [])
    payment = _payment(sent, sent, sign=-1)
    payment.type, payment.status = sent.type, Status.APPROVED
    return News(payment)


def _dispute(sent: _Dispute, now: datetime) -> News:
    amount, disputed = from_minor_units(sent.amount, sent.currency, _PLACES), _id(sent.transaction)
    reason = sent.evidence.get("reason")
    filed = AdjustmentInput(sent.id, disputed, AdjustmentKind.CHARGEBACK, _time(sent.created), amount, reason)
    lost = AdjustmentInput(f"{sent.id}:lost", disputed, AdjustmentKind.CHARGEBACK_REVERSAL, now, amount)
    return News(
        adjustments={"submitted": [filed], "won": [filed], "lost": [filed, lost]}.get(sent.status, [])
    )


def _authorised(sent: _Authorization) -> TransactionInput:
    """The payment as it was first asked for, with the answer to that if there has been one."""
    first, checks = next(iter(sent.request_history), None), sent.verification_data
    payment = _payment(sent, first or sent.pending_request or sent)
    payment.type, payment.three_d_secure = (
        sent.authorization_method,
        (checks.get("three_d_secure") or {}).get("result"),
    )
    payment.attributes |= given(**{name: value for name, value in checks.items() if name.endswith("_check")})
    if first:
        payment.status = Status.APPROVED if first.approved else Status.DECLINED
        payment.decline_reason = None if first.approved else first.reason
    return payment


def _payment(sent: _Purchase, asked: _Amount, sign: int = 1) -> TransactionInput:
    merchant, card = sent.merchant_data, _Card(sent.card) if isinstance(sent.card, str) else sent.card
    holder = sent.cardholder or card.cardholder
    return TransactionInput(
        id=sent.id,
        occurred_at=_time(sent.created),
        amount=sign * _amount(asked),
        currency=asked.currency,
        card=card.id,
        network=card.brand,
        account=holder and _id(holder),
        merchant=merchant.name,
        category=merchant.category_code,
        location=place(merchant.city, merchant.state),
        country=country_code(merchant.country or ""),
        attributes=given(
            processor="stripe",
            merchant_id=merchant.network_id,
            merchant_amount=str(
                from_minor_units(sign * asked.merchant_amount, asked.merchant_currency, _PLACES)
            ),
            merchant_currency=asked.merchant_currency.upper(),
            network_risk_score=asked.network_risk_score,
            wallet=sent.wallet,
        ),
    )


def _settled(sent: _Transaction, payment: str) -> AdjustmentInput:
    """It goes by the sign, since a refund that is reversed takes money as a capture does."""
    kind = AdjustmentKind.CLEARING if sent.amount < 0 else AdjustmentKind.REFUND
    return AdjustmentInput(sent.id, payment, kind, _time(sent.created), abs(_amount(sent)))


def _amount(sent: _Amount) -> Decimal:
    return from_minor_units(sent.amount, sent.currency, _PLACES)


def _id(expandable: _Object | str) -> str:
    return expandable if isinstance(expandable, str) else expandable.id


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
