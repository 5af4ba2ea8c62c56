"""What happens to a payment after it is authorised."""

from datetime import datetime
from decimal import Decimal

import strawberry

from swipewatch.domain import adjustments as domain
from swipewatch.domain import problems
from swipewatch.domain.adjustments import AdjustmentKind
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers import payments
from swipewatch.resolvers.paging import Page
from swipewatch.schema.decisions import Decision
from swipewatch.schema.fields import Info, Problem, described, optional, serves
from swipewatch.schema.paging import Connection

_AMOUNT = "Positive, in the transaction's currency. The kind gives the sign."


@strawberry.input
class AdjustmentInput:
    id: strawberry.ID = described("The sender's own id for the adjustment. Sending it again is safe.")
    transaction_id: strawberry.ID
    kind: AdjustmentKind
    occurred_at: datetime
    amount: Decimal = described(_AMOUNT)
    reason: str | None = optional(
        "A network's reason code, such as 10.4 or 4837. On a CHARGEBACK, a reason that means fraud labels "
        "the transaction FRAUD."
    )

    def read(self) -> domain.AdjustmentInput:
        return domain.AdjustmentInput(**vars(self))


@strawberry.type
class Adjustment:
    id: strawberry.ID
    transaction_id: strawberry.ID
    kind: AdjustmentKind
    occurred_at: datetime
    received_at: datetime
    amount: Decimal = described(_AMOUNT)
    reason: str | None

    @serves(
        Decision | None,
        "Only for an INCREMENT that was sent live after its transaction, or imported as declined.",
    )
    @staticmethod
    def decision(adjustment: strawberry.Parent[domain.Adjustment]) -> Transaction | None:
        return adjustment.decided

    @serves(
        Problem | None,
        "Only in `waitingAdjustments`: its transaction has arrived, and this is why it can't apply. "
        "Send a corrected one with the same id, or undo its import.",
    )
    @staticmethod
    async def error(adjustment: strawberry.Parent[domain.Adjustment], info: Info) -> problems.Problem | None:
        return await payments.misfit(info.context, adjustment)


@strawberry.type
class Query:
    @serves(Connection[Adjustment], "Those that no transaction has taken yet, in order of id.")
    async def waiting_adjustments(
        self, info: Info, first: int = 50, after: str | None = None
    ) -> Page[domain.Adjustment]:
        return await payments.waiting(info.context, first, after)
