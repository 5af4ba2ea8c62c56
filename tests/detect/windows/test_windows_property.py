"""Live decisions, backtests and a plain oracle agree, on random rules and traffic."""

import math
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import count
from random import Random

import pytest
from msgspec.structs import replace

from swipewatch.db.write.lock import writing
from swipewatch.detect.language.parse import parse_condition
from swipewatch.detect.windows.functions import FUNCTIONS
from swipewatch.detect.windows.offline import history
from swipewatch.domain.adjustments import Adjustment, AdjustmentKind
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Filter, having
from swipewatch.domain.time import Span
from swipewatch.ingest.adjustments import store_adjustments
from swipewatch.ingest.writer import Writer
from swipewatch.limits import Limits
from tests.detect.rule_calls import SAVE_ACCOUNTS, save_rule
from tests.detect.windows.oracle import LENGTHS, WATCHED, WHERES, Stored, Window, judged_time
from tests.factories import draft, save_rates
from tests.payments_oracle import rounded

START = datetime(2024, 3, 9, 20, tzinfo=UTC)
KEYS = [("card",)] * 3 + [("merchant",), ("account",), ("bin",), ("category",), ("attributes.device",), ()]
KEYS += [("card", "merchant"), ("category", "hour"), ("merchant", "status"), ("status",)]
AMOUNTS = ["0.1", "0.2", "0.3", "-7.5", "4.9999", "5", "120", "99999999999999.9999"]
LABEL = """mutation ($ids: [ID!]!, $label: Label, $at: DateTime) {
    labelTransactions(ids: $ids, label: $label, knownAt: $at) { transactions { labelVersion } } }"""
UNDO = "mutation ($id: ID!, $version: Count!) { undoVerdict(id: $id, version: $version) { errors { code } } }"
STATUS = """mutation ($ids: [ID!]!, $status: Status!) {
    setTransactionStatus(ids: $ids, status: $status) { errors { code } } }"""
THREE_D_SECURE = """mutation ($ids: [ID!]!, $result: String!) {
    setThreeDSecure(ids: $ids, result: $result) { errors { code } } }"""


def random_window(random, function, of=None):
    by, over = random.choice(KEYS), random.choice([*LENGTHS, "2d", "hour", "day"])
    if function == "travel_kmh":
        return Window(function, random.choice(KEYS[:-2]), over)
    numbers = ["amount", "amount", "abs(amount)", "risk_score"]
    numbers += ["net_amount", "net_amount", "billing_amount", "billing_net_amount"]
    of = of or random.choice(
        ["merchant", "card", "status", "amount", "outcome"] if function == "distinct" else numbers
    )
    return Window(
        function,
        by,
        over,
        of if FUNCTIONS[function].of else None,
        random.choice([None, None, None, *WHERES]),
        prior=function != "previous" and random.random() < 0.3,
        zone=random.choice([None, "America/New_York", "Asia/Kolkata"]) if over == "day" else None,
        offset=random.choice([None, None, "10m", "1h"]) if over in LENGTHS else None,
    )


def random_tests_of_text(random):
    """Each condition, with whether it holds for a row, given a way to get a window's value there."""

    def previous(of):
        return random_window(random, "previous", of)

    merchant, status, outcome, device = map(previous, ["merchant", "status", "outcome", "attributes.device"])
    return {
        f"{merchant} != merchant": lambda row, value: (
            row["merchant"] is not None and value(merchant) not in (None, row["merchant"])
        ),
        f'{status} == "DECLINED"': lambda row, value: value(status) == "DECLINED",
        f'{outcome} not in ["ALLOW"]': lambda row, value: value(outcome) not in (None, "ALLOW"),
        f"{device} is None": lambda row, value: value(device) is None,
    }


