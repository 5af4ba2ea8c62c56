"""From a document to an operation that can be run many times."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from inspect import isawaitable
from typing import Any, NamedTuple

from cachetools import LRUCache
from graphql import (
    DocumentNode,
    FragmentDefinitionNode,
    GraphQLError,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLSchema,
    OperationDefinitionNode,
    TokenKind,
    Undefined,
    VariableDefinitionNode,
    get_operation_ast,
    parse,
    specified_rules,
    type_from_ast,
    validate,
    value_from_ast_untyped,
)
from strawberry import Schema
from strawberry.schema.validation_rules.maybe_null import MaybeNullValidationRule

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.server.execution import access, limits
from swipewatch.server.execution.binding import Bind, Fixed
from swipewatch.server.execution.errors import Masking, RequestError, invalid, refused
from swipewatch.server.execution.inputs import (
    BadInput,
    Read,
    Variables,
    builder,
    needs_screening,
    reader,
    screen,
)
from swipewatch.server.execution.plan import Guard, Planner, SelectionPlan
from swipewatch.server.execution.run import Run

_RULES = (*specified_rules, MaybeNullValidationRule)
# The size of the cache of operations, in tokens and planned fields, which take about a kilobyte each.
_CACHE_WEIGHT = 40_000
_SWITCHED_PLANS = 4  # Kept for each operation: one for each setting of its @skip and @include.


class _Variable(NamedTuple):
    name: str
    read: Read
    screened: bool
    required: bool
    default: Any


class Operation:
    """An operation that is valid, within the limits and allowed to its role."""

    def __init__(self, schema: GraphQLSchema, document: DocumentNode, name: str | None, guard: Guard) -> None:
        node = _chosen(document, name)
        fragments = {
            each.name.value: each for each in document.definitions if isinstance(each, FragmentDefinitionNode)
        }
        self._planner = partial(Planner, schema, node, fragments, guard)
        planner = self._planner()
        self._whole = planner.plan()
        self._switches = sorted(planner.switched_by)
        self._switched = lru_cache(_SWITCHED_PLANS)(self._replan) if self._switches else None
        self._variables = [_variable(schema, each) for each in node.variable_definitions or ()]
        self._literals = _literals(document)
        self.kind: str = node.operation.value
        self.roots = frozenset(field.nodes[0].name.value for field in self._whole.fields)
        self.fields = frozenset(planner.coordinates)
        plans = 1 + _SWITCHED_PLANS if self._switches else 1
        characters = len(document.loc.source.body) if document.loc else 0
        self.weight = document.token_count + planner.size * plans + characters // 100
        if self.kind == "subscription":
            # The field's resolver opens the stream; each event is then the field's value.
            [root] = self._whole.fields
            self._subscribe = root.bind
            root.fixed = _EVENT.resolve

    async def execute(
        self, context: Any, variables: Variables | None = None, event: Any = None
    ) -> dict[str, Any]:
        """The response, ready for msgspec. For a subscription, the response to one event."""
        try:
            plan, values, cost = self._admit(variables or {})
        except Refusal as refusal:
            return {"errors": [refused(refusal)]}
        run = Run(context, values, (variables, self._literals))
        return await run.respond(plan, event, cost, serial=self.kind == "mutation")

    async def source(self, context: Any, variables: Variables | None = None) -> Any:
        """What a subscription's resolver returns."""
        [root] = self._whole.fields
        try:
            _, values, _ = self._admit(variables or {})
            source = self._subscribe(context, root.arguments(values))(None)
            return await source if isawaitable(source) else source
        except Exception as error:
            raise RequestError([self.explain(error, variables)]) from None

    def explain(self, error: Exception, variables: Variables | None = None) -> dict[str, Any]:
        """The error to send for an exception raised outside any field, as by a subscription's stream."""
        return Masking((variables, self._literals))(error, ", ".join(self.roots))

    def _admit(self, given: Variables) -> tuple[SelectionPlan, Variables, int]:
        values = {}
        for name, read, screened, required, default in self._variables:
            if name in given:
                if screened:
                    screen(given[name])
                try:
                    values[name] = read(given[name])
                except Exception as error:
                    raise BadInput.at(f"${name}", error).refusal("Variable") from None
            elif default is not Undefined:
                values[name] = default
            elif required:
                raise Refusal(f"Variable '${name}' is required, and was not provided.")
        plan = self._switched(tuple(map(values.get, self._switches))) if self._switched else self._whole
        cost = plan.cost(values)
        limits.COST.check(cost)
        return plan, values, cost

    def _replan(self, switches: tuple[Any, ...]) -> SelectionPlan:
        if None in switches:
            raise Refusal(
                f"Variable '${self._switches[switches.index(None)]}' is null where a Boolean is expected."
            )
        plan = self._planner(dict(zip(self._switches, switches, strict=True))).plan()
        if self.kind == "subscription":
            plan.fields[0].fixed = _EVENT.resolve
        return plan


