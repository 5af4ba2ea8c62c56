"""Lists of cases, and a lead's figures."""

import pytest

from swipewatch.domain.caller import Role
from tests.cases.team import FRAUD, LEGITIMATE, Enum
from tests.databases import run_sql
from tests.factories import sent


@pytest.fixture(autouse=True)
async def seven_cases(ann, bob, record, settings):
    """Case 1 is the newest. Cases 5, 6 and 7 took 5, 6 and 7 hours to close, and only 7 was closed late."""
    await record(sent(card="4111111111111111"), sent(account="x"), sent(amount="1000"), sent())
    await record(sent(amount="1000"), sent(), sent())
    await ann.does("claimCase", id=1)
    await bob.does("claimCase", id=4)
    await bob.does("snoozeCase", id=4, until="2090-01-01T00:00:00Z")
    await ann.does("prioritiseCase", id=1, priority=Enum("LOW"))
    for id in 2, 4, 7:
        await ann.does("prioritiseCase", id=id, dueAt="2020-01-01T00:00:00Z")
    for person, id, label in (ann, 6, LEGITIMATE), (ann, 5, FRAUD), (bob, 7, None):
        await person.does("closeCase", id=id, label=label)
    run_sql(settings, "UPDATE cases SET opened_at = coalesce(closed_at, now()) - id * interval '1 hour'")


async def test_each_list_is_paged_in_its_order(ann, respond):
    for given, expected in {
        "": "7654321",
        "orderBy: NEWEST": "1234567",
        "state: OPEN, orderBy: URGENCY": "321",
        "state: CLOSED, orderBy: LAST_CLOSED": "756",
        'where: {assignee: "ann"}': "1",
        "state: OPEN, where: {assigned: false}": "32",
        "where: {overdue: true}": "2",
        "where: {overdue: false, assigned: true}": "41",
        'where: {rule: "large"}': "53",
        "where: {priority: [LOW, HIGH]}": "531",
        'where: {account: "x"}': "2",
        'where: {card: "4111 1111 1111 1111"}': "1",
        'where: {assignee: ""}': "",
    }.items():
        document = f"""query ($after: String) {{ cases(first: 2, after: $after, {given}) {{
            totalCount nodes {{ id }} pageInfo {{ hasNextPage endCursor }} }} }}"""
        ids, page = "", {"hasNextPage": True, "endCursor": None}
        while page["hasNextPage"]:
            cases = (await ann.ask(document, {"after": page["endCursor"]}))["cases"]
            ids, page = ids + "".join(case["id"] for case in cases["nodes"]), cases["pageInfo"]
        assert (ids, cases["totalCount"]) == (expected, len(expected)), given

    cursor = (await ann.ask("{ cases(first: 1) { pageInfo { endCursor } } }"))["cases"]["pageInfo"][
        "endCursor"
    ]
    for given in f'orderBy: URGENCY, after: "{cursor}"', 'after: "x"', "orderBy: LAST_CLOSED":
        (error,) = (await respond(f"{{ cases({given}) {{ totalCount }} }}"))["errors"]
        assert error["extensions"]["code"] == "INVALID"


async def test_a_cases_alerts_and_timeline_are_paged(ann, record):
    await record(*(sent(id=id, account="x") for id in "abc"))
    document = """query ($a: String, $e: String) { case(id: 2) {
        alerts(first: 2, after: $a) { totalCount nodes { transaction { id } } pageInfo { endCursor } }
        timeline(first: 2, after: $e, types: [CASE_OPENED, CASE_ALERT_ADDED]) {
            nodes { type } pageInfo { endCursor hasNextPage } } } }"""
    first = (await ann.ask(document))["case"]
    cursors = {"a": first["alerts"]["pageInfo"]["endCursor"], "e": first["timeline"]["pageInfo"]["endCursor"]}
    second = (await ann.ask(document, cursors))["case"]
    ids = [alert["transaction"]["id"] for page in (first, second) for alert in page["alerts"]["nodes"]]
    assert (ids[:3], len(ids), second["alerts"]["totalCount"]) == (["c", "b", "a"], 4, 4)
    assert second["timeline"]["nodes"] == [{"type": "CASE_ALERT_ADDED"}, {"type": "CASE_OPENED"}]
    assert not second["timeline"]["pageInfo"]["hasNextPage"]


async def test_a_lead_sees_the_backlog_and_the_outcomes_by_analyst_and_by_rule(ann):
    counts = "openCount snoozedCount closedCount fraudCount legitimateCount dismissedCount"
    data = await ann.ask(
        f"""{{ all: caseMetrics {{
                unassignedCount overdueCount lateCount medianSecondsToClose p90SecondsToClose }}
            long_ago: caseMetrics(closed: {{to: "2021-01-01T00:00:00Z"}}) {{
                openCount closedCount medianSecondsToClose }}
            analyst: caseGroups(by: ANALYST, closed: {{last: "1h"}}) {{ key metrics {{ {counts} }} }}
            rule: caseGroups(by: RULE) {{ key metrics {{ {counts} }} }}
            priority: caseGroups(by: PRIORITY) {{ key metrics {{ openCount }} }} }}"""
    )
    assert [*data["all"].values()] == [2, 1, 1, 6 * 3600, pytest.approx(6.8 * 3600)]
    assert [*data["long_ago"].values()] == [3, 0, None]

    def rows(name):
        return [(group["key"], *group["metrics"].values()) for group in data[name]]

    assert rows("analyst") == [("ann", 1, 0, 2, 1, 1, 0), ("bob", 0, 1, 1, 0, 0, 1), (None, 2, 0, 0, 0, 0, 0)]
    assert rows("rule") == [("any", 3, 1, 3, 1, 1, 1), ("large", 1, 0, 1, 1, 0, 0)]
    assert rows("priority") == [("HIGH", 1), ("NORMAL", 1), ("LOW", 1)]


async def test_the_anonymised_view_names_no_analyst_and_finds_a_case_only_by_pseudonym(ask, respond, runtime):
    document = "query ($a: ID) { cases(where: {account: $a}) { nodes { id assignee closedBy } } }"
    everything = await ask(document, role=Role.ANONYMOUS)
    names = {case[field] for case in everything["cases"]["nodes"] for field in ("assignee", "closedBy")}
    assert names == {None, "(hidden)"}
    for account, expected in ("x", []), (runtime.pseudonyms.of("account", "x"), ["2"]):
        found = await ask(document, {"a": account}, role=Role.ANONYMOUS)
        assert [case["id"] for case in found["cases"]["nodes"]] == expected
    for refused in "caseGroups(by: ANALYST) { key }", 'cases(where: {assignee: "ann"}) { totalCount }':
        (error,) = (await respond(f"{{ {refused} }}", role=Role.ANONYMOUS))["errors"]
        assert error["extensions"]["code"] == "FORBIDDEN"
