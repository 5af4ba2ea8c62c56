"""The deployment's secret key, which lives outside the database."""

from hashlib import blake2b

# A hash is written in letters alone, so that nothing can take a part of one for a card number.
DIGITS, LETTERS = "0123456789", "ghjkmnpqrs"

_IN_LETTERS = str.maketrans(DIGITS, LETTERS)


def in_letters(digest: bytes) -> str:
    return digest.hex().translate(_IN_LETTERS)


class Secret:
    """Keyed digests. Each purpose has a key of its own, so no digest can stand in for another."""

    def __init__(self, key: str) -> None:
        self._root = blake2b(key.encode()).digest()
        self._hashers: dict[tuple[str, int], blake2b] = {}

    def derive(self, purpose: str, size: int = 32) -> bytes:
        return blake2b(purpose.encode(), key=self._root, digest_size=size).digest()

    def digest(self, purpose: str, data: bytes, size: int = 16) -> bytes:
        if (keyed := self._hashers.get((purpose, size))) is None:
            keyed = self._hashers[purpose, size] = blake2b(key=self.derive(purpose), digest_size=size)
        hasher = keyed.copy()
        hasher.update(data)
        return hasher.digest()
