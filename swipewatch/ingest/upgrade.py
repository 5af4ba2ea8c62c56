"""Opens a store of any release: the migrations, and then its text as the validator would store it now.

Release 0.1.0 kept card numbers that were wrapped or stood in a name, and did not normalise live text. Its
transactions, rollups, lists and rules are all rewritten alike, so that they still match one another. The
words that a search finds are made anew too, since it kept their accents.
"""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from msgspec.structs import replace

from swipewatch.db.admin import upgrade as stored
from swipewatch.db.admin.migrate import Connection, distribute, migrate
from swipewatch.db.admin.upgrade import Row
from swipewatch.detect.language.parse import saved_condition, windows_of, without_card_numbers
from swipewatch.domain import conditions as c
from swipewatch.domain.card_numbers import could_be_issued, digits_of, find_cards
from swipewatch.domain.cards import card_number, keep_number
from swipewatch.domain.enrichment import account_words
from swipewatch.domain.lists import keep_item
from swipewatch.domain.masking import (
    FINGERPRINT_LETTERS,
    fingerprint,
    fingerprint_salt,
    mask_digits,
    mask_in_place,
    mask_numbers,
    mask_value,
)
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import fold, lower, normalise, stored_id, tidy
from swipewatch.domain.transaction import Transaction
from swipewatch.ingest.rejected import KEY_FIELDS, with_cells
from swipewatch.ingest.texts import kept_name, masked_json
from swipewatch.ingest.validate import NAMES, exposing, fill_in, set_card_number
from swipewatch.settings import Settings

log = logging.getLogger(__name__)

_OLD_HASH = re.compile("[a-s]{32}")
_LIST_NAME = re.compile(r"(?<=lists\.)\w+|(?<=lists\[.)\w+")
_MOST_HIDDEN = 6  # Trying all values of more digits than this would take hours.
# The columns that name a rule, a list, a webhook or a key. A name must change in all of them alike.
_NAME_COLUMNS = {
    "rule_versions": ("name", "saved_by"),
    "lists": ("name", "saved_by"),
    "list_items": ("list",),
    "webhooks": ("name", "rules"),
    "keys": ("name", "created_by"),
    "audit_log": ("author", "subject"),
    "verdicts": ("author",),
    "alerts": ("resolved_by", "dismissed_by"),
}
# The columns of text that is only ever read.
_PROSE_COLUMNS = {
    "verdicts": ("note",),
    "alerts": ("note", "dismissal_note"),
    "audit_log": ("detail",),
    "list_items": ("value",),
    "imports": ("source", "mapping", "dropped_columns"),
    "rejected_rows": ("source", "errors"),
    "models": ("description",),
    "trainings": ("recipe", "message"),
    "deliveries": ("last_error",),
}


def open_store(settings: Settings) -> None:
    """Every command begins with this. Of instances that start together, one does the work."""
    migrate(settings)
    with stored.outdated_store(settings) as connection:
        if connection is not None:
            _Upgrade(connection, Secret(settings.secret_key)).run()
    distribute(settings)


