"""Net amounts, chargebacks and billing amounts equal a plain oracle's, in any order of arrival."""

import csv
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest

from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.ingest.undo import undo_import
from tests import payments_oracle as oracle
from tests.detect.rule_calls import save_rule
from tests.engines import in_the_copy
from tests.factories import adjust, adjustment, save_rates, sent
from tests.ingest.files.samples import load

START = datetime(2024, 3, 9, tzinfo=UTC)
KINDS = ["INCREMENT", "REVERSAL", "CLEARING", "CLEARING", "REFUND", "CHARGEBACK", "CHARGEBACK_REVERSAL"]
RATES = {"EUR": "1.0987654321", "JPY": "0.0065"}
FRAUD_REASONS = ("10.4", "4837")
STATUS = """mutation ($ids: [ID!]!, $status: Status!) {
    setTransactionStatus(ids: $ids, status: $status) { errors { code } } }"""
AMOUNTS = "currency netTotal chargebackTotal fraudLoss"
METRICS = f"""metrics {{ count fraudCount chargebackCount chargebackRatio unconvertedCount
    amounts {{ {AMOUNTS} }} billing {{ total {AMOUNTS} }} }}"""
REPORT = f"""{{ activity {{ {METRICS}
    series(every: DAY) {{ {METRICS} }} groups(by: [MERCHANT]) {{ nodes {{ key {METRICS} }} }}
    transactions(first: 100) {{ nodes {{
        id netAmount chargebackTotal billingAmount billingNetAmount label adjustments {{ id }} }} }} }} }}"""
RANKED = """query ($by: Measure!) { activity { groups(by: [MERCHANT, DAY], orderBy: $by) {
    nodes { metrics { billing { netTotal chargebackTotal } } } } } }"""


class Payment:
    def __init__(self, random, number):
        choice, self.time = random.choice, START + timedelta(days=number % 3, hours=number)
        self.amount = Decimal(choice(["400", "400", "0.07", "19.99", "-25", "5000"]))
        self.currency, self.merchant = choice(["USD", "USD", "EUR", "JPY", "CHF"]), choice("AB")
        self.row = sent(id=f"p{number}", occurredAt=self.time, amount=self.amount, currency=self.currency)
        self.row |= {"merchant": self.merchant, "status": choice([None, None, "APPROVED", "DECLINED"])}
        self.id, self.status, self.blocked = self.row["id"], self.row["status"], self.amount > 500
        self.billing = self.amount if self.currency == "USD" else None
        if self.currency in RATES:
            self.billing = oracle.rounded(Fraction(self.amount) * Fraction(RATES[self.currency]))
        if self.currency != "USD" and random.random() < 0.3:
            self.billing = self.amount * 3 + Decimal("0.01")
            self.row["billingAmount"] = str(self.billing)
        self.life = [
            adjustment(
                self.id,
                choice(KINDS),
                choice(["0.01", "30", "150", "400"]),
                occurredAt=self.time + timedelta(days=random.randrange(50)),
                reason=choice([None, "13.1", *FRAUD_REASONS]),
            )
            for _ in range(choice([0, 1, 1, 2, 4, 7]))
        ]

    def settle(self, refused):
        """`refused` are the ids of the increments that were blocked."""
        counted = [(each["kind"], each["amount"]) for each in self.life if each["id"] not in refused]
        through = self.status == "APPROVED" or (self.status is None and not self.blocked)
        self.net = oracle.net_amount(self.amount, through, counted)
        self.chargebacks = oracle.chargeback_total(self.amount, counted)
        self.disputed = any(kind.startswith("CHARGEBACK") for kind, _ in counted)
        self.paid = through or self.net > 0 or self.disputed
        self.fraud = any(
            each["kind"] == "CHARGEBACK" and each["reason"] in FRAUD_REASONS for each in self.life
        )

    def billed(self, value):
        return None if self.billing is None else oracle.billed(value, self.amount, self.billing)

    def shown(self):
        return {
            "id": self.id,
            "netAmount": text(self.net),
            "chargebackTotal": text(self.chargebacks),
            "billingAmount": text(self.billing),
            "billingNetAmount": text(self.billed(self.net)),
            "label": "FRAUD" if self.fraud else None,
            "adjustments": sorted(each["id"] for each in self.life),
        }


def text(amount):
    return None if amount is None else f"{Decimal(amount) + 0:.4f}"


