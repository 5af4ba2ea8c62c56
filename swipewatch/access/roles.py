"""Which role may use which field. A field that is not stated here is refused to all but ADMIN."""

from swipewatch.domain.caller import Role
from swipewatch.domain.fields import Privacy
from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import API_NAMES, SENT, names_with


def coordinates(**by_type: str) -> frozenset[str]:
    """`coordinates(Card="id display")` holds "Card.id" and "Card.display"."""
    return frozenset(f"{type_}.{name}" for type_, names in by_type.items() for name in names.split())


def transaction_fields(privacy: Privacy) -> frozenset[str]:
    """The fields that are sent with a transaction and declared so. Its BIN and network are on its `Card`."""
    names = (name for name in names_with(privacy) if name in SENT and name not in ("bin", "network"))
    return frozenset(f"Transaction.{API_NAMES[name]}" for name in names)


_FOR_ALL = coordinates(
    Query="viewer",
    Mutation="createToken",
    Viewer="name role expiresAt revealed",
    TokenPayload="token expiresAt errors",
    Problem="field code message",
)

# Reading what holds no identity. `Connection` and `Edge` stand for every type whose name ends so.
_CLEAR = transaction_fields(Privacy.CLEAR) | coordinates(
    Query="""activity transaction card account merchant bin riskTable alert alerts rule rules backtest
        checkCondition ruleLanguage list lists model models activeModel challengerModel accounts categories
        recurringPayments completions keptFrom case cases caseMetrics caseGroups exemptions
        monitors starterMonitors incident incidents backtestMonitor storeCurrency
        convertsCurrencies rates conditionWarnings compareModels modelDrift suggestRules""",
    Completion="key name",
    Subscription="activity alerts recurringPayments caseEvents incidents",
    Connection="nodes edges pageInfo totalCount dismissableCount",
    Edge="node",
    PageInfo="hasNextPage hasPreviousPage",
    Activity="metrics snapshot series groups transactions",
    Snapshot="metrics asOf to",
    Metrics="""count cardCount merchantCount approvedCount declinedCount approvalRate fraudCount fraudRate
        flaggedCount meanRiskScore highRiskCount amounts billing unconvertedCount chargebackCount
        chargebackRatio meanScorePercentile outlierRate""",
    Amounts="""currency total approvedTotal absoluteTotal min max mean fraudTotal fraudLoss flaggedTotal
        netTotal chargebackTotal""",
    Rate="currency from rate",
    Point="start end metrics",
    Group="metrics activity merchant account bin category card",
    Transaction="""receivedAt card account labelVersion verdicts decision alert netAmount billingNetAmount
        chargebackTotal adjustments""",
    Adjustment="kind occurredAt receivedAt amount decision",
    Verdict="kind label knownAt recordedAt",
    Item="name amount",
    Card="bin network activity linked ring",
    Account="activity recurringPayments linked ring",
    LinkedCard="card hops fraudCount shared",
    Ring="members passedOver truncated",
    RingMember="card account hops fraudCount shared",
    SharedValue="via hops holderCount",
    Merchant="name activity",
    Bin="prefix activity",
    Category="id name description codes",
    RecurringPayments="payments totals",
    RecurringPayment="account merchant category amount currency start end",
    RecurringTotal="account merchant category currency count total",
    Decision="outcome responseCode score hits model challenger challengerScore",
    RuleHit="rule exempt",
    Alert="id raisedAt state resolvedAt transaction adjustment decision case",
    Case="""id version state priority account card openedAt dueAt overdue snoozedUntil closedAt label
        alertCount openAlertCount rules amounts approvedAmounts alerts timeline exemptions
        memberCount members""",
    CaseMember="card account",
    CaseAmount="currency total",
    CaseEvent="type version at case alert label priority until list field rule movedTo",
    CaseMetrics="""openCount snoozedCount unassignedCount overdueCount oldestOpenedAt closedCount fraudCount
        legitimateCount dismissedCount lateCount medianSecondsToClose p90SecondsToClose""",
    CaseGroup="key metrics",
    Exemption="rule card expiresAt case",
    Monitor="name version definition savedAt retiredAt checkedAt openIncidentCount",
    MonitorDefinition="by measure over range unusual minCount timeZone paused step",
    MonitorRange="gt gte lt lte",
    StarterMonitor="name description definition",
    Incident="""id monitor definition deviation startedAt endedAt ending worstAt value expected chart causes
        activity""",
    IncidentPoint="at value expected low high",
    IncidentCause="share count value expected",
    Rule="name version action mode priority responseCode silent savedAt deleted activity versions record",
    TrackRecord="""hitCount pendingCount caughtCount fraudCount precision recall amounts billing
        unconvertedCount""",
    Backtest="""hitCount pendingCount caughtCount fraudCount precision recall amounts transactionCount
        billing unconvertedCount skippedCount caveats days hits missed""",
    Caveat="code message",
    BacktestDay="start transactionCount hitCount caughtCount fraudCount",
    StoppedAmounts="currency fraudCaught fraudMissed goodStopped",
    ConditionProblem="start end line column message",
    Term="name kind example description",
    List="name savedAt size",
    RiskTable="baseRate entries scores",
    RiskEntry="count positiveCount risk smoothedRisk card account category",
    RiskScore="score card account",
    Model="id active challenging trainedAt start end transactionCount fraudCount report",
    ModelReport="""heldOutFrom transactionCount fraudCount rocAuc averagePrecision beatsChance cardPrecision
        curve at""",
    ThresholdReport="""threshold precision recall truePositives falsePositives falseNegatives trueNegatives
        amounts billing""",
    ThresholdAmounts="currency fraudCaught fraudMissed goodStopped",
    ModelComparison="champion challenger transactionCount fraudCount gain winner",
    Contender="model averagePrecision rocAuc curve at",
    PrecisionGain="value low high",
    ModelDrift="model transactionCount score",
    Shift="psi severity bands",
    DriftBand="missing above upTo expectedShare share",
    Suggestion="learnedFrom testedFrom testedTo targetCount targetHitCount alone added together",
    # A user's own feature may quote an attribute, so for ANONYMOUS the lists of these are empty.
    FeatureDrift="feature shift",
    KeyRisk="key risk",
    Reason="text feature weight",
    FeatureImportance="feature share",
    Feature="name description expression risks",
)

