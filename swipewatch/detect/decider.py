"""Decides a batch of transactions under the write lock, with the current rules, lists and model."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from swipewatch.db.history.key_indexes import ALWAYS_INDEXED, with_an_index, worth_an_index
from swipewatch.db.history.online import latest_rows
from swipewatch.db.tables import enrichment
from swipewatch.db.tables.rules import armed_rules
from swipewatch.db.write.deciders import CONFIGURATION, HISTORY, policy_version
from swipewatch.db.write.lock import Write
from swipewatch.detect.evaluation.accounts import look_up_accounts
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.evaluation.lists import HeldLists
from swipewatch.detect.exemptions import HeldExemptions
from swipewatch.detect.language.parse import Condition, saved_condition
from swipewatch.detect.language.references import references
from swipewatch.detect.model.live import LiveModels, copy_scores, keep_features
from swipewatch.detect.windows.decided import changes_with_decision
from swipewatch.detect.windows.functions import tallies_of
from swipewatch.detect.windows.judged_times import set_judged_times
from swipewatch.detect.windows.online.caches import LiveWindows, Need
from swipewatch.detect.windows.online.key_cache import LoadedBatch
from swipewatch.domain import conditions as c
from swipewatch.domain.rules import Rule, RuleMode, apply_hit, by_precedence
from swipewatch.domain.secret import Secret
from swipewatch.domain.tallies import ACCOUNT_ATTRIBUTES, Column
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Outcome, Transaction
from swipewatch.limits import Limits

_FEWEST_IN_A_TURN = 16
_TOPICS = (*CONFIGURATION, HISTORY, enrichment.TOPIC)
_WARM_ROWS = 2_000  # A key that is not among this many of the latest rows has few enough to read as it comes.


class ArmedRule(NamedTuple):
    rule: Rule
    condition: Condition


class Decider:
    """Caches each batch that it decides, so it must be discarded if a batch is not committed."""

    def __init__(self, secret: Secret, limits: Limits) -> None:
        self._secret, self._limits = secret, limits
        self._seen: dict[str, tuple[str, int | None]] = {}
        self._rules: list[ArmedRule] = []
        self._models = LiveModels()
        self._list_tests: set[c.InList] = set()
        self._reads_accounts = False
        self._lists = HeldLists(limits)
        self._windows = LiveWindows(limits)
        self._exemptions = HeldExemptions()
        self._patient = False  # While set, a load reads any amount of history, and raises no `LongRead`.
        self.holds = 0  # The `policy_version` that it decides by.
        self.keys_to_index: list[c.Expression] = []
        # While this is set, it keeps to its rules, lists and model, since a successor is being warmed up.
        self.keeps_policy = False
        self.is_warm = False

    async def read_policy(self, snapshot: Write) -> None:
        self._seen = {}
        await self._refresh(snapshot)

    async def warm_up(self, snapshot: Write, current: "Decider | None") -> None:
        """Reads the policy, and then the history of the busiest keys, unless `current` has that already."""
        await self.read_policy(snapshot)
        await self.catch_up(snapshot)
        besides = current._windows if current and self._has_history_of(current) else None
        latest = await latest_rows(snapshot.connection, snapshot.now, _WARM_ROWS)
        for rows in (latest, [replace(t, judged_at=snapshot.now) for t in latest]) if latest else ():
            await self._windows.warm_up(
                snapshot.connection, ColumnTable(len(rows), transactions=rows), besides
            )
        self.is_warm = True

    async def catch_up(self, snapshot: Write) -> None:
        """Takes in what others have stored, so that its next decision need not."""
        if self.epoch == snapshot.epoch:
            await self._windows.catch_up(snapshot.connection, snapshot.arrivals, patient=True)

    async def succeed(self, current: "Decider", snapshot: Write) -> None:
        """Takes over the caches that it can use. Nothing may decide meanwhile."""
        await self.catch_up(snapshot)
        if self._has_history_of(current) and self._windows.known == snapshot.arrivals:
            await current.catch_up(snapshot)
            self._windows.take_caches(current._windows)

    def is_current(self, epoch: str, topics: Mapping[str, int]) -> bool:
        return self._seen == {topic: (epoch, topics.get(topic)) for topic in _TOPICS}

    @property
    def epoch(self) -> str:
        return self._seen[HISTORY][0] if self._seen else ""

    @property
    def known(self) -> int:
        """The last `seq` that its windows have taken in."""
        return self._windows.known

    def _has_history_of(self, other: "Decider") -> bool:
        return self._seen[HISTORY] == other._seen.get(HISTORY)

    async def prepare(self, snapshot: Write, transactions: Sequence[Transaction]) -> None:
        """Loads all the history that these transactions need, however much, without the write lock."""
        self._patient = True
        await self._load(snapshot, snapshot.arrivals, transactions)

    async def decide(self, write: Write, transactions: Sequence[Transaction]) -> None:
        """Sets each transaction's scores and decision. They have the latest `seq`s and are not stored yet.

        Unless `prepare` was just called, this may raise `LongRead`, having decided and cached none of them.
        """
        table, batches = await self._load(write, transactions[0].seq - 1, transactions)
        self._patient = False
        if self._windows.decided_keys:
            await self._judge_in_turns(write, table, transactions)
        else:
            self._judge(table, batches, transactions)

    async def expect(self, write: Write, raised: Sequence[Transaction]) -> None:
        """Loads the history that `decide_in_place_of` will need. Like `decide`, this may raise `LongRead`."""
        if raised:
            await self._load(write, write.arrivals, raised)
        self._patient = False

    async def decide_in_place_of(self, write: Write, stored: Transaction, raised: Transaction) -> None:
        """Decides a payment as an increment would raise it. Its windows count the payment once, as raised."""
        self._patient = True
        table, batches = await self._load(write, raised.seq - 1, [raised])
        self._patient = False
        async with self._windows.without(write.connection, stored):
            self._judge(table, batches, [raised])
            self._windows.take_back(self._table(table, [0], [replace(raised, outcome=None)]))

    async def _judge_in_turns(self, write: Write, loaded: ColumnTable, batch: Sequence[Transaction]) -> None:
        """For windows that read outcomes or net amounts, where a row's decision matters to those after it.

        Each turn judges some rows as if all were allowed, and keeps the decisions that this can't have
        swayed.
        """
        start, size = 0, len(batch)
        while rows := list(range(start, min(start + size, len(batch)))):
            copies = [copy(batch[row]) for row in rows]
            table = self._table(loaded, rows, copies)
            self._judge(table, await self._windows.load(write.connection, table, patient=True), copies)
            blocked = np.array([changes_with_decision(t, self._windows.decided_fields) for t in copies])
            sure = min(_first_after(table[key], blocked) for key in self._windows.decided_keys)
            for t, judged in zip(batch[start : start + sure], copies, strict=False):
                t.outcome, t.rules, t.explanation = judged.outcome, judged.rules, judged.explanation
                copy_scores(judged, t)
            for t in copies:
                t.outcome = None  # Each is now as it was cached.
            self._windows.take_back(self._table(loaded, rows[sure:], copies[sure:]))
            if zeroed := [rows[place] for place in np.flatnonzero(blocked[:sure])]:
                before = self._table(loaded, zeroed, [copies[row - start] for row in zeroed])
                self._windows.replace(before, self._table(loaded, zeroed, [batch[row] for row in zeroed]))
            start, size = start + sure, max(_FEWEST_IN_A_TURN, 2 * sure)

    def _table(
        self, loaded: ColumnTable, rows: list[int], transactions: Sequence[Transaction]
    ) -> ColumnTable:
        """A new table of these transactions, which stand for some rows of `loaded`."""
        looked_up = [*self._list_tests, *[ACCOUNT_ATTRIBUTES] * self._reads_accounts]
        return ColumnTable(len(rows), ((node, loaded[node][rows]) for node in looked_up), transactions)

    def _judge(
        self, table: ColumnTable, batches: list[LoadedBatch], transactions: Sequence[Transaction]
    ) -> None:
        self._windows.judge(table, batches, scored=False)
        matrix = self._models.score(table, transactions)
        self._windows.judge(table, batches, scored=True)

        apply_rules(self._rules, table, transactions, self._exemptions)
        keep_features(matrix, transactions)

    async def _load(
        self, write: Write, arrivals: int, transactions: Sequence[Transaction]
    ) -> tuple[ColumnTable, list[LoadedBatch]]:
        await self._refresh(write)
        await self._exemptions.refresh(write)
        await set_judged_times(write, transactions)
        await self._windows.catch_up(write.connection, arrivals, patient=self._patient)
        table = ColumnTable(len(transactions), transactions=transactions)
        if self._reads_accounts:
            table[ACCOUNT_ATTRIBUTES] = await look_up_accounts(write.connection, transactions)
        for test in self._list_tests:
            await self._lists.look_up(write.connection, table, test)
        return table, await self._windows.load(write.connection, table, patient=self._patient)

    async def _refresh(self, write: Write) -> None:
        seen = {topic: (write.epoch, write.topics.get(topic)) for topic in _TOPICS}
        is_kept = self.keeps_policy and self.is_warm and self.epoch == write.epoch
        if is_kept:
            seen[HISTORY] = self._seen[HISTORY]
        # A change of categories is not awaited, so it can't be put off.
        watched = (enrichment.TOPIC,) if is_kept else _TOPICS
        if all(seen[each] == self._seen.get(each) for each in watched) and not self._lists.expired(write.now):
            return
        changed = {topic for topic in _TOPICS if seen[topic] != self._seen.get(topic)}
        if HISTORY in changed:
            self._windows, self._lists = LiveWindows(self._limits), HeldLists(self._limits)
        rules = by_precedence(await armed_rules(write.connection))
        conditions = [saved_condition(rule.condition, self._secret) for rule in rules]
        changes = await references(write.connection, (each.expression for each in conditions), in_memory=True)
        self._rules = [
            ArmedRule(rule, condition.rewritten(changes))
            for rule, condition in zip(rules, conditions, strict=True)
        ]
        if Topic.MODELS in changed:
            self._models = await LiveModels.load(write.connection)
        needs = [
            Need(armed.condition.expression, _guard(armed.condition.expression)) for armed in self._rules
        ]
        needs += map(Need, self._models.inputs)
        self._list_tests = {test for need in needs for test in c.lists_in(need.expression)}
        self._reads_accounts = bool(c.account_paths(need.expression for need in needs))
        await self._lists.refresh(write.connection, {test.name for test in self._list_tests})
        self.keys_to_index = worth_an_index(
            tally.key.parts for need in needs for tally in tallies_of(need.expression)
        )
        indexed = [*ALWAYS_INDEXED, *await with_an_index(write.connection, self.keys_to_index)]
        self._windows.plan(needs, self._lists.states, indexed)
        self._seen, self.holds = seen, policy_version(write.topics)
        self.is_warm &= changed == {enrichment.TOPIC}


def apply_rules(
    rules: Sequence[ArmedRule],
    table: ColumnTable,
    transactions: Sequence[Transaction],
    exemptions: HeldExemptions,
) -> None:
    """Records each transaction's hits and outcome. The rules are in order of precedence."""
    for rule, condition in rules:
        if len(hits := table[condition.expression].nonzero()[0]):
            _record_hits(rule, condition, table, hits, transactions, exemptions)
    for transaction in transactions:
        transaction.outcome = transaction.outcome or Outcome.ALLOW


