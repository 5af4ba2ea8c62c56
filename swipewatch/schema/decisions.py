"""What was decided about a transaction, and why. A decision's value is the transaction itself."""

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain import models as trained
from swipewatch.domain import rules as domain
from swipewatch.domain.transaction import Outcome, Transaction
from swipewatch.resolvers import models, reasons, rules
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.models import Model, Reason
from swipewatch.schema.rules import Rule

DECISION_COLUMNS = frozenset(
    {"outcome", "score", "explanation", "model_id", "challenger_id", "challenger_score"}
)

Decided = strawberry.Parent[Transaction]


@strawberry.type
class RuleHit:
    values: JSON = described("The text of each window function in the condition, and its value at the time.")
    exempt: bool = described("A case had let the card past this rule, so the hit decided nothing.")

    @serves(Rule, "The version that hit.")
    @staticmethod
    async def rule(hit: strawberry.Parent[domain.RuleHit], info: Info) -> domain.Rule:
        return await rules.version(info.context, hit.name, hit.version)


@strawberry.type
class Decision:
    outcome: Outcome
    score: float | None = described("The active model's chance of fraud, 0 to 100.")
    challenger_score: float | None = described("The challenger's, given in shadow. No rule reads it.")

    @serves(str | None, "That of the rule which decided, for the sender to pass on.")
    @staticmethod
    def response_code(transaction: Decided) -> str | None:
        return domain.response_code(transaction)

    @serves(
        list[RuleHit],
        "Live and in shadow, in order of precedence: the first live one that is not exempt decided.",
    )
    @staticmethod
    def hits(transaction: Decided) -> list[domain.RuleHit]:
        return [domain.RuleHit(**hit) for hit in (transaction.explanation or {}).get("hits", ())]

    @serves(list[Reason], "What raised the model's score, strongest first. Only for a flagged transaction.")
    @staticmethod
    async def reasons(transaction: Decided, info: Info) -> list[trained.Reason]:
        return await reasons.reasons(info.context, transaction)

    @serves(Model | None, "The one that gave `score`. Release 0.1.0 kept it only for flagged transactions.")
    @staticmethod
    async def model(transaction: Decided, info: Info) -> trained.Model | None:
        id = transaction.model_id or (transaction.explanation or {}).get("model")
        return None if id is None else await models.model(info.context, id)

    @serves(Model | None, "The one that gave `challengerScore`.")
    @staticmethod
    async def challenger(transaction: Decided, info: Info) -> trained.Model | None:
        id = transaction.challenger_id
        return None if id is None else await models.model(info.context, id)


def decision_of(transaction: Transaction | None) -> Transaction | None:
    return transaction if transaction is not None and transaction.outcome else None
