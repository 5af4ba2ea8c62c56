"""The schema. Each topic's module declares its own part of the three roots."""

import strawberry
from strawberry.schema.config import StrawberryConfig
from strawberry.tools import merge_types

from swipewatch.schema import (
    accounts,
    activity,
    adjustments,
    alerts,
    audit,
    backtests,
    cards,
    case_actions,
    case_metrics,
    cases,
    categories,
    completions,
    enrichment,
    erasure,
    imports,
    incidents,
    keys,
    lists,
    merchants,
    models,
    monitors,
    processors,
    rates,
    recording,
    recurring,
    risk,
    rules,
    subscriptions,
    tokens,
    transactions,
    webhooks,
)
from swipewatch.schema.scalars import SCALARS

_QUERIES = (
    accounts.Query,
    activity.Query,
    adjustments.Query,
    alerts.Query,
    audit.Query,
    backtests.Query,
    cards.Query,
    case_metrics.Query,
    cases.Query,
    categories.Query,
    completions.Query,
    imports.Query,
    incidents.Query,
    keys.Query,
    lists.Query,
    merchants.Query,
    models.Query,
    monitors.Query,
    processors.Query,
    rates.Query,
    recurring.Query,
    risk.Query,
    rules.Query,
    tokens.Query,
    transactions.Query,
    webhooks.Query,
)
_MUTATIONS = (
    alerts.Mutation,
    case_actions.Mutation,
    enrichment.Mutation,
    erasure.Mutation,
    imports.Mutation,
    keys.Mutation,
    lists.Mutation,
    models.Mutation,
    monitors.Mutation,
    rates.Mutation,
    recording.Mutation,
    rules.Mutation,
    tokens.Mutation,
    webhooks.Mutation,
)
_SUBSCRIPTIONS = (
    cases.Subscription,
    incidents.Subscription,
    recurring.Subscription,
    subscriptions.Subscription,
)

schema = strawberry.Schema(
    merge_types("Query", _QUERIES),
    merge_types("Mutation", _MUTATIONS),
    merge_types("Subscription", _SUBSCRIPTIONS),
    config=StrawberryConfig(scalar_map=SCALARS),
)
