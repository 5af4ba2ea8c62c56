"""A backtest says where it can't know what going live would give."""

import pytest

from tests.factories import draft, sent

BACKTEST = "query ($c: String!) { backtest(condition: $c) { hits { id } caveats { code } } }"


@pytest.mark.parametrize(
    ("condition", "hits", "caveats"),
    [
        ("amount > 5", "old new late live", []),
        ('status == "DECLINED"', "live", ["IMPORTED_STATUS"]),
        (
            'count(by=card, over="1h", where=status == "DECLINED") == 1',
            "new",
            ["IMPORTED_STATUS", "LATE_ARRIVALS"],
        ),
        ('count(by=card, over="1h", where=status == "DECLINED", prior=True) == 1', "new", ["LATE_ARRIVALS"]),
        ('fraud_count(by=card, over="1h") > 0', "", ["LABEL_DATES", "LATE_ARRIVALS"]),
        ("card in lists.stolen", "old new late live", ["TODAYS_LISTS"]),
    ],
)
async def test_each_doubt_has_its_caveat(runtime, settings, record, ask, condition, hits, caveats):
    def at(minute):
        return {"occurredAt": f"2024-03-09T12:{minute}:00Z", "card": "c"}

    await ask('mutation { saveList(name: "stolen", items: ["c"]) { errors { code } } }')
    newest_first = [
        draft(settings, id=id, status="DECLINED", **at(minute)) for id, minute in (("new", 20), ("old", 10))
    ]
    await runtime.writer.load(newest_first)
    await record(sent(id="live", status="DECLINED", **at(40)), sent(id="late", **at(30)))
    found = (await ask(BACKTEST, {"c": condition}))["backtest"]
    assert ([hit["id"] for hit in found["hits"]], [each["code"] for each in found["caveats"]]) == (
        hits.split(),
        caveats,
    )
