"""The loader of a file of adjustments."""

from collections.abc import Sequence

from msgspec.structs import replace

from swipewatch.db.lookups import find_transactions
from swipewatch.db.write.lock import Write
from swipewatch.domain.adjustments import Adjustment, AdjustmentInput, AdjustmentKind
from swipewatch.domain.currencies import read_currency
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Outcome, Receipt, Status, Transaction
from swipewatch.ingest.adjustments import CheckedAdjustment, read_adjustment, store_adjustments
from swipewatch.ingest.enrichment import Values
from swipewatch.ingest.files.derived_ids import PLACEHOLDER_ID, IdDeriver
from swipewatch.ingest.files.doubts import quoted
from swipewatch.ingest.files.reader import ParsedBatch
from swipewatch.ingest.validate import Rejection
from swipewatch.limits import Limits

Kind = AdjustmentKind

# The words for each kind besides its own name, in lower case and without spaces.
_OTHER_NAMES = {
    Kind.INCREMENT: "incremental incrementalauthorization incrementalauthorisation",
    Kind.REVERSAL: "partialreversal authorizationreversal authorisationreversal void",
    Kind.CLEARING: "capture presentment settlement",
    Kind.REFUND: "partialrefund return",
    Kind.CHARGEBACK: "",
    Kind.CHARGEBACK_REVERSAL: "chargebackreversed",
}
_KINDS = {
    word: kind
    for kind, names in _OTHER_NAMES.items()
    for word in (kind.lower().replace("_", ""), *names.split())
}
# These take money back from the merchant, so a ledger often writes them as negative.
_TAKEN_BACK = (Kind.REVERSAL, Kind.REFUND, Kind.CHARGEBACK)
_DECLINED = Problem("INVALID", "only an increment can be recorded as declined: leave this row out", "status")


class Adjustments:
    """Each row is an adjustment, with the currency that the file gives for it, if any."""

    def __init__(self, secret: Secret, limits: Limits) -> None:
        self._derive_ids, self._limits = IdDeriver(secret), limits

    def check(self, parsed: ParsedBatch) -> list[tuple[Adjustment, str | None] | Rejection]:
        rows = [(_read(values), values["currency"]) for values in parsed.rows()]
        if "id" not in parsed.values:
            unnamed = [row for row, _ in rows if isinstance(row, Adjustment)]
            for row, derived in zip(unnamed, self._derive_ids(row.content for row in unnamed), strict=True):
                row.id = derived.id
        return [row if isinstance(row, Rejection) else (row, currency) for row, currency in rows]

    async def store(
        self, write: Write, rows: Sequence[tuple[Adjustment, str | None]], import_id: int
    ) -> list[Receipt]:
        ids = list({row.transaction_id for row, currency in rows if currency})
        found = await find_transactions(write.connection, ids, frozenset({"currency"}))
        checked = [
            _in_currency(
                replace(row, imported=True, import_ids=[import_id]),
                currency,
                found.get(row.transaction_id),
                write.currency,
            )
            for row, currency in rows
        ]
        return [replace(each, stored=None) for each in await store_adjustments(write, checked, self._limits)]


def _in_currency(
    row: Adjustment, currency: str | None, t: Transaction | None, store_currency: str
) -> CheckedAdjustment:
    if not currency:
        return row
    try:
        code = read_currency(currency, t.currency if t else store_currency)
    except Refusal as refusal:
        return Rejection(row.transaction_id, (refusal.about("currency").problem,), row.id)
    named = replace(row, currency=code)
    if t is None:
        return named
    return Rejection(row.transaction_id, (problem,), row.id) if (problem := named.misfit(t)) else row


def _read(values: Values) -> CheckedAdjustment:
    if not (kind := _KINDS.get("".join(filter(str.isalpha, values["kind"].lower())))):
        message = f"{quoted(values['kind'])} is none of {', '.join(Kind)}"
        return Rejection(None, (Problem("INVALID", message, "kind"),))
    amount = values["amount"]
    if kind in _TAKEN_BACK:
        amount = amount.removeprefix("-") if isinstance(amount, str) else abs(amount)
    sent = AdjustmentInput(
        values.get("id", PLACEHOLDER_ID),
        values["transactionId"],
        kind,
        values["occurredAt"],
        amount,
        values.get("reason"),
    )
    if isinstance(row := read_adjustment(sent), Adjustment) and values.get("status") is Status.DECLINED:
        return (
            replace(row, outcome=Outcome.BLOCK) if kind is Kind.INCREMENT else Rejection(None, (_DECLINED,))
        )
    return row
