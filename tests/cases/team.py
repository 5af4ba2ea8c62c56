"""A fraud team's calls, for the tests of cases."""

import json

from swipewatch.domain.caller import Caller, Role
from swipewatch.resolvers.context import Context
from tests.conftest import _as_json, _executor

CASE = """id version state priority assignee label closedBy alertCount openAlertCount rules overdue
    openedAt dueAt snoozedUntil account { id } card { id }
    alerts { nodes { state transaction { id label } } }
    timeline { nodes { type author note label assignee alert { transaction { id } } movedTo { id } } }"""


class Enum(str):
    """An argument that is written without quotes."""


FRAUD, LEGITIMATE = Enum("FRAUD"), Enum("LEGITIMATE")


def arguments(given):
    def literal(value):
        return value if isinstance(value, Enum) else json.dumps(_as_json(value))

    return f"({', '.join(f'{name}: {literal(value)}' for name, value in given.items())})" if given else ""


class Person:
    def __init__(self, runtime, name, role=Role.REVIEWER):
        self._runtime, self._caller = runtime, Caller(name, role)

    async def ask(self, document, variables=None):
        context = Context(self._runtime, self._caller)
        response = _as_json(await _executor().execute(document, context, _as_json(variables)))
        assert not response.get("errors"), response["errors"]
        return response["data"]

    async def _send(self, mutation, given):
        payload = f"{{ case {{ {CASE} }} errors {{ code field message }} }}"
        return (await self.ask(f"mutation {{ {mutation}{arguments(given)} {payload} }}"))[mutation]

    async def does(self, mutation, **given):
        """The case after a mutation that must succeed."""
        payload = await self._send(mutation, given)
        assert not payload["errors"], payload["errors"]
        return payload["case"]

    async def is_refused(self, mutation, **given):
        """The one error of a mutation that must fail."""
        (error,) = (await self._send(mutation, given))["errors"]
        return error

    async def labels(self, ids, label):
        given = arguments({"ids": ids, "label": label})
        data = await self.ask(f"mutation {{ labelTransactions{given} {{ errors {{ message }} }} }}")
        assert data == {"labelTransactions": {"errors": []}}

    async def cases(self, state=None):
        given = arguments({"state": state and Enum(state), "first": 100})
        found = (await self.ask(f"{{ cases{given} {{ nodes {{ {CASE} }} }} }}"))["cases"]["nodes"]
        return sorted(found, key=lambda case: int(case["id"]))

    async def case(self, id):
        return (await self.ask(f"{{ case(id: {id}) {{ {CASE} }} }}"))["case"]


def held(case):
    """By transaction: its label, or else its alert's state."""
    alerts = case["alerts"]["nodes"]
    return {a["transaction"]["id"]: a["transaction"]["label"] or a["state"] for a in alerts}


def story(case):
    """The types of its events, the oldest first."""
    return [event["type"].removeprefix("CASE_") for event in reversed(case["timeline"]["nodes"])]
