"""The edges of `activity` that the property test doesn't reach."""

from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.resolvers.paging import write_cursor
from swipewatch.schema import filters
from tests.detect.rule_calls import save_rule
from tests.engines import both_engines
from tests.factories import adjust, adjustment, sent


async def ids(ask, where):
    answer = await ask(
        f"{{ activity(where: {where}) {{ transactions(direction: ASC) {{ nodes {{ id }} }} }} }}"
    )
    return [node["id"] for node in answer["activity"]["transactions"]["nodes"]]


async def test_last_ends_now(ask, record):
    now = datetime.now(UTC)
    await record(
        sent(id="old", occurredAt=now - timedelta(minutes=11)),
        sent(id="now", occurredAt=now),
        sent(id="future", occurredAt=now + timedelta(hours=1)),
    )
    assert await ids(ask, '{last: "10m"}') == ["now"]


async def test_a_card_is_found_by_number_or_id_and_by_its_digits(ask, record):
    await record(sent(id="t", card="4111 1111 1111 1234"), sent(card="tok", bin="550000"))
    card = (await ask('{ card(id: "4111111111111234") { id display network bin { prefix } } }'))["card"]
    assert card | {"id": ""} == {
        "id": "",
        "display": "411111******1234",
        "network": "VISA",
        "bin": {"prefix": "411111"},
    }
    for where in (f'card: ["{card["id"]}"]', 'last4: ["1234"]', 'bin: ["41111111"]', 'network: ["visa"]'):
        assert await ids(ask, f"{{{where}}}") == ["t"]


async def test_what_no_transaction_has_is_null(ask, record):
    await record(sent(merchant="A", card="k", account="a", bin="411111"))
    answer = await ask(
        """{ transaction(id: "x") { id } card(id: "x") { id } account(id: "x") { id }
        merchant(name: "x") { name } bin(prefix: "5") { prefix } }"""
    )
    assert set(answer.values()) == {None}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("STRASSE", ["t"]),
        ("o'neil", ["t"]),
        ("scarf o", ["t"]),
        ("किता", ["t"]),
        ("carf", []),
        ("':* | !&", []),
        (" ", ["t"]),
    ],
)
async def test_text_finds_the_beginnings_of_words(ask, record, text, found):
    await record(
        sent(
            id="t", merchant="O'Neil किताब", location="Straße 5", items=[{"name": "wool scarf", "amount": 1}]
        )
    )
    assert await ids(ask, f'{{text: "{text}"}}') == found


async def test_edges_page_through_tied_timestamps(ask, record):
    await record(*(sent(id=id) for id in "abc"))
    document = (
        "query ($after: String) { activity { transactions(after: $after) { edges { cursor node { id } } } } }"
    )
    edges = (await ask(document))["activity"]["transactions"]["edges"]
    later = (await ask(document, {"after": edges[0]["cursor"]}))["activity"]["transactions"]["edges"]
    assert [edge["node"]["id"] for edge in edges] == ["c", "b", "a"]
    assert later == edges[1:]


async def test_a_range_wider_than_any_transaction_can_be_is_still_closed(ask, record):
    await record(sent())
    answer = await ask(
        """{ activity(where: {from: "1970-01-01T00:00:00Z", to: "2200-01-01T00:00:00Z"}) {
            series(every: YEAR) { metrics { count } } } }"""
    )
    assert [point["metrics"]["count"] for point in answer["activity"]["series"]] == [0] * 54 + [1] + [0] * 175


async def test_the_largest_amounts_add_up_exactly(ask, record):
    await record(*(sent(amount="99999999999999.9999") for _ in range(3)))
    answer = await ask(
        '{ activity { series(every: DAY, rolling: "7d") { metrics { amounts { total mean } } } } }'
    )
    assert answer["activity"]["series"][0]["metrics"]["amounts"] == [
        {"total": "299999999999999.9997", "mean": "99999999999999.9999"}
    ]


