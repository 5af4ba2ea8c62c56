"""Saved monitors: the job that checks them, and what becomes of their incidents."""

import asyncio
from datetime import timedelta

import numpy as np
import pytest

from swipewatch.db.admin.retention import close_history, drop_closed_history
from swipewatch.db.connection.database import Database
from swipewatch.db.write.lock import writing
from swipewatch.db.write.monitoring import commit
from swipewatch.domain.caller import Role
from swipewatch.domain.filter import Filter
from swipewatch.domain.monitors import Watch
from swipewatch.monitors.evaluation import evaluate
from swipewatch.monitors.schedule import to_minutes
from tests.monitors.watching import (
    BURST,
    SAVE,
    SILENCE,
    at,
    backtest,
    burst,
    load,
    run_until,
    stamp,
    steady,
    stored,
    watch,
)

# The monitors are saved in the past, so their reviews are due at once.
pytestmark = pytest.mark.limits(monitor_review_seconds=-(10**9))

TIMES = "key startedAt endedAt"
MONITORS = "{ monitors { name checkedAt problem openIncidentCount } }"


async def events(runtime):
    rows = await runtime.db.fetch("SELECT type, incident_id FROM incident_events ORDER BY seq")
    return [(type_.removeprefix("incident."), id) for type_, id in rows]


async def test_checks_made_as_rows_arrive_give_what_a_backtest_does(runtime, ask):
    await load(runtime, steady("09:00", "13:00", [-14, -7], every=1, merchant="Shop"))
    today = steady("09:00", "10:00", every=1, merchant="Shop") + steady(
        "11:00", "13:00", every=1, merchant="Shop"
    )
    await watch(runtime, "silence", SILENCE, at("09:00"))
    for minutes in [*range(0, 240, 13), 240]:
        now = at("09:00") + timedelta(minutes=minutes)
        await load(runtime, [row for row in today if row["occurredAt"] < now.isoformat()])
        await run_until(runtime, now)
    assert await stored(ask) == await backtest(ask, SILENCE, at("09:00"), at("13:01"))
    assert await events(runtime) == [("opened", 1), ("closed", 1)]


async def test_the_checks_that_a_stopped_server_missed_are_made_up_once(runtime, ask):
    await watch(runtime, "burst", BURST, at("09:00"))
    await load(
        runtime, burst("10:00", merchant="a"), burst("11:58", merchant="b"), burst("20:00", merchant="a")
    )
    # Three instances each believe that the job is theirs.
    await asyncio.gather(*(run_until(runtime, at("20:05")) for _ in range(3)))
    assert [tuple(each.values()) for each in await stored(ask, TIMES)] == [
        (["a"], stamp("10:01"), stamp("10:11")),
        (["b"], stamp("11:59"), stamp("12:09")),
        (["a"], stamp("20:01"), None),
    ]
    assert await events(runtime) == [
        ("opened", 1),
        ("closed", 1),
        ("opened", 3),
        ("closed", 3),
        ("opened", 5),
    ]
    expected = {"name": "burst", "checkedAt": stamp("20:05"), "problem": None, "openIncidentCount": 1}
    assert await ask(MONITORS) == {"monitors": [expected]}


async def test_late_rows_and_statuses_add_the_incident_that_was_missed_and_repeat_none(runtime, ask):
    await watch(runtime, "declines", BURST | {"where": {"status": ["DECLINED"]}}, at("09:00"))
    unanswered = burst("10:40", merchant="answered late")
    await load(runtime, burst("10:00", merchant="on time", status="DECLINED"), unanswered)
    await run_until(runtime, at("12:00"))
    (told,) = await stored(ask)

    await load(
        runtime, *(burst("09:57", merchant=name, status="DECLINED") for name in ("on time", "sent late"))
    )
    await run_until(runtime, at("12:01"))
    decline = (
        "mutation ($ids: [ID!]!) { setTransactionStatus(ids: $ids, status: DECLINED) { errors { code } } }"
    )
    await ask(decline, {"ids": [row["id"] for row in unanswered]})
    for clock in "12:02", "12:03":
        await run_until(runtime, at(clock))
    late, first, answered = await stored(ask)
    assert first == told
    assert (late["key"], late["startedAt"], late["endedAt"]) == (
        ["sent late"],
        stamp("09:58"),
        stamp("10:08"),
    )
    assert (answered["key"], answered["startedAt"]) == (["answered late"], stamp("10:41"))


