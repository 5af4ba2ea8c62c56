"""The domain's enums, as the API shows them."""

import strawberry

from swipewatch.domain.adjustments import AdjustmentKind
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.events import EventType
from swipewatch.domain.metrics import Measure
from swipewatch.domain.ordering import Direction, TransactionOrder
from swipewatch.domain.transaction import Label, Outcome, ReceiptState, Status

_DESCRIPTIONS = {
    Status: "The issuer's answer.",
    Label: "The truth about a transaction, which is usually learned later.",
    Outcome: "The live hit of highest priority decides. A tie goes to the first of ALLOW, BLOCK, CHALLENGE "
    "and REVIEW. With no hit: ALLOW. CHALLENGE asks the sender for a step-up, and raises no alert.",
    ReceiptState: "DUPLICATE: this id came before with the same content, and the first decision stands. With "
    "other content it is REJECTED. Content is the input as first sent, normalised, before defaults, without "
    "`status`, `declineReason`, `threeDSecure` and `label`: a repeat fills those in "
    "where they are still unset.",
    AdjustmentKind: "INCREMENT raises what is authorised, and REVERSAL lowers it. CLEARING is what the "
    "merchant is paid, and REFUND what they give back. CHARGEBACK is a disputed amount that is taken from "
    "them, and CHARGEBACK_REVERSAL one that they win back.",
    EventType: "What a webhook can be sent. Those that begin with CASE make up a case's timeline.",
    Direction: None,
    TransactionOrder: "Transactions that tie go by arrival. Those with no risk score come last. "
    "AMOUNT is the billing amount, and those with none come last, a currency at a time.",
    Dimension: "BIN is six digits, BIN8 eight. AMOUNT_BAND's key is the greatest of "
    "0, 1, 2, 5, 10, 20, 50, ... "
    "that the absolute amount reaches. ATTRIBUTE reads the name given as "
    "`attribute`. A transaction counts under "
    "each of its TAGs and RULEs. Keys of the calendar dimensions: 0 to 23, 1 "
    "(Monday) to 7, 2016-03-09, 2016-03, 2016.",
    Measure: "Amounts are in the store's currency, without the transactions that have no billing amount. If "
    "`where.currency` names one currency, they are in that. Until `convertsCurrencies` is true, amounts are "
    "compared as they were sent, and comparing several currencies is an error.",
}


def describe_enums() -> None:
    for enum, description in _DESCRIPTIONS.items():
        strawberry.enum(enum, description=description)
