"""Ids for rows that have none: two identical purchases are both kept, and a second import adds nothing.

An id is a keyed digest of what identifies a purchase, and the count of that digest so far in the file.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from swipewatch.db.database import Connection
from swipewatch.db.recording import find_entries
from swipewatch.domain.imports import Import
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Transaction
from swipewatch.ingest.files.mapping import Layout
from swipewatch.ingest.validate import Draft

# With the time, amount and currency, these tell one purchase from another. Other fields may come and go.
IDENTIFYING = ("card", "account", "merchant")

_encode = msgspec.json.Encoder().encode
# Letters alone, so that nothing takes a part of an id for a card number.
_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


class Identity(NamedTuple):
    id: str
    digest: int


class Tally:
    """Counts how often each digest has come so far, in eight bytes for each."""

    def __init__(self) -> None:
        self._runs: list[NDArray[np.int64]] = []  # Each is sorted, and about half as long as the one before.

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


class Namer:
    """Names the rows of one file, in the order in which they come."""

    def __init__(self, secret: Secret) -> None:
        self._secret = secret
        self._tally = Tally()

    def __call__(self, contents: Iterable[object]) -> list[Identity]:
        hashes = [self._secret.digest("row", _encode(content), 12) for content in contents]
        digests = [int.from_bytes(hash[:8], signed=True) for hash in hashes]
        return [
            Identity(f"row_{hash.hex().translate(_LETTERS)}_{before + 1}", digest)
            for hash, digest, before in zip(hashes, digests, self._tally.add(digests), strict=True)
        ]


def purchase(t: Transaction, fields: Sequence[str | None] = IDENTIFYING) -> object:
    return t.occurred_at, t.amount, t.currency, [field and getattr(t, field) for field in fields]


def rename(draft: Draft, identity: Identity) -> None:
    draft.transaction.id, draft.digest = identity


class Predecessors:
    """Earlier exports that had no ids, and fewer identifying columns than this one, such as no card.

    They named the same purchases otherwise, so a row that is new under its own id is looked for under theirs.
    """

    def __init__(self, secret: Secret, layout: Layout, imports: Iterable[Import]) -> None:
        now = {source.columns: name for name, source in layout.sources.items()}
        own = tuple(name if name in layout.sources else None for name in IDENTIFYING)
        self._ways: dict[tuple[str | None, ...], Namer] = {}
        for earlier in imports:
            then = {mapped.field: tuple(mapped.columns) for mapped in earlier.mapping}
            if all(then[name] in now for name in ("occurredAt", "amount", *IDENTIFYING) if name in then):
                # A description that stood in for the merchant may now be the notes.
                fields = tuple(now[then[name]] if name in then else None for name in IDENTIFYING)
                if (fields != own or "id" in layout.sources) and set(fields) <= {None, "notes", *IDENTIFYING}:
                    self._ways[fields] = Namer(secret)

    async def adopt(self, connection: Connection, drafts: Sequence[Draft]) -> None:
        """Gives each draft that one of them has stored the id that it has there."""
        if not self._ways:
            return
        known = await find_entries(connection, [draft.transaction.id for draft in drafts])
        unknown = [draft for draft in drafts if draft.transaction.id not in known]
        for fields, name in self._ways.items():
            identities = name(purchase(draft.transaction, fields) for draft in unknown)
            known = await find_entries(connection, [identity.id for identity in identities])
            for draft, identity in zip(unknown, identities, strict=True):
                if identity.id in known:
                    rename(draft, identity)
            unknown = [
                draft for draft, identity in zip(unknown, identities, strict=True) if identity.id not in known
            ]