async def test_rows_that_come_days_late_add_their_incidents_each_followed_to_its_end(runtime, ask):
    await watch(runtime, "burst", BURST | {"over": "5h"}, at("09:00"))
    await run_until(runtime, at("12:00", 5))
    await load(runtime, burst("10:00", merchant="a"), burst("10:00", day=3, merchant="a"))
    await load(runtime, burst("11:00", day=5, merchant="b"))
    for clock in "12:05", "12:10":
        await run_until(runtime, at(clock, 5))
    assert [tuple(each.values()) for each in await stored(ask, TIMES)] == [
        (["a"], stamp("10:05"), stamp("15:05")),
        (["a"], stamp("10:05", 3), stamp("15:05", 3)),
        (["b"], stamp("12:05", 5), None),  # The next check still has it in its window, and tells of it first.
    ]


@pytest.mark.limits(monitor_cells=30)
async def test_a_catch_up_that_is_too_large_for_one_read_goes_in_shorter_steps(runtime, ask):
    await watch(runtime, "burst", BURST | {"range": {"gt": 10}}, at("09:00"))
    await load(runtime, steady("09:00", "10:00", every=1, merchant="a"), burst("09:50", merchant="a"))
    await run_until(runtime, at("10:10"))
    assert await stored(ask, TIMES) == [
        {"key": ["a"], "startedAt": stamp("09:51"), "endedAt": stamp("10:01")}
    ]


async def test_of_two_edits_from_one_version_only_one_is_saved(runtime, ask):
    seen = (await watch(runtime, "burst", BURST, at("10:00"))).version
    save = SAVE.replace("monitor: $monitor", f"monitor: $monitor, version: {seen}")
    edits = ({"name": "burst", "monitor": BURST | {"over": over}} for over in ("20m", "30m"))
    replies = await asyncio.gather(*(ask(save, edit) for edit in edits))
    assert [error["code"] for reply in replies for error in reply["saveMonitor"]["errors"]] == ["CONFLICT"]
    deleted = await ask(
        f'mutation {{ deleteMonitor(name: "burst", version: {seen}) {{ errors {{ code }} }} }}'
    )
    assert deleted["deleteMonitor"]["errors"] == [{"code": "CONFLICT"}]


async def test_a_change_closes_its_incidents_and_saving_it_unchanged_does_not(runtime, ask):
    await watch(runtime, "burst", BURST, at("10:00"))
    await load(runtime, burst("10:00"))
    await run_until(runtime, at("10:02"))
    await ask(SAVE, {"name": "burst", "monitor": BURST})
    assert await stored(ask, "ending") == [{"ending": None}]
    await ask(SAVE, {"name": "burst", "monitor": BURST | {"paused": True}})
    await run_until(runtime, at("10:00", 9000))
    assert await stored(ask, "ending definition { paused }") == [
        {"ending": "MONITOR_CHANGED", "definition": {"paused": False}}
    ]
    assert (await ask(MONITORS))["monitors"][0]["checkedAt"] is None
    delete = 'mutation { deleteMonitor(name: "burst") { errors { code } } }'
    assert [(await ask(delete))["deleteMonitor"]["errors"] for _ in range(2)] == [[], [{"code": "NOT_FOUND"}]]
    assert await stored(ask, "monitor { name }") == [{"monitor": {"name": "burst"}}]
    log = (await ask("{ auditLog { nodes { action } } }"))["auditLog"]["nodes"]
    assert [entry["action"] for entry in log] == ["deleteMonitor", "saveMonitor", "saveMonitor"]


@pytest.mark.limits(incidents_at_once=2, monitor_cells=5)
async def test_a_monitor_that_is_not_fully_checked_says_why_and_stops_no_other(runtime, ask):
    await load(runtime, *(burst("10:00", merchant=name, card=name) for name in "abc"), burst("10:01", 1))
    await load(runtime, *(burst("10:01", 1, card=name) for name in "defgh"))
    for name, monitor in ("cards", BURST | {"by": ["CARD"]}), ("full", BURST), ("new", SILENCE):
        await watch(runtime, name, monitor, at("10:02"))
    await run_until(runtime, at("10:02"))
    cards, full, new = (await ask(MONITORS))["monitors"]
    assert ("limit of 5" in cards["problem"], cards["checkedAt"]) == (True, None)
    assert ("limit of 2 open" in full["problem"], full["openIncidentCount"]) == (True, 2)
    assert "two weeks" in new["problem"]


