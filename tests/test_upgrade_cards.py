"""What release 0.1.0 stored of oddly written card numbers loses those numbers, and goes on matching."""

import re
from types import SimpleNamespace

import pytest

from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.upgrade import open_store
from tests import databases
from tests.detect.rule_calls import decide
from tests.factories import sent
from tests.ingest.files.samples import load
from tests.released import SAVE_RULE, query, run_released
from tests.test_upgrade import RECORD, SAVE_LIST, everything

VISA, AMEX, DINERS, MASTERCARD = "4012888888881881", "378282246310005", "30569309025904", "5555555555554444"
# Release 0.1.0 hashed all the digits of the first four, and kept the others as tokens.
CARDS = {
    "3782 822463 10005 1227": AMEX,
    f"{DINERS} 1227": DINERS,
    "4012 8888 8888 1881 123": VISA,
    f"000{MASTERCARD}": MASTERCARD,
    "41111111111111111227": "4111111111111111",
    "12/2027 5105 1051 0510 5100": "5105105105105100",
}
UNSEEN = "3714 496353 98431 1227"
TEXTS = [
    *CARDS,
    *(f"PAY {separator.join(re.findall('....', VISA))}" for separator in (" - ", "\u2013", ",", "/", "%20")),
    *(f"PAY {VISA}", f"card%20{VISA}", f"5A08{VISA}5F2403271231", f"{VISA}=25121011234567890 X"),
    *(VISA, "{'cvv': 123}", "IMEI 490154203237518", "r 0.4111111111111111"),
]
# A merchant that release 0.1.0 stored as only digits stays so, since real ones are.
DESCRIPTIONS = [text for text in TEXTS if text == VISA or not text.isdecimal()]
FILES = {
    "cards.csv": "Date,Amount,Card\n" + "".join(f'2024-02-03,1,"{card}"\n' for card in CARDS),
    "texts.csv": "Date,Amount,Description\n"
    + "".join(f'2024-02-04,{amount},"{text}"\n' for amount, text in enumerate(DESCRIPTIONS, 1)),
}
# Its first 16 digits and all 19 could each be a card. Release 0.1.0 took the first reading.
AMBIGUOUS = "Date,Amount,Card Number\n2024-02-06,1,4111 1111 1111 1111 110 12/27\n"
LIVE = [
    *(sent(id=f"card {place}", card=card) for place, card in enumerate(CARDS)),
    *(sent(id=f"text {place}", notes=text, attributes={"a": text}) for place, text in enumerate(TEXTS)),
]
OWN = "4182888888881885"
HIDDEN, HIDDEN_ALIKE = "4012,8888,8888,1881", "4012,8800,0005,1881"
LIST = "l_4012_8888_8888_1881"
RULES = {
    "listed": f"card in lists.{LIST}",
    "named": f"card in {[*list(CARDS)[:4], UNSEEN]}",
    "count": "count(by=card, over='1d') > 0",
    "equal": 'attributes.a == "PAY 401288******1881"',
    "in list": "notes in lists.masked",
    "ends": 'endswith(notes, "1881")',
    f"block {HIDDEN}": f'count(by=amount, over="1d", where="{HIDDEN}" in notes) > 0 # 4012/8888/8888/1881',
    f"block {HIDDEN_ALIKE}": f'attributes.n == "{VISA}1227"',
}
EVERYWHERE = """mutation ($t: String!) {
    createKey(name: $t, role: VIEWER) { errors { code } }
    saveWebhook(name: $t, url: "https://hooks.example/", outcomes: [BLOCK], rules: [$t]) { errors { code } }
    saveAccounts(accounts: [{id: "a", name: $t}]) { errors { code } }
    saveCategories(categories: [{id: "c", name: $t, description: $t}]) { errors { code } }
    labelTransactions(ids: ["card 0"], label: FRAUD, note: $t) { errors { code } }
}"""
REJECTED = [
    sent(currency="euro", card=f"Visa {OWN}", account=f"acc {OWN}"),
    sent(currency="euro", card=f"{VISA}1227"),
    sent(currency="euro", card=VISA, account="4000000000000002"),
]


