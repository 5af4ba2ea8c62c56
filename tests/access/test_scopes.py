"""Minting scoped tokens, and the rows that they see: in answers, the cache, streams and exports."""

import re

from swipewatch.access import tokens
from tests.access.scoped import COUNT, IDS, MINE, THEIRS, ask, codes, exported, ids, mint, respond, token
from tests.factories import sent
from tests.serving import bearer


async def test_a_token_for_the_whole_store_must_ask_for_it(store):
    assert [error["field"] for error in (await mint(store, None))["errors"]] == ["where"]
    whole = await token(store, {})
    assert await ids(store, whole) == ["t", "m"]
    assert await ask(store, whole, "{ rules { name } }") == [{"name": "all"}]
    assert await ask(store, whole, "{ viewer { revealed } }") == {"revealed": None}


async def test_a_value_that_went_missing_does_not_open_the_store(api):
    for where in (
        {"account": None},
        {"merchant": ["Shop"], "account": None},
        {"or": [MINE, {"card": None}]},
        {"or": [MINE, {}]},
        {"amount": {"gt": None}},
        {"text": " "},
    ):
        minted = await mint(api, where)
        assert (minted["token"], minted["errors"][0]["field"]) == (None, "where"), where
    unset = "mutation ($a: [ID!]) { createToken(role: VIEWER, where: {account: $a}) { errors { message } } }"
    assert "`where.account` has no value" in (await api.ask(unset))["createToken"]["errors"][0]["message"]


async def test_a_scope_that_could_not_work_is_refused_at_minting(api):
    for variables, field in [
        ({"role": "ANALYST"}, "role"),
        ({"role": "INGEST"}, "role"),
        ({"where": {}, "reveal": []}, "reveal"),
        ({"where": {"bin": ["visa"]}}, "bin"),
        ({"where": {"condition": "account in lists.typo"}}, None),
        ({"where": {"account": [f"account-{number}" for number in range(3_000)]}}, "where"),
    ]:
        minted = await mint(api, **variables)
        assert (minted["token"], minted["errors"][0]["field"]) == (None, field)


async def test_the_largest_scope_still_fits_in_a_request(store):
    accounts = ["mine", *(f"account-{number}" for number in range(2_200))]
    assert await ids(store, await token(store, {"account": accounts})) == ["m"]


async def test_a_token_holds_no_card_number(api):
    number = "4111111111111111"
    await api.record(sent(id="c", card=number), sent(card="other"))
    for where in {"card": [number]}, {"or": [{"condition": f'card == "{number}"'}]}:
        minted = await token(api, where)
        assert number not in repr(tokens.unseal(api.worker.runtime.secret, minted))
        assert await ids(api, minted) == ["c"]


async def test_scopes_share_no_cached_answer_and_tokens_of_one_scope_do(store):
    async def asked(token):
        response = await store.post(IDS, headers=bearer(token))
        return re.findall(r'"id":"(\w+)"', response.text), response.headers["x-cache"]

    assert await asked(await token(store, {})) == (["t", "m"], "miss")
    assert await asked(await token(store, THEIRS)) == (["t"], "miss")
    assert await asked(await token(store)) == (["m"], "miss")
    assert await asked(await token(store)) == (["m"], "hit")
    await store.record(sent(id="n", account="mine"))
    assert await asked(await token(store)) == (["n", "m"], "miss")


async def test_a_cached_answer_is_not_served_to_a_scope_that_reveals_less(store):
    document = "{ activity(where: {label: [FRAUD]}) { metrics { count } } }"
    assert await ask(store, await token(store, reveal=["LABELS"]), document) == {"metrics": {"count": 1}}
    assert codes(await respond(store, await token(store), document)) == {"FORBIDDEN"}


async def test_a_cached_answer_follows_the_rows_that_the_scope_itself_depends_on(api):
    await api.record(sent(card="c", merchant="Shop"))
    minted = await token(api, {"cardHas": {"merchant": ["Breached"]}})
    march = """{ activity(where: {from: "2024-03-01T00:00:00Z", to: "2024-04-01T00:00:00Z"}) {
        metrics { count } } }"""
    assert await ask(api, minted, march) == {"metrics": {"count": 0}}
    await api.record(sent(card="c", merchant="Breached", occurredAt="2024-06-01T00:00:00Z"))
    assert await ask(api, minted, march) == {"metrics": {"count": 1}}


