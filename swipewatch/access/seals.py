"""Values that a client carries for us, and can neither read nor change."""

from base64 import urlsafe_b64encode
from typing import Generic, TypeVar

import msgspec
from cryptography.fernet import Fernet, InvalidToken

from swipewatch.domain.secret import Secret

T = TypeVar("T")


class Seal(Generic[T]):
    """Each purpose has a key of its own, so one kind of sealed value never opens as another."""

    def __init__(self, secret: Secret, purpose: str, type_: type[T]) -> None:
        self._fernet, self._type = Fernet(urlsafe_b64encode(secret.derive(purpose))), type_

    def close(self, value: T) -> str:
        return self._fernet.encrypt(msgspec.json.encode(value)).decode()

    def open(self, sealed: str, max_age_seconds: int | None = None) -> T | None:
        try:
            return msgspec.json.decode(self._fernet.decrypt(sealed, max_age_seconds), type=self._type)
        except (InvalidToken, ValueError):
            return None
