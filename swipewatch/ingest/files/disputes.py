"""Labels the transactions that an export shows to have been disputed as fraud."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from swipewatch.domain.adjustment_reasons import is_fraud_reason
from swipewatch.domain.transaction import Label
from swipewatch.ingest.files.columns.column_map import ColumnMap
from swipewatch.ingest.files.doubts import Assumption, map_to


def label_disputed(values: dict[str, list[Any]], chargebacks: Mapping[str, datetime]) -> None:
    """Fills in `label` and `labelledAt` in a batch's values by field. A row's own label stands.

    `chargebacks` holds the time of each chargeback that has a row of its own, by its payment's reference.
    """
    if not ("disputedAt" in values or "disputeReason" in values or chargebacks):
        return
    rows = len(values["occurredAt"])
    labels, known = (values.setdefault(name, [None] * rows) for name in ("label", "labelledAt"))
    disputes = (
        values.get(name, [None] * rows) for name in ("disputedAt", "disputeReason", "paymentReference")
    )
    for place, (time, reason, reference) in enumerate(zip(*disputes, strict=True)):
        time = time or chargebacks.get(reference)
        if is_fraud_reason(reason) if reason else time:
            labels[place] = labels[place] or Label.FRAUD
        known[place] = known[place] or time


def dispute_assumptions(column_map: ColumnMap, chargebacks: Mapping[str, datetime]) -> list[Assumption]:
    found = []
    if date := column_map.by_field.get("disputedAt"):
        reason = column_map.by_field.get("disputeReason")
        statement = f'A row with a date in "{date}" is labelled FRAUD from then on'
        statement += (
            f', unless "{reason}" gives another reason than fraud.'
            if reason
            else ", since no column gives a reason."
        )
        found.append(Assumption(statement, [map_to("disputedAt", "", "to ignore the dates")]))
    if chargebacks:
        statement = (
            f"Each payment that has a chargeback here, {len(chargebacks):,} in all, is FRAUD from then on."
        )
        found.append(Assumption(statement, [map_to("chargebackOf", "", "to label none")]))
    return found
