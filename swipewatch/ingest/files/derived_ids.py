"""Ids for rows that have none: two identical purchases are both kept, and a second import adds nothing.

An id is a keyed digest of what identifies a purchase, and the count of that digest so far in the file.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from swipewatch.domain.imports import DERIVED_ID_PREFIX
from swipewatch.domain.secret import Secret, in_letters
from swipewatch.domain.transaction import Transaction
from swipewatch.ingest.validate import Draft

# With the time, amount and currency, these tell one purchase from another. Other fields may come and go.
IDENTIFYING = ("card", "account", "merchant")
PLACEHOLDER_ID = "?"  # Stands in until an id has been derived from the checked content.

_encode = msgspec.json.Encoder().encode


class DerivedId(NamedTuple):
    id: str
    digest: int


class OccurrenceCounter:
    """Counts how often each digest has come so far, in eight bytes for each."""

    def __init__(self) -> None:
        # The digests so far, in sorted arrays that are merged as they grow, so that few need searching.
        self._runs: list[NDArray[np.int64]] = []

    def add(self, digests: Sequence[int]) -> list[int]:
        """For each digest, how many like it came before."""
        given = np.array(digests, np.int64)
        order = given.argsort(kind="stable")
        run = given[order]
        before = np.arange(len(run)) - run.searchsorted(run)
        for earlier in self._runs:
            before += earlier.searchsorted(run, "right") - earlier.searchsorted(run)
        while self._runs and len(self._runs[-1]) <= len(run):
            run = np.concatenate([self._runs.pop(), run])
            run.sort(kind="stable")
        self._runs.append(run)
        counts: list[int] = before[order.argsort()].tolist()
        return counts


class IdDeriver:
    """Derives the ids of one file's rows. It must be given them in order, since it counts equal ones."""

    def __init__(self, secret: Secret) -> None:
        self._secret = secret
        self._counter = OccurrenceCounter()

    def __call__(self, contents: Iterable[object]) -> list[DerivedId]:
        hashes = list(map(self._hash, contents))
        digests = [int.from_bytes(hash[:8], signed=True) for hash in hashes]
        return [
            DerivedId(f"{_stem(hash)}_{before + 1}", digest)
            for hash, digest, before in zip(hashes, digests, self._counter.add(digests), strict=True)
        ]

    def stem(self, content: object) -> str:
        """How the id of every row with this content begins."""
        return _stem(self._hash(content))

    def _hash(self, content: object) -> bytes:
        return self._secret.digest("row", _encode(content), 12)


def _stem(hash: bytes) -> str:
    return DERIVED_ID_PREFIX + in_letters(hash)


def purchase(t: Transaction, fields: Sequence[str | None] = IDENTIFYING) -> object:
    """The values that identify a purchase. A None among `fields` leaves that field out."""
    return t.occurred_at, t.amount, t.currency, [field and getattr(t, field) for field in fields]


def rename(draft: Draft, identity: DerivedId) -> None:
    draft.transaction.id, draft.digest = identity
