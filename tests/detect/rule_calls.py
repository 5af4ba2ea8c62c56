"""The calls that tests of rules, lists and alerts share."""

from tests.factories import sent

SAVE_RULE = """mutation (
    $name: String!, $condition: String!, $action: Outcome!, $mode: RuleMode, $priority: Int,
    $description: String, $responseCode: String, $silent: Boolean
) {
    saveRule(
        name: $name, condition: $condition, action: $action, mode: $mode, priority: $priority,
        description: $description, responseCode: $responseCode, silent: $silent
    ) {
        rule { version condition mode priority savedBy } errors { field code message } } }"""
SAVE_ACCOUNTS = "mutation ($all: [AccountInput!]!) { saveAccounts(accounts: $all) { errors { code } } }"
DECIDE = """mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) {
    state decision { outcome hits { rule { name version } values } } } }"""


async def save_rule(ask, name, condition, action="REVIEW", mode="LIVE", priority=None, **more):
    variables = {"name": name, "condition": condition, "action": action, "mode": mode, "priority": priority}
    return (await ask(SAVE_RULE, variables | more))["saveRule"]


async def decide(ask, **fields):
    (receipt,) = (await ask(DECIDE, {"all": [sent(**fields)]}))["recordTransactions"]
    return receipt["decision"]


async def outcome(ask, **fields):
    return (await decide(ask, **fields))["outcome"]
