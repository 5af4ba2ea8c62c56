"""What a store exports is read back exactly, however much its values look like a spreadsheet's mistakes."""

from random import Random

import polars as pl
import pytest

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.export import encode
from swipewatch.resolvers import export
from swipewatch.resolvers.context import Context
from tests.factories import sent

AWKWARD = [
    *("5411.0", "-7.00", "2.29E+15", "1e+16", "007", "1,5", "$12.50", "2024-05-01", "PDT", "EUR"),
    *("N/A", "NULL", "None", "nan", "\\N", "true", "debit", "credit", "refund", "declined"),
    *("'123", "''5", '="007"', "=1+1", "'=1", "' -1", "@a", "+1", "-", "'", '"', 'a"b', "a,b;c|d"),
    *("Subtotal", "Total", "Opening balance", "id", "amount", "card", "merchant", "sep=;", "<html>"),
    *("[1]", '{"a": 1}', '{"cvv": "M"}', "Zoë", "日本", "\U0001f600", "a\x01\x02b", "a\x85b"),
    *("a\nb", "a\r\nb", "a\rb", "a\tb", "a\n" + "9," * 40, "4012888888881881", "paid 4012 8888 8888 1881"),
    *("453201******5770", "123456789012345000"),
]
TEXTS = ("card", "network", "account", "merchant", "category", "type", "location", "notes")
AMOUNTS = ["1.234", "-0.0001", "0", "1000", "-5", "99999999999999.9999"]
TIMES = ["1970-01-01T00:00:00Z", "2024-03-31T01:30:00.000001Z", "2024-05-01T00:00:00Z"]
COMPARED = (
    *("occurred_at", "amount", "currency", *TEXTS, "latitude", "longitude", "risk_score", "tags", "items"),
    *("status", "label", "labelled_at"),
)


def awkward_row(random, id, texts):
    def text():
        return random.choice(texts)

    optional = {name: text() for name in TEXTS} | {
        "currency": random.choice(["eur", "840", "JPY"]),
        "bin": random.choice(["411111", "55000011"]),
        "latitude": random.choice([1e-7, -90.0, 0.1 + 0.2]),
        "riskScore": random.choice([0.0, 12.5, 100.0]),
        "tags": [text(), text()],
        "items": [{"name": text(), "amount": random.choice(AMOUNTS)}],
        "attributes": {text(): text(), "outcome": text(), "n": [1.0, 2**70, None, {"pin_entered": True}]},
        "status": random.choice(["APPROVED", "DECLINED"]),
        "label": random.choice(["FRAUD", "LEGITIMATE"]),
        "labelledAt": random.choice([*TIMES, "2072-01-01T00:00:00Z"]),
    }
    fields = {name: value for name, value in optional.items() if random.random() < 0.6}
    return sent(id=id, occurredAt=random.choice(TIMES), amount=random.choice(AMOUNTS), **fields)


async def exported(runtime, format):
    frames, schema = await export.transactions(Context(runtime, Caller("tester", Role.ADMIN)), Filter())
    return b"".join([part async for part in encode(frames, schema, format)])


@pytest.mark.parametrize("seed", range(6))
async def test_an_export_reads_back_as_it_is_stored(seed, runtime, ask, record, imported, read):
    random = Random(seed)
    # With only a few different texts, whole columns look like statuses, directions, dates or amounts.
    texts = random.sample(AWKWARD, 3) if seed % 2 else AWKWARD
    await record(*(awkward_row(random, id, texts) for id in AWKWARD))
    names = [{"id": text, "name": random.choice(texts)} for text in texts]
    await ask(
        "mutation ($all: [AccountInput!]!) { saveAccounts(accounts: $all) { changedCount } }", {"all": names}
    )
    stored = {row["id"]: row for row in await runtime.db.fetch("TABLE transactions")}
    assert len(stored) > 0.9 * len(AWKWARD)

    for format in ("csv", "parquet"):
        file = await exported(runtime, format)
        summary = await imported(file)
        assert (summary.first_rejected, summary.recorded, summary.duplicates) == ([], 0, len(stored))
        rows = read(file).rows
        assert {t.id for t in rows} == stored.keys()
        for t in rows:
            assert {name: getattr(t, name) for name in COMPARED} == {
                name: stored[t.id][name] for name in COMPARED
            }
            assert (stored[t.id]["attributes"] or {}).items() <= t.attributes.items()
    assert not await runtime.db.fetch("TABLE verdicts")


async def test_a_long_basket_and_joined_exports_read_back(runtime, record, imported):
    await record(sent(items=[{"name": "tea " * 100, "amount": "1"}] * 1000))
    summary = await imported(await exported(runtime, "csv") * 2)
    assert (summary.duplicates, summary.skipped, summary.rejected) == (2, 1, 0)


async def test_an_export_that_a_spreadsheet_has_saved_is_checked_as_any_file_is(runtime, record, read):
    await record(sent(id="2290000000000001", amount="4.5", category="5411"))
    saved = (
        pl.read_csv(await exported(runtime, "csv")).with_columns(pl.col("category").cast(float)).write_csv()
    )
    assert read(saved).column("category") == ["5411"]
    with pytest.raises(Refusal, match="Excel has ruined"):
        read(saved.replace("2290000000000001", "2.29E+15"))


async def test_an_export_that_ends_inside_a_quoted_value_is_refused(runtime, record, read):
    await record(sent(), sent(notes="one, two"))
    with pytest.raises(Refusal, match=r"cut short .* line 3"):
        read((await exported(runtime, "csv")).partition(b" two")[0])