async def test_a_monitor_follows_its_list_which_cannot_be_deleted(runtime, ask):
    await ask('mutation { saveList(name: "watched", items: ["a"]) { errors { code } } }')
    await watch(runtime, "m", BURST | {"where": {"condition": "merchant in lists.watched"}}, at("10:00"))
    await ask('mutation { saveList(name: "watched", items: ["b"]) { errors { code } } }')
    await load(runtime, *(burst("10:00", merchant=name) for name in "ab"))
    await run_until(runtime, at("10:02"))
    assert await stored(ask, "key") == [{"key": ["b"]}]
    deleted = await ask('mutation { deleteList(name: "watched") { errors { code } } }')
    assert deleted["deleteList"]["errors"] == [{"code": "IN_USE"}]


@pytest.mark.limits(subprocess_rows=0)
async def test_a_check_runs_in_another_process_while_the_write_lock_is_held(runtime, ask):
    await watch(runtime, "burst", BURST, at("10:00"))
    await load(runtime, burst("10:00"))
    async with Database.open(runtime.settings) as other, writing(other):
        await asyncio.wait_for(run_until(runtime, at("10:02")), 60)
    assert len(await stored(ask)) == 1


async def test_no_card_number_is_kept_in_a_filter(runtime, ask):
    number = "4111111111111111"
    where = {"or": [{"card": [number]}, {"device": [number]}, {"condition": f'card == "{number}"'}]}
    await ask(SAVE, {"name": "m", "monitor": BURST | {"where": where}})
    assert number not in str(await runtime.db.fetch("SELECT definition::text FROM monitors"))
    await load(runtime, burst("10:00", 2, card=number), burst("10:00", 1, device=number))
    ((saved,),) = [
        each["definition"].values()
        for each in (await ask("{ monitors { definition { where } } }"))["monitors"]
    ]
    assert len(await backtest(ask, BURST | {"where": saved}, at("10:00"), at("10:05"))) == 1


async def test_erasure_reaches_filters_and_keys_and_an_open_incident_goes_on(runtime, ask):
    person = {
        "account": "zebulon",
        "card": "tok-zebulon",
        "device": "zebulon-phone",
        "email": "Zebulon@x.org",
    }
    await load(runtime, burst("10:00", **person, ip="192.0.2.1"), burst("10:00", 1, ip="192.0.2.1"))
    for dimension in "ACCOUNT", "CARD", "DEVICE", "IP":
        await watch(runtime, dimension, BURST | {"by": ["MERCHANT", dimension]}, at("10:00"))
    where = {"or": [{"email": ["ZEBULON@x.org"]}, {"condition": 'account == "zebulon"'}]}
    for monitor in BURST | {"where": where}, BURST | {"where": where, "paused": True}:
        await ask(SAVE, {"name": "named", "monitor": monitor})
    await run_until(runtime, at("10:02"))

    erased = await ask('mutation { eraseAccount(id: "zebulon") { account { id } changedMonitors } }')
    assert erased["eraseAccount"]["changedMonitors"] == ["named"]
    await run_until(runtime, at("10:04"))
    for table in "monitors", "incidents", "audit_log":
        assert "zebulon" not in str(await runtime.db.fetch(f"SELECT t::text FROM {table} AS t")).lower()
    keys = [(each["monitor"]["name"], each["key"][1]) for each in await stored(ask, "key monitor { name }")]
    assert [key for name, key in keys if name == "ACCOUNT"] == [erased["eraseAccount"]["account"]["id"]]
    assert ("IP", "192.0.2.1") in keys  # Someone else has used it.


async def test_erasure_takes_an_address_in_any_spelling_and_a_shared_device_and_checks_go_on(runtime, ask):
    own = burst("10:00", account="zebulon", ip="192.0.2.7", device="kiosk")
    await load(runtime, own, burst("10:00", account="other", device="kiosk"))
    for name, change in {
        "pair": {"by": ["ACCOUNT", "DEVICE"]},
        "filter": {"by": ["IP"], "where": {"ip": ["192.0.2.7/32"]}},
        "ranges": {"where": {"ip": ["192.0.2.7", "192.0.2.0/24"]}},
        "condition": {"where": {"condition": 'ip in ["192.0.2.7/32", "192.0.2.0/24"]'}},
    }.items():
        await watch(runtime, name, BURST | change, at("10:00"))
    await run_until(runtime, at("10:02"))

    await ask('mutation { eraseAccount(id: "zebulon") { errors { code } } }')
    left = await stored(ask, "key definition { where } activity { metrics { count } }")
    assert "192.0.2.7" not in str(left)
    assert "192.0.2.0/24" in str(left)
    assert [each["key"] for each in left if "kiosk" in each["key"]] == [["other", "kiosk"]]
    await run_until(runtime, at("10:04"))
    checked = {"problem": None, "checkedAt": stamp("10:04")}
    assert await ask("{ monitors { problem checkedAt } }") == {"monitors": [checked] * 4}


