"""The rule language's meaning, said as plainly as possible: every window looks at every row."""

import math
import statistics
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

from tests import payments_oracle

TOLERANCE = timedelta(seconds=10)
WATCHED = {"m1", "m3"}
WHERES = {
    None: lambda row, status: True,
    'status == "DECLINED"': lambda row, status: status == "DECLINED",
    'status != "DECLINED"': lambda row, status: status == "APPROVED",
    "amount < 5 or status is None": lambda row, status: Fraction(row["amount"]) < 5 or status is None,
    "merchant in lists.watch": lambda row, status: (row["merchant"] or "").lower() in WATCHED,
    "net_amount < amount": lambda row, status: row.net_amount < Fraction(row["amount"]),
    "billing_amount != 5": lambda row, status: row.billing_amount not in (5, None),
    'three_d_secure == "Y"': lambda row, status: row.three_d_secure == "Y",
    'outcome == "BLOCK"': lambda row, status: row.outcome == "BLOCK",
    'not outcome in ["block", "CHALLENGE"]': lambda row, status: row.outcome not in ("BLOCK", "CHALLENGE"),
    'outcome != "CHALLENGE"': lambda row, status: row.outcome not in ("CHALLENGE", None),
    'mcc in ["5400-5499"] or hour("Asia/Kolkata") < 6': lambda row, status: (
        row["category"] == "5411" or row["occurredAt"].astimezone(ZoneInfo("Asia/Kolkata")).hour < 6
    ),
    "risk_score > 40": lambda row, status: (row["riskScore"] or 0) > 40,
    'attributes.device != "d1" and amount * 3 >= 0.3': lambda row, status: (
        row["attributes"].get("device") not in ("d1", None) and Fraction(row["amount"]) >= Fraction("0.1")
    ),
}
VALUES = {
    "amount": lambda row, status: Fraction(row["amount"]),
    "abs(amount)": lambda row, status: abs(Fraction(row["amount"])),
    "risk_score": lambda row, status: row["riskScore"],
    "status": lambda row, status: status,
    "outcome": lambda row, status: row.outcome,
    "hour": lambda row, status: row["occurredAt"].hour,
    "attributes.device": lambda row, status: row["attributes"].get("device"),
    "net_amount": lambda row, status: row.net_amount,
    "billing_amount": lambda row, status: row.billing_amount,
    "billing_net_amount": lambda row, status: row.billing_net_amount,
    **{
        name: lambda row, status, name=name: row[name]
        for name in ("card", "account", "merchant", "category", "bin")
    },
}
LENGTHS = {
    "10m": timedelta(minutes=10),
    "1h": timedelta(hours=1),
    "5h": timedelta(hours=5),
    "2d": timedelta(days=2),
}


@dataclass
class Stored:
    sent: dict
    arrival: int
    statuses: list = field(default_factory=list)  # (arrival, status)
    labels: list = field(default_factory=list)  # (arrival, known at, label)

    undone: dict = field(default_factory=dict)  # By a label's arrival, that of its undoing.
    imported: bool = False
    time: datetime | None = None  # At which it is judged.
    outcome: str | None = None
    adjustments: list = field(default_factory=list)  # (arrival, kind, amount, when if it was imported)
    billed: list = field(default_factory=list)  # (arrival, billing amount)
    results: list = field(default_factory=list)  # Of 3-D Secure: (arrival, result)
    # As the row that is being judged sees them: see `show_to`.
    net_amount = billing_amount = billing_net_amount = three_d_secure = None

    def show_to(self, judged, status, *, live):
        def known(arrival, time):
            by_time = time and not live
            return self is not judged and (
                self.time < judged.time >= time if by_time else arrival < judged.arrival
            )

        amount = Decimal(self["amount"])
        through = status == "APPROVED" or (status is None and (self is judged or self.outcome != "BLOCK"))
        seen = [(kind, size) for arrival, kind, size, time in self.adjustments if known(arrival, time)]
        net = payments_oracle.net_amount(amount, through, seen)
        billed = [value for at, value in self.billed if at <= judged.arrival or (self.imported and not live)]
        billed = [value for at, value in self.billed if at <= self.arrival] or billed
        self.net_amount, self.billing_amount, self.billing_net_amount = Fraction(net), None, None
        if billed:
            self.billing_amount = Fraction(billed[0])
            self.billing_net_amount = Fraction(payments_oracle.billed(net, amount, billed[0]))
        self.three_d_secure = [None, *(result for at, result in self.results if at < judged.arrival)][-1]

    def __getitem__(self, name):
        return self.sent[name]

    def status_at(self, arrival):
        return [self["status"], *(status for changed, status in self.statuses if changed < arrival)][-1]

    def attribute(self, name, saves):
        """Its account's, from every save of an account: (arrival, account, attributes)."""
        own = [
            (at, saved[name]) for at, account, saved in saves if account == self["account"] and name in saved
        ]
        if self.imported:  # It occurred before any was saved.
            return own[0][1] if own else None
        return [None, *(value for at, value in own if at < self.arrival)][-1]

    def fraud_at(self, time, arrival):
        known = [
            (at, changed, label)
            for changed, at, label in self.labels
            if changed < arrival <= self.undone.get(changed, math.inf) and at <= time
        ]
        return bool(known) and max(known)[2] == "FRAUD"


