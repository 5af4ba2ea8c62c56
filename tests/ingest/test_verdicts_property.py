"""Files and people label the same rows in a random order, and then the imports are undone in another."""

from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple

import pytest

from swipewatch.ingest.undo import undo_import

IDS = "abcdefghijklmnop"
START = datetime.now(UTC).date() - timedelta(days=30)  # When every row occurred. Days count from then.
ASSUMED = 7  # The default delay of an undated label.
TODAY = 30
DAYS = [1, 2, ASSUMED, 20]
LABEL = """mutation ($id: ID!, $label: Label, $at: DateTime) {
    labelTransactions(ids: [$id], label: $label, knownAt: $at) { errors { code } } }"""
STATE = r"""{
    activity(where: {condition: "amount == 5"}) { transactions(first: 99) { nodes { id label } } }
    backtest(condition: "amount == 1 and fraud_count(by=card, over=\"60d\") > 0") { hits(first: 99) { id } }
}"""


class Said(NamedTuple):
    id: str
    label: str | None
    day: int | None
    import_id: int | None  # None for a person.


def expected_label(said):
    """The rules of docs/rules.md. Only for people does the order of `said` count."""
    if any(each.import_id is None for each in said):
        said = [each for each in said if each.day]

    def rank(each):
        day = each.day or (ASSUMED if each.label == "FRAUD" else 0)
        return day, 2 if each.import_id is None else each.label == "FRAUD"

    return sorted(said, key=rank)[-1].label if said else None


def date(day):
    return f"{START + timedelta(days=day)}T00:00:00Z" if day and day != TODAY else None


@pytest.mark.parametrize("seed", range(5))
async def test_the_label_follows_from_what_was_said_in_whatever_order(seed, db, ask, imported):
    random, said, rows_of = Random(seed), [], {}

    async def check():
        state = await ask(STATE)
        rows = state["activity"]["transactions"]["nodes"]
        kept = {each.id for each in said}.union(*rows_of.values())
        expected = {id: expected_label([each for each in said if each.id == id]) for id in kept}
        labels = {row["id"]: row["label"] for row in rows}
        # A row that stayed for someone's label outlasts that label, until its own import is undone again.
        assert labels == dict.fromkeys(labels) | expected
        frauds = {f"after {id}" for id, label in labels.items() if label == "FRAUD"}
        assert {hit["id"] for hit in state["backtest"]["hits"]} == frauds

    async def import_file(kind, ids):
        days = [*DAYS, *[None] * len(DAYS)]
        rows = [(id, random.choice(["FRAUD", "LEGITIMATE"]), random.choice(days)) for id in ids]
        lines = [f"{id},{label},{date(day) or ''}" for id, label, day in rows]
        header = "id,label,labelledAt"
        if kind == "TRANSACTIONS":
            header += ",time,amount,card"
            lines = [f"{line},{START},5,{line[0]}" for line in lines]
        summary = await imported("\n".join([header, *lines]), kind)
        rows_of[summary.import_id] = set(ids) if kind == "TRANSACTIONS" else set()
        rejected = {row.line for row in summary.first_rejected}
        for line, row in enumerate(rows, 2):
            new = Said(*row, summary.import_id)
            if line in rejected:
                assert new.day is None
                assert expected_label([each for each in (*said, new) if each.id == new.id]) != new.label
            else:
                said.append(new)

    # Each row is followed tomorrow by one of the same card, whose window must see the label that stands.
    await imported("id,time,amount,card" + "".join(f"\nafter {id},{date(TODAY + 1)},1,{id}" for id in IDS))
    await import_file("TRANSACTIONS", IDS)
    for _ in range(6):
        await import_file(random.choice(["TRANSACTIONS", "LABELS"]), random.choices(IDS, k=10))
        for id in random.sample(IDS, 2):
            label, day = random.choice(["FRAUD", "LEGITIMATE", None]), random.choice([*DAYS, TODAY])
            await ask(LABEL, {"id": id, "label": label, "at": date(day)})
            said.append(Said(id, label, day, None))
        await check()
    for import_id in random.sample(list(rows_of), len(rows_of)):
        await undo_import(db, import_id, "tester")
        said[:] = [each for each in said if each.import_id != import_id]
        del rows_of[import_id]
        await check()
