"""Stable stand-ins for identities. A pseudonym is the identity, encrypted, so no table maps it back."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from string import ascii_uppercase
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from swipewatch.domain.fields import Privacy
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Transaction, names_with

Kind = Literal[
    "account", "card", "device", "ip", "email", "transaction", "adjustment", "payment", "cursor", "position"
]

_PREFIX = "anon_"
_BLOCK = 32  # Identities are padded to a multiple of this, so that a pseudonym's length says little.
_FIRST_NAMES = (
    "Alder Amber Aspen Basil Birch Briar Cedar Clover Coral Dahlia Ember Fern Flint Garnet Hazel Heath "
    "Indigo Iris Ivy Jasper Juniper Laurel Linden Maple Moss Olive Onyx Opal Reed Rowan Sage Willow"
)
_LAST_HALVES = (
    "Ash Black Bright Cold Deep East Elm Fair Far Glen Gold Green High Long Mill North "
    "Oak Over Rain Red Rock Sand Silver Snow South Star Stone Thorn West White Wild Wind",
    "bank bridge brook bury cliff combe crest croft dale field ford gate grove haven hill holm "
    "hurst lake land leigh marsh mead mere moor ridge shaw stead vale water well wick wood",
)
_NAME_PARTS = _FIRST_NAMES.split(), ascii_uppercase, *(half.split() for half in _LAST_HALVES)
# The columns that hold no identity. The anonymised view can show, filter and group by no other.
CLEAR_COLUMNS = names_with(Privacy.CLEAR)


class Pseudonyms:
    def __init__(self, secret: Secret) -> None:
        self.secret = secret
        self._cipher = AESSIV(secret.derive("pseudonyms", 64))

    def of(self, kind: Kind, identity: str) -> str:
        plain = identity.encode()
        padded = plain.ljust(len(plain) + -len(plain) % _BLOCK or _BLOCK, b"\0")
        return _PREFIX + urlsafe_b64encode(self._cipher.encrypt(padded, [kind.encode()])).decode().rstrip("=")

    def identity(self, kind: Kind, pseudonym: str) -> str | None:
        """None unless this is one of our pseudonyms, of this kind."""
        try:
            sealed = urlsafe_b64decode(pseudonym.strip().removeprefix(_PREFIX) + "==")
            return self._cipher.decrypt(sealed, [kind.encode()]).rstrip(b"\0").decode()
        except (InvalidTag, ValueError):
            return None

    def account_name(self, account: str) -> str:
        """An invented name. It follows from the id alone, and two accounts may share one."""
        picks = self.secret.digest("invented name", account.encode(), len(_NAME_PARTS))
        first, initial, *last = (
            part[pick % len(part)] for part, pick in zip(_NAME_PARTS, picks, strict=True)
        )
        return f"{first} {initial}. {''.join(last)}"

    def card_display(self, card: str, bin: str | None) -> str:
        """As 411111******KQZD: letters stand in for the last four digits."""
        letters = (
            ascii_uppercase[pick % 26] for pick in self.secret.digest("card display", card.encode(), 4)
        )
        return (bin or "")[:6].ljust(12, "*") + "".join(letters)

    def anonymised(self, t: Transaction) -> Transaction:
        """The row as the ANONYMOUS role sees it."""
        return Transaction(
            id=self.of("transaction", t.id),
            card=t.card and self.of("card", t.card),
            account=t.account and self.of("account", t.account),
            **{column: getattr(t, column) for column in CLEAR_COLUMNS},
        )
