"""Finds the rows of a file that an earlier import stored under other ids.

An id that is derived depends on the identifying columns, and on how they were read. So where an earlier
export had more of them or fewer, or was read by release 0.1.0, rows are compared by what both have.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.imports import imported_alike
from swipewatch.db.write.recording import find_digests
from swipewatch.domain.imports import FIRST_FORMAT, Import, derived_stem
from swipewatch.domain.masking import without_fingerprint
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import normalise
from swipewatch.domain.transaction import ERASED, Transaction
from swipewatch.ingest.duplicates import with_corrected_cards
from swipewatch.ingest.files.columns.column_map import ColumnMap
from swipewatch.ingest.files.derived_ids import IDENTIFYING, IdDeriver, purchase
from swipewatch.ingest.sensitive import without_spelt_secrets
from swipewatch.ingest.validate import Draft

_State = Literal["whole", "masked", "erased"]
Columns = Mapping[str, Sequence[str]]  # By field.

_MASK = re.compile(r"\*(?:\W{0,3}\*){2}")
_LONG_DIGITS = re.compile(r"[\d*](?:(?:[^\w*]|_){0,6}+[\d*]){10,}")


class Twin(NamedTuple):
    """A row of the file, and the stored row that equals it."""

    draft: Draft
    stored: Transaction
    digest: int  # Under which the stored row is known.
    imports: list[int]  # One of these stored it.


class _Comparison(NamedTuple):
    """The fields that hold the same columns, in the earlier export and in this one."""

    theirs: tuple[str | None, ...]
    ours: tuple[str | None, ...]
    # The earlier ids were derived from just these fields, so rows can be matched by id, even erased ones.
    by_id: bool = False
    # Release 0.1.0 derived its ids from the same columns, so most rows are found by their own ids.
    reread: bool = False
    # Each stored row is compared in one way only: see `_state_of`.
    state: _State = "whole"


class Overlap:
    def __init__(self, secret: Secret, column_map: ColumnMap, earlier: Iterable[Import]) -> None:
        now = {field: list(mapped.columns) for field, mapped in column_map.by_field.items()}
        self._imports: dict[_Comparison, list[int]] = defaultdict(list)
        for each in earlier:
            then = {mapped.field: mapped.columns for mapped in each.mapping}
            for comparison in _comparisons(then, now, first_format=each.format_version == FIRST_FORMAT):
                self._imports[comparison].append(each.id)
        self._derivers = {comparison: IdDeriver(secret) for comparison in self._imports}

    @property
    def possible(self) -> bool:
        return bool(self._imports)

    async def twins(self, connection: Connection, drafts: Sequence[Draft]) -> list[Twin]:
        """Finds twins for the drafts whose ids are not stored. It must get each row once, in order."""
        twins: list[Twin] = []
        known = await find_digests(connection, [d.transaction.id for d in drafts]) if self.possible else {}
        drafts = [draft for draft in drafts if draft.transaction.id not in known]
        alike: dict[tuple[int, ...], list[Transaction]] = {}
        for comparison, import_ids in self._imports.items() if drafts else ():
            if (key := tuple(import_ids)) not in alike:
                stored = await imported_alike(connection, import_ids, [d.transaction for d in drafts])
                alike[key] = with_corrected_cards(stored, drafts)
            found = await self._compare(connection, comparison, drafts, alike[key])
            taken = {id(twin.draft) for twin in found}
            drafts = [draft for draft in drafts if id(draft) not in taken]
            twins += found
        return twins

    async def _compare(
        self, connection: Connection, comparison: _Comparison, drafts: list[Draft], alike: list[Transaction]
    ) -> list[Twin]:
        deriver, state = self._derivers[comparison], comparison.state
        # A stored row whose id this file would derive too is found by that id, and is nothing else's twin.
        own_stems = {derived_stem(draft.transaction.id) for draft in drafts}
        by_stem: dict[str | None, list[Transaction]] = defaultdict(list)
        for t in alike:
            stem = derived_stem(t.id)
            if comparison.by_id:
                by_stem[stem].append(t)
            elif _state_of(t) == state and not (comparison.reread and stem in own_stems):
                by_stem[deriver.stem(_content(t, comparison.theirs, state))].append(t)
        if not (
            stored := {f"{stem}_{n}": t for stem, rows in by_stem.items() for n, t in enumerate(rows, 1)}
        ):
            return []
        digests = await find_digests(connection, [t.id for t in stored.values()])
        identities = deriver(_content(draft.transaction, comparison.ours, state) for draft in drafts)
        return [
            Twin(draft, stored[identity.id], digests[stored[identity.id].id], self._imports[comparison])
            for draft, identity in zip(drafts, identities, strict=True)
            if identity.id in stored
        ]


def _state_of(t: Transaction) -> _State:
    if any(key and key.startswith(ERASED) for key in (t.card, t.account)):
        return "erased"
    return "masked" if any(text and _MASK.search(text) for text in (t.merchant, t.notes)) else "whole"


def _content(t: Transaction, fields: Sequence[str | None], state: _State) -> object:
    """What of a row can be set against a stored row in this state."""
    # Notes that one export has are the merchant of another, and are normalised there as a name is.
    texts = {
        name: normalise(text)
        for name in fields
        if name in ("merchant", "notes") and (text := getattr(t, name))
    }
    if state == "masked":  # Release 0.1.0 masked other numbers than we do, and left only their ends.
        texts = {name: _unmaskable_part(text) for name, text in texts.items()}
    if state == "erased":
        fields = [None if name in ("card", "account") else name for name in fields]
    return purchase(replace(t, **texts), fields)


def _unmaskable_part(text: str) -> str:
    """What no release hides: all but secrets and the middles of long numbers."""
    shown = without_spelt_secrets(without_fingerprint(text))
    return _LONG_DIGITS.sub(lambda number: f"{number[0][:6]}*{number[0][-1]}", shown)


def _comparisons(then: Columns, now: Columns, *, first_format: bool) -> list[_Comparison]:
    """Empty if the two are not versions of one export, or if their ids are alike and so settle it."""
    if any(then[field] != now[field] for field in ("occurredAt", "amount")) or ("id" in then and "id" in now):
        return []
    pairs = {field: field for field in IDENTIFYING if field in then and field in now}
    # A description stands in for the merchant in an export that has none, and is the notes in one that has.
    if "merchant" in then and then["merchant"] == now.get("notes"):
        pairs["merchant"] = "notes"
    elif "merchant" in now and now["merchant"] == then.get("notes"):
        pairs.pop("merchant", None)
        pairs["notes"] = "merchant"
    lost = any(field in then and field not in pairs for field in IDENTIFYING)
    gained = any(field in now and field not in pairs.values() for field in IDENTIFYING)
    same_ids = not (lost or gained or "id" in then or "id" in now)
    if (lost and gained) or (same_ids and not first_format):
        return []
    fields = ("card", "account", "notes" if "notes" in pairs else "merchant")
    theirs = tuple(field if field in pairs else None for field in fields)
    ours = tuple(map(pairs.get, fields))
    if not (first_format or lost or "id" in then or "notes" in pairs):
        return [_Comparison(theirs, ours, by_id=True)]
    return [_Comparison(theirs, ours, reread=same_ids, state=state) for state in get_args(_State)]
