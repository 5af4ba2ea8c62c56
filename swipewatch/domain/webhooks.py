"""Webhooks: where alerts are sent, what became of each, and which addresses may be called."""

from base64 import b64encode
from datetime import datetime
from enum import StrEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from swipewatch.domain.events import EventType, Stream
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Outcome

# IPv6 addresses whose last 32 bits are the IPv4 address that they lead to: mapped, and NAT64.
_CARRIERS = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older releases of Python take parts of this range for public.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


class DeliveryState(StrEnum):
    PENDING = "PENDING"
    DELIVERED = "DELIVERED"
    FAILED = "FAILED"


class WebhookFormat(StrEnum):
    STANDARD = "STANDARD"
    SLACK = "SLACK"


class Webhook(NamedTuple):
    id: int
    name: str
    url: str
    events: list[EventType]
    outcomes: list[Outcome]
    rules: list[str] | None
    created_at: datetime
    salt: bytes
    disabled_at: datetime | None
    paused_until: datetime | None
    old_salts: list[bytes]
    old_secrets_until: datetime | None
    format: WebhookFormat
    version: int

    @property
    def streams(self) -> list[Stream]:
        return sorted({event.stream for event in self.events})

    def signing_secret(self, secret: Secret) -> str:
        return _derive(secret, self.salt)

    def signing_secrets(self, secret: Secret, now: datetime) -> list[str]:
        """The current secret, and those that were rotated out so lately that a receiver may still use one."""
        overlapping = self.old_secrets_until is not None and now < self.old_secrets_until
        return [_derive(secret, salt) for salt in (self.salt, *(self.old_salts if overlapping else ()))]


def _derive(secret: Secret, salt: bytes) -> str:
    """The secret depends on the deployment's key, so that the database alone can't forge a call."""
    return f"whsec_{b64encode(secret.digest('webhook', salt, 32)).decode()}"


class Delivery(NamedTuple):
    seq: int
    id: str
    type: EventType
    transaction_id: str | None
    state: DeliveryState
    attempts: int
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None
    last_error: str | None


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if any(ip in carrier for carrier in _CARRIERS):
            ip = IPv4Address(ip.packed[-4:])
        elif ip not in _GLOBAL_UNICAST or ip.sixtofour:
            return False
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS
