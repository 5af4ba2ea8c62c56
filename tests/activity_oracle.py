"""What `activity` should answer, by brute force over plain dicts. It imports nothing of the product."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from operator import ge, gt, le, lt
from zoneinfo import ZoneInfo

COMPARISONS = {"gt": gt, "gte": ge, "lt": lt, "lte": le}
BANDS = [0] + [step * 10**power for power in range(9) for step in (1, 2, 5)]
CALENDAR = {"HOUR_OF_DAY": "%-H", "DAY_OF_WEEK": "%u", "DAY": "%Y-%m-%d", "MONTH": "%Y-%m", "YEAR": "%Y"}
AMOUNT_MEASURES = {"TOTAL_AMOUNT": "total", "MEAN_AMOUNT": "mean", "FRAUD_AMOUNT": "fraudTotal"}
TICK = timedelta(microseconds=1)


def matching(rows, where):
    return [row for row in rows if all(passes(rows, row, name, value) for name, value in where.items())]


def passes(rows, row, name, value):
    def matches(other, where):
        return all(passes(rows, other, *test) for test in where.items())

    match name:
        case "from":
            return row["occurredAt"] >= value
        case "to":
            return row["occurredAt"] < value
        case "labelled":
            return row.get("label") is not None and value["from"] <= row["labelledAt"] < value["to"]
        case "bin":
            return any(row.get("bin", "").startswith(prefix) for prefix in value)
        case "tag":
            return any(tag in row.get("tags", ()) for tag in value)
        case "amount" | "riskScore":
            return name in row and all(COMPARISONS[side](row[name], bound) for side, bound in value.items())
        case "text":
            words = re.findall(
                r"\w+", " ".join(row.get(f, "") for f in ("merchant", "location", "notes")).lower()
            )
            return all(any(word.startswith(start) for word in words) for start in value.lower().split())
        case "cardHas":
            return "card" in row and any(
                other.get("card") == row["card"] and matches(other, value) for other in rows
            )
        case "or":
            return any(matches(row, option) for option in value)
        case "not":
            return not matches(row, value)
    return row.get(name) in value


def metrics(rows):
    def count(name, value):
        return sum(row.get(name) == value for row in rows)

    approved, declined, fraud = (
        count("status", "APPROVED"),
        count("status", "DECLINED"),
        count("label", "FRAUD"),
    )
    scores = [row["riskScore"] for row in rows if "riskScore" in row]
    currencies = sorted({row["currency"] for row in rows})
    return {
        "count": len(rows),
        "cardCount": len({row["card"] for row in rows if "card" in row}),
        "merchantCount": len({row["merchant"] for row in rows if "merchant" in row}),
        "approvedCount": approved,
        "declinedCount": declined,
        "approvalRate": approved / (approved + declined) if approved + declined else None,
        "fraudCount": fraud,
        "fraudRate": fraud / len(rows) if rows else None,
        "flaggedCount": count("outcome", "REVIEW"),
        "meanRiskScore": sum(scores) / len(scores) if scores else None,
        "highRiskCount": sum(score > 60 for score in scores),
        "amounts": [amounts([row for row in rows if row["currency"] == code]) for code in currencies],
        "unconvertedCount": len(rows) - len(in_billing(rows)),
        "billing": amounts(in_billing(rows) or [{"amount": 0, "currency": "USD"}]),
    }


def amounts(rows):
    values = [row["amount"] for row in rows]
    frauds = [row for row in rows if row.get("label") == "FRAUD"]
    sums = {
        "total": sum(values),
        "approvedTotal": sum(row["amount"] for row in rows if row.get("status") == "APPROVED"),
        "absoluteTotal": sum(map(abs, values)),
        "min": min(values),
        "max": max(values),
        "mean": Decimal(sum(values)) / len(values),
        "fraudTotal": sum(abs(row["amount"]) for row in frauds),
        "fraudLoss": sum(row["amount"] for row in frauds if row.get("status") != "DECLINED"),
        "netTotal": sum(row["amount"] for row in rows if row.get("status") != "DECLINED"),
        "flaggedTotal": sum(abs(row["amount"]) for row in rows if row.get("outcome") == "REVIEW"),
    }
    rounded = {
        name: Decimal(value).quantize(Decimal("0.0001"), ROUND_HALF_UP) + 0 for name, value in sums.items()
    }
    return {"currency": rows[0]["currency"]} | {name: str(value) for name, value in rounded.items()}


def bucket_start(instant, grain, zone):
    local = instant.astimezone(ZoneInfo(zone))
    if grain in ("MINUTE", "HOUR"):
        minutes = local.minute if grain == "HOUR" else 0
        return instant - timedelta(minutes=minutes, seconds=local.second, microseconds=local.microsecond)
    day = local.date()
    first = {
        "DAY": day,
        "WEEK": day - timedelta(days=day.weekday()),
        "MONTH": day.replace(day=1),
        "YEAR": day.replace(month=1, day=1),
    }[grain]
    return datetime(first.year, first.month, first.day, tzinfo=ZoneInfo(zone)).astimezone(UTC)


def series(rows, where, selected, grain, zone, rolling):
    """`selected` is the part of `rows` that the enclosing groups leave, at any time."""
    timeless = [
        row for row in matching(rows, {k: v for k, v in where.items() if k != "from"}) if row in selected
    ]
    inside = [row for row in timeless if "from" not in where or row["occurredAt"] >= where["from"]]
    times = [row["occurredAt"] for row in inside]
    if not times and not ("from" in where and "to" in where):
        return []
    first, last = where.get("from") or min(times), where["to"] - TICK if "to" in where else max(times)
    stride = {
        "MINUTE": 1,
        "HOUR": 60,
        "DAY": 30 * 60,
        "WEEK": 8 * 1440,
        "MONTH": 33 * 1440,
        "YEAR": 370 * 1440,
    }[grain]
    points, start = [], bucket_start(first, grain, zone)
    while start <= last and first <= last:
        end = bucket_start(start + timedelta(minutes=stride), grain, zone)
        since, pool = (end - rolling, timeless) if rolling else (start, inside)
        held = [row for row in pool if since <= row["occurredAt"] < end]
        points.append({"start": text(start), "end": text(end), "metrics": metrics(held)})
        start = end
    return points


def keys_of(row, dimension, zone):
    if dimension in CALENDAR:
        return [row["occurredAt"].astimezone(ZoneInfo(zone)).strftime(CALENDAR[dimension])]
    match dimension:
        case "TAG":
            return row.get("tags") or [None]
        case "BIN":
            return [row["bin"][:6] if "bin" in row else None]
        case "BIN8":
            return [row["bin"] if len(row.get("bin", "")) == 8 else None]
        case "AMOUNT_BAND":
            return [str(max(band for band in BANDS if abs(row["amount"]) >= band))]
        case "ATTRIBUTE":
            return [row.get("attributes", {}).get("channel")]
    return [row.get(dimension.lower())]


def grouped(rows, by, zone):
    groups = defaultdict(list)
    for row in rows:
        keys = [()]
        for dimension in by:
            keys = [(*key, value) for key in keys for value in keys_of(row, dimension, zone)]
        for key in keys:
            groups[key].append(row)
    return groups


def in_billing(rows):
    """Those that have a billing amount, as if they had been sent for that."""
    billed = (
        (row, row.get("billingAmount", row["amount"] if row["currency"] == "USD" else None)) for row in rows
    )
    return [row | {"amount": amount, "currency": "USD"} for row, amount in billed if amount is not None]


def measured(rows, measure, billed):
    if billed and measure in AMOUNT_MEASURES and not (rows := in_billing(rows)):
        return None if measure == "MEAN_AMOUNT" else 0
    found = metrics(rows)
    if measure in AMOUNT_MEASURES:
        return Decimal(found["amounts"][0][AMOUNT_MEASURES[measure]])
    return found[re.sub("_(.)", lambda letter: letter[1].upper(), measure.lower())]


def ranked(rows, by, zone, measure, direction, having, *, billed=False):
    """The groups in order, as (key, rows)."""

    def place(group):
        key, members = group
        value = measured(members, measure, billed)
        ties = [
            (part is None, int(part or 0) if dimension in ("HOUR_OF_DAY", "AMOUNT_BAND") else part or "")
            for dimension, part in zip(by, key, strict=True)
        ]
        return value is None, (value or 0) * (-1 if direction == "DESC" else 1), ties

    def kept(members):
        values = [(measured(members, each["measure"], billed), each["range"]) for each in having]
        return all(
            value is not None and COMPARISONS[side](value, bound)
            for value, bounds in values
            for side, bound in bounds.items()
        )

    return sorted(
        ((key, members) for key, members in grouped(rows, by, zone).items() if kept(members)), key=place
    )


def listed(rows, order, direction):
    """Ids in order. `rows` are in order of arrival."""
    name = {"OCCURRED_AT": "occurredAt", "AMOUNT": "amount", "RISK_SCORE": "riskScore"}[order]
    step = -1 if direction == "DESC" else 1
    if order == "AMOUNT":
        ids = [row["id"] for row in sorted(in_billing(rows), key=lambda row: row["amount"])[::step]]
        others = sorted((row for row in rows if row["id"] not in ids), key=lambda row: row["amount"])[::step]
        return ids + [row["id"] for row in sorted(others, key=lambda row: row["currency"])]
    valued = sorted((row for row in rows if name in row), key=lambda row: row[name])
    return [row["id"] for row in valued[::step] + [row for row in rows if name not in row][::step]]


def text(instant):
    return instant.isoformat().replace("+00:00", "Z")
