"""Random traffic, refreshed at random moments, answers random queries as the oracle does."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import takewhile
from random import Random

import pytest

from swipewatch.db.rollups.declarations import ROLLUPS
from swipewatch.db.rollups.refresh import refresh_all, refresh_rollup
from tests import activity_oracle as oracle
from tests.engines import in_the_copy
from tests.ingest.files.samples import load, saved

NOW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
# Clock changes in Paris and Chicago, a new year, the edges of the recent rollups, and the open buckets.
MOMENTS = [
    datetime(2024, 10, 27, 1, tzinfo=UTC),
    datetime(2024, 11, 3, 7, tzinfo=UTC),
    datetime(2025, 1, 1, tzinfo=UTC),
    datetime(2025, 3, 30, 1, tzinfo=UTC),
    NOW - timedelta(days=3),
    NOW - timedelta(hours=3),
    NOW,
]
ZONES = ["UTC", "UTC", "Europe/Paris", "America/Chicago", "Asia/Kathmandu", "CET"]
VALUES = {
    "card": ["k1", "k2", "k3", "k4"],
    "account": ["a1", "a2"],
    "merchant": ["Acme Books", "acme", "Zürich Café", "Bolt", "O'Neil"],
    "bin": ["411111", "41111122", "41111133", "550000"],
    "category": ["food", "travel"],
    "type": ["online", "in-store"],
    "location": ["Paris", "New York"],
    "status": ["APPROVED", "DECLINED"],
    "label": ["FRAUD", "LEGITIMATE"],
}
DIMENSIONS = [name.upper() for name in VALUES] + [
    *("MERCHANT", "NETWORK", "CURRENCY", "OUTCOME", "BIN8", "TAG", "AMOUNT_BAND", "ATTRIBUTE"),
    *oracle.CALENDAR,
]
MEASURES = [
    *("COUNT", "CARD_COUNT", "MERCHANT_COUNT", "APPROVAL_RATE", "FRAUD_COUNT", "FRAUD_RATE", "FLAGGED_COUNT"),
    *("MEAN_RISK_SCORE", *oracle.AMOUNT_MEASURES),
]
METRICS = """fragment all on Metrics {
    count cardCount merchantCount approvedCount declinedCount approvalRate fraudCount fraudRate flaggedCount
    meanRiskScore highRiskCount unconvertedCount amounts { ...money } billing { ...money } }
    fragment money on Amounts {
        currency total approvedTotal absoluteTotal min max mean fraudTotal fraudLoss netTotal flaggedTotal
    }"""
SERIES = "series(every: $every, rolling: $rolling) { start end metrics { ...all } }"


def query(variables, fields):
    return f"""query ($where: TransactionFilter, $zone: String!, {variables}) {{
        activity(where: $where, timeZone: $zone) {{ {fields} }} }} {METRICS if "...all" in fields else ""}"""


class World:
    def __init__(self, seed, ask, respond, db, imported=None):
        self.imported = imported
        self.random, self.ask, self.respond, self.db = Random(seed), ask, respond, db
        self.rows, self.first_sent, self.verdicts = [], {}, defaultdict(list)

    def pick(self, *options):
        return self.random.choice(options)

    def instant(self, near=None):
        unit = self.pick(timedelta(seconds=20), timedelta(minutes=15), timedelta(hours=1), timedelta(days=1))
        nudge = self.pick(0, 0, 0, -1) * oracle.TICK
        return (near or self.pick(*MOMENTS)) + self.random.randint(-4, 3) * unit + nudge

    def transaction(self):
        row = {name: self.pick(*values) for name, values in VALUES.items() if self.random.random() < 0.8}
        extras = {
            "riskScore": self.pick(0.0, 12.5, 60.0, 60.25, 100.0),
            "tags": self.random.sample(["vip", "odd", "new"], self.pick(1, 2)),
            "notes": "gift wrap",
            "attributes": {"channel": self.pick("web", "atm")},
        }
        return (
            row
            | dict(self.random.sample(sorted(extras.items()), 2))
            | {
                "id": f"t{len(self.first_sent)}",
                "occurredAt": min(self.instant(), NOW + timedelta(days=1)),
                "labelledAt": self.instant(),
                "amount": Decimal(self.pick("0", "0.0001", "1", "19.99", "20", "-20", "333.3333", "5000")),
                "currency": self.pick("USD", "USD", "EUR", "JPY"),
            }
        )

    async def send(self, sent):
        document = "mutation ($t: [TransactionInput!]!) { recordTransactions(transactions: $t) { state } }"
        return [receipt["state"] for receipt in (await self.ask(document, {"t": sent}))["recordTransactions"]]

    async def add(self, count):
        for _ in range(count):
            sent = self.transaction()
            if sent["currency"] != "USD" and self.random.random() < 0.6:
                sent["billingAmount"] = sent["amount"] * self.pick(2, 30)
            self.first_sent[sent["id"]] = sent
            network = {"4": {"network": "VISA"}, "5": {"network": "MASTERCARD"}}.get(
                sent.get("bin", " ")[0], {}
            )
            self.rows.append(sent | network | {"outcome": "REVIEW" if abs(sent["amount"]) == 20 else "ALLOW"})
            if "label" in sent:
                self.give(self.rows[-1], sent["label"], sent["labelledAt"])
        assert await self.send(list(self.first_sent.values())[-count:]) == ["RECORDED"] * count

    async def repeat(self):
        row = self.pick(*self.rows)
        news = {name: self.pick(*VALUES[name]) for name in ("status", "label")} | {
            "labelledAt": self.instant()
        }
        assert await self.send([self.first_sent[row["id"]] | news]) == ["DUPLICATE"]
        row.setdefault("status", news["status"])
        if not self.verdicts[row["id"]]:
            self.give(row, news["label"], news["labelledAt"])

    def give(self, row, label, known_at):
        """The latest known stands, and none can be known later than it is given."""
        verdicts = self.verdicts[row["id"]]
        verdicts.append((min(known_at, datetime.now(UTC)), len(verdicts), label, known_at))
        latest_first = sorted(verdicts, reverse=True)
        agreeing = takewhile(lambda verdict: verdict[2] == latest_first[0][2], latest_first)
        row.update(label=latest_first[0][2], labelledAt=min(verdict[3] for verdict in agreeing))

    async def relabel(self):
        label, known_at = self.pick("FRAUD", "FRAUD", "LEGITIMATE", None), self.instant()
        rows = [row for row in self.random.sample(self.rows, 5) if row.get("label") != label]
        document = """mutation ($ids: [ID!]!, $label: Label, $at: DateTime) {
            labelTransactions(ids: $ids, label: $label, knownAt: $at) { errors { code } } }"""
        await self.ask(document, {"ids": [row["id"] for row in rows], "label": label, "at": known_at})
        for row in rows:
            self.give(row, label, known_at)

    async def restate(self):
        row, status = self.pick(*self.rows), self.pick(*VALUES["status"])
        document = """mutation ($id: ID!, $s: Status!) {
            setTransactionStatus(ids: [$id], status: $s) { errors { code } } }"""
        await self.ask(document, {"id": row["id"], "s": status})
        row["status"] = status

    async def erase(self):
        """The account and its own cards get new ids, which only the store can tell."""
        if not (account := self.pick(*self.rows).get("account")):
            return
        await self.ask("mutation ($id: ID!) { eraseAccount(id: $id) { errors { code } } }", {"id": account})
        stored = {id: rest for id, *rest in await self.db.fetch("SELECT id, card, account FROM transactions")}
        for row in self.rows:
            if (ids := stored[row["id"]]) != [row.get("card"), row.get("account")]:
                row.update((name, id) for name, id in zip(("card", "account"), ids, strict=True) if id)
                row.pop("notes", None)
                row.pop("attributes", None)

    async def import_and_undo(self):
        """A report reads the imported rows before they go."""
        lines = [f"i{n},{self.pick(*MOMENTS[:4]):%FT%TZ},7,Bolt,k1" for n in range(3)]
        await self.imported("\n".join(["id,date,amount,merchant,card", *lines]))
        found = await self.ask(
            "{ activity(where: {amount: {gte: 7, lte: 7}}) { metrics { count } } imports { nodes { id } } }"
        )
        assert found["activity"]["metrics"]["count"] == 3
        undo = "mutation ($id: ID!) { undoImport(id: $id) { removedCount } }"
        assert await self.ask(undo, found["imports"]["nodes"][0]) == {"undoImport": {"removedCount": 3}}

    async def refresh_some(self):
        for rollup in self.random.sample(ROLLUPS, 6):
            await refresh_rollup(self.db, rollup)

    def where(self, depth=2):
        start, end = sorted([self.instant(), self.instant()])
        options = {name: self.random.sample(values, self.pick(1, 1, 2)) for name, values in VALUES.items()}
        rolled_up = {name: options.pop(name) for name in ("merchant", "category", "status", "bin")}
        rolled_up |= {"currency": [self.pick("USD", "EUR")], "network": ["VISA"], "outcome": ["REVIEW"]}
        rolled_up["bin"] += self.pick([], ["4"], ["4111113"])
        options |= {
            "tag": self.pick(["vip"], ["odd", "new"], []),
            "amount": self.pick({"gte": 20}, {"gte": 20, "lte": 20}, {"gt": 0, "lt": 20}),
            "riskScore": {"gt": 12.5},
            "text": self.pick("ACME", "gif pa", "zür", "york new"),
            "labelled": {"from": start, "to": end},
        }
        if depth:
            rolled_up |= {"not": self.where(depth - 1), "or": [self.where(depth - 1), self.where(depth - 1)]}
            options["cardHas"] = self.where(0) | {"amount": {"gte": 5000}}
        tests = self.random.sample(sorted(rolled_up.items()), self.pick(0, 1, 1, 2))
        tests += self.random.sample(sorted(options.items()), self.pick(0, 0, 1))
        return dict(tests + self.random.sample([("from", start), ("to", end)], self.pick(0, 0, 1, 2)))

    def series_arguments(self, where):
        """Bounds `where` as far as the grain needs, for a series of a few dozen points."""
        grain = self.pick("MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "YEAR")
        unit = {"MINUTE": timedelta(minutes=1), "HOUR": timedelta(hours=1)}.get(grain, timedelta(days=1))
        if grain not in ("MONTH", "YEAR"):
            near = self.pick(*MOMENTS) + self.pick(0, 7) * timedelta(seconds=1)
            where |= {"from": near - 9 * unit, "to": near + 7 * unit}
        rolling = self.pick(None, None, 3 * unit, timedelta(seconds=90), timedelta(days=400))
        return grain, rolling, {"every": grain, "rolling": rolling and f"{int(rolling.total_seconds())}s"}

    async def check_metrics_and_series(self, where, zone):
        grain, rolling, arguments = self.series_arguments(where)
        document = query("$every: Grain!, $rolling: Duration", f"metrics {{ ...all }} {SERIES}")
        answer = await self.ask(document, {"where": where, "zone": zone} | arguments)
        assert answer["activity"] == {
            "metrics": oracle.metrics(oracle.matching(self.rows, where)),
            "series": oracle.series(self.rows, where, self.rows, grain, zone, rolling),
        }, (where, zone, arguments)

    async def check_groups(self, where, zone):
        by, measure = self.random.sample(DIMENSIONS, self.pick(1, 1, 2)), self.pick(*MEASURES)
        having = self.pick([], [], [{"measure": self.pick(*MEASURES), "range": {"gte": self.pick(0.5, 2)}}])
        variables = {"where": where, "zone": zone, "by": by, "measure": measure, "having": having}
        variables["direction"] = self.pick("ASC", "DESC")
        document = query(
            "$by: [Dimension!]!, $measure: Measure!, $direction: Direction!, "
            "$having: [Threshold!], $after: String",
            """groups(by: $by, attribute: "channel", orderBy: $measure, direction: $direction,
                having: $having, first: 12, after: $after) {
                nodes { key metrics { ...all } } pageInfo { hasNextPage endCursor } }""",
        )
        rows = oracle.matching(self.rows, where)
        billed = "currency" not in where
        groups = oracle.ranked(rows, by, zone, measure, variables["direction"], having, billed=billed)
        expected = [{"key": list(key), "metrics": oracle.metrics(members)} for key, members in groups]
        assert await self.all_pages(document, variables, "groups") == expected, variables

    async def check_transactions(self, where, zone):
        order, direction = self.pick("OCCURRED_AT", "AMOUNT", "RISK_SCORE"), self.pick("ASC", "DESC")
        document = query(
            "$order: TransactionOrder!, $direction: Direction!, $after: String",
            """transactions(orderBy: $order, direction: $direction, first: 17, after: $after) {
                nodes { id } pageInfo { hasNextPage endCursor } }""",
        )
        variables = {"where": where, "zone": zone, "order": order, "direction": direction}
        found = [node["id"] for node in await self.all_pages(document, variables, "transactions")]
        assert found == oracle.listed(oracle.matching(self.rows, where), order, direction), variables

    async def check_nesting(self, where, zone):
        grain, rolling, arguments = self.series_arguments(where)
        outer, inner = self.random.sample(DIMENSIONS, self.pick(1, 2)), [self.pick(*DIMENSIONS)]
        document = query(
            "$outer: [Dimension!]!, $inner: [Dimension!]!, $every: Grain!, $rolling: Duration",
            f"""groups(by: $outer, attribute: "channel", first: 4) {{ nodes {{ activity {{
                metrics {{ ...all }} {SERIES} transactions(first: 3) {{ nodes {{ id }} }}
                groups(by: $inner, attribute: "channel", first: 2, orderBy: FRAUD_COUNT) {{
                    nodes {{ key metrics {{ count }} }} }} }} }} }}""",
        )
        variables = {"where": where, "zone": zone, "outer": outer, "inner": inner} | arguments
        answer = await self.ask(document, variables)
        any_time = oracle.grouped(self.rows, outer, zone)
        expected = [
            {
                "metrics": oracle.metrics(rows),
                "series": oracle.series(self.rows, where, any_time[key], grain, zone, rolling),
                "transactions": {
                    "nodes": [{"id": id} for id in oracle.listed(rows, "OCCURRED_AT", "DESC")[:3]]
                },
                "groups": {
                    "nodes": [
                        {"key": list(part), "metrics": {"count": len(members)}}
                        for part, members in oracle.ranked(rows, inner, zone, "FRAUD_COUNT", "DESC", [])[:2]
                    ]
                },
            }
            for key, rows in oracle.ranked(
                oracle.matching(self.rows, where), outer, zone, "COUNT", "DESC", []
            )[:4]
        ]
        assert [node["activity"] for node in answer["activity"]["groups"]["nodes"]] == expected, variables

    async def all_pages(self, document, variables, field):
        nodes, info = [], {"hasNextPage": True, "endCursor": None}
        while info["hasNextPage"]:
            page = (await self.ask(document, variables | {"after": info["endCursor"]}))["activity"][field]
            nodes, info = nodes + page["nodes"], page["pageInfo"]
        return nodes


@pytest.mark.parametrize("seed", [0, 1, pytest.param(2, marks=in_the_copy)])
async def test_every_answer_equals_the_oracles(seed, ask, respond, runtime, limits, tmp_path):
    await ask(
        """mutation { saveRule(name: "r", condition: "abs(amount) == 20", action: REVIEW, mode: LIVE) {
            errors { code } } }"""
    )
    world = World(seed, ask, respond, runtime.db, lambda text: load(runtime.db, saved(tmp_path, text)))
    await world.add(100)
    checks = [
        world.check_metrics_and_series,
        world.check_groups,
        world.check_transactions,
        world.check_nesting,
    ]
    changes = [lambda: world.add(3), world.repeat, world.relabel, world.restate, world.refresh_some]
    for turn in range(24):
        if turn % 6 == 1:
            await refresh_all(runtime.db)
        if turn % 8 == 4:
            await world.import_and_undo()
        if turn == 15:
            await world.erase()
        for _ in range(turn % 3):
            await world.pick(*changes)()
        for check in checks:
            await check(world.where(), world.pick(*ZONES))
    assert (runtime.db.copy.answered > 100, runtime.db.copy.declined) == (not limits.few_report_rows, 0)