def judged_time(row, earlier):
    """A row moves up to the latest live row within ten seconds, or else to the latest stamped near it."""
    time, live = row["occurredAt"], [other for other in earlier if not other.imported]
    if row.imported or not live:
        return time
    latest = max(other.time for other in live)
    if time >= latest - TOLERANCE:
        return max(time, latest)
    second = time.replace(microsecond=0)
    near = [other.time for other in live if other["occurredAt"].replace(microsecond=0) <= second + TOLERANCE]
    return max([time, *(each for each in near if each <= second + 3 * TOLERANCE)])


@dataclass(frozen=True)
class Window:
    function: str
    by: tuple
    over: str
    of: str | None = None
    where: str | None = None
    prior: bool = False
    offset: str | None = None
    zone: str | None = None

    def __str__(self):
        arguments = [self.of, f"by=[{', '.join(self.by)}]", f'over="{self.over}"']
        arguments += [self.where and f"where={self.where}", self.prior and "prior=True"]
        arguments += [self.offset and f'offset="{self.offset}"', self.zone and f'zone="{self.zone}"']
        return f"{self.function}({', '.join(filter(None, arguments))})"

    def value(self, judged, rows, *, live):
        """Live, a row is seen if it has arrived. In a backtest, if it occurred earlier."""
        time, own_status = judged.time, None if judged.imported else judged["status"]
        judged.show_to(judged, own_status, live=live)
        key = [VALUES[name](judged, own_status) for name in self.by]
        if None in key:
            return None
        seen = []
        for row in sorted(rows, key=lambda row: (row.time, row.arrival)):
            status = own_status if row is judged else row.status_at(judged.arrival)
            if "amount" in f"{self.of}{self.where}" or "secure" in f"{self.where}":
                row.show_to(judged, status, live=live)
            if (
                (row.arrival <= judged.arrival or (not live and row.time < time))
                and self._within(row.time, time)
                and not ((self.prior or "outcome" in f"{self.of}{self.where}") and row is judged)
                and (not self.zone or _day(row, self.zone) == _day(judged, self.zone))
                and [VALUES[name](row, status) for name in self.by] == key
                and WHERES[self.where](row, status)
                and (
                    self.of not in ("amount", "abs(amount)", "net_amount")
                    or row["currency"] == judged["currency"]
                )
                and (value := VALUES[self.of](row, status) if self.of else 0) is not None
            ):
                seen.append((row, value))
        values = [value for _, value in seen]
        earlier = [row for row, _ in seen if row is not judged]
        frauds = [row for row in earlier if row.fraud_at(time, judged.arrival if live else math.inf)]
        match self.function:
            case "count":
                return len(values)
            case "sum":
                return sum(values)
            case "distinct":
                return len(set(values))
            case "mean" | "stddev" | "min" | "max":
                reduce = {"mean": statistics.mean, "stddev": statistics.pstdev, "min": min, "max": max}
                return reduce[self.function](map(Fraction, values)) if values else None
            case "fraud_count":
                return len(frauds)
            case "fraud_rate":
                return Fraction(len(frauds), len(values)) if values else None
            case "fraud_sum":
                return sum(value for row, value in seen if row in frauds)
            case "previous":
                return [None, *(value for row, value in seen if row is not judged)][-1]
            case "seconds_since":
                return _between(earlier[-1], judged) if earlier else None
            case "seconds_since_fraud":
                return _seconds(frauds, time)
            case "seconds_since_clean":
                return _seconds([row for row in earlier if row not in frauds], time)
        located = [row for row in earlier if row["latitude"] is not None]
        if not located or judged["latitude"] is None:
            return None
        return _kilometres(located[-1], judged) * 3600 / max(1, _between(located[-1], judged))

    def _within(self, occurred: datetime, time: datetime):
        if self.zone:
            return occurred <= time
        if self.over in ("hour", "day"):
            start = time.replace(minute=0, second=0, microsecond=0)
            return (start if self.over == "hour" else start.replace(hour=0)) <= occurred <= time
        end = time - LENGTHS.get(self.offset, timedelta())
        return end - LENGTHS[self.over] < occurred <= end


def _day(row, zone):
    return row["occurredAt"].astimezone(ZoneInfo(zone)).date()


def _seconds(rows, time):
    return (time - rows[-1].time).total_seconds() if rows else None


def _between(one, other):
    return abs(one["occurredAt"] - other["occurredAt"]).total_seconds()


def _kilometres(*rows):
    points = []
    for row in rows:
        north, east = math.radians(row["latitude"]), math.radians(row["longitude"])
        points.append((math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)))
    return 2 * 6371 * math.asin(math.dist(*points) / 2)