# Reading what may hold an identity. ANONYMOUS gets only those that `access.anonymised` veils.
_IDENTIFYING = transaction_fields(Privacy.PERSONAL) | coordinates(
    Edge="cursor",
    PageInfo="startCursor endCursor",
    Group="key",
    Transaction="id import",
    Adjustment="id transactionId reason error",
    Verdict="note author",
    Card="id display",
    SharedValue="value",
    Account="id name attributes",
    RecurringPayment="id",
    Connection="liveCursor",
    Decision="reasons",
    RuleHit="values",
    Alert="cursor resolvedBy note",
    Case="assignee closedBy",
    CaseEvent="cursor author note assignee",
    Exemption="grantedBy",
    Monitor="savedBy problem",
    MonitorDefinition="where",
    Incident="key cursor",
    IncidentCause="key",
    Rule="condition description savedBy",
    List="savedBy items",
    ListItem="value key addedAt expiresAt",
    RiskEntry="key",
    RiskScore="key",
    Query="""rulesFile trainings training imports import rejectedRows caseworkers waitingAdjustments
        savedRiskTables""",
    Import="""id kind state source format startedAt finishedAt undoneAt mapping droppedColumns recorded
        duplicates rejected skipped earliest latest rejectionReasons rejectedRows""",
    MappedField="field columns completeness",
    RejectionReason="field code count example",
    RejectedRow="id rejectedAt source line errors content text",
    Training="id requestedAt state progress message model",
    Model="author",
    ModelReport="importance",
    ModelDrift="features",
    Suggestion="condition",
    SavedRiskTable="name by attribute unit baseRate size learnedUntil savedAt savedBy entries",
)

