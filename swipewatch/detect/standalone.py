"""Decides a few transactions with no database, as a store that had seen only them would."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from swipewatch.db.history.offline import PICKED
from swipewatch.detect.decider import ArmedRule, apply_rules
from swipewatch.detect.evaluation.accounts import account_column
from swipewatch.detect.evaluation.column_table import ColumnTable, leaves
from swipewatch.detect.evaluation.lists import look_up_among
from swipewatch.detect.exemptions import HeldExemptions
from swipewatch.detect.language.parse import saved_condition
from swipewatch.detect.windows.decided import changes_with_decision, decided_fields
from swipewatch.detect.windows.functions import tallies_of
from swipewatch.detect.windows.labels import with_label_versions
from swipewatch.detect.windows.offline.sweep import sweep
from swipewatch.domain.conditions import lists_in, risks_in
from swipewatch.domain.lists import KeptItem
from swipewatch.domain.risk import BASE_RISK
from swipewatch.domain.rules import Rule, RuleMode, by_precedence
from swipewatch.domain.secret import Secret
from swipewatch.domain.tallies import ACCOUNT_ATTRIBUTES, FIRST, FRAUD_KNOWN, Tally
from swipewatch.domain.transaction import Transaction


def decide_in_memory(
    rules: Collection[Rule],
    lists: Mapping[str, Collection[KeptItem]],
    undecided: Sequence[Transaction],
    secret: Secret,
    accounts: Mapping[str, Any],
    risks: Sequence[Mapping[str, float]] = (),
) -> list[Transaction]:
    """Copies of the transactions, with their decisions. They must be in order of time and of `seq`.

    `accounts` has the attributes of each account, and `risks` what saved risk tables give each transaction.
    """
    armed = [
        ArmedRule(rule, saved_condition(rule.condition, secret))
        for rule in by_precedence(rules)
        if rule.mode is not RuleMode.OFF
    ]
    tallies = {tally for each in armed for tally in tallies_of(each.condition.expression)}
    # Windows of outcomes or net amounts must be computed again after each decision that changes them.
    fields = decided_fields(tallies)
    decided: list[Transaction] = []
    while rest := [copy(t) for t in undecided[len(decided) :]]:
        table = _table(armed, tallies, lists, [*decided, *rest], risks or [{}] * len(undecided))
        table[ACCOUNT_ATTRIBUTES] = account_column(accounts, undecided)
        apply_rules(armed, table.take(np.arange(len(decided), table.size)), rest, HeldExemptions())
        for t in rest:
            decided.append(t)
            if fields and changes_with_decision(t, fields):
                break
    return decided


def _table(
    armed: Sequence[ArmedRule],
    tallies: Collection[Tally],
    lists: Mapping[str, Collection[KeptItem]],
    transactions: Sequence[Transaction],
    risks: Sequence[Mapping[str, float]],
) -> ColumnTable:
    """With the columns that a decision would get from the store: those of lists, risks and windows."""
    table = ColumnTable(len(transactions), transactions=transactions)
    for test in {test for each in armed for test in lists_in(each.condition.expression)}:
        look_up_among(lists[test.name], table, test)
    for saved in {saved for each in armed for saved in risks_in(each.condition.expression)}:
        table[saved] = np.array([given.get(saved.name, BASE_RISK) for given in risks], np.float64)
    if tallies:
        read = [*leaves(tallies, hashed=True), FRAUD_KNOWN]
        history, _ = with_label_versions(ColumnTable(table.size, ((leaf, table[leaf]) for leaf in read)), {})
        history[PICKED] = history[FIRST]
        swept = sweep([], [history], tallies, history.size)
        table.update((tally, swept[tally]) for tally in tallies)
    return table
