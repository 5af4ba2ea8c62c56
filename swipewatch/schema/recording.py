"""Sending transactions, and the news that follows them."""

from datetime import datetime
from decimal import Decimal

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain import transaction as domain
from swipewatch.domain.transaction import Label, ReceiptState, Status
from swipewatch.domain.verdicts import VerdictKind
from swipewatch.ingest.revisions import Revised, Statement
from swipewatch.resolvers import recording
from swipewatch.schema.adjustments import AdjustmentInput
from swipewatch.schema.decisions import Decision, decision_of
from swipewatch.schema.fields import Info, Problem, described, optional, serves
from swipewatch.schema.scalars import Count
from swipewatch.schema.transactions import Transaction


@strawberry.input
class ItemInput:
    name: str
    amount: Decimal


@strawberry.input
class TransactionInput:
    id: strawberry.ID = described("The sender's own id. Sending it again is safe.")
    occurred_at: datetime = described("At most two days from now.")
    amount: Decimal = described("Negative for a refund or a withdrawal, as the sender keeps it.")
    currency: str | None = optional(
        "ISO 4217, as three letters or three digits. Default: the server's setting, USD unless changed."
    )
    billing_amount: Decimal | None = optional(
        "What it comes to in the store's currency. Default: `amount`, at the saved rate of its day. "
        "Fixed once set."
    )
    card: strawberry.ID | None = optional(
        "11 to 19 digits (spaces and dashes aside), or any text that holds a card number, are that card, "
        "whose number is never stored. "
        "Anything else is the sender's token."
    )
    bin: str | None = optional("Six to eight digits, for a token. A card number brings its own.")
    network: str | None = optional("VISA, MASTERCARD, AMEX, ... Default: from the BIN.")
    account: strawberry.ID | None = None
    merchant: str | None = None
    category: str | None = None
    type: str | None = None
    location: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    country: str | None = optional("The merchant's, as an ISO 3166 code of any of the three kinds.")
    device: str | None = optional("An id or a fingerprint of the buyer's device.")
    ip: str | None = optional("The buyer's IPv4 or IPv6 address.")
    email: str | None = optional("The buyer's. It is stored in lower case.")
    status: Status | None = None
    decline_reason: str | None = optional("In the sender's own words or codes, such as 51.")
    three_d_secure: str | None = optional("The result of 3-D Secure, in the sender's own words or codes.")
    label: Label | None = None
    labelled_at: datetime | None = optional("When `label` became known. Default: now.")
    risk_score: float | None = optional(
        "0 to 100. Default: the active model's score, if there is one. Fixed once stored."
    )
    tags: list[str] | None = None
    notes: str | None = None
    items: list[ItemInput] | None = None
    attributes: JSON | None = optional("An object of anything else. Rules can read it.")

    def read(self) -> domain.TransactionInput:
        sent = domain.TransactionInput(**vars(self))
        if self.items:
            sent.items = [domain.ItemInput(item.name, item.amount) for item in self.items]
        return sent


@strawberry.type
class Receipt:
    transaction_id: strawberry.ID | None = described("Null for a line that could not be read.")
    adjustment_id: strawberry.ID | None = described("Set if this is the receipt for an adjustment.")
    state: ReceiptState
    errors: list[Problem]
    warnings: list[Problem] = described("What was left out of an accepted transaction, such as a CVV.")

    @serves(Decision | None, "For a DUPLICATE, the first one. Of adjustments, only an INCREMENT has one.")
    @staticmethod
    def decision(receipt: strawberry.Parent[domain.Receipt]) -> domain.Transaction | None:
        return decision_of(receipt.stored)


@strawberry.type
class TransactionsPayload:
    transactions: list[Transaction]
    errors: list[Problem] = described(
        "One for each id that was not found, or whose version was stale. The others are changed all the same."
    )


@strawberry.type
class Mutation:
    @serves(
        list[Receipt],
        "Stores and decides each transaction, in list order. One result for each, in the same "
        "order. (A value that isn't of its GraphQL type fails the whole request, as in any GraphQL API.)",
    )
    async def record_transactions(
        self, info: Info, transactions: list[TransactionInput]
    ) -> list[domain.Receipt]:
        return await recording.record(
            info.context.runtime, "recordTransactions", [each.read() for each in transactions]
        )

    @serves(
        list[Receipt],
        "Stores each adjustment, in list order, and has the rules decide each INCREMENT. One that comes "
        "before its transaction waits for it, and is never decided.",
    )
    async def adjust_transactions(
        self, info: Info, adjustments: list[AdjustmentInput]
    ) -> list[domain.Receipt]:
        return await recording.record(
            info.context.runtime, "adjustTransactions", [each.read() for each in adjustments]
        )

    @serves(
        TransactionsPayload,
        "The truth, learned later: a chargeback, or an analyst's verdict. It joins each transaction's "
        "`verdicts`, of which the latest known stands, and resolves its alert. A null `label`, or neither "
        "`label` nor `note`, takes the label back and reopens the alert. A `note` alone leaves the label. "
        "With `versions`, a transaction is left as it is unless that is its `labelVersion`.",
    )
    async def label_transactions(
        self,
        info: Info,
        ids: list[strawberry.ID],
        label: strawberry.Maybe[Label | None] = None,
        known_at: datetime | None = None,
        note: str | None = None,
        versions: list[Count] | None = None,
    ) -> Revised:
        given = None if label is None else label.value
        kind = VerdictKind.LABEL if given else VerdictKind.TAKE_BACK
        if label is None and note is not None:
            kind = VerdictKind.NOTE
        said = Statement(kind, info.context.caller.name, given, known_at, note)
        return await recording.label(info.context, ids, versions, said)

    @serves(
        TransactionsPayload,
        "Withdraws your own latest verdict, and restores the label and the alert as they were before it. "
        "`version` is the `labelVersion` that it gave the transaction.",
    )
    async def undo_verdict(self, info: Info, id: strawberry.ID, version: Count) -> Revised:
        return await recording.undo_verdict(info.context, id, version)

    @serves(
        TransactionsPayload,
        "The issuer's answer, where it arrives after the decision. `reason` is the `declineReason`.",
    )
    async def set_transaction_status(
        self, info: Info, ids: list[strawberry.ID], status: Status, reason: str | None = None
    ) -> Revised:
        return await recording.set_status(info.context, ids, status, reason)

    @serves(TransactionsPayload, "The result of 3-D Secure, where it arrives after the decision.")
    async def set_three_d_secure(self, info: Info, ids: list[strawberry.ID], result: str) -> Revised:
        return await recording.set_three_d_secure(info.context, ids, result)