def _guard(condition: c.Expression) -> c.Expression:
    """The parts of an AND that need no window or score. Where they fail, the rule can't hit."""
    parts = condition.parts if isinstance(condition, c.And) else ()
    later = (c.SCORE, c.RISK_SCORE)
    return c.all_of(
        *(part for part in parts if not any(isinstance(n, c.Window) or n in later for n in c.walk(part)))
    )


def _first_after(keys: Column, blocked: Column) -> int:
    """The first row that shares its key with a blocked row before it, or else the number of rows."""
    seen: set[int] = set()
    for row, (key, is_blocked) in enumerate(zip(keys.tolist(), blocked.tolist(), strict=True)):
        if key in seen:
            return row
        if is_blocked:
            seen.add(key)
    return len(keys)


def _record_hits(
    rule: Rule,
    condition: Condition,
    table: ColumnTable,
    hits: Column,
    transactions: Sequence[Transaction],
    exemptions: HeldExemptions,
) -> None:
    columns = {text: table[window][hits].tolist() for text, window in condition.windows.items()}
    for hit, place in enumerate(hits.tolist()):
        transaction = transactions[place]
        values = {text: _as_json(column[hit]) for text, column in columns.items()}
        if transaction.rules is None or transaction.explanation is None:
            transaction.rules, transaction.explanation = [], {"hits": []}
        transaction.rules.append(rule.name)
        transaction.explanation["hits"].append({"name": rule.name, "version": rule.version, "values": values})
        if rule.action is not Outcome.ALLOW and exemptions.covers(rule.name, transaction.card):
            transaction.explanation["hits"][-1]["exempt"] = True
        elif rule.mode is RuleMode.LIVE:
            apply_hit(transaction, rule)


def _as_json(value: float) -> Any:
    return None if value != value else int(value) if value.is_integer() and abs(value) < 2**53 else value
