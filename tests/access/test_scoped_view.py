"""The fields and arguments that a scoped token may use, and what `reveal` adds to them."""

import re
from pathlib import Path

import pytest

from swipewatch.access.scoped_view import require_field, scoped_view
from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal
from swipewatch.domain.scope import Reveal
from tests.access.scoped import ask, codes, respond, token
from tests.server.walking import TYPES, allowed, reachable
from tests.serving import bearer


def _where(text):
    return f"{{ activity(where: {text}) {{ metrics {{ count }} }} }}"


def _activity(selection):
    return f"{{ activity {{ {selection} }} }}"


def _groups(arguments):
    return _activity(f"groups({arguments}) {{ nodes {{ key }} }}")


def _own(selection):
    return f'{{ transaction(id: "m") {{ {selection} }} }}'


# Each way of asking, by what must be revealed for it.
WITHHELD = {
    "SCORES": [
        *map(_own, ["riskScore", "decision { score }"]),
        *map(
            _where, ["{riskScore: {gt: 1}}", '{condition: "abs(score) > 1"}', '{condition: "risk_score > 1"}']
        ),
        *map(_activity, ["metrics { meanRiskScore }", "transactions(orderBy: RISK_SCORE) { nodes { id } }"]),
        _groups("by: [CARD], orderBy: MEAN_RISK_SCORE"),
    ],
    "LABELS": [
        *map(_own, ["label", "labelledAt"]),
        *map(_where, ["{not: {or: [{cardHas: {label: [FRAUD]}}]}}", '{labelled: {last: "1d"}}']),
        *map(_activity, ["metrics { fraudRate }", "metrics { amounts { fraudTotal } }"]),
        *map(_groups, ["by: [LABEL]", "by: [CARD], having: [{measure: FRAUD_COUNT, range: {gt: 0}}]"]),
        "{ riskTable(by: MERCHANT) { baseRate } }",
        "{ riskTable(by: MERCHANT, target: {label: [FRAUD]}) { baseRate } }",
    ],
    "OUTCOMES": [
        *map(_own, ["decision { outcome }", "alert { raisedAt }"]),
        *(_where("{outcome: [REVIEW]}"), _groups("by: [OUTCOME]"), _activity("metrics { flaggedCount }")),
        "{ alerts { totalCount } }",
    ],
    "HITS": [
        *(_own("decision { hits { rule { name } } }"), _where('{rule: ["all"]}'), _groups("by: [RULE]")),
        '{ completions(of: RULE, text: "a") { key } }',
    ],
    "NOTES": [_own("notes"), *map(_where, ['{text: "suspect"}', "{condition: \"'sus' in notes\"}"])],
    "CASES": ["{ cases(state: OPEN) { totalCount nodes { id state } } }", '{ case(id: "1") { state } }'],
    "ATTRIBUTES": [
        *map(_own, ["attributes", "tags", "account { attributes }"]),
        *map(
            _where, ['{tag: ["odd"]}', '{condition: "attributes.a is None"}', '{condition: "len(tags) > 0"}']
        ),
        *map(_groups, ["by: [TAG]", 'by: [ATTRIBUTE], attribute: "a"']),
    ],
}


async def test_what_is_known_against_the_cardholder_is_withheld_unless_it_is_revealed(store):
    assert set(WITHHELD) == set(Reveal)
    for reveal, documents in WITHHELD.items():
        granted = await token(store, reveal=[reveal])
        all_others = await token(store, reveal=[other for other in Reveal if other != reveal])
        for document in documents:
            assert codes(await respond(store, granted, document)) == set(), document
            refused = await respond(store, all_others, document)
            assert codes(refused) == {"FORBIDDEN"}, document
            assert reveal in refused["errors"][0]["message"]


async def test_what_tells_of_others_is_refused_whatever_is_revealed(store):
    minted = await token(store, reveal=list(Reveal))
    for document in [
        *map(_own, ["decision { hits { values } }", "decision { reasons { text } }", "import { id }"]),
        *map(
            _own, ["decision { hits { rule { condition } } }", "verdicts { author }", "alert { resolvedBy }"]
        ),
        *map(_where, ['{condition: "merchant in lists.any"}', "{condition: \"ip in ['203.0.113.0/24']\"}"]),
        *(_own("device"), _where('{email: ["a@example.com"]}'), _groups("by: [IP]")),
        *("{ cases { nodes { assignee } } }", '{ cases(where: {rule: "all"}) { totalCount } }'),
        '{ completions(of: ACCOUNT, text: "th") { key } }',
        "mutation { createToken(role: VIEWER, where: {}) { token } }",
    ]:
        assert codes(await respond(store, minted, document)) == {"FORBIDDEN"}, document
    for address in ("/metrics", "/export/rejected", "/export/adjustments"):
        assert (await store.http.get(address, headers=bearer(minted))).status_code == 403


async def test_a_condition_may_test_the_scopes_own_fields_and_not_an_accounts_attributes(store):
    minted = await token(store, {"merchant": ["Shop"]}, reveal=["ATTRIBUTES"])
    count = "query ($c: String) { activity(where: {condition: $c}) { metrics { count } } }"
    own = '"sho" in merchant and abs(amount) * 2 > 1 and (hour("UTC") == 12 or type is None)'
    assert await ask(store, minted, count, {"c": own}) == {"metrics": {"count": 1}}
    assert "errors" in await respond(store, minted, count, {"c": 'account.segment == "vip"'})


def test_a_scope_has_only_these_ways_in():
    def roots(name):
        return set(allowed(Role.ADMIN, TYPES[name], Reveal))

    assert roots("Mutation") == set()
    assert roots("Subscription") == {"activity", "alerts", "recurringPayments"}
    assert roots("Query") == {
        *("viewer", "activity", "transaction", "card", "account", "merchant", "bin", "riskTable", "alert"),
        *(
            "alerts",
            "completions",
            "categories",
            "recurringPayments",
            "keptFrom",
            "storeCurrency",
            "convertsCurrencies",
        ),
        *("case", "cases"),
    }
    assert reachable(Role.VIEWER, ()) < reachable(Role.VIEWER, Reveal) < reachable(Role.VIEWER)


def test_a_new_field_or_argument_starts_closed():
    everything = frozenset(Reveal)
    with pytest.raises(Refusal):
        require_field(everything, "Transaction.addedTomorrow")
    with pytest.raises(Refusal):
        scoped_view(everything).gate_of("TransactionFilter", "addedTomorrow")


def test_the_manual_names_all_that_can_be_revealed():
    manual = (Path(__file__).parents[2] / "docs/scopes.md").read_text()
    assert re.findall(r"^\| `([A-Z]+)` \|", manual, re.MULTILINE) == list(Reveal)
