"""The section `lists`. The file governs a list's permanent items, and leaves alone those that expire."""

from collections.abc import AsyncIterator, Collection, Iterable

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables import lists as stored
from swipewatch.db.tables.audit import audit
from swipewatch.db.tables.monitors import current_monitors
from swipewatch.db.tables.rules import current_rules
from swipewatch.db.write.lock import Write
from swipewatch.detect.language.parse import saved_condition
from swipewatch.domain.cards import UNKNOWN_STAND_IN, is_stand_in
from swipewatch.domain.conditions import Field, InList, lists_in
from swipewatch.domain.lists import KeptItem, keep_item
from swipewatch.domain.masking import fingerprint_salt
from swipewatch.domain.names import read_list_name
from swipewatch.domain.saved_filters import conditions_in
from swipewatch.domain.secret import Secret
from swipewatch.ingest.texts import read_text
from swipewatch.rules_file.document import Faults, Value
from swipewatch.rules_file.section import Change, Others, Verb

EXTERNAL = "external"  # In place of the items of a list that is kept only in the store.
# Cases add to lists of these, which `apply` would take back, and erasure can't reach a file.
_PERSONAL = (Field("card"), Field("device"), Field("email"))
MAX_ITEMS = 10_000
MOST_EXPORTED = 1_000

_MOST_SHOWN = 20

Items = dict[str, KeptItem]  # By key.


def read_items(value: Value, secret: Secret) -> Items:
    if len(entries := value.sequence()) > MAX_ITEMS:
        raise value.fault(f"a list in the file may have {MAX_ITEMS:,} items: make it `{EXTERNAL}`")
    salt = fingerprint_salt(secret)
    items = (keep_item(entry.read(read_text), secret, salt) for entry in entries)
    return {item.key: item for item in items if item.key}


class ListSection:
    key = "lists"

    def __init__(self, entries: dict[str, Value], secret: Secret, faults: Faults) -> None:
        self._secret, self._lines = secret, {name: value.line for name, value in entries.items()}
        self.items: dict[str, Items | None] = dict.fromkeys(entries)  # None for an external list.
        self.texts: dict[str, list[str]] = {}  # As written. An item keeps a long number only masked.
        self.of_cards: set[str] = set()  # Those that the file's rules test `card` against.
        # The items to add to each list that will change, and the keys to remove.
        self.edits: dict[str, tuple[list[KeptItem], list[str]]] = {}
        for name, value in entries.items():
            with faults.at(value.line, f'list "{name}"'):
                if read_list_name(name) != name:
                    raise value.fault("the name begins or ends with a space")
                if value.is_text and value.text() != EXTERNAL:
                    raise value.fault(
                        f"give its items, as in [a, b], or `{EXTERNAL}` to keep them in the store"
                    )
                if not value.is_text:
                    self.items[name] = read_items(value, secret)
                    self.texts[name] = [entry.text() for entry in value.sequence()]

    async def export(self, connection: Connection) -> dict[str, object]:
        """A list that is large, or of people, is `external`, unless the file already has its items."""
        texts = [rule.condition for rule in await current_rules(connection)]
        for monitor in await current_monitors(connection):
            texts += conditions_in(monitor.definition.where)
        tests = (test for text in texts for test in lists_in(saved_condition(text, self._secret).expression))
        personal = {test.name for test in tests if test.value in _PERSONAL}
        salt, exported = fingerprint_salt(self._secret), dict[str, object]()
        for name in await stored.all_lists(connection):
            written = self.items.get(name)
            if name in self.items and written is None:
                exported[name] = None
                continue
            most = MOST_EXPORTED if written is None else MAX_ITEMS
            values = await stored.permanent_items(connection, name, most + 1)
            # A long number is stored masked, so it can't be written back.
            whole = all(keep_item(value, self._secret, salt).key == key for key, value in values.items())
            if written is not None and written.keys() == values.keys():
                exported[name] = None
            elif len(values) > most or not whole or (written is None and name in personal):
                exported[name] = EXTERNAL
            else:
                exported[name] = list(values.values())
        return exported

    async def plan(self, connection: Connection, others: Others | None, faults: Faults) -> list[Change]:
        """A list that the file lacks is never deleted, since its items have no versions to restore."""
        existing, changes = await stored.all_lists(connection), []
        for name, wanted in self.items.items():
            verb = Verb.CHANGE if name in existing else Verb.ADD
            held = {} if wanted is None else await stored.permanent_items(connection, name, 2 * MAX_ITEMS + 1)
            if len(held) > 2 * MAX_ITEMS:
                faults.add(
                    self._lines[name], f'list "{name}" is too large for the file: make it `{EXTERNAL}`'
                )
                continue
            added = [item for key, item in (wanted or {}).items() if key not in held]
            removed = [key for key in held if key not in (wanted or {})]
            if name in self.of_cards and await self._has_unknown_card(connection, added):
                faults.add(self._lines[name], f'list "{name}": {UNKNOWN_STAND_IN}')
            if added or removed or verb is Verb.ADD:
                self.edits[name] = added, removed
                details = [
                    *_shown("-", [held[key] for key in removed]),
                    *_shown("+", [i.value for i in added]),
                ]
                if wanted is None:
                    details = ["It is external, and new to this store, so it starts empty."]
                changes.append(Change(verb, "list", name, details))
        return changes

    async def stage(self, connection: Connection, author: str) -> None:
        for name, (added, removed) in self.edits.items():
            await stored.remove_keys(connection, name, removed)
            await stored.add(connection, name, _one_page(added), None)

    async def commit(self, write: Write, author: str) -> None:
        for name, (added, removed) in self.edits.items():
            await stored.stamp(write, name, author)
            await audit(write, author, "saveList", name, {"added": len(added), "removed": len(removed)})

    async def _has_unknown_card(self, connection: Connection, added: list[KeptItem]) -> bool:
        """A hash or a masked number from another store would never match."""
        written = [item.value for item in added if item.key == item.value.lower() and is_stand_in(item.value)]
        return bool(await stored.unknown_cards(connection, written))


def lists_of_cards(tests: Iterable[InList]) -> set[str]:
    return {test.name for test in tests if test.value == Field("card")}


def _shown(sign: str, values: list[str]) -> list[str]:
    more = [f"{sign} and {len(values) - _MOST_SHOWN:,} more"] if len(values) > _MOST_SHOWN else []
    return [*(f"{sign} {value}" for value in values[:_MOST_SHOWN]), *more]


async def _one_page(items: Collection[KeptItem]) -> AsyncIterator[Collection[KeptItem]]:
    if items:
        yield items
