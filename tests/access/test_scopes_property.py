"""A scoped caller gets the answers of a store that holds only its rows, to random queries of every open
field.
"""

from datetime import timedelta
from random import Random

import msgspec
import pytest
from graphql import get_named_type, is_object_type, is_required_argument

from swipewatch.access.scopes import make_scope
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.scope import Reveal
from swipewatch.resolvers import export
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import open_runtime
from swipewatch.schema.roots import schema
from swipewatch.server.execution import Executor, read_where
from tests.factories import adjustment
from tests.schema.test_activity_property import DIMENSIONS, MEASURES, MOMENTS, VALUES, World
from tests.server.walking import TYPES, allowed
from tests.serving import RECORD

EXECUTOR = Executor(schema)
ADMIN = Caller("tester", Role.ADMIN)
ADJUST = "mutation ($all: [AdjustmentInput!]!) { adjustTransactions(adjustments: $all) { state } }"
SCOPES = {
    "an account": {"account": ["a1"]},
    "an account's last days": {"account": ["a2"], "last": "5d"},
    "a stretch of time": {"from": MOMENTS[1] + timedelta(hours=5), "to": MOMENTS[3]},
    "some cards": {"cardHas": {"merchant": ["acme"], "amount": {"gte": 5000}}, "not": {"merchant": ["acme"]}},
    "either of two": {"or": [{"card": ["k1"]}, {"category": ["Meals"], "condition": "amount > 1"}]},
}
# These differ between any two stores: they say when, or in what place, something was stored.
UNREPEATABLE = {"receivedAt", "raisedAt", "resolvedAt", "recordedAt", "knownAt", "viewer"}
POSITIONS = {"cursor", "startCursor", "endCursor", "liveCursor", "asOf", "after"}
# Only a scope of whole accounts has cases, which `test_scopes.py` checks.
LEFT_OUT = UNREPEATABLE | POSITIONS | {"Alert.id", "Query.alert", "case", "cases"}


def as_json(value):
    return msgspec.json.decode(msgspec.json.encode(value))


async def respond(runtime, caller, document, variables=None):
    return as_json(await EXECUTOR.execute(document, Context(runtime, caller), as_json(variables)))


async def fill(runtime, rows, accounts):
    setup = """mutation ($accounts: [AccountInput!]!, $payments: [RecurringPaymentInput!]!) {
        saveRule(name: "twenty", condition: "abs(amount) == 20", action: REVIEW, mode: LIVE) { rule { name } }
        saveCategories(categories: [{id: "food", name: "Meals"}]) { changedCount }
        saveAccounts(accounts: $accounts) { changedCount }
        saveRecurringPayments(payments: $payments) { changedCount } }"""
    described = [{"id": id, "name": f"Holder of {id}", "attributes": {"tier": id}} for id in accounts]
    payments = [
        {"id": id, "account": id, "amount": 9, "merchant": "Bolt", "start": MOMENTS[0]} for id in accounts
    ]
    assert "errors" not in await respond(runtime, ADMIN, setup, {"accounts": described, "payments": payments})
    assert "errors" not in await respond(runtime, ADMIN, RECORD, {"all": rows})
    later = [
        adjustment(row["id"], kind, "1", id=f"{kind} of {row['id']}", occurredAt=row["occurredAt"])
        for row in rows
        for kind, digit in (("REFUND", "3"), ("CHARGEBACK", "7"))
        if row["id"].endswith(digit)
    ]
    receipts = (await respond(runtime, ADMIN, ADJUST, {"all": later}))["data"]["adjustTransactions"]
    assert {"state": "RECORDED"} in receipts
    await refresh_all(runtime.db)


