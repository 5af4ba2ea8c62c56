"""`swipewatch query`."""

import sys
from functools import partial
from inspect import isawaitable
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter
from graphql import GraphQLObjectType

from swipewatch.cli.output import tell
from swipewatch.cli.store import CALLER, ready_runtime
from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.resolvers.context import Context
from swipewatch.schema.roots import schema
from swipewatch.server.execution import Executor
from swipewatch.server.execution.access import guard
from swipewatch.server.execution.binding import Bind, Resolve

_SHOWN = 10


async def query(
    document: Annotated[str, Parameter(allow_leading_hyphen=True)], /, *, variables: str = "{}"
) -> int:
    """Run a GraphQL query or mutation as an admin, and print the response.

    Exits with 1 if the response has errors, or a mutation's payload has.

    Args:
        document: The GraphQL document, or `-` to read it from standard input.
        variables: A JSON object.
    """
    try:
        values = msgspec.json.decode(variables, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(f"--variables must be a JSON object: {error}") from None
    if document == "-":
        document = sys.stdin.read()
    problems: list[Problem] = []
    async with ready_runtime() as runtime:
        executor = Executor(schema, partial(_noting_problems, problems))
        response = await executor.execute(document, Context(runtime, CALLER), values)
    print(msgspec.json.format(msgspec.json.encode(response)).decode())
    for problem in problems[:_SHOWN]:
        tell(f"swipewatch: {problem.message}")
    return 1 if response.get("errors") or problems else 0


def _noting_problems(
    problems: list[Problem], role: Role, parent: GraphQLObjectType, name: str, bind: Bind
) -> Bind:
    """Has each mutation add its payload's errors to `problems`, whether or not the document selects them."""
    bind = guard(role, parent, name, bind)

    async def noting(resolve: Resolve, root: object) -> object:
        result = await result if isawaitable(result := resolve(root)) else result
        for payload in result if isinstance(result, list) else [result]:
            problems.extend(payload.errors)
        return result

    if parent.name != "Mutation" or name == "__typename":
        return bind
    return lambda context, arguments: partial(noting, bind(context, arguments))