async def test_an_empty_store_has_empty_answers(ask):
    answer = await ask(
        """{ activity { metrics { count cardCount fraudRate amounts { total } } series(every: DAY) { start }
        groups(by: [DAY], orderBy: TOTAL_AMOUNT) { nodes { key } }
        transactions { pageInfo { endCursor } } } }"""
    )
    assert answer["activity"] == {
        "metrics": {"count": 0, "cardCount": 0, "fraudRate": None, "amounts": []},
        "series": [],
        "groups": {"nodes": []},
        "transactions": {"pageInfo": {"endCursor": None}},
    }


@pytest.mark.parametrize(
    ("arguments", "field", "message"),
    [
        ('(where: {last: "1d", from: "2024-01-01T00:00:00Z"})', "metrics { count }", "give one of them"),
        ('(where: {to: "9999-12-31T00:00:00Z"})', "metrics { count }", "`to` is in the year 9999"),
        ('(where: {bin: ["4111111111111111"]})', "metrics { count }", "one to eight digits"),
        ('(timeZone: "Mars")', "metrics { count }", "IANA"),
        ('(where: {last: "365d"})', "series(every: MINUTE) { start }", "over the limit of 50,000"),
        ("", 'series(every: DAY, rolling: "0s") { start }', "longer than zero"),
        ("", "groups(by: []) { nodes { key } }", "from 1 to 8 dimensions"),
        ("", "groups(by: [ATTRIBUTE]) { nodes { key } }", "needs `attribute`"),
        ("", "transactions(first: -1) { nodes { id } }", "`first` must be from 0"),
        ("", 'transactions(after: "é") { nodes { id } }', "not a cursor"),
        ("", 'transactions(after: "WzFd") { nodes { id } }', "not a cursor"),
    ],
)
async def test_a_question_that_cannot_be_answered_says_why(respond, arguments, field, message):
    (error,) = (await respond(f"{{ activity{arguments} {{ {field} }} }}"))["errors"]
    assert message in error["message"]


@pytest.mark.parametrize(
    "place",
    [["AMOUNT", "sNaN", 1], ["AMOUNT", "1e999999", 1], ["OCCURRED_AT", "0001-01-01T00:00:00+10:00", 1]],
)
async def test_a_cursor_with_an_impossible_value_is_refused(respond, place):
    page = f'transactions(orderBy: {place[0]}, after: "{write_cursor(place)}") {{ nodes {{ id }} }}'
    (error,) = (await respond(f"{{ activity {{ {page} }} }}"))["errors"]
    assert error["extensions"] == {"code": "INVALID", "field": "after"}


async def test_a_filter_of_too_many_tests_is_refused_by_name(respond):
    options = [{"merchant": ["a"], "type": ["b"], "location": ["c"], "tag": ["d"]}] * 8_200
    document = "query ($or: [TransactionFilter!]) { activity(where: {or: $or}) { metrics { count } } }"
    (error,) = (await respond(document, {"or": options}))["errors"]
    assert "limit of 32,767 tests" in error["message"]


async def test_a_nested_filter_is_read_once_for_all_parents(ask, record, monkeypatch):
    await record(*(sent(merchant=name, account="k") for name in "ABC"))
    read = []
    monkeypatch.setattr(filters, "read_key", lambda _, __, key: read.append(key) or key)
    inner = 'merchant { activity(where: {account: ["k"]}) { metrics { count } } }'
    answer = await ask(f"{{ activity {{ transactions {{ nodes {{ {inner} }} }} }} }}")
    nodes = answer["activity"]["transactions"]["nodes"]
    assert [node["merchant"]["activity"]["metrics"]["count"] for node in nodes] == [1, 1, 1]
    assert read == ["k"]


async def test_a_row_with_more_words_than_the_index_holds_costs_no_other_row(ask):
    def wordy(count):
        # Four bytes for each letter, and no word twice.
        names = (" ".join(chr(0x20000 + 5 * item + word) * 99 for word in range(5)) for item in range(count))
        return sent(items=[{"name": name, "amount": "1"} for name in names])

    document = "mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { state } }"
    receipts = (await ask(document, {"all": [wordy(1_000), wordy(400), sent()]}))["recordTransactions"]
    assert [receipt["state"] for receipt in receipts] == ["REJECTED", "RECORDED", "RECORDED"]