def metrics(payments):
    def amounts(currency, those, convert):
        return {
            "currency": currency,
            "netTotal": text(sum(convert(p, p.net) for p in those)),
            "chargebackTotal": text(sum(convert(p, p.chargebacks) for p in those)),
            "fraudLoss": text(sum(convert(p, p.net) for p in those if p.fraud)),
        }

    converted = [p for p in payments if p.billing is not None]
    disputed, paid = sum(p.disputed for p in payments), sum(p.paid for p in payments)
    return {
        "count": len(payments),
        "fraudCount": sum(p.fraud for p in payments),
        "chargebackCount": disputed,
        "chargebackRatio": disputed / paid if paid else None,
        "unconvertedCount": len(payments) - len(converted),
        "amounts": [
            amounts(code, [p for p in payments if p.currency == code], lambda _, value: value)
            for code in sorted({p.currency for p in payments})
        ],
        "billing": {"total": text(sum(p.billing for p in converted))}
        | amounts("USD", converted, Payment.billed),
    }


@pytest.mark.parametrize("seed", [*range(4), pytest.param(4, marks=in_the_copy)])
async def test_amounts_equal_the_oracles_in_any_order(seed, ask, record, runtime, tmp_path):
    random, db = Random(seed), runtime.db
    await save_rule(ask, "large", "amount > 500", "BLOCK")
    payments = [Payment(random, number) for number in range(20)]
    refused, arrived = set(), set()

    async def import_adjustments(rows):
        with (file := tmp_path / f"{random.random()}.csv").open("w") as lines:
            writer = csv.DictWriter(lines, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        summary = await load(db, file, "ADJUSTMENTS")
        assert summary.rejected == 0
        return summary.import_id

    events = [("rate", rate) for rate in RATES.items()] + [("refresh", None)] * 3
    events += [("mistake", None), *(("send", p) for p in payments), *(("status", p) for p in payments[:6])]
    life = [each for p in payments for each in p.life]
    events += [("adjust", [each]) for each in life] + [("adjust", random.sample(life, 6)) for _ in range(3)]
    events += [("import", random.sample(life, 6)) for _ in range(2)]
    mistakes = []
    for event, subject in random.sample(events, len(events)):
        if event == "rate":
            await save_rates(ask, subject)
        elif event == "refresh":
            await refresh_all(db)
        elif event == "send":
            await record(subject.row)
            arrived.add(subject)
        elif event == "status" and subject in arrived:
            subject.status = random.choice(["APPROVED", "DECLINED"])
            await ask(STATUS, {"ids": [subject.id], "status": subject.status})
        elif event == "adjust":
            receipts = await adjust(ask, *subject)
            assert not any(receipt["errors"] for receipt in receipts)
            refused |= {
                r["adjustmentId"] for r in receipts if (r["decision"] or {}).get("outcome") == "BLOCK"
            }
        elif event == "import":
            await import_adjustments(subject)
        elif event == "mistake":
            wrong = [adjustment(p.id, random.choice(KINDS), reason="10.4") for p in payments]
            mistakes.append(await import_adjustments([*wrong, *random.sample(life, 3)]))
    await undo_import(db, *mistakes, "tests")
    # One that the mistaken file had first is stored still, since it was sent again.
    assert {receipt["state"] for receipt in await adjust(ask, *life)} == {"DUPLICATE"}

    for p in payments:
        p.settle(refused)
    days = [[p for p in payments if (p.time - START).days == day] for day in range(3)]
    for _ in ("with stale rollups", "with fresh ones"):
        found = (await ask(REPORT))["activity"]
        assert found["metrics"] == metrics(payments)
        assert [point["metrics"] for point in found["series"]] == list(map(metrics, days))
        for group in found["groups"]["nodes"]:
            assert group["metrics"] == metrics([p for p in payments if [p.merchant] == group["key"]])
        for measure, name in (("NET_AMOUNT", "netTotal"), ("CHARGEBACK_AMOUNT", "chargebackTotal")):
            ranked = (await ask(RANKED, {"by": measure}))["activity"]["groups"]["nodes"]
            totals = [Decimal(group["metrics"]["billing"][name]) for group in ranked]
            assert totals == sorted(totals, reverse=True)
        rows = {
            row["id"]: row | {"adjustments": sorted(each["id"] for each in row["adjustments"])}
            for row in found["transactions"]["nodes"]
        }
        assert rows == {p.id: p.shown() for p in payments}
        await refresh_all(db)