async def test_a_check_that_read_a_key_before_its_erasure_is_made_again(runtime, ask):
    await load(runtime, burst("10:00", account="zebulon"))
    monitor = await watch(runtime, "m", BURST | {"by": ["ACCOUNT"]}, at("10:00"))
    findings = await evaluate(
        runtime.db, Watch(monitor.definition, Filter()), np.array([to_minutes(at("10:01"))])
    )
    await ask('mutation { eraseAccount(id: "zebulon") { errors { code } } }')
    assert findings.incidents
    assert not await commit(runtime.db, monitor, findings.incidents)


async def test_retention_drops_the_incidents_that_ended_before_the_days_that_are_kept(runtime, ask):
    await load(runtime, burst("23:00"), burst("23:58", merchant="overnight"))
    await watch(runtime, "burst", BURST, at("22:50"))
    await run_until(runtime, at("00:30", 1))
    await close_history(runtime.db, at("00:00", 1))
    await drop_closed_history(runtime.db)
    assert await stored(ask, "key") == [{"key": ["overnight"]}]
    await close_history(runtime.db, at("00:00", 2))  # That day had no transaction.
    await drop_closed_history(runtime.db)
    assert await stored(ask, "key") == []


async def test_anonymous_sees_incidents_with_pseudonyms_and_no_filter_that_names_anyone(
    runtime, ask, respond
):
    await load(runtime, burst("10:00", account="zebulon", device="zebulon-phone", merchant="Cafe"))
    by = {"by": ["MERCHANT", "ACCOUNT", "DEVICE"]}
    await watch(runtime, "named", BURST | by | {"where": {"account": ["zebulon"]}}, at("10:00"))
    await watch(runtime, "plain", BURST | {"where": {"merchant": ["Elsewhere"]}}, at("10:00"))
    await run_until(runtime, at("10:02"))
    pseudonym = runtime.pseudonyms.of("account", "zebulon")
    assert await stored(ask, "key", role=Role.ANONYMOUS) == [{"key": ["Cafe", pseudonym, "(hidden)"]}]
    monitors = (await ask("{ monitors { definition { where } } }", role=Role.ANONYMOUS))["monitors"]
    assert [each["definition"]["where"] for each in monitors] == [None, {"merchant": ["Elsewhere"]}]

    own = BURST | {"where": {"account": [pseudonym]}}
    found = await backtest(
        ask, own, at("10:00"), at("10:05"), "key definition { where }", role=Role.ANONYMOUS
    )
    assert found == [{"key": ["Cafe"], "definition": {"where": None}}]
    response = await respond("{ incident(id: 1) { causes(by: DEVICE) { key } } }", role=Role.ANONYMOUS)
    assert response["errors"][0]["extensions"]["code"] == "FORBIDDEN"


async def test_incidents_are_paged_and_picked_by_monitor_and_state(runtime, ask):
    await load(
        runtime,
        *(burst(clock, merchant=name) for clock, name in [("10:00", "a"), ("10:00", "b"), ("11:00", "c")]),
    )
    for name in "one", "two":
        await watch(runtime, name, BURST, at("10:00"))
    await run_until(runtime, at("11:02"))
    document = """query ($open: Boolean, $after: String) {
        incidents(monitor: "one", open: $open, first: 1, after: $after) {
        totalCount nodes { key } pageInfo { hasNextPage endCursor } } }"""
    keys, page = [], {"hasNextPage": True, "endCursor": None}
    while page["hasNextPage"]:
        found = (await ask(document, {"open": False, "after": page["endCursor"]}))["incidents"]
        keys, page = keys + found["nodes"][0]["key"], found["pageInfo"]
    assert (sorted(keys), found["totalCount"]) == (["a", "b"], 2)
    assert (await ask(document, {"open": True}))["incidents"]["nodes"] == [{"key": ["c"]}]
