import json

from swipewatch.server.transports.ingest import BATCH_LINES, MAX_LINE_BYTES
from tests.detect.rule_calls import save_rule
from tests.factories import adjustment, sent
from tests.serving import bearer, until


def line(**fields):
    return json.dumps(sent(**fields)).encode()


async def receipts(api, content, **options):
    response = await api.http.post("/ingest", content=content, **options)
    assert response.headers["content-type"] == "application/x-ndjson", response.text
    return [json.loads(each) for each in response.text.splitlines()]


async def test_a_bad_line_spoils_no_other(api):
    lines = [
        b"\xef\xbb\xbf" + line(id="first"),
        b"{not json",
        b"",
        line(id="bad", amount="4111111111111111x"),
        b"\xff\xfe",
        line(id="long", notes="n" * 3 * MAX_LINE_BYTES),
        line(id="first"),
        line(id="last"),
    ]
    found = await receipts(api, b"\r\n".join(lines))
    assert [(each["transactionId"], each["state"]) for each in found] == [
        ("first", "RECORDED"),
        (None, "REJECTED"),
        ("bad", "REJECTED"),
        (None, "REJECTED"),
        (None, "REJECTED"),
        ("first", "DUPLICATE"),
        ("last", "RECORDED"),
    ]
    assert found[0]["decision"]["outcome"] == "ALLOW"
    assert found[2]["errors"][0]["field"] == "amount"
    assert "limit of 1 MiB" in found[4]["errors"][0]["message"]
    assert "4111111111111111" not in json.dumps(found)
    kept = await api.ask("{ rejectedRows { nodes { line } } }")
    assert sorted(row["line"] for row in kept["rejectedRows"]["nodes"]) == [2, 4, 5, 6]


async def test_adjustments_share_the_stream_and_count_for_the_transactions_after_them(api):
    await save_rule(api.ask, "limit", 'sum(net_amount, by=card, over="24h") > 700', "BLOCK")
    later = {"card": "tok", "occurredAt": "2024-03-09T13:00:00Z"}
    lines = [
        adjustment("p", "REFUND", "30", id="early"),
        sent(id="p", amount="400", card="tok"),
        adjustment("p", "INCREMENT", "150", id="raised"),
        sent(id="over", amount="200", **later),
        adjustment("p", "VOID", id="unknown"),
        adjustment("p", "CLEARING", "430", id="cleared"),
        sent(id="within", amount="300", **later),
    ]
    found = await receipts(api, "\n".join(map(json.dumps, lines)))
    assert [
        (
            each.get("adjustmentId", each["transactionId"]),
            (each["decision"] or {}).get("outcome", each["state"]),
        )
        for each in found
    ] == [
        ("early", "RECORDED"),
        ("p", "ALLOW"),
        ("raised", "ALLOW"),
        ("over", "BLOCK"),
        ("unknown", "REJECTED"),
        ("cleared", "RECORDED"),
        ("within", "ALLOW"),
    ]


async def test_lines_keep_their_order_across_batches_wherever_the_body_is_cut(api):
    ids = [f"n{number}" for number in range(2 * BATCH_LINES + 1)]
    body = b"".join(line(id=id) + b"\n" for id in ids)

    async def parts():
        for start in range(0, len(body), 997):
            yield body[start : start + 997]

    assert [each["transactionId"] for each in await receipts(api, parts())] == ids
    assert await api.ask("{ activity { metrics { count } } }") == {
        "activity": {"metrics": {"count": len(ids)}}
    }


async def test_an_empty_body_gets_no_receipts(api):
    assert await receipts(api, b"") == []


async def test_an_ingest_key_sees_only_the_outcome_and_a_viewer_cannot_send(api):
    await api.flag_all()
    (receipt,) = await receipts(api, line())
    assert receipt["decision"]["hits"] == [{"rule": {"name": "all", "version": 1}, "values": {}}]
    (receipt,) = await receipts(api, line(), headers=bearer(await api.new_key("INGEST")))
    assert receipt["decision"] == {"outcome": "REVIEW"}
    viewer = await api.new_key("VIEWER", "viewer")
    assert (await api.http.post("/ingest", content=line(), headers=bearer(viewer))).status_code == 403


async def test_a_feed_is_recorded_as_it_comes(api):
    async def stored():
        return (await api.ask('{ transaction(id: "first") { id } }'))["transaction"]

    async def feed():
        yield line(id="first") + b"\n"
        await until(stored)
        yield line(id="second")

    assert [each["state"] for each in await receipts(api, feed())] == ["RECORDED", "RECORDED"]
