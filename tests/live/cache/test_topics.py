"""A cached answer depends on the topics that it read, and on no others."""

import json
import re
from collections import deque

from asyncpg import Connection
from graphql import get_named_type, is_object_type, is_required_argument

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.topics import Topic
from swipewatch.resolvers.context import Context
from swipewatch.server.worker import CACHED_ROOTS
from tests.conftest import _executor
from tests.factories import sent
from tests.planted import ACCOUNT, TOKEN, plant
from tests.server.walking import TYPES

TABLES = {
    Topic.ALERTS: "alerts",
    Topic.CASES: "cases|case_alerts|case_events|exemptions",
    Topic.ENRICHMENT: "accounts|categories|recurring_payments",
    Topic.IMPORTS: "imports|rejected_rows",
    Topic.KEYS: "keys",
    Topic.LISTS: "lists|list_items|risk_tables|risk_table_entries",
    Topic.MODELS: "models|model_activations|challenger",
    Topic.RULES: "rule_versions",
    Topic.TRAININGS: "trainings",
}
REQUIRED = {
    "card.id": json.dumps(TOKEN),
    "account.id": json.dumps(ACCOUNT),
    "merchant.name": '"Cafe"',
    "bin.prefix": '"4"',
    "riskTable.by": "CATEGORY",
    "groups.by": "[ACCOUNT, CARD, MERCHANT, BIN, CATEGORY]",
    "series.every": "YEAR",
    "totals.by": "[ACCOUNT, CATEGORY]",
    "at.threshold": "50",
}


def one_query_for_each_field():
    """By the shortest way from a root that is cached, so that no other field can name its topic for it."""
    pending, seen = deque([(TYPES["Query"], "{ %s }")]), set()
    while pending:
        type_, around = pending.popleft()
        for name, field in type_.fields.items():
            if type_.name == "Query" and name not in CACHED_ROOTS:
                continue
            required = [each for each, argument in field.args.items() if is_required_argument(argument)]
            given = ", ".join(f"{each}: {REQUIRED[f'{name}.{each}']}" for each in required)
            head, below = f"{name}({given})" if given else name, get_named_type(field.type)
            if not is_object_type(below):
                yield around % head
                continue
            yield around % f"{head} {{ __typename }}"
            if below not in seen:
                seen.add(below)
                pending.append((below, around % f"{head} {{ %s }}"))


async def test_each_field_that_can_be_cached_names_the_topics_whose_tables_it_reads(
    ask, runtime, monkeypatch
):
    await plant(ask)
    statements, execute = [], Connection._execute

    def watched(connection, sql, *arguments, **options):
        statements.append(sql)
        return execute(connection, sql, *arguments, **options)

    monkeypatch.setattr(Connection, "_execute", watched)
    met = set()
    for document in one_query_for_each_field():
        statements.clear()
        context = Context(runtime, Caller("tester", Role.ADMIN))
        assert "errors" not in await _executor().execute(document, context, None), document
        sql = " ".join(statements)
        read = {topic for topic, names in TABLES.items() if re.search(rf"(FROM|JOIN) ({names})\b", sql)}
        # An answer that read a case is never cached, whatever else it read.
        assert read <= context.footprint.topics or Topic.CASES in context.footprint.topics, document
        met |= read
    assert met >= {Topic.ALERTS, Topic.ENRICHMENT, Topic.RULES}


async def test_a_change_drops_only_the_answers_that_read_its_topic(api):
    await api.flag_all()
    await api.record(sent(account="a", category="5411"))
    nested = "{ activity { transactions { nodes { %s } } } }"
    queries = {
        "count": "{ activity { metrics { count } } }",
        "name": nested % "account { name }",
        "by category": '{ activity(where: {category: ["Food"]}) { metrics { count } } }',
        "by condition": """{ activity(where: {condition: "category == 'Food'"}) { metrics { count } } }""",
        "alert": nested % "alert { state }",
        "versions": nested % "decision { hits { rule { versions { version } } } }",
    }
    changes = {
        'createKey(name: "new", role: VIEWER)': set(),
        'saveList(name: "watch", items: ["m"])': set(),
        'saveRule(name: "all", condition: "amount > 0", action: BLOCK)': {"versions"},
        "dismissAlerts(where: {})": {"alert"},
        'saveCategories(categories: [{id: "5411", name: "Food"}])': {"name", "by category", "by condition"},
        'eraseAccount(id: "a")': set(queries),
    }

    async def missed():
        return {name for name, each in queries.items() if (await api.post(each)).headers["x-cache"] == "miss"}

    await missed()
    for change, expected in changes.items():
        await api.ask(f"mutation {{ {change} {{ __typename }} }}")
        assert await missed() == expected, change
