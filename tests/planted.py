"""A store with one person's identity planted wherever one can be held. Each piece of it contains MARK."""

from tests.factories import adjust, adjustment, sent
from tests.monitors.watching import at, run_until, watch

MARK = "zebulon"
ACCOUNT, TOKEN, NUMBER = f"acct-{MARK}", f"tok-{MARK}", "4000056655665556"
LATITUDE, LONGITUDE = 48.858371, 2.294481
TELLTALES = (MARK, "*5556", '"5556"', str(LATITUDE), str(LONGITUDE))

_SET_UP = f"""mutation {{
    a: saveList(name: "people", items: ["{ACCOUNT}", "someone else"]) {{ errors {{ message }} }}
    b: saveList(name: "cards", items: ["{NUMBER}", "{TOKEN}"]) {{ errors {{ message }} }}
    c: saveRule(name: "named", action: REVIEW, mode: LIVE, condition:
        "account == '{ACCOUNT}' or count(by=merchant, over='1h', where=card in ['{TOKEN}']) > 0"
    ) {{ errors {{ message }} }}
    d: saveRule(name: "listed", action: REVIEW, mode: LIVE, condition:
        "account in lists.people or card in lists.cards") {{ errors {{ message }} }}
    e: saveRule(name: "plain", action: REVIEW, condition: "count(by=card, over='1h') > 0"
    ) {{ errors {{ message }} }}
    f: saveAccounts(accounts: [
        {{id: "{ACCOUNT}", name: "{MARK.title()} Pike", attributes: {{email: "{MARK}@example.com"}}}},
        {{id: "other", name: "Other Person"}}
    ]) {{ errors {{ message }} }}
    g: saveCategories(categories: [{{id: "food", name: "Food", description: "To eat"}}]
    ) {{ errors {{ message }} }}
    h: saveRecurringPayments(payments: [{{
        id: "p1", account: "{ACCOUNT}", merchant: "Cafe", category: "food", amount: "9.99",
        start: "2024-01-01T00:00:00Z", end: "2090-01-01T00:00:00Z"
    }}]) {{ errors {{ message }} }}
}}"""
_RECORD = "mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { state } }"
_LABEL = f"""mutation ($ids: [ID!]!) {{
    labelTransactions(ids: $ids, label: FRAUD, note: "{MARK} called") {{ errors {{ message }} }} }}"""

# The cases are numbered by their first open alerts: the account's, its card's, and the other account's.
_WORK_CASES = f"""mutation ($with_card: ID!) {{
    a: assignCase(id: 1, to: "admin", note: "{MARK} is yours") {{ errors {{ message }} }}
    b: addCaseNote(id: 2, note: "{MARK} has no account here") {{ errors {{ message }} }}
    c: exemptFromCase(id: 1, rule: "plain", duration: "1d", transaction: $with_card
    ) {{ errors {{ message }} }}
    d: closeCase(id: 2, note: "{MARK} knew of it") {{ errors {{ message }} }}
}}"""


async def plant(ask, id_prefix="t"):
    """Four of the person's transactions, ids 1 to 4, two of another's, 5 and 6, and a rejected row."""
    assert not any(payload["errors"] for payload in (await ask(_SET_UP)).values())
    common = {
        "merchant": "Cafe",
        "category": "food",
        "type": "online",
        "location": "Paris",
        "tags": ["lunch"],
        "status": "APPROVED",
        "riskScore": 70,
        "items": [{"name": "soup", "amount": "4"}],
    }
    personal = {
        "account": ACCOUNT,
        "notes": f"ask for {MARK}",
        "attributes": {"email": f"{MARK}@example.com"},
        "latitude": LATITUDE,
        "longitude": LONGITUDE,
    }
    rows = [
        personal | {"card": NUMBER},
        personal | {"card": TOKEN, "bin": "510510"},
        personal | {"card": "family card", "occurredAt": "2022-03-09T12:00:00Z"},
        personal | {"card": TOKEN, "account": None},
        {"account": "other", "card": "family card", "notes": "no secret", "attributes": {"a": 1}},
        {"account": "other", "card": "4111111111111111", "occurredAt": "2024-03-09T13:30:00Z"},
        personal | {"currency": "wrong"},
    ]
    sends = [sent(id=f"{id_prefix}{n}", amount=str(n), **common | row) for n, row in enumerate(rows, 1)]
    receipts = (await ask(_RECORD, {"all": sends}))["recordTransactions"]
    assert [receipt["state"] for receipt in receipts] == ["RECORDED"] * 6 + ["REJECTED"]
    raised = [adjustment(f"{id_prefix}{n}", "INCREMENT", id=f"{id_prefix}{n} raised") for n in range(1, 7)]
    raised[0]["reason"], raised[1]["reason"] = f"{MARK} stayed on", "10.4"
    await adjust(ask, *raised)
    await ask(_LABEL, {"ids": [f"{id_prefix}1"]})
    worked = await ask(_WORK_CASES, {"with_card": f"{id_prefix}2"})
    assert not any(payload["errors"] for payload in worked.values()), worked


async def plant_incidents(runtime):
    """Of a monitor that is grouped by the person, and of one that names them, for what `plant` has stored."""
    monitor = {"by": ["ACCOUNT", "CARD"], "measure": "COUNT", "over": "10m", "range": {"gt": 0}}
    await watch(runtime, "named", monitor | {"where": {"account": [ACCOUNT]}}, at("11:59", 3))
    await watch(runtime, "plain", monitor | {"where": {"merchant": ["Cafe"]}}, at("11:59", 3))
    await run_until(runtime, at("12:30", 3))


def telltales_in(text):
    return [telltale for telltale in TELLTALES if telltale in text.lower()]