@pytest.fixture(scope="module")
def released(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    odd = f'id,Date,Amount,"{VISA}1227"\nr,2024-02-05,1,x\ns,2024-02-05,1,"4012,8888,8888,1881"\n'
    files = FILES | {"4012_8888_8888_1881.csv": odd, "ambiguous.csv": AMBIGUOUS}
    for name, text in files.items():
        (folder / name).write_text(text)
    commands = [
        query(SAVE_LIST, n=LIST, i=[*CARDS, UNSEEN]),
        query(SAVE_LIST, n="masked", i=["PAY 401288******1881", f"{MASTERCARD} or {HIDDEN}"]),
        *(query(SAVE_RULE, name=n, condition=c, action="REVIEW", mode="LIVE") for n, c in RULES.items()),
        query(RECORD, all=[*LIVE, *REJECTED, sent(id="future", occurredAt="2072-01-01T00:00:00Z")]),
        *(["import", folder / name] for name in files),
        query(EVERYWHERE, t=f"block {HIDDEN}"),
    ]
    with databases.created(servers) as settings:
        assert '"code"' not in "".join(run_released(settings, folder, commands))
        open_store(settings)
        yield SimpleNamespace(template=databases.frozen(servers, settings), folder=folder)


@pytest.fixture
def settings(servers, released):
    with databases.clone(servers, released.template) as settings:
        yield settings


async def hits(ask, amount="9", **fields):
    found = (await decide(ask, amount=amount, **fields))["hits"]
    return {hit["rule"]["name"]: [*hit["values"].values()] for hit in found}


def test_no_column_keeps_a_card_number_or_a_cvv(settings):
    stored = re.sub("%20|[-_,.\u2013]", "", everything(settings))
    assert [number for number in (*CARDS.values(), OWN) if number in stored] == []
    assert not re.search(r"cvv\W*123", stored)
    accounts = databases.run_sql(settings, "SELECT account FROM rejected_rows ORDER BY id")
    assert accounts == [("acc 418288******1885",), (None,), ("4000000000000002",)]


async def test_a_card_keeps_its_lists_rules_and_history_and_gains_its_bare_number(ask):
    for place, (text, number) in enumerate(CARDS.items()):
        found = await ask("query ($id: ID!) { card(id: $id) { id } }", {"id": text})
        assert found["card"] is not None
        named = {"named": []} if place < 4 else {}
        assert await hits(ask, card=text) == {"listed": [], "count": [2]} | named
        assert await hits(ask, card=number) == {"listed": [], "count": [3]} | named
    assert await hits(ask, card=UNSEEN) == {"listed": [], "named": [], "count": [1]}


async def test_what_was_sent_before_is_a_duplicate(ask):
    assert (await ask(RECORD, {"all": LIVE}))["recordTransactions"] == [{"state": "DUPLICATE"}] * len(LIVE)


@pytest.mark.parametrize("name", FILES)
async def test_what_was_imported_before_is_a_duplicate(released, db, name):
    for _ in range(2):
        summary = await load(db, released.folder / name)
        assert (summary.recorded, summary.duplicates) == (0, FILES[name].count("\n") - 1)


async def test_a_file_whose_card_is_read_otherwise_now_names_its_import(released, db):
    with pytest.raises(Refusal, match=r"in import \d \(ambiguous.csv\)"):
        await load(db, released.folder / "ambiguous.csv")


async def test_rules_that_name_a_masked_number_still_hit(ask):
    found = await hits(ask, amount="77", notes=f"PAY {VISA}", attributes={"a": f"PAY {VISA}"})
    assert found.keys() == {"equal", "in list", "ends"}
    found = await hits(ask, amount="78", notes=f"{HIDDEN}.", attributes={"n": f"{VISA}1227"})
    assert len(found) == 2
    assert {name.rstrip("_") for name in found} == {"block 4012,88xx,xxxx,1881"}


async def test_a_renamed_rule_keeps_its_hits(ask, db):
    for _ in range(2):
        data = await ask("""{ rules { name } activity { groups(by: [RULE]) { nodes { key } } }
            alerts(first: 100) { nodes { transaction { decision { hits { rule { name } } } } } } }""")
        decisions = [alert["transaction"]["decision"] for alert in data["alerts"]["nodes"]]
        hit = {each["rule"]["name"] for decision in decisions for each in decision["hits"]}
        assert hit == {group["key"][0] for group in data["activity"]["groups"]["nodes"]} - {None}
        assert hit <= {rule["name"] for rule in data["rules"]}
        assert any(name.startswith("block") for name in hit)
        await refresh_all(db)


async def test_a_row_from_the_far_future_ends_a_series_only_if_asked_for(ask):
    data = await ask("""{ activity { series(every: HOUR) { start } }
        asked: activity(where: {to: "2073-01-01T00:00:00Z"}) {
            series(every: YEAR) { metrics { count } } } }""")
    assert data["activity"]["series"][-1]["start"][:13] == LIVE[0]["occurredAt"][:13]
    assert data["asked"]["series"][-1] == {"metrics": {"count": 1}}
