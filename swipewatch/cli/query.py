"""`swipewatch query`."""

import sys
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from swipewatch.cli.store import CALLER, ready_runtime
from swipewatch.domain.problems import Refusal
from swipewatch.resolvers.context import Context
from swipewatch.schema.roots import schema
from swipewatch.server.execution import Executor


async def query(
    document: Annotated[str, Parameter(allow_leading_hyphen=True)], /, *, variables: str = "{}"
) -> int:
    """Run a GraphQL query or mutation as an admin, and print the response. Exits with 1 if it has errors.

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
    async with ready_runtime() as runtime:
        response = await Executor(schema).execute(document, Context(runtime, CALLER), values)
    print(msgspec.json.format(msgspec.json.encode(response)).decode())
    return 1 if response.get("errors") else 0