class _Upgrade:
    def __init__(self, connection: Connection, secret: Secret) -> None:
        self._connection, self._secret, self._salt = connection, secret, fingerprint_salt(secret)
        # The id of each card that was stored wrapped, by the fingerprint of that text.
        self._wrapped_cards: dict[str, str] = {}
        self._card_lists: set[str] = set()
        self._new_ids: set[tuple[str, str]] = set()
        self._new_names: dict[str, str] = {}
        self._mappings = stored.import_mappings(connection)

    def run(self) -> None:
        connection, names = self._connection, {name: partial(self._name, name) for name in NAMES}
        rewritten = 0
        for batch in stored.suspect_transactions(connection):
            changed = [new for t in batch if (new := self._transaction(t)) is not None]
            stored.rewrite_transactions(connection, changed)
            rewritten += len(changed)
        if rewritten:
            log.warning(
                "normalised or masked the text of %d transactions. Older backups keep any card number in it",
                rewritten,
            )
        self._rewrite_columns(_NAME_COLUMNS, self._new_name)
        for old_name, new_name in self._new_names.items():
            stored.rename_hits(connection, old_name, new_name)
        rules = partial(_each_text, change=self._new_name)
        stored.rewrite_rollups(connection, {**names, "tags": self._tags, "rules": rules})
        self._rules()
        stored.rewrite_table(connection, "list_items", ["list", "key"], self._list_item)
        stored.rewrite_table(connection, "rejected_rows", ["id"], self._rejected_row)
        for table in ("accounts", "categories", "recurring_payments"):
            stored.rewrite_table(connection, table, ["id"], partial(self._entry_in, table))
        stored.rewrite_table(connection, "replaced_rows", ["import_id", "id"], self._replaced_entry)
        self._rewrite_columns(_PROSE_COLUMNS, mask_numbers)

    def _rewrite_columns(self, tables: Mapping[str, Sequence[str]], change: Callable[[str], str]) -> None:
        for table, columns in tables.items():
            for column in columns:
                stored.rewrite_column(self._connection, table, column, partial(_each_text, change=change))

    def _new_name(self, name: str) -> str:
        """Masked with x, since a list's name can't hold a star. Names that are masked alike stay apart."""
        if name not in self._new_names and mask_numbers(name) != name:
            masked = mask_numbers(name).replace("*", "x")
            while masked in self._new_names.values():
                masked += "_"
            self._new_names[name] = masked
        return self._new_names.get(name, name)

    def _transaction(self, old: Transaction) -> Transaction | None:
        """None if it stays as it is."""
        t, own = replace(old), self._own_number(old)
        mask = partial(mask_value, salt=self._salt, own=own)
        if own and t.card and t.card_length is None:
            self._wrapped_cards[fingerprint(fold(t.card), self._salt)] = keep_number(own, self._secret).id
            set_card_number(t, own, self._secret)
        t.id, t.card = stored_id(t.id), t.card and (normalise(t.card) or None)
        for name in NAMES:
            setattr(t, name, self._name(name, getattr(t, name), own))
        for name in exposing(own, id=t.id, account=t.account, merchant=t.merchant) if own else ():
            setattr(t, name, mask(getattr(t, name)))
        if t.id != old.id and (not t.id or stored.id_is_taken(self._connection, "ledger", t.id)):
            t.id = mask(old.id)
        if t.id != old.id:
            stored.rename_id(self._connection, old.id, t.id)
        t.tags, t.notes = (
            t.tags and self._tags(t.tags, own),
            t.notes and (mask(tidy(t.notes).strip()) or None),
        )
        t.items = t.items and [item | {"name": mask(normalise(item["name"]))} for item in t.items]
        t.attributes = t.attributes and masked_json(t.attributes, mask)
        fill_in(t, self._secret)
        same_words = set((t.words or "").split()) == set((old.words or "").split())
        return None if same_words and replace(t, words=old.words) == old else t

    def _own_number(self, t: Transaction) -> str | None:
        """It may be in a token that was not taken for a card, or beside a card that was, in another field."""
        if t.card is None or t.card_length is None:
            return t.card and card_number(t.card)
        texts = (text for text in (t.id, t.account, t.merchant) if text)
        numbers = (found.digits for text in texts for found in find_cards(text, expected=True))
        return next((number for number in numbers if keep_number(number, self._secret).id == t.card), None)

    def _name(self, field: str, text: str | None, own: str | None = None) -> str | None:
        return text and (kept_name(field, text, self._salt, own) or None)

    def _tags(self, tags: list[str], own: str | None = None) -> list[str] | None:
        return list(dict.fromkeys(filter(None, (self._name("tags", tag, own) for tag in tags)))) or None

    def _rules(self) -> None:
        for name, version, text in stored.rule_texts(self._connection):
            reworded = self._reworded(text)
            tests = c.lists_in(saved_condition(reworded, self._secret).expression)
            self._card_lists.update(test.name for test in tests if test.value == c.Field("card"))
            if reworded != text:
                windows = {
                    old: new
                    for old in windows_of(text, self._secret)
                    if (new := self._reworded(f"{old} > 0").removesuffix(" > 0")) != old
                }
                stored.reword_rule(self._connection, name, version, reworded, windows)

    def _reworded(self, condition: str) -> str:
        condition = _LIST_NAME.sub(lambda name: self._new_names.get(name[0], name[0]), condition)
        return without_card_numbers(condition, self._secret)

    def _list_item(self, row: Row) -> Row:
        key, value, number_key = row["key"], row["value"], row["number_key"]
        if key == lower(value):  # It was kept whole.
            item = keep_item(value, self._secret, self._salt)
            return item._asdict() if item.key else {}
        key, number_key = (_shortened(each) for each in (key, number_key))
        if not key.startswith("card_") and row["list"] in self._card_lists:
            # It was masked, and matched the cards that were sent wrapped just so. Those are now hashed.
            number_key = self._wrapped_cards.get(key) or self._unmasked_card(value, key) or number_key
        return {"key": key, "number_key": number_key}

    def _unmasked_card(self, masked: str, key: str) -> str | None:
        """With the secret key, a masked item's few hidden digits can be found by trying them all."""
        for text in _fillings(masked):
            if fingerprint(text, self._salt) == key and (number := card_number(text.upper())):
                return keep_number(number, self._secret).id if could_be_issued(number) else None
        return None

    def _rejected_row(self, row: Row) -> Row:
        if row["content"] is None:
            return {"text": row["text"] and mask_digits(row["text"])}
        columns = {each["field"]: each["columns"] for each in self._mappings.get(row["import_id"], ())}
        cards = columns.get("card", ["card"])
        keys = [column for field in KEY_FIELDS for column in columns.get(field, [field])]
        kept = with_cells(
            "", 0, (), row["content"], card_columns=cards, key_columns=keys, account=row["account"]
        )
        cells = [str(row["content"][column]) for column in cards if column in row["content"]]
        return {"content": kept.content, "account": kept.account and _without_own_card(kept.account, cells)}

    def _entry_in(self, table: str, row: Row) -> Row:
        """An entry whose new id is another's keeps its old one, so that neither is lost."""
        changed = self._entry(row)
        if (id := changed["id"]) != row["id"]:
            if (table, id) in self._new_ids or stored.id_is_taken(self._connection, table, id):
                changed["id"] = row["id"]
            self._new_ids.add((table, id))
        return changed

    def _entry(self, row: Row) -> Row:
        """An account, a category or a recurring payment."""
        changed: Row = {name: self._name(name, row[name]) for name in ("merchant", "category") if name in row}
        changed |= {name: normalise(row[name]) or row[name] for name in ("id", "account") if name in row}
        if row.get("name"):
            changed["name"] = mask_numbers(normalise(row["name"]))
        if row.get("description"):
            changed["description"] = mask_numbers(row["description"])
        if row.get("attributes"):
            changed["attributes"] = masked_json(row["attributes"], mask_numbers)
        if "words" in row:
            changed["words"] = account_words(changed.get("name"), changed.get("attributes"))
        return changed

    def _replaced_entry(self, row: Row) -> Row:
        previous = row["previous"] | self._entry(row["previous"])
        return {"id": previous["id"], "previous": previous}


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Our own JSON, with its texts changed. Its names and numbers must stay as they are."""
    if isinstance(value, dict):
        return {name: _each_text(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _without_own_card(account: str, card_cells: Sequence[str]) -> str:
    """A rejected row's card is masked already. Masks each number in its account that may be that card."""
    shown = [digits_of(cell) for cell in card_cells if "*" in cell]
    found = find_cards(account, expected=True)
    return mask_in_place(
        account, [each for each in found if any(not card or each.digits[-3:] in card for card in shown)]
    )


def _shortened(key: Any) -> Any:
    """Format 1 kept twice as many letters of the same hash."""
    return key[:FINGERPRINT_LETTERS] if key and _OLD_HASH.fullmatch(key) else key


def _fillings(masked: str) -> Iterator[str]:
    pattern = fold(masked).replace("%", "%%").replace("*", "%s")
    if (hidden := masked.count("*")) <= _MOST_HIDDEN:
        yield from (pattern % digits for digits in product("0123456789", repeat=hidden))
