"""Runs GraphQL operations: Strawberry defines the schema, and this package executes it.

A document is parsed, validated and planned once (`executor`, `plan`, `inputs`, `binding`). A request then
only reads its variables and follows the plan, one field at a time for all rows at once (`run`).
"""

from swipewatch.server.execution.access import read_where, require
from swipewatch.server.execution.errors import RequestError
from swipewatch.server.execution.executor import Executor, Operation

__all__ = ["Executor", "Operation", "RequestError", "read_where", "require"]