async def test_fraud_loss_is_signed_and_leaves_out_what_was_never_paid(ask, record, db):
    await save_rule(ask, "large", "amount > 800", "BLOCK")
    paid = [("500", "APPROVED"), ("-200", "APPROVED"), ("30", None), ("1000", "APPROVED")]
    await record(
        *(
            sent(amount=amount, status=status, label="FRAUD")
            for amount, status in [*paid, ("900", None), ("7", "DECLINED")]
        )
    )
    for _ in range(2):
        metrics = (await ask("{ activity { metrics { amounts { fraudLoss fraudTotal } } } }"))["activity"][
            "metrics"
        ]
        assert metrics["amounts"] == [{"fraudLoss": "1330.0000", "fraudTotal": "2637.0000"}]
        await refresh_all(db)


async def test_a_nested_attribute_groups_and_drills_down(ask, record):
    await record(sent(attributes={"device": {"os": "ios"}}), sent(attributes={"device.os": "ios"}), sent())
    data = await ask("""{ activity { groups(by: [ATTRIBUTE], attribute: "device.os") {
        nodes { key activity { metrics { count } } } } } }""")
    counts = [
        (node["key"], node["activity"]["metrics"]["count"]) for node in data["activity"]["groups"]["nodes"]
    ]
    assert counts == [(["ios"], 2), ([None], 1)]


async def test_a_category_is_found_by_the_name_that_its_rows_show(ask, record):
    await ask("""mutation { saveCategories(categories: [
        {id: "hotels", name: "Lodging", codes: ["7000-7099", "0742"]},
        {id: "camps", name: "Camps", codes: ["7032"]}
    ]) { changedCount } }""")
    await record(*(sent(category=code) for code in ("7011", "742", "hotels", "7032", "5411")))
    for where, count in (
        ('category: ["Lodging"]', 3),
        ('not: {category: ["Camps", "5411"]}', 3),
        ('category: ["7011"]', 1),
    ):
        assert await ask(f"{{ activity(where: {{{where}}}) {{ metrics {{ count }} }} }}") == {
            "activity": {"metrics": {"count": count}}
        }


async def test_a_masked_card_and_a_masked_merchant_can_be_found(ask, record):
    await record(
        sent(id="a", card="453201******5770", merchant="TO 5555 5555 5555 4444"),
        sent(merchant="TO 5555 5500 0008 4444"),
    )
    for where in ('last4: ["5770"], bin: ["453201"]', 'merchant: ["TO  5555 5555 5555 4444"]'):
        data = await ask(f"{{ activity(where: {{{where}}}) {{ transactions {{ nodes {{ id }} }} }} }}")
        assert data["activity"]["transactions"]["nodes"] == [{"id": "a"}]


@both_engines
async def test_merchants_are_ranked_by_their_chargebacks(engine, record, ask):
    sales = {"Large": 10, "Small": 2, "Clean": 3}
    await record(*(sent(id=f"{m}{n}", merchant=m, status="APPROVED") for m in sales for n in range(sales[m])))
    await record(sent(merchant="Refused", status="DECLINED"))
    await adjust(ask, *(adjustment(id, "CHARGEBACK") for id in ("Large0", "Large1", "Small0")))
    document = "query ($by: Measure!) { activity { groups(by: [MERCHANT], orderBy: $by) { nodes { key } } } }"
    for measure, first in ("RATIO", "Small Large"), ("COUNT", "Large Small"), ("AMOUNT", "Large Small"):
        groups = (await ask(document, {"by": f"CHARGEBACK_{measure}"}))["activity"]["groups"]["nodes"]
        assert [group["key"][0] for group in groups] == [*first.split(), "Clean", "Refused"]
