"""Finds a file's rows among those of earlier exports that had more identifying columns, or fewer.

Such an export gave the same purchases other ids, so they are compared by the columns that both have.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from swipewatch.db.database import Connection
from swipewatch.db.imports import imported_alike
from swipewatch.db.recording import find_digests
from swipewatch.domain.imports import Import
from swipewatch.domain.secret import Secret
from swipewatch.ingest.files.identity import IDENTIFYING, Identity, Namer, purchase, rename
from swipewatch.ingest.files.mapping import Layout
from swipewatch.ingest.validate import Draft

Columns = Mapping[str, Sequence[str]]  # By field.


class _Comparison(NamedTuple):
    """The fields that hold the same columns, in the earlier export and in this one."""

    theirs: tuple[str | None, ...]
    ours: tuple[str | None, ...]
    by_id: bool  # Their ids were derived from just these, and still say so after an account is erased.


class Overlap:
    def __init__(self, secret: Secret, layout: Layout, earlier: Iterable[Import]) -> None:
        now = {field: list(source.columns) for field, source in layout.sources.items()}
        self._imports: dict[_Comparison, list[int]] = defaultdict(list)
        for each in earlier:
            if comparison := _compare({mapped.field: mapped.columns for mapped in each.mapping}, now):
                self._imports[comparison].append(each.id)
        self._namers = {comparison: Namer(secret) for comparison in self._imports}

    async def adopt(self, connection: Connection, drafts: Sequence[Draft]) -> None:
        """Gives each draft that one of them has stored the id that it has there."""
        for comparison, name in self._namers.items():
            known = await find_digests(connection, [draft.transaction.id for draft in drafts])
            drafts = [draft for draft in drafts if draft.transaction.id not in known]
            stored = await imported_alike(
                connection, self._imports[comparison], [draft.transaction for draft in drafts]
            )
            digests = await find_digests(connection, [t.id for t in stored])
            twins: dict[str, list[Identity]] = defaultdict(list)
            for t in stored:
                stem = (
                    t.id.rpartition("_")[0] if comparison.by_id else name.stem(purchase(t, comparison.theirs))
                )
                twins[stem].append(Identity(t.id, digests[t.id]))
            found = {f"{stem}_{n}": twin for stem in twins for n, twin in enumerate(twins[stem], 1)}
            identities = name(purchase(draft.transaction, comparison.ours) for draft in drafts)
            for draft, identity in zip(drafts, identities, strict=True):
                if identity.id in found:
                    rename(draft, found[identity.id])


def _compare(then: Columns, now: Columns) -> _Comparison | None:
    """None if the two are not versions of one export, or if their ids are alike and so settle it."""
    if any(then[field] != now[field] for field in ("occurredAt", "amount")) or ("id" in then and "id" in now):
        return None
    pairs = {field: field for field in IDENTIFYING if field in then and field in now}
    # A description stands in for the merchant in an export that has none, and is the notes in one that has.
    if "merchant" in then and then["merchant"] == now.get("notes"):
        pairs["merchant"] = "notes"
    elif "merchant" in now and now["merchant"] == then.get("notes"):
        pairs.pop("merchant", None)
        pairs["notes"] = "merchant"
    lost = any(field in then and field not in pairs for field in IDENTIFYING)
    gained = any(field in now and field not in pairs.values() for field in IDENTIFYING)
    if (lost and gained) or not (lost or gained or "id" in then or "id" in now):
        return None
    fields = ("card", "account", "notes" if "notes" in pairs else "merchant")
    return _Comparison(
        tuple(field if field in pairs else None for field in fields),
        tuple(map(pairs.get, fields)),
        by_id=not lost and "id" not in then and "notes" not in pairs,
    )
