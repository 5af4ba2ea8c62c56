"""Erasure deletes the person's rejected rows, however they were broken, and nobody else's."""

import json

import pytest

from swipewatch.db.tables.rejected import list_rejected
from swipewatch.domain.mentions import mentions_in
from swipewatch.ingest import rejected
from tests.factories import sent

NUMBER = "4012888888881881"
OTHER = "4012880000011881"  # Its mask is the same as that of NUMBER.
ERASE = "mutation ($id: ID!) { eraseAccount(id: $id) { errors { code } } }"


@pytest.fixture
def left_after_erasing(ask, db):
    async def left(account, import_id=None):
        assert (await ask(ERASE, {"id": account}))["eraseAccount"]["errors"] == []
        return [row.line for row in await list_rejected(db, import_id, after=None, limit=99)]

    return left


async def keep(db, lines):
    rows = [rejected.from_api("POST /ingest", place, line.encode(), ()) for place, line in enumerate(lines)]
    await rejected.keep_rows(db, rows)


def lines_with(card):
    spaced = " ".join(card[at : at + 4] for at in range(0, len(card), 4))
    return [
        f'{{"card":{card},"notes":"x",',
        f'{{"card":"{spaced}","notes":"x',
        f"e3 5 {card} 2024",
        f'{{"attributes":{{"pan":"{card}"}}}}',
        f'{{"attributes":{{"deep":[{{"x":{card}.0}}]}}}}',
        f'{{"attributes":{{"{card}":1}}}}',
        f'{{"card":"another","notes":"paid with {spaced}"}}',
        f'{{"card":"5555555555554444","pan":"{card}"}}',
        f'{{"track2":";{card}=27121011234567?"}}',
    ]


@pytest.mark.parametrize("card", [NUMBER, "4000123412341235", "tok_123456789012345"])
async def test_a_card_is_found_anywhere_in_a_line(db, record, left_after_erasing, card):
    await record(sent(account="jane", card=card))
    others, theirs = lines_with(OTHER), lines_with(card)
    await keep(db, others + (theirs if card.isdigit() else [theirs[0], theirs[3]]))
    await keep(db, ['{"card":"4012 8888 8888 1881 12/27'] if card == NUMBER else [])
    assert NUMBER not in str([tuple(row) for row in await db.fetch("TABLE rejected_rows")])
    assert await left_after_erasing("jane") == list(range(len(others)))


@pytest.mark.parametrize(
    "account", ["123456789012", "5555555555554444", "550e8400-e29b-41d4-a716-446655440000", "José García"]
)
async def test_an_account_is_found_where_it_is_masked_or_escaped(db, record, left_after_erasing, account):
    await record(sent(account=account))
    lines = [json.dumps({"payer": account}), json.dumps({"ref": f"cust_{account}"})]
    await keep(db, ['{"payer": "123456789013', *lines, *(line[:-1] for line in lines)])
    assert await left_after_erasing(account) == [0]


@pytest.mark.parametrize(
    "line",
    [
        f"e,2024-05-01,5,{NUMBER},,Jane,extra",
        "e,2024-05-01,5,,42,Jane,extra",
        "e,2024-05-01,1,250.00,,42,Jane",
        "e,2024-05-01,5,t1,,Jane,extra",
        "2024-05-01,5,t1",
        f"e,someday,5,,,Jane {NUMBER}",
    ],
)
async def test_a_row_of_a_file_is_found_with_too_many_cells_or_too_few(
    record, imported, left_after_erasing, line
):
    await record(sent(account="42", card=NUMBER), sent(account="42", card="t1"))
    rows = [f"ok{n},2024-05-01,5,t2,7,Bob" for n in range(3)] + [f"b,2024-05-01,42,{OTHER},7,Bob,extra", line]
    summary = await imported("\n".join(["id,time,amount,card,account,holder", *rows]))
    assert summary.rejected == 2
    assert await left_after_erasing("42", summary.import_id) == [5]


async def test_a_rejected_label_goes_with_the_owner_of_its_transaction(record, imported, left_after_erasing):
    await record(sent(id="a", account="42", label="FRAUD"), sent(id="b", account="7", label="FRAUD"))
    summary = await imported("id,label,note\na,LEGITIMATE,Jane called\nb,LEGITIMATE,", "LABELS")
    assert await left_after_erasing("42", summary.import_id) == [3]


async def test_a_row_of_the_first_release_is_found_by_its_masked_card(db, record, left_after_erasing):
    await record(sent(account="jane", card=NUMBER))
    for line, card in enumerate(["401288******1882", "401288******1881 [masked]", "4012 88** **** 1881"]):
        sql = "INSERT INTO rejected_rows (line, source, errors, content) VALUES ($1, 'a.csv', '[]', $2)"
        await db.fetch(sql, line, {"card": card})
    assert await left_after_erasing("jane") == [0]


def test_nothing_is_kept_of_the_secrets_on_a_track():
    assert set(mentions_in([f";{NUMBER}=27121011234567?", f"%B{NUMBER}^DOE/J^27121011234567?"])) == {NUMBER}
