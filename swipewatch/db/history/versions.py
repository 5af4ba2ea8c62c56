"""The SQL for a transaction as it stood earlier, so that windows have no hindsight.

A status, a late field and a billing amount are read back from the logs of their changes. The net amounts are
worked out again from the adjustments that there were. Labels have their own history: see `verdicts`.
"""

from collections.abc import Collection, Iterable

from swipewatch.db.amounts import WENT_THROUGH
from swipewatch.domain import conditions as c
from swipewatch.domain.money import GREATEST
from swipewatch.domain.transaction import LATE_FIELDS, Transaction

# What a transaction lacks while it is being decided, even if a file has since given it.
ANSWERS = frozenset({c.STATUS, c.Field("decline_reason"), *c.NET_AMOUNTS})

_ADJUSTMENTS = "net_amount"
# For each field that can change, the changes that it follows.
_FOLLOWS = {
    **{name: {name} for name in ("status", "billing_amount", *LATE_FIELDS)},
    "net_amount": {"status", _ADJUSTMENTS},
    "billing_net_amount": {"status", _ADJUSTMENTS, "billing_amount"},
}
# The columns of each log that `row_sql` reads, and the one that has its transaction's time.
_LOGS = {
    "status_changes": (("seq", "previous"), "occurred_at"),
    "field_changes": (("seq", "field", "previous"), "occurred_at"),
    "adjustments": (
        ("seq", "kind", "amount", "outcome", "imported", "occurred_at"),
        "transaction_occurred_at",
    ),
}


def changing(leaves: Iterable[c.Expression]) -> set[str]:
    """The stored fields that may change what these expressions give."""
    return {name for field in c.fields_in(leaves) for name in _FOLLOWS.get(field.name, ())}


def changes_sql(fields: Collection[str]) -> str:
    """A row for each change to these fields: its `seq`, and the `occurred_at` and `transaction_seq` changed.

    `adjusted` marks an adjustment. If that was imported, `known_at` is when it occurred.
    """
    logged = "SELECT seq, occurred_at, transaction_seq, false AS adjusted, NULL::timestamptz AS known_at"
    sources = []
    if "status" in fields:
        sources.append(f"{logged} FROM status_changes WHERE seq <> transaction_seq")
    if others := sorted({*fields} - {"status", _ADJUSTMENTS}):
        sources.append(f"{logged} FROM field_changes WHERE field IN ({', '.join(map(repr, others))})")
    if _ADJUSTMENTS in fields:
        sources.append(
            """SELECT seq, transaction_occurred_at, transaction_seq, true,
                CASE WHEN imported THEN occurred_at END
            FROM adjustments WHERE seq IS NOT NULL"""
        )
    return " UNION ALL ".join(sources)


def logs_sql(fields: Collection[str], row: str, needed: str = "true") -> tuple[str, str]:
    """What to add to a select list and to its FROM, to give the transaction `row` the logs of these fields.

    They become arrays in the row, so that on Citus they leave its shard with it.
    """
    used = {
        "status_changes": "status" in fields,
        "field_changes": bool({*fields} - {"status", _ADJUSTMENTS}),
        "adjustments": _ADJUSTMENTS in fields,
    }
    selected = sources = ""
    for log in filter(used.__getitem__, _LOGS):
        columns, time = _LOGS[log]
        arrays = ", ".join(f"array_agg(c.{name}) AS {log}_{name}" for name in columns)
        own = f"c.{time} = {row}.occurred_at AND c.transaction_seq = {row}.seq AND {needed}"
        selected += f", of_{log}.*"
        sources += f", LATERAL (SELECT {arrays} FROM {log} AS c WHERE {own}) AS of_{log}"
    return selected, sources


def _entries(log: str, name: str) -> str:
    """A FROM item for the entries that `logs_sql` has put in the row `stored`."""
    columns, _ = _LOGS[log]
    return f"unnest({', '.join(f'stored.{log}_{each}' for each in columns)}) AS {name} ({', '.join(columns)})"