class Traffic:
    """Two writers, as two processes would have, and what the oracle knows of all that they stored."""

    def __init__(self, random, runtime, ask, *, in_order):
        self.random, self.ask, self.in_order, self.db = random, ask, in_order, runtime.db
        self.settings, self.writers = runtime.settings, [runtime.writer, Writer(runtime.db)]
        self.rows, self.decided, self.time, self.arrivals = [], {}, START, count()
        self.account_saves = []
        self.rates = {"USD": 1, "EUR": Fraction("0.987654321")}

    def transaction(self, *, imported):
        choice = self.random.choice
        self.time += timedelta(minutes=choice([0, 0, 5, 5, 10, 30, 60]) or int(imported and self.in_order))
        late = 0 if self.in_order else choice([0, 0, 0, 5, 10, 60, 600, 4000, -60, -500_000])
        # A burst arrives out of order by seconds, even where the traffic as a whole is in order.
        jitter = timedelta(seconds=0 if imported else choice([0, 0, 3, 9.5, 10]))
        place = choice([(None, None), (48.85, 2.35), (40.7, -74.0), (-33.9, 151.2)])
        time, label = (
            self.time - timedelta(minutes=late) + jitter,
            choice([None] * 4 + ["FRAUD", "LEGITIMATE"]),
        )
        sent = {
            "id": f"t{len(self.rows)}",
            "occurredAt": time,
            "amount": choice(AMOUNTS),
            "currency": choice(["USD", "USD", "USD", "EUR", "JPY"]),
            "card": choice(["c1", "c1", "c2", "c3", None]),
            "account": choice(["a1", "a2", None]),
            "merchant": choice(["M1", "M1", "M2", "m3", None]),
            "category": choice(["x", "5411"]),
            "bin": choice(["411111", "550000", None]),
            "latitude": place[0],
            "longitude": place[1],
            "riskScore": choice([None, 12.500001, 80]),
            "status": choice([None, "APPROVED", "DECLINED"]),
            "attributes": choice([{}, {"device": "d1"}, {"device": "d2"}]),
            "label": label,
            "labelledAt": label and time + timedelta(minutes=choice([0, 10, 90])),
        }
        row = Stored(sent, next(self.arrivals), imported=imported)
        row.time = judged_time(row, self.rows)
        self.rows.append(row)
        self.convert(row, row.arrival)
        row.labels += [(row.arrival, sent["labelledAt"], label)] if label else []
        return draft(self.settings, **sent)

    def convert(self, row, arrival):
        if (rate := self.rates.get(row["currency"])) and not row.billed:
            row.billed.append((arrival, rounded(Fraction(row["amount"]) * rate)))

    async def adjust(self, rows, writer):
        """Live, or as a file's. Deciding an increment must leave the windows' caches as they were."""
        imported, choice = not self.in_order and self.random.random() < 0.4, self.random.choice
        for row in rows:
            kind, size = choice(["INCREMENT", "REVERSAL", "CLEARING", "REFUND"]), choice(["0.1", "5", "120"])
            time = row["occurredAt"] + timedelta(minutes=choice([-5, 0, 20, 90]))
            if kind == "INCREMENT" and not imported:
                time = row["occurredAt"]
            sent = Adjustment(f"a{next(self.arrivals)}", row["id"], AdjustmentKind(kind), time, Decimal(size))
            if imported:
                async with writing(self.db) as write:
                    await store_adjustments(write, [replace(sent, imported=True)], self.settings.limits)
            elif kind == "INCREMENT" and row.imported:
                continue  # It would move the store's judged time, which the oracle takes from live rows.
            elif (decided := (await writer.adjust([sent]))[0].stored) and decided.outcome == "BLOCK":
                continue
            row.adjustments.append((next(self.arrivals), kind, size, time if imported else None))

    async def record(self, kind, writer):
        batch = [
            self.transaction(imported=kind == "import") for _ in range(self.random.choice([1, 2, 5, 12]))
        ]
        receipts = await (writer.record(batch) if kind == "record" else writer.load(batch))
        self.decided |= {r.transaction_id: r.stored for r in receipts if kind == "record"}
        for row in self.rows:
            row.outcome = self.decided[row["id"]].outcome if row["id"] in self.decided else None

    async def step(self):
        random, writer = self.random, self.random.choice(self.writers)
        kind = random.choice(["record"] * 4 + ["import", "status", "label", "adjust", "adjust", "late"])
        kind = kind if self.rows else "import"
        if random.random() < 0.3:
            await self.save_account()
        if kind in ("record", "import"):
            return await self.record(kind, writer)
        rows = random.sample(self.rows[-25:], min(4, len(self.rows)))
        if kind == "adjust":
            return await self.adjust(rows, writer)
        if kind == "late":
            return await self.send_late_news(rows)
        if kind == "status":
            status = random.choice(["APPROVED", "DECLINED"])
            await self.ask(STATUS, {"ids": [row["id"] for row in rows], "status": status})
            for row in rows:
                row.statuses.append((next(self.arrivals), status))
            return None
        label = random.choice(["FRAUD", "FRAUD", "LEGITIMATE", None])
        if random.random() < 0.3:
            return await self.label_and_undo(rows[0], label)
        at = self.time + timedelta(minutes=random.choice([1, 15] if self.in_order else [-90, 0, 15]))
        was_fraud = [bool(row.labels) and row.labels[-1][2] == "FRAUD" for row in rows]
        rows = [row for row, fraud in zip(rows, was_fraud, strict=True) if fraud != (label == "FRAUD")]
        await self.ask(LABEL, {"ids": [row["id"] for row in rows], "label": label, "at": at})
        for row in rows:
            row.labels.append((next(self.arrivals), at, label))
        return None

    async def save_account(self):
        choice = self.random.choice
        account, attributes = (
            choice(["a1", "a2"]),
            choice([{"segment": choice("xy")}, {"limit": choice([1, 5])}]),
        )
        await self.ask(SAVE_ACCOUNTS, {"all": [{"id": account, "attributes": attributes}]})
        self.account_saves.append((next(self.arrivals), account, attributes))

    async def send_late_news(self, rows):
        result = self.random.choice("YN")
        await self.ask(THREE_D_SECURE, {"ids": [row["id"] for row in rows], "result": result})
        for row in rows:
            row.results.append((next(self.arrivals), result))
        # Live decisions have seen imported rows with no billing amount, and a backtest would not.
        if len(self.rows) > 50 and not self.in_order:
            await save_rates(self.ask, ("JPY", "0.0065", "2020-01-01T00:00:00Z"))
            self.rates["JPY"], arrival = Fraction("0.0065"), next(self.arrivals)
            for row in self.rows:
                self.convert(row, arrival)

    async def label_and_undo(self, row, label):
        """Some transactions are decided in between, and only they may have seen the verdict."""
        if self.in_order or (row.labels and row.labels[-1][2] == label):
            return
        at = self.time - timedelta(minutes=30)
        given = (await self.ask(LABEL, {"ids": [row["id"]], "label": label, "at": at}))["labelTransactions"]
        row.labels.append((arrival := next(self.arrivals), at, label))
        await self.record("record", self.random.choice(self.writers))
        undone = await self.ask(UNDO, {"id": row["id"], "version": given["transactions"][0]["labelVersion"]})
        assert undone["undoVerdict"]["errors"] == []
        row.undone[arrival] = next(self.arrivals)