async def test_a_scope_follows_its_list_and_does_not_name_it_once_it_is_gone(store):
    await store.ask('mutation { saveList(name: "family", items: ["mine"]) { errors { code } } }')
    minted = await token(store, {"condition": "account in lists.family"})
    assert await ids(store, minted) == ["m"]
    await store.ask('mutation { saveList(name: "family", items: ["theirs"]) { errors { code } } }')
    assert await ids(store, minted) == ["t"]
    await store.ask('mutation { deleteList(name: "family") { errors { code } } }')
    response = await respond(store, minted, IDS)
    assert codes(response) == {"FORBIDDEN"}
    assert "family" not in str(response)


async def test_a_rolling_point_does_not_reach_back_before_the_scope(api):
    await api.record(*(sent(occurredAt=f"2024-03-0{day}T12:00:00Z") for day in (1, 2, 3)))
    minted = await token(api, {"from": "2024-03-02T00:00:00Z"})
    document = """{ activity(where: {from: "2024-03-01T00:00:00Z", to: "2024-03-04T00:00:00Z"}) {
        series(every: DAY, rolling: "7d") { metrics { count } } } }"""
    assert [point["metrics"]["count"] for point in (await ask(api, minted, document))["series"]] == [0, 1, 2]


async def test_each_scope_hears_only_of_its_own_alerts_and_totals(store):
    alerts, live = "subscription { alerts { transaction { id } } }", f"subscription {IDS}"
    mine, theirs = [await token(store, where, reveal=["OUTCOMES"]) for where in (MINE, THEIRS)]
    async with store.socket(theirs) as first, store.socket(mine) as second:
        for socket, id in (first, "t"), (second, "m"):
            await socket.subscribe(live, id="live")
            assert await socket.next() == {"transactions": {"nodes": [{"id": id}]}}
    async with store.socket(theirs) as first, store.socket(mine) as second:
        await first.subscribe(alerts)
        await second.subscribe(alerts)
        await store.record(sent(id="t2", account="theirs"), sent(id="m2", account="mine"))
        assert [await first.next(), await second.next()] == [
            {"transaction": {"id": id}} for id in ("t2", "m2")
        ]


async def test_one_scope_cannot_use_up_the_live_queries_of_the_others(store):
    async with store.socket(await token(store)) as greedy, store.socket(await token(store, THEIRS)) as other:
        for number in range(store.settings.limits.live_queries_per_scope):
            await greedy.subscribe(f"subscription Number{number} {COUNT}", id=str(number))
            await greedy.next()
        await greedy.subscribe(f"subscription {COUNT}", id="more")
        assert "this scope is at its limit" in (await greedy.receive())["payload"][0]["message"]
        await other.subscribe(f"subscription {COUNT}")
        assert await other.next() == {"metrics": {"count": 1}}


async def test_cursors_hide_the_stores_size_and_outlive_their_token(store):
    await store.record(sent(id="n", account="mine"))
    page = """query ($after: String, $asOf: String) { activity(where: {asOf: $asOf}) {
        snapshot { asOf } transactions(first: 1, after: $after) { nodes { id } pageInfo { endCursor } } } }"""
    first, plain = await ask(store, await token(store), page), await ask(store, store.key, page)
    place = {"after": first["transactions"]["pageInfo"]["endCursor"], "asOf": first["snapshot"]["asOf"]}
    assert not place["asOf"].isdecimal()
    assert place["after"] != plain["transactions"]["pageInfo"]["endCursor"]
    assert (await ask(store, await token(store), page, place))["transactions"]["nodes"] == [{"id": "m"}]
    assert codes(await respond(store, await token(store), page, {"asOf": "1"})) == {"INVALID"}


async def test_a_stream_resumes_from_a_list_and_an_alert_is_found_only_in_its_scope(store):
    mine, theirs = [await token(store, where, reveal=["OUTCOMES"]) for where in (MINE, THEIRS)]
    listed = await ask(store, mine, "{ alerts { totalCount liveCursor nodes { id } } }")
    assert listed["totalCount"] == 1
    lookup, (alert,) = "query ($id: ID!) { alert(id: $id) { transaction { id } } }", listed["nodes"]
    assert await ask(store, mine, lookup, alert) == {"transaction": {"id": "m"}}
    assert await ask(store, theirs, lookup, alert) is None
    assert await ask(store, mine, lookup, {"id": "2"}) is None

    await store.record(sent(account="theirs"), sent(id="missed", account="mine"))
    async with store.socket(mine) as socket:
        stream = "subscription ($after: String) { alerts(after: $after) { transaction { id } } }"
        await socket.subscribe(stream, {"after": listed["liveCursor"]})
        assert await socket.next() == {"transaction": {"id": "missed"}}


