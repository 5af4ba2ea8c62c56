"""What today's live rules would have decided about stored transactions."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.models import find_model
from swipewatch.db.tables.rules import armed_rules
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.language.parse import saved_condition
from swipewatch.detect.language.references import references
from swipewatch.detect.rescoring import Rescorer, rescorer_for
from swipewatch.domain import conditions as c
from swipewatch.domain.rules import FLAGGED, Rule, RuleMode, by_precedence
from swipewatch.domain.secret import Secret
from swipewatch.domain.tallies import Column

_MISSING = c.Arithmetic("/", c.Number(Decimal(1)), c.Number(Decimal(0)))


class LiveRules:
    def __init__(
        self, rules: Sequence[Rule], conditions: Sequence[c.Expression], rescorer: Rescorer | None
    ) -> None:
        """The rules are in order of precedence."""
        self._rules, self._rescorer = list(zip(rules, conditions, strict=True)), rescorer
        self.inputs = rescorer.inputs if rescorer else list(conditions)

    @classmethod
    async def load(cls, connection: Connection, secret: Secret) -> "LiveRules":
        live = [rule for rule in by_precedence(await armed_rules(connection)) if rule.mode is RuleMode.LIVE]
        conditions = [saved_condition(rule.condition, secret).expression for rule in live]
        changes = await references(connection, conditions)
        if await find_model(connection, None) is None:
            changes[c.SCORE] = _MISSING
        conditions = [c.rewritten(condition, changes) for condition in conditions]
        return cls(live, conditions, await rescorer_for(connection, c.Or(tuple(conditions))))

    def decide(self, table: ColumnTable) -> tuple[Column, Column]:
        """Which rows they flag, and which of the others a new rule with the usual priority could flag."""
        if self._rescorer:
            # The model flatters itself on its training days, which can only make a suggestion seem to add
            # less.
            self._rescorer.rescore(table, every_row=True)
        flagged, allowed, decided = np.zeros((3, table.size), bool)
        for rule, condition in self._rules:
            hit = table[condition] & ~decided
            decided |= hit
            if rule.action in FLAGGED:
                flagged |= hit
            elif rule.priority >= 0:
                allowed |= hit
        return flagged, ~flagged & ~allowed
