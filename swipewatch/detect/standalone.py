"""Decides a few transactions with no database, as a store that had seen only them would."""

from collections.abc import Collection, Mapping, Sequence

from swipewatch.db.history.offline import PICKED
from swipewatch.detect.decider import ArmedRule, apply_rules
from swipewatch.detect.evaluation.column_table import ColumnTable, leaves
from swipewatch.detect.evaluation.lists import look_up_among
from swipewatch.detect.exemptions import HeldExemptions
from swipewatch.detect.language.parse import saved_condition
from swipewatch.detect.windows.functions import tallies_of
from swipewatch.detect.windows.labels import with_label_versions
from swipewatch.detect.windows.offline.sweep import sweep
from swipewatch.domain.conditions import lists_in
from swipewatch.domain.lists import KeptItem
from swipewatch.domain.rules import Rule, RuleMode, by_precedence
from swipewatch.domain.secret import Secret
from swipewatch.domain.tallies import FIRST, FRAUD_KNOWN
from swipewatch.domain.transaction import Transaction


def decide_in_memory(
    rules: Collection[Rule],
    lists: Mapping[str, Collection[KeptItem]],
    transactions: Sequence[Transaction],
    secret: Secret,
) -> None:
    """Sets each transaction's decision. They are in order of time and of `seq`."""
    armed = [
        ArmedRule(rule, saved_condition(rule.condition, secret))
        for rule in by_precedence(rules)
        if rule.mode is not RuleMode.OFF
    ]
    expressions = [each.condition.expression for each in armed]
    table = ColumnTable(len(transactions), transactions=transactions)
    for test in {test for expression in expressions for test in lists_in(expression)}:
        look_up_among(lists[test.name], table, test)
    if tallies := {tally for expression in expressions for tally in tallies_of(expression)}:
        history = ColumnTable(table.size, ((leaf, table[leaf]) for leaf in leaves(tallies, hashed=True)))
        history[FRAUD_KNOWN] = table[FRAUD_KNOWN]
        history, _ = with_label_versions(history, {})
        history[PICKED] = history[FIRST]
        swept = sweep([], [history], tallies, history.size)
        table.update((tally, swept[tally]) for tally in tallies)
    apply_rules(armed, table, transactions, HeldExemptions())