@pytest.fixture
def random(seed):
    return Random(seed)


@pytest.fixture
def limits(random):
    """So that a hundred rows meet hot keys, pages, slices, evictions and large lists."""
    return Limits(
        hot_key_records=random.choice([0, 6, 128]),
        window_cache_bytes=random.choice([20_000, 10**9, 10**9]),
        window_cache_lag=random.choice([15, 1000, 1000]),
        held_list_items=random.choice([1, 10]),
        history_rows_under_lock=random.choice([7, 1000]),
        history_page_rows=random.choice([19, 1000]),
        history_slice_rows=30,
        distinct_share_rows=60,
        history_memory_bytes=4_000,
    )


def same(got, expected):
    if got is None or math.isnan(got) or expected is None:
        return expected is None and (got is None or math.isnan(got))
    return math.isclose(got, expected, rel_tol=1e-12, abs_tol=1e-9)


@pytest.mark.parametrize("seed", range(12))
async def test_live_windows_backtests_and_the_oracle_agree(seed, random, runtime, ask):
    traffic = Traffic(random, runtime, ask, in_order=seed % 3 == 0)
    chosen = [random_window(random, function) for function in FUNCTIONS]
    guarded, least = random_window(random, random.choice(["count", "distinct"])), random.randint(1, 3)
    conditions = {
        "values": " or ".join(["amount != 1", *(f"{window} > 0" for window in chosen)]),  # Always hits.
        "guarded": f"amount < 5 and {guarded} >= {least}",
    }
    # These rules are checked by their hits, since a decision shows the value of no text.
    tests = random_tests_of_text(random) | {
        'account.segment == "x"': lambda row, _: row.attribute("segment", traffic.account_saves) == "x",
        "amount > account.limit": lambda row, _: (
            Fraction(row["amount"]) > (row.attribute("limit", traffic.account_saves) or math.inf)
        ),
    }
    tests = dict([*tests.items()][seed % 2 :: 2])
    conditions |= {f"test {number}": condition for number, condition in enumerate(tests)}
    await ask(
        'mutation ($items: [String!]!) { saveList(name: "watch", items: $items) { errors { code } } }',
        {"items": sorted(WATCHED)},
    )
    for name, condition in conditions.items():
        assert (await save_rule(ask, name, condition, mode="SHADOW"))["errors"] == []
    await save_rule(ask, "blocking", "risk_score > 50 and amount < 6", "BLOCK", priority=1)
    await save_rule(ask, "challenging", 'merchant == "M2"', "CHALLENGE", priority=1)
    await save_rates(ask, ("EUR", "0.987654321", "2020-01-01T00:00:00Z"))
    while len(traffic.rows) < 110:
        await traffic.step()

    def hits(row, *, live):
        return Fraction(row["amount"]) < 5 and (guarded.value(row, traffic.rows, live=live) or 0) >= least

    rows = {row["id"]: row for row in traffic.rows}
    live = {id: t.explanation["hits"][-1]["values"] for id, t in traffic.decided.items()}
    for id, values in live.items():
        assert ("guarded" in traffic.decided[id].rules) == hits(rows[id], live=True), (id, str(guarded))
        for window in chosen:
            assert same(values[str(window)], window.value(rows[id], traffic.rows, live=True)), (
                id,
                str(window),
            )

    def passes(condition, row, *, live):
        return tests[condition](row, lambda window: window.value(row, traffic.rows, live=live))

    for number, condition in enumerate(tests):
        hit = [id for id, t in traffic.decided.items() if f"test {number}" in t.rules]
        assert hit == [id for id in traffic.decided if passes(condition, rows[id], live=True)], condition

    parsed = parse_condition(conditions["values"], runtime.secret).windows
    in_order = sorted(traffic.rows, key=lambda row: (row.time, row.arrival))
    since = START + timedelta(hours=9)
    for filter, picks in (
        (Filter(), lambda row: True),
        (
            Filter(Span(since), (having(Dimension.CARD, "c1"),)),
            lambda row: row["card"] == "c1" and row["occurredAt"] >= since,
        ),
    ):
        for text, window in zip(parsed, chosen, strict=True):
            if filter.tests or window is chosen[0]:  # Alone, a window has only its own keys' rows read.
                nodes = [parsed[text]] if filter.tests else list(parsed.values())
                tables = [table async for table in history.scan(runtime.db, nodes, filter)]
            got = [value for table in tables for value in table[parsed[text]].tolist()]
            for row, value in zip([row for row in in_order if picks(row)], got, strict=True):
                assert same(value, window.value(row, traffic.rows, live=False)), (row["id"], text)
                if traffic.in_order and row["id"] in live:
                    assert live[row["id"]][text] == (None if math.isnan(value) else value)

    document = "query ($c: String!) { backtest(condition: $c) { hits(first: 1000) { id } } }"
    found = (await ask(document, {"c": conditions["guarded"]}))["backtest"]["hits"]
    oldest_first = sorted(traffic.rows, key=lambda row: (row["occurredAt"], row.arrival))
    assert [hit["id"] for hit in found] == [row["id"] for row in oldest_first if hits(row, live=False)]
    for condition in tests:
        found = (await ask(document, {"c": condition}))["backtest"]["hits"]
        expected = [row["id"] for row in oldest_first if passes(condition, row, live=False)]
        assert [hit["id"] for hit in found] == expected, condition
