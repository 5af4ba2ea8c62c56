"""Rings, worked out from a list of transactions as a client sent them."""

LINKS = ["ACCOUNT", "DEVICE", "IP", "EMAIL"]


def holder(row):
    if "card" in row:
        return row["card"], None
    return (None, row["account"]) if "account" in row else None


def values(row, via):
    return {(link, row[link.lower()].lower()) for link in via if link.lower() in row}


def ring(rows, matching, kind, id, via, hops, max_holders):
    """Every member within `hops`, in order, and the values that were passed over."""
    rows, matching = ([row for row in each if holder(row)] for each in (rows, matching))

    def holders(value, among):
        return {holder(row) for row in among if value in values(row, via)}

    starts = {(id, None)} if kind == "card" else {holder(r) for r in matching if r.get("account") == id}
    distance, reached = dict.fromkeys(starts, 0), {}
    for hop in range(1, hops + 1):
        used = {v for row in matching if holder(row) in distance for v in values(row, via)}
        reached = dict.fromkeys(used, hop) | reached
        for value in used:
            if len(holders(value, rows)) <= max_holders:
                distance = dict.fromkeys(holders(value, matching), hop) | distance

    found = [
        {"via": value[0], "value": value[1], "hops": hop, "holderCount": len(holders(value, rows))}
        for value, hop in sorted(reached.items(), key=lambda pair: (pair[1], pair[0]))
    ]
    linking = [
        (v, holders((v["via"], v["value"]), matching)) for v in found if v["holderCount"] <= max_holders
    ]
    members = [
        {
            "card": who[0] and {"id": who[0]},
            "account": who[1] and {"id": who[1]},
            "hops": distance[who],
            "fraudCount": sum(holder(row) == who and row.get("label") == "FRAUD" for row in rows),
            "shared": [value for value, users in linking if who in users and len(users) > 1],
        }
        for who in sorted(distance, key=lambda who: (who[0] is None, who[0] or who[1]))
    ]
    members.sort(key=lambda member: (member["hops"], -member["fraudCount"]))
    common = [value for value in found if value["holderCount"] > max_holders]
    return members, sorted(common, key=lambda v: (-v["holderCount"], v["via"], v["value"]))
