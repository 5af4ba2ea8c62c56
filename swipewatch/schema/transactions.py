"""A stored transaction."""

from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain import amounts, rules
from swipewatch.domain import transaction as stored
from swipewatch.domain import verdicts as said
from swipewatch.domain.adjustments import Adjustment as StoredAdjustment
from swipewatch.domain.text import stored_id
from swipewatch.domain.transaction import Label, Status
from swipewatch.resolvers import alerts, entities, payments, recording
from swipewatch.schema.accounts import Account
from swipewatch.schema.adjustments import Adjustment
from swipewatch.schema.cards import Card
from swipewatch.schema.categories import Category
from swipewatch.schema.decisions import DECISION_COLUMNS, Decision, decision_of
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.imports import import_link
from swipewatch.schema.lookahead import Selected, lookahead
from swipewatch.schema.merchants import Merchant
from swipewatch.schema.scalars import Count
from swipewatch.schema.verdicts import Verdict

if TYPE_CHECKING:
    from swipewatch.schema.alerts import Alert

LazyAlert = Annotated["Alert", strawberry.lazy("swipewatch.schema.alerts")]
Stored = strawberry.Parent[stored.Transaction]

# The columns behind each field that is not simply the column of its own name.
_COLUMNS = {
    "card": entities.CARD_COLUMNS,
    "import": frozenset({"import_id"}),
    "decision": DECISION_COLUMNS,
    "alert": frozenset({"seq", "outcome"}),
    "adjustments": frozenset({"seq", "occurred_at"}),
    **dict.fromkeys(["verdicts", "label_version"], said.VERDICT_COLUMNS),
    **{name: derived.columns for name, derived in amounts.DERIVED.items()},
}
_EVERY_COLUMN = frozenset(stored.Transaction.__struct_fields__)


@strawberry.type
class Item:
    name: str
    amount: Decimal


@strawberry.type
class Transaction:
    id: strawberry.ID
    occurred_at: datetime
    received_at: datetime
    amount: Decimal
    currency: str
    account: Account | None
    merchant: Merchant | None
    category: Category | None
    type: str | None
    location: str | None
    latitude: float | None
    longitude: float | None
    country: str | None = described("The merchant's, as the two letters of ISO 3166.")
    device: str | None
    ip: str | None
    email: str | None
    status: Status | None
    decline_reason: str | None
    three_d_secure: str | None = described("The result of 3-D Secure.")
    label: Label | None
    labelled_at: datetime | None = described("When the label became known.")
    risk_score: float | None = described("0 to 100: the sender's own, or else the model's at the time.")
    notes: str | None
    attributes: JSON | None
    import_ = import_link()

    @serves(Decimal | None, "The amount in the store's currency. Null while there is no rate for it.")
    @staticmethod
    def billing_amount(transaction: Stored) -> Decimal | None:
        return amounts.billing_amount(transaction)

    @serves(
        Decimal,
        "What the merchant was paid, or is holding, less refunds. It is the sum of the clearings, even after "
        "a decline or a block. Until one arrives it is zero if declined, or blocked and never approved, and "
        "otherwise the amount plus unblocked increments less reversals. Chargebacks don't change it.",
    )
    @staticmethod
    def net_amount(transaction: Stored) -> Decimal:
        return amounts.net_amount(transaction)

    @serves(Decimal | None, "`netAmount` in the store's currency, at the rate of `billingAmount`.")
    @staticmethod
    def billing_net_amount(transaction: Stored) -> Decimal | None:
        return amounts.billing_net_amount(transaction)

    @serves(Decimal, "Its chargebacks, less those that were reversed.")
    @staticmethod
    def chargeback_total(transaction: Stored) -> Decimal:
        return amounts.chargeback_total(transaction)

    @serves(list[Adjustment], "In the order in which they occurred.")
    @staticmethod
    async def adjustments(transaction: Stored, info: Info) -> list[StoredAdjustment]:
        return await payments.timeline(info.context, transaction)

    @serves(Card | None)
    @staticmethod
    def card(transaction: Stored) -> entities.Card | None:
        return entities.card_of(transaction)

    @strawberry.field
    @staticmethod
    def tags(transaction: Stored) -> list[str]:
        return transaction.tags or []

    @strawberry.field
    @staticmethod
    def items(transaction: Stored) -> list[Item]:
        return [Item(name=item["name"], amount=Decimal(item["amount"])) for item in transaction.items or ()]

    @serves(list[Verdict], "Every label and note that it was given, in the order of recording.")
    @staticmethod
    async def verdicts(transaction: Stored, info: Info) -> list[said.Verdict]:
        return await recording.verdicts(info.context, transaction)

    @serves(Count, "Changes with `verdicts`. Give it to `labelTransactions`, so that no verdict goes unseen.")
    @staticmethod
    async def label_version(transaction: Stored, info: Info) -> int:
        return said.version_of(transaction, await recording.verdicts(info.context, transaction))

    @serves(Decision | None, "Null for imported history.")
    @staticmethod
    def decision(transaction: Stored) -> stored.Transaction | None:
        return decision_of(transaction)

    @serves(LazyAlert | None, "Null unless it was decided REVIEW, or BLOCK by a rule that is not silent.")
    @staticmethod
    async def alert(transaction: Stored, info: Info) -> rules.Alert | None:
        return await alerts.alert_of(info.context, transaction)


def columns_for(selected: Selected) -> frozenset[str]:
    """The columns that these fields of a transaction need. A field not known here gets them all."""
    needs = (
        _COLUMNS.get(name, {name} if name in _EVERY_COLUMN else _EVERY_COLUMN) for name in selected.names
    )
    return frozenset[str]().union(*needs)


_columns = lookahead(columns_for)


@strawberry.type
class Query:
    @serves(Transaction | None)
    async def transaction(self, info: Info, id: strawberry.ID) -> stored.Transaction | None:
        return await entities.transaction(info.context, stored_id(id), _columns(info))

    @serves(
        datetime | None, "Retention has dropped the transactions before this. Null if it has dropped none."
    )
    async def kept_from(self, info: Info) -> datetime | None:
        return await entities.kept_from(info.context)