async def test_an_export_has_only_the_scopes_rows_and_what_is_revealed_of_them(store):
    (row,) = await exported(store, await token(store))
    assert row["id"] == "m"
    assert not row.keys() & {"device", "ip", "email"}
    assert not row.keys() & {"label", "riskScore", "score", "outcome", "rules", "notes", "tags", "attributes"}
    (row,) = await exported(store, await token(store, reveal=["LABELS"]), where={"label": ["FRAUD"]})
    assert row["label"] == "FRAUD"
    assert await exported(store, await token(store), where={"label": ["FRAUD"]}) == 403
    assert await exported(store, await token(store), where=THEIRS) == []


async def test_an_accounts_own_records_go_only_to_a_scope_of_that_whole_account(store):
    await store.ask("""mutation {
        saveAccounts(accounts: [{id: "mine", name: "Ann"}, {id: "new", name: "Bo"}]) { changedCount }
        saveRecurringPayments(payments: [{id: "p", account: "mine", amount: 9, start: "2024-01-01T00:00:00Z"}]
        ) { changedCount } }""")
    document = (
        "query ($id: ID!) { account(id: $id) { name recurringPayments { payments { nodes { id } } } } }"
    )

    async def seen(where, id="mine"):
        account = await ask(store, await token(store, where), document, {"id": id})
        return account and (account["name"], len(account["recurringPayments"]["payments"]["nodes"]))

    assert await seen(MINE) == ("Ann", 1)
    assert await seen({"account": ["new"]}, "new") == ("Bo", 0)
    assert await seen({"merchant": ["Shop"]}) == await seen(MINE | {"merchant": ["Shop"]}) == (None, 0)
    assert await seen(THEIRS) is await seen(MINE, "new") is None


async def test_a_case_goes_only_to_a_scope_that_has_all_of_its_account(store):
    await store.record(sent(id="m2", account="mine"), sent(account="theirs"), sent(card="no-account"))
    listing = "{ cases { totalCount nodes { id alerts { nodes { transaction { id } } } } } }"
    lookup, linked = "query ($id: ID!) { case(id: $id) { state } }", "{ alerts { nodes { case { state } } } }"
    mine = await token(store, reveal=["CASES", "OUTCOMES"])
    (case,) = (await ask(store, mine, listing))["nodes"]
    assert case["alerts"]["nodes"] == [{"transaction": {"id": "m2"}}]
    assert await ask(store, mine, lookup, {"id": case["id"]}) == {"state": "OPEN"}
    assert await ask(store, await token(store, THEIRS, reveal=["CASES"]), lookup, {"id": case["id"]}) is None
    for where in {"merchant": ["Shop"]}, MINE | {"from": "2024-01-01T00:00:00Z"}, {"card": ["no-account"]}:
        partial = await token(store, where, reveal=["CASES", "OUTCOMES"])
        assert await ask(store, partial, listing) == {"totalCount": 0, "nodes": []}
        assert {alert["case"] for alert in (await ask(store, partial, linked))["nodes"]} == {None}


async def test_an_anonymous_key_mints_a_scope_by_pseudonym_that_stays_anonymised(store):
    key = await store.new_key("ANONYMOUS")
    page = """query ($after: String) { activity { transactions(first: 1, direction: ASC, after: $after) {
        nodes { account { id } } pageInfo { endCursor } } } }"""
    (node,) = (await ask(store, key, page))["transactions"]["nodes"]
    minted = await token(store, {"account": [node["account"]["id"]]}, key, role="ANONYMOUS")
    first = (await ask(store, minted, page))["transactions"]
    assert first["nodes"] == [node]
    after = {"after": first["pageInfo"]["endCursor"]}
    assert (await ask(store, minted, page, after))["transactions"]["nodes"] == []
    assert [row["account"] for row in await exported(store, minted)] == [node["account"]["id"]]
    assert await ids(store, await token(store, MINE, key, role="ANONYMOUS")) == []
