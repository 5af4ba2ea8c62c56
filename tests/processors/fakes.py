"""Payments as Stripe and Lithic tell of them. Each method gives the call that the processor would make."""

import json
from base64 import b64encode
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple
from uuid import uuid4

from standardwebhooks import Webhook
from stripe import WebhookSignature

SECRETS = {
    "stripe": "whsec_theStripeSecretOfTheTests",
    "lithic": "whsec_" + b64encode(b"the Lithic secret of the tests").decode(),
}
SETTINGS = {f"{name}_secrets": secret for name, secret in SECRETS.items()}
VERSION = "2026-12-16.endive"

_START = datetime(2024, 3, 9, 12, tzinfo=UTC)
_ids = count(1)


class Call(NamedTuple):
    processor: str
    body: dict

    def signed(self, secret=None, age=timedelta()):
        """The arguments of a POST. Lithic's SDK can't sign, but verifies with the library that does here."""
        text, time, secret = json.dumps(self.body), datetime.now(UTC) - age, secret or SECRETS[self.processor]
        if self.processor == "stripe":
            headers = {
                "Stripe-Signature": WebhookSignature.generate_signature_header(
                    text, secret, int(time.timestamp())
                )
            }
        else:
            headers = {
                "webhook-id": (id := f"msg_{next(_ids)}"),
                "webhook-timestamp": str(int(time.timestamp())),
                "webhook-signature": Webhook(secret).sign(id, time, text),
            }
        return {
            "url": f"/processors/{self.processor}",
            "content": text,
            "headers": headers | {"Authorization": ""},
        }


class Stripe:
    def __init__(self, currency="usd", mcc="7011", **changes):
        self.id, self._minutes, self._asked = f"iauth_{next(_ids)}", count(), None
        self._purchase = {
            "created": int(_START.timestamp()),
            "currency": currency,
            "merchant_currency": currency,
            "cardholder": "ich_1",
            "merchant_data": {"category_code": mcc, "name": "Harbour Hotel", "network_id": "1234567890"}
            | {"city": "San Francisco", "state": "CA", "country": "US"},
            "wallet": None,
        }
        self._authorization = (
            self._purchase
            | {
                "id": self.id,
                "object": "issuing.authorization",
                "amount": 0,
                "merchant_amount": 0,
                "approved": False,
                "status": "pending",
                "authorization_method": "online",
                "card": {"id": "ic_1", "brand": "Visa", "last4": "4242", "cardholder": {"id": "ich_1"}},
                "pending_request": None,
                "request_history": [],
                "transactions": [],
                "verification_data": {"cvc_check": "match", "three_d_secure": {"result": "authenticated"}},
            }
            | changes
        )

    def request(self, amount, **changes):
        self._asked = self._amounts(amount) | {"network_risk_score": 12} | changes
        return self._event("authorization.request", self._authorization | {"pending_request": self._asked})

    def answered(self, approved, reason=None):
        own = self._authorization
        reason = reason or ("webhook_approved" if approved else "webhook_declined")
        own["request_history"].append(
            self._asked | {"approved": approved, "reason": reason, "created": self._now()}
        )
        first = len(own["request_history"]) == 1
        own["amount"] += self._asked["amount"] * (approved or first)
        if first:
            own |= {"approved": approved, "status": "pending" if approved else "closed"}
        return self._event("authorization.created" if first else "authorization.updated", own)

    def reverse(self, amount):
        self._authorization["amount"] -= amount
        return self._event("authorization.updated", self._authorization)

    def expire(self):
        self._authorization["status"] = "expired"
        return self._event("authorization.updated", self._authorization)

    def clear(self, amount, **changes):
        self._capture = self._transaction("capture", -amount) | changes
        self._authorization["status"] = "closed"
        self._authorization["transactions"].append(self._capture)
        return self._event("transaction.created", self._capture)

    def refund(self, amount, **changes):
        return self._event("transaction.created", self._transaction("refund", amount) | changes)

    def dispute(self, amount, *, fraud=True, stage="filed"):
        dispute = {
            "id": f"idp_{self.id}",
            "amount": amount,
            "currency": self._purchase["currency"],
            "created": int((_START + timedelta(days=9)).timestamp()),
            "status": {"new": "unsubmitted", "filed": "submitted"}.get(stage, stage),
            "transaction": self._capture["id"],
            "evidence": {"reason": "fraudulent" if fraud else "not_received"},
        }
        return self._event("dispute.updated", dispute)

    @staticmethod
    def approves(response):
        assert (response.status_code, response.headers["stripe-version"]) == (200, VERSION), response.text
        assert response.headers["content-type"] == "application/json"
        return response.json()["approved"]

    def _amounts(self, amount):
        currency = self._purchase["currency"]
        return {
            "amount": amount,
            "currency": currency,
            "merchant_amount": amount,
            "merchant_currency": currency,
        }

    def _transaction(self, type, amount):
        own = {"id": f"ipi_{next(_ids)}", "type": type, "authorization": self.id, "card": "ic_1"}
        return self._purchase | self._amounts(amount) | own | {"created": self._now()}

    def _event(self, type, data):
        event = {"id": f"evt_{next(_ids)}", "object": "event", "api_version": VERSION, "created": self._now()}
        return Call("stripe", event | {"type": f"issuing_{type}", "data": {"object": deepcopy(data)}})

    def _now(self):
        return int(_START.timestamp()) + 60 * next(self._minutes)


