"""The calls that tests of rules, lists and alerts share."""

from tests.factories import sent

SAVE_RULE = """mutation (
    $name: String!, $condition: String!, $action: Outcome!, $mode: RuleMode, $priority: Int
) {
    saveRule(name: $name, condition: $condition, action: $action, mode: $mode, priority: $priority) {
        rule { version condition mode priority savedBy } errors { field code message } } }"""
DECIDE = """mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) {
    state decision { outcome hits { rule { name version } values } } } }"""


async def save_rule(ask, name, condition, action="REVIEW", mode="LIVE", priority=None):
    variables = {"name": name, "condition": condition, "action": action, "mode": mode, "priority": priority}
    return (await ask(SAVE_RULE, variables))["saveRule"]


async def decide(ask, **fields):
    (receipt,) = (await ask(DECIDE, {"all": [sent(**fields)]}))["recordTransactions"]
    return receipt["decision"]


async def outcome(ask, **fields):
    return (await decide(ask, **fields))["outcome"]
