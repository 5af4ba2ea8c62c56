"""A whole rules file: reading it, testing it, and bringing it and the store into step."""

import asyncio
from collections.abc import Iterator

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables.lists import claim
from swipewatch.db.write.lock import locked, preparing
from swipewatch.domain.card_numbers import find_cards
from swipewatch.domain.conditions import lists_in
from swipewatch.domain.secret import Secret
from swipewatch.rules_file.document import Faults, parse, rewrite
from swipewatch.rules_file.examples import Example
from swipewatch.rules_file.lists import ListSection, lists_of_cards
from swipewatch.rules_file.monitors import MonitorSection, TidyFilter
from swipewatch.rules_file.rules import RuleSection
from swipewatch.rules_file.section import Change, Others, Section
from swipewatch.settings import Settings

EMPTY = """\
# Swipewatch's rules. Check them with `swipewatch rules test`, and save them with `swipewatch rules apply`.
rules: {}
"""

_TESTS = "tests"


class RulesFile:
    """Raises `FileFaults` for all that can be found wrong without a store.

    `tidy_filter` is needed if the text has monitors.
    """

    def __init__(self, text: str, settings: Settings, tidy_filter: TidyFilter | None = None) -> None:
        self._text, secret, faults = text, Secret(settings.secret_key), Faults()
        keys = (RuleSection.key, ListSection.key, MonitorSection.key, _TESTS)
        root = parse(text).mapping(keys, required=[RuleSection.key])
        entries = {key: root[key].mapping() if key in root else {} for key in keys}
        self.lists = ListSection(entries[ListSection.key], secret, faults)
        self.rules = RuleSection(entries[RuleSection.key], self.lists.items, settings, faults)
        monitors = entries[MonitorSection.key] if MonitorSection.key in root else None
        self.monitors = MonitorSection(monitors, self.lists.items, settings, tidy_filter, faults)
        self._sections: list[Section] = [self.lists, self.rules, self.monitors]

        conditions = self.rules.conditions.values()
        self.lists.of_cards = lists_of_cards(
            test for each in conditions for test in lists_in(each.expression)
        )
        self.tests: dict[str, Example] = {}
        for name, value in entries[_TESTS].items():
            with faults.at(value.line, f'test "{name}"'):
                self.tests[name] = Example(
                    value, entries[RuleSection.key], self.lists.items, secret, settings.currency
                )
        faults.check()
        for line in self._lines_with_cards():
            faults.add(line, "this looks like a card number, and those never go in the file: use a token")
        faults.check()

    def failures(self) -> Iterator[tuple[int, str]]:
        """Runs the tests. Gives the line and the message of each expectation that is not met."""
        for name, test in self.tests.items():
            for line, message in test.failures(self.rules.rules.values(), self.lists.items):
                yield line, f'test "{name}": {message}'

    @despite_moves
    async def updated(self, db: Database) -> str:
        """The file's text, with what the store now has in place of its rules, lists and monitors."""
        async with db.snapshot() as connection:
            exported = {section.key: await section.export(connection) for section in self._sections}
        if not (exported[MonitorSection.key] or self.monitors.in_the_file):
            del exported[MonitorSection.key]
        return await asyncio.to_thread(rewrite, self._text, exported)

    @despite_moves
    async def plan(self, db: Database, others: Others | None) -> list[Change]:
        async with db.snapshot() as connection:
            return await self._plan(connection, others)

    async def apply(self, db: Database, others: Others | None, author: str) -> list[Change]:
        """Saves every change in one transaction. If there is none, nothing is written."""
        async with preparing(db) as connection:
            for name in sorted(self.lists.items):  # In one order, so that two runs can't deadlock.
                await claim(connection, name)
            if changes := await self._plan(connection, others):
                for section in self._sections:
                    await section.stage(connection, author)
                async with locked(connection) as write:
                    for section in self._sections:
                        await section.commit(write, author)
        return changes

    async def _plan(self, connection: Connection, others: Others | None) -> list[Change]:
        faults = Faults()
        changes = [
            each for section in self._sections for each in await section.plan(connection, others, faults)
        ]
        faults.check()
        return changes

    def _lines_with_cards(self) -> Iterator[int]:
        """Comments count too. A number that a condition may hold, such as an account's, is no card's."""
        allowed = {found.digits for rule in self.rules.rules.values() for found in find_cards(rule.condition)}
        allowed |= self.monitors.numbers()
        for number, line in enumerate(self._text.split("\n"), 1):
            if any(found.digits not in allowed for found in find_cards(line)):
                yield number
