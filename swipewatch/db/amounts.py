"""The SQL of `domain.amounts`, over a row `t`. Reports run it on the columnar copy too."""

WENT_THROUGH = "(t.status = 'APPROVED' OR (t.status IS NULL AND t.outcome IS DISTINCT FROM 'BLOCK'))"


def _if_converted(*options: str) -> str:
    return f"(CASE WHEN t.unconverted IS NULL THEN coalesce({', '.join(options)}) END)"


def _if_through(amount: str) -> str:
    return f"CASE WHEN {WENT_THROUGH} THEN {amount} ELSE 0.0000 END"


BILLING_AMOUNT = _if_converted("t.billing_amount", "t.amount")
NET_AMOUNT = f"coalesce(t.net_amount, {_if_through('t.amount')})"
BILLING_NET_AMOUNT = _if_converted(
    "t.billing_net_amount", "t.net_amount", _if_through("coalesce(t.billing_amount, t.amount)")
)
BILLING_CHARGEBACK_TOTAL = _if_converted("t.billing_chargeback_total", "t.chargeback_total")

_DERIVED = {
    "billing_amount": BILLING_AMOUNT,
    "net_amount": NET_AMOUNT,
    "chargeback_total": "coalesce(t.chargeback_total, 0.0000)",
    "billing_net_amount": BILLING_NET_AMOUNT,
}


def field_sql(name: str) -> str:
    """A field's value as users see it, which for these amounts is more than its column."""
    return _DERIVED.get(name, f"t.{name}")