_EVENT = Fixed(lambda event: event)


class Executor:
    """Prepares operations, and remembers the latest."""

    def __init__(
        self, schema: Schema, guard: Callable[[Role, GraphQLObjectType, str, Bind], Bind] = access.guard
    ) -> None:
        self._schema, self._guard = schema._schema, guard
        self._prepared: LRUCache[Hashable, Operation] = LRUCache(
            _CACHE_WEIGHT, getsizeof=lambda operation: operation.weight
        )

    def prepare(self, document: str, operation_name: str | None, caller: Caller) -> Operation:
        """Raises RequestError. A plan holds no filter, so all scopes that reveal the same share one."""
        key = document, operation_name, caller.role, caller.revealed
        try:
            return self._prepared[key]
        except KeyError:
            pass
        guard: Guard = partial(self._guard, caller.role)
        if caller.revealed is not None:
            guard = partial(access.guard_scope, caller.revealed, guard)
        try:
            operation = Operation(self._schema, self._validated(document), operation_name, guard)
        except Refusal as refusal:
            raise RequestError([refused(refusal)]) from None
        # A document that may hold a card number is not kept, nor one that would push out many others.
        if operation.weight <= _CACHE_WEIGHT // 4 and mask_digits(document) == document:
            self._prepared[key] = operation
        return operation

    async def execute(
        self,
        document: str,
        context: Any,
        variables: Variables | None = None,
        operation_name: str | None = None,
    ) -> dict[str, Any]:
        """Prepares and runs a query or a mutation, for the context's caller."""
        try:
            operation = self.prepare(document, operation_name, context.caller)
        except RequestError as error:
            return {"errors": error.errors}
        if operation.kind == "subscription":
            return {"errors": [refused(Refusal("A subscription needs a WebSocket or server-sent events."))]}
        return await operation.execute(context, variables)

    def _validated(self, text: str) -> DocumentNode:
        limits.CHARACTERS.check(len(text))
        try:
            document = parse(text, max_tokens=limits.TOKENS.most, allow_empty_selection_sets=False)
        except GraphQLError as error:
            if f"more than {limits.TOKENS.most} tokens" in error.message:
                raise limits.TOKENS.refusal() from None
            raise invalid([error], "SYNTAX") from None
        if errors := validate(self._schema, document, _RULES, max_errors=20):
            raise invalid(errors, "INVALID")
        return document


def _chosen(document: DocumentNode, name: str | None) -> OperationDefinitionNode:
    if operation := get_operation_ast(document, name or None):
        return operation
    if name:
        raise Refusal(f"The document has no operation named '{name[:100]}'.")
    raise Refusal("The document has several operations: name one in `operationName`.")


def _variable(schema: GraphQLSchema, node: VariableDefinitionNode) -> _Variable:
    type_ = type_from_ast(schema, node.type)
    default = Undefined
    if node.default_value:
        screen(value_from_ast_untyped(node.default_value))
        default = builder(node.default_value, type_)({})
    required = isinstance(type_, GraphQLNonNull)
    return _Variable(node.variable.name.value, reader(type_), needs_screening(type_), required, default)


def _literals(document: DocumentNode) -> list[str | None]:
    values = []
    token = document.loc.start_token if document.loc else None
    while token:
        if token.kind in (TokenKind.STRING, TokenKind.BLOCK_STRING, TokenKind.INT, TokenKind.FLOAT):
            values.append(token.value)
        token = token.next
    return values