class Lithic:
    CARD, ACCOUNT = "aac502f9-0000-458a-954e-4bcf6edb6123", "db3942f0-0000-4887-a190-1ea83b46d091"

    def __init__(self, currency="USD", mcc="7011", **changes):
        self.id, self._minutes, self._currency = str(uuid4()), count(), currency.upper()
        self._events, self._asked, self._status, self._changes = [], None, "PENDING", changes
        self._purchase = {
            "token": self.id,
            "created": _START.isoformat(),
            "network": "VISA",
            "network_risk_score": 12,
            "merchant": {"descriptor": "Harbour Hotel", "acceptor_id": "1234567890", "mcc": mcc}
            | {"city": "San Francisco", "state": "CA", "country": "USA"},
            "pos": {"entry_mode": {"pan": "ECOMMERCE"}, "terminal": {"attended": False}},
            "cardholder_authentication": {"authentication_result": "SUCCESS"},
        }

    def request(self, amount, **changes):
        self._asked = amount
        own = {
            "event_type": "card_authorization.approval_request",
            "status": "AUTHORIZATION",
            "amounts": self._amounts(amount),
            "card": {"token": self.CARD, "last_four": "4242"},
            "transaction_initiator": "CARDHOLDER",
        }
        return Call("lithic", self._purchase | own | self._changes | changes)

    def answered(self, approved, reason=None):
        if not (approved or self._events):
            self._status = "DECLINED"
        details = [reason or ("APPROVED" if approved else "CUSTOM_ASA_RESULT")]
        return self.event(
            "AUTHORIZATION",
            self._asked,
            result="APPROVED" if approved else "DECLINED",
            detailed_results=details,
        )

    def reverse(self, amount):
        return self.event("AUTHORIZATION_REVERSAL", -amount, "CREDIT")

    def expire(self):
        self._status = "EXPIRED"
        return self.event("AUTHORIZATION_EXPIRY", -self._asked, "CREDIT")

    def clear(self, amount):
        self._status = "SETTLED"
        return self.event("CLEARING", amount)

    def refund(self, amount):
        return self.event("RETURN", -amount, "CREDIT")

    def dispute(self, amount, *, fraud=True, stage="filed"):
        created = (_START + timedelta(days=9)).isoformat()
        dispute = {
            "event_type": "dispute.updated",
            "token": self.id[::-1],
            "transaction_token": self.id,
            "amount": amount,
            "reason": "FRAUD_CARD_NOT_PRESENT" if fraud else "GOODS_SERVICES_NOT_RECEIVED",
            "status": {"new": "NEW", "filed": "SUBMITTED", "won": "CASE_WON", "lost": "CASE_CLOSED"}[stage],
            "created": created,
            "network_filed_date": None if stage == "new" else created,
            "resolution_date": None,
        }
        return Call("lithic", dispute)

    def event(self, type, amount, polarity="DEBIT", **changes):
        now = (_START + timedelta(minutes=next(self._minutes))).isoformat()
        event = {"token": str(uuid4()), "type": type, "created": now, "effective_polarity": polarity}
        self._events.append(event | {"result": "APPROVED", "amounts": self._amounts(amount)} | changes)
        own = {"event_type": "card_transaction.updated", "status": self._status, "updated": now}
        own |= {"card_token": self.CARD, "account_token": self.ACCOUNT, "events": deepcopy(self._events)}
        return Call("lithic", self._purchase | own)

    @staticmethod
    def approves(response):
        assert response.status_code == 200, response.text
        return response.json()["result"] == "APPROVED"

    def _amounts(self, amount):
        return {side: {"amount": amount, "currency": self._currency} for side in ("cardholder", "merchant")}