class Question:
    """A random query. A newly opened argument fails here until it is given some values."""

    def __init__(self, world, ids, root):
        self.world, self.ids = world, ids
        self.variables, self.declarations = {}, []
        body = self.field(TYPES["Query"], root, 0)
        self.document = (
            f"query {'(' + ', '.join(self.declarations) + ')' if self.variables else ''} {{ {body} }}"
        )

    def field(self, type_, name, depth):
        field, given = type_.fields[name], []
        for argument, declared in field.args.items():
            needed = is_required_argument(declared) or argument in ("first", "attribute")
            if argument not in LEFT_OUT and (needed or self.world.random.random() < 0.5):
                variable = f"v{len(self.variables)}"
                self.variables[variable] = self.value(name, argument, get_named_type(declared.type).name)
                self.declarations.append(f"${variable}: {declared.type}")
                given.append(f"{argument}: ${variable}")
        head = f"{name}({', '.join(given)})" if given else name
        below = get_named_type(field.type)
        if not is_object_type(below):
            return head
        inner = [
            self.field(below, each, depth + 1)
            for each, declared in open_fields(below).items()
            if not is_object_type(get_named_type(declared.type)) or self.follows(each, depth)
        ]
        return f"{head} {{ __typename {' '.join(inner)} }}"

    def follows(self, link, depth):
        return link in ("nodes", "metrics", "amounts") or self.world.random.random() < 0.9 - 0.2 * depth

    def value(self, field, argument, type_name):
        pick = self.world.pick
        by_type = {
            "TransactionFilter": lambda: pick({}, {"cardHas": self.world.where(0)}, self.world.where(1)),
            "RecurringFilter": lambda: pick({"merchant": ["Bolt"]}, {"account": ["a2", "a3"]}),
            "Dimension": lambda: pick("MERCHANT", "TAG") if field == "completions" else pick(*DIMENSIONS),
            "Measure": lambda: pick(*MEASURES[:8]),
            "Threshold": lambda: [{"measure": "COUNT", "range": {"gt": 1}}],
            "Grain": lambda: pick("MONTH", "YEAR"),
            "Duration": lambda: pick("40d", "400d"),
            "ID": lambda: pick(
                *{"transaction": self.ids, "account": ["a1", "a2", "a3"]}.get(field, VALUES["card"])
            ),
        }
        by_name = {
            "first": [3],
            "timeZone": ["UTC", "Europe/Paris"],
            "attribute": ["channel"],
            "smoothing": [1],
            "text": ["", "a", "b"],
            "name": VALUES["merchant"],
            "prefix": ["4", *VALUES["bin"]],
        }
        if type_name in by_type:
            return by_type[type_name]()
        return pick(*(by_name.get(argument) or TYPES[type_name].values))


def open_fields(type_):
    fields = allowed(Role.VIEWER, type_, Reveal)
    return {name: field for name, field in fields.items() if not {name, f"{type_}.{name}"} & LEFT_OUT}


async def exported(runtime, caller, where):
    context = Context(runtime, caller)
    frames, _ = await export.transactions(context, await read_where(as_json(where), context))
    return [row async for frame in frames for row in frame.to_dicts()]


@pytest.mark.parametrize("name", SCOPES)
async def test_a_scope_answers_as_a_store_that_holds_only_its_rows(name, runtime, new_store):
    where, world = as_json(SCOPES[name]), World(name, None, None, None)
    rows = [world.transaction() | {"id": f"t{number}"} for number in range(150)]
    for row in rows:
        row["labelledAt"] = row["occurredAt"] if "label" in row else None
    await fill(runtime, rows, ["a1", "a2", "a3"])
    own = {row["id"] for row in await exported(runtime, ADMIN, where)}
    assert 10 < len(own) < 100
    scoped = Caller("tester", Role.VIEWER, scope=make_scope(Role.VIEWER, where, Reveal))
    viewer = Caller("tester", Role.VIEWER)

    with new_store() as settings:
        async with open_runtime(settings) as small:
            await fill(small, [row for row in rows if row["id"] in own], where.get("account", []))
            roots = [*open_fields(TYPES["Query"]), *["activity"] * 3] * 3
            answered = 0
            for root in Random(name).sample(roots, len(roots)):
                question = Question(world, [row["id"] for row in rows], root)
                got = await respond(runtime, scoped, question.document, question.variables)
                assert got == await respond(small, viewer, question.document, question.variables), vars(
                    question
                )
                answered += "errors" not in got
            assert answered > 0.9 * len(roots)

            for filter in [{}, world.where(), {"cardHas": {"merchant": ["acme"]}}]:
                got, expected = await exported(runtime, scoped, filter), await exported(small, viewer, filter)
                assert got == [{name: row[name] for name in got[0]} for row in expected]