def row_sql(
    fields: Collection[str], through: str, applied: str, own: str = "false", logged: str = "true"
) -> str:
    """Selects the row `stored`, which has its logs, as it was before the changes past the `seq` `through`.

    The other arguments are SQL conditions. `applied` picks the adjustments `a` that count. With `own`, the
    row is as it was, or would have been, while it was decided. Unless `logged`, it has today's billing
    amount.
    """
    then = {name: f"stored.{name}" for name in Transaction.__struct_fields__}
    if "status" in fields:
        then["status"] = _before("status_changes", "true", through, "stored.status", "previous")
    for name in {*LATE_FIELDS} & {*fields}:
        then[name] = _before("field_changes", f"field = '{name}'", through, f"stored.{name}", "previous")
    if "billing_amount" in fields:
        filled = f"field = 'billing_amount' AND {logged}"
        then["billing_amount"] = _before(
            "field_changes", filled, through, "stored.billing_amount", "previous::numeric"
        )
    for name in ("status", "decline_reason"):
        then[name] = f"CASE WHEN NOT ({own} AND stored.outcome IS NULL) THEN {then[name]} END"
    then["outcome"] = f"CASE WHEN NOT {own} THEN stored.outcome END"
    # OFFSET 0 makes PostgreSQL look each value up once, however often it is used.
    earlier = f"(SELECT {_select(then)} OFFSET 0) AS t"

    derived = {name: f"t.{name}" for name in then}
    foreign = "t.unconverted OR stored.billing_amount IS NOT NULL"
    derived["unconverted"] = f"CASE WHEN t.billing_amount IS NULL AND ({foreign}) THEN true END"
    if _ADJUSTMENTS not in fields:
        return f"SELECT {_select(derived)} FROM {earlier}"
    derived |= {"net_amount": "net.amount", "billing_net_amount": _billed("net.amount")}
    return f"SELECT {_select(derived)} FROM {earlier}, LATERAL ({_net_sql(applied)}) AS net (amount)"


def _select(columns: dict[str, str]) -> str:
    return ", ".join(f"{value} AS {name}" for name, value in columns.items())


def _before(log: str, which: str, through: str, current: str, previous: str) -> str:
    """What the first change past `through` replaced. The array tells a NULL from there being no change."""
    return f"""(coalesce((
        SELECT ARRAY[{previous}] FROM {_entries(log, "c")}
        WHERE {which} AND c.seq > greatest({through}, stored.seq) ORDER BY c.seq LIMIT 1
    ), ARRAY[{current}]))[1]"""


def _net_sql(applied: str) -> str:
    """As `domain.adjustments.set_amounts`."""

    def total(kind: str) -> str:
        return f"(CASE WHEN t.amount < 0 THEN -1 ELSE 1 END * sum(a.amount) FILTER (WHERE a.kind = '{kind}'))"

    raised = f"t.amount + coalesce({total('INCREMENT')}, 0) - coalesce({total('REVERSAL')}, 0)"
    held = f"CASE WHEN {WENT_THROUGH} THEN {_capped(raised)} ELSE 0 END"
    return f"""
        SELECT {_capped(f"coalesce({total('CLEARING')}, {held}) - coalesce({total('REFUND')}, 0)")}
        FROM {_entries("adjustments", "a")} WHERE a.outcome IS DISTINCT FROM 'BLOCK' AND ({applied})"""


def _billed(amount: str) -> str:
    """As `domain.amounts.billed`. The quotient is cut off after five places, so that it is rounded once."""
    share = f"div({amount} * t.billing_amount * 100000, nullif(t.amount, 0)) * 0.00001"
    exact = f"coalesce({share}, {amount} * t.billing_rate, 0)"
    return f"CASE WHEN t.billing_amount IS NOT NULL THEN {_capped(f'round({exact}, 4)')} END"


def _capped(amount: str) -> str:
    return f"greatest(-{GREATEST}, least({GREATEST}, {amount}))"
