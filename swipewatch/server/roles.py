"""Which role may use which field. A field that is not stated here is refused to all but ADMIN."""

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal

ADMIN, ANALYST, INGEST, VIEWER, ANONYMOUS = Role.ADMIN, Role.ANALYST, Role.INGEST, Role.VIEWER, Role.ANONYMOUS


def _fields(**by_type: str) -> frozenset[str]:
    return frozenset(f"{type_}.{name}" for type_, names in by_type.items() for name in names.split())


_FOR_ALL = _fields(
    Query="viewer",
    Mutation="createToken",
    Viewer="name role expiresAt",
    TokenPayload="token expiresAt errors",
    Problem="field code message",
)

# Reading what holds no identity. `Connection` and `Edge` stand for every type whose name ends so.
_CLEAR = _fields(
    Query="activity transaction card account merchant bin riskTable rules models model activeModel",
    Subscription="activity",
    Connection="nodes edges pageInfo",
    Edge="node",
    PageInfo="hasNextPage hasPreviousPage",
    Activity="metrics series groups transactions",
    Metrics="""count cardCount merchantCount approvedCount declinedCount approvalRate fraudCount fraudRate
        flaggedCount meanRiskScore highRiskCount amounts""",
    Amounts="currency total approvedTotal absoluteTotal min max mean fraudTotal fraudLoss flaggedTotal",
    Point="start end metrics",
    Group="metrics activity merchant account bin category card",
    Transaction="""occurredAt receivedAt amount currency card account merchant category type location status
        label labelledAt riskScore tags items""",
    Item="name amount",
    Card="bin network activity",
    Account="activity",
    Merchant="name activity",
    Bin="prefix activity",
    Category="id",
    RiskTable="baseRate entries scores",
    RiskEntry="count positiveCount risk smoothedRisk",
    RiskScore="score",
    Model="id active trainedAt start end transactionCount fraudCount report",
    ModelReport="""heldOutFrom transactionCount fraudCount rocAuc averagePrecision beatsChance cardPrecision
        curve at""",
    ThresholdReport="""threshold precision recall truePositives falsePositives falseNegatives trueNegatives
        amounts""",
    ThresholdAmounts="currency fraudCaught fraudMissed goodStopped",
)

# Reading what may hold an identity. ANONYMOUS gets only those that `execution.anonymous` veils.
_IDENTIFYING = _fields(
    Edge="cursor",
    PageInfo="startCursor endCursor",
    Group="key",
    Transaction="id notes attributes latitude longitude",
    Card="id display",
    Account="id",
    RiskEntry="key",
    RiskScore="key",
    Query="trainings training",
    Training="id requestedAt state progress message model",
    Model="author",
    ModelReport="importance",
    FeatureImportance="feature share",
    Feature="name description expression",
)

_REVISING = _fields(
    Mutation="labelTransactions",
    TransactionsPayload="transactions errors",
)

# INGEST can read nothing but the replies to its own writes, and no link leads it out of them.
_RECORDING = _fields(
    Mutation="recordTransactions setTransactionStatus",
    Receipt="transactionId state errors",
    Transaction="id status label",
)

_ANALYSING = _fields(
    Mutation="trainModel activateModel deactivateModel rollBackModel",
    TrainingPayload="training errors",
    ModelPayload="model errors",
)

_ADMINISTERING = _fields(
    Query="keys auditLog webhooks",
    Mutation="createKey revokeKey saveWebhook rotateWebhookSecret retryWebhook deleteWebhook",
    Key="name role createdAt createdBy revokedAt",
    KeyPayload="key secret errors",
    AuditEntry="id at author action subject detail",
    Webhook="name url outcomes rules createdAt deliveryCount deliveries",
    WebhookPayload="webhook secret errors",
    Delivery="id transactionId state attempts lastAttemptAt nextAttemptAt lastError",
)

POLICY = {
    ANONYMOUS: _FOR_ALL | _CLEAR,
    VIEWER: _FOR_ALL | _CLEAR | _IDENTIFYING,
    ANALYST: _FOR_ALL | _CLEAR | _IDENTIFYING | _REVISING | _ANALYSING,
    INGEST: _FOR_ALL | _REVISING | _RECORDING,
    ADMIN: _FOR_ALL | _CLEAR | _IDENTIFYING | _REVISING | _RECORDING | _ANALYSING | _ADMINISTERING,
}


def coordinate_of(type_name: str, field_name: str) -> str:
    """A field's name in this policy."""
    generic = next((suffix for suffix in ("Connection", "Edge") if type_name.endswith(suffix)), type_name)
    return f"{generic}.{field_name}"


def require(role: Role, coordinate: str) -> None:
    """Refuses unless `role` may use this field, written as "Type.field"."""
    if role is not ADMIN and coordinate not in POLICY[role]:
        raise Refusal(f"A key with the role {role} can't use {coordinate}.", code="FORBIDDEN")