_REVISING = coordinates(
    Mutation="labelTransactions undoVerdict",
    TransactionsPayload="transactions errors",
)

# INGEST can read nothing but the replies to its own writes, and no link leads it out of them.
_RECORDING = coordinates(
    Mutation="recordTransactions adjustTransactions setTransactionStatus setThreeDSecure",
    Receipt="transactionId adjustmentId state decision errors warnings",
    Transaction="id status label labelVersion decision",
    Decision="outcome responseCode",
)

# Working the queue. Later decisions are changed only from a case, for one card, device or merchant.
_REVIEWING = _REVISING | coordinates(
    Mutation="""dismissAlerts claimCase assignCase snoozeCase prioritiseCase addCaseNote closeCase reopenCase
        addToListFromCase exemptFromCase endExemption addToCase removeFromCase""",
    CasePayload="case errors",
    DismissalPayload="dismissedCount errors",
)

_ANALYSING = coordinates(
    Mutation="""saveRule setRuleMode restoreRule deleteRule saveList addListItems removeListItems
        deleteList trainModel activateModel deactivateModel rollBackModel
        saveMonitor deleteMonitor setChallenger clearChallenger saveRiskTable deleteRiskTable""",
    MonitorPayload="monitor errors",
    RulePayload="rule errors",
    ListPayload="list errors",
    TrainingPayload="training errors",
    RiskTablePayload="table errors",
    ModelPayload="model errors",
)

_ADMINISTERING = coordinates(
    Query="keys auditLog auditChoices processors webhooks",
    Mutation="""createKey revokeKey eraseAccount saveWebhook rotateWebhookSecret retryWebhook deleteWebhook
        saveAccounts saveCategories saveRecurringPayments deleteAccounts deleteCategories
        deleteRecurringPayments saveRates undoImport""",
    Key="name role createdAt createdBy revokedAt",
    KeyPayload="key secret errors",
    ErasurePayload="account transactionCount changedRules changedLists changedMonitors errors",
    ChangePayload="changedCount errors",
    AuditChoices="actions authors",
    UndoImportPayload="import removedCount keptCount reversedCount errors",
    AuditEntry="id at author action subject detail",
    Webhook="""name version url events format outcomes rules createdAt disabledAt pausedUntil oldSecretsUntil
        deliveryCount deliveries""",
    Processor="name path setting deadlineSeconds approvesUndecided secretCount",
    WebhookPayload="webhook secret errors",
    Delivery="id type transactionId state attempts lastAttemptAt nextAttemptAt lastError",
)

_READING = _FOR_ALL | _CLEAR | _IDENTIFYING

POLICY = {
    Role.ANONYMOUS: _FOR_ALL | _CLEAR,
    Role.VIEWER: _READING,
    Role.REVIEWER: _READING | _REVIEWING,
    Role.ANALYST: _READING | _REVIEWING | _ANALYSING,
    Role.INGEST: _FOR_ALL | _REVISING | _RECORDING,
    Role.ADMIN: _READING | _REVIEWING | _ANALYSING | _RECORDING | _ADMINISTERING,
}


def coordinate_of(type_name: str, field_name: str) -> str:
    """A field's name in this policy."""
    generic = next((suffix for suffix in ("Connection", "Edge") if type_name.endswith(suffix)), type_name)
    return f"{generic}.{field_name}"


def require(role: Role, coordinate: str) -> None:
    """Refuses unless `role` may use this field, written as "Type.field"."""
    if role is not Role.ADMIN and coordinate not in POLICY[role]:
        raise Refusal(f"A key with the role {role} can't use {coordinate}.", code="FORBIDDEN")
