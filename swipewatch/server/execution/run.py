"""Follows a plan, breadth first: each field is resolved for all its parents at once, as one column.

A plain column is read, checked and zipped into rows by loops that run in C, with no Python call for each
value. A failure is left in its place as a value; only then is the response walked, to report it.
"""

from asyncio import gather
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from inspect import isawaitable
from itertools import chain, islice
from typing import Any

from msgspec import Struct
from msgspec.json import Encoder

from swipewatch.server.execution import limits
from swipewatch.server.execution.errors import Error, Masking, refused
from swipewatch.server.execution.inputs import Variables
from swipewatch.server.execution.plan import Field, SelectionPlan, Shape

Column = list[Any]
# Columns that hold awaitables, each with the rows that it belongs in.
Waiting = list[tuple[Field, Column, list[Struct]]]
Path = tuple[str | int, ...]

_MOST_ERRORS = 100
# Up to this cost, a response is too small for its size to need checking.
_LIGHT = 2_000
_WEIGHED_AT_ONCE = 200
_encode = Encoder(enc_hook=lambda _: None).encode
_BUBBLE = object()  # A null in a non-null field, which propagates to its parent.


@dataclass(slots=True)
class _Failure:
    error: BaseException


class Run:
    """One execution. `inputs` is all that the client sent, to be kept out of the log."""

    def __init__(self, context: Any, variables: Variables, inputs: object) -> None:
        self._context, self._variables, self._inputs = context, variables, inputs
        self._cost = self._bytes = 0
        self._exceeded: limits.Limit | None = None
        self._failed = False
        self._errors: list[Error] = []
        self._masking: Masking | None = None

    async def respond(self, root: SelectionPlan, source: Any, cost: int, *, serial: bool) -> dict[str, Any]:
        self._cost = cost
        waiting: Waiting = []
        data: Any
        if serial and len(root.fields) > 1:
            data = await self._one_by_one(root)
        else:
            [data] = self._select(root, [source], waiting)
            await self._wait(waiting)
            if self._failed and not self._exceeded:
                data = self._settle_row(root, data, ())
        if self._exceeded:
            error = refused(self._exceeded.refusal())
            if serial:
                error["message"] += ". The mutations up to that point were applied."
            return {"data": None, "errors": [error]}
        if self._failed:
            return {"data": None if data is _BUBBLE else data, "errors": self._errors}
        return {"data": data}

    async def _one_by_one(self, root: SelectionPlan) -> Any:
        row = root.row(*[None] * len(root.fields))
        for field in root.fields:
            await self._fill(field, self._resolve(field, [None]), [row])
            if self._exceeded or (self._failed and not self._settle_field(field, row, ())):
                return _BUBBLE
        return row

    def _select(self, selection: SelectionPlan, parents: Column, waiting: Waiting) -> list[Struct]:
        columns = []
        pending = []
        for field in selection.fields:
            values = self._resolve(field, parents)
            kinds = set(map(type, values))
            if not kinds <= field.shape.ready:
                if any(map(_is_awaitable, kinds)):
                    pending.append((field, values))
                else:
                    values = self._complete(field.shape, values, kinds, waiting)
            columns.append(values)
            if self._cost > _LIGHT:
                self._weigh(field, values)
        rows = list(map(selection.row, *columns)) if columns else [selection.row() for _ in parents]
        for field, values in pending:
            waiting.append((field, values, rows))
        return rows

    def _resolve(self, field: Field, parents: Column) -> Column:
        resolve = field.fixed
        if resolve is None:
            try:
                resolve = field.bind(self._context, field.arguments(self._variables))
            except Exception as error:
                return [self._fail(error)] * len(parents)
        return self._each(resolve, parents)

    def _each(self, function: Callable[[Any], Any], values: Column) -> Column:
        results: Column = []
        remaining = iter(values)
        while len(results) < len(values):
            try:
                # What `extend` has appended stays when it is interrupted, so nothing is called twice.
                results.extend(map(function, remaining))
                if len(results) < len(values):
                    raise RuntimeError("a resolver raised StopIteration")
            except Exception as error:
                results.append(self._fail(error))
        return results

    def _fail(self, error: BaseException) -> _Failure:
        self._failed = True
        return _Failure(error)

    async def _wait(self, waiting: Waiting) -> None:
        if len(waiting) == 1:
            await self._fill(*waiting[0])
        elif waiting:
            await gather(*(self._fill(*each) for each in waiting))

    async def _fill(self, field: Field, values: Column, rows: list[Struct]) -> None:
        places = [index for index, value in enumerate(values) if isawaitable(value)]
        if len(places) == 1:
            try:
                values[places[0]] = await values[places[0]]
            except Exception as error:
                values[places[0]] = self._fail(error)
        elif places:
            results = await gather(*(values[index] for index in places), return_exceptions=True)
            for index, result in zip(places, results, strict=True):
                values[index] = self._fail(result) if isinstance(result, BaseException) else result
        waiting: Waiting = []
        completed = self._complete(field.shape, values, set(map(type, values)), waiting)
        if self._cost > _LIGHT:
            self._weigh(field, completed)
        for row, value in zip(rows, completed, strict=True):
            setattr(row, field.slot, value)
        if waiting:
            await self._wait(waiting)

    def _complete(self, shape: Shape, values: Column, kinds: set[type], waiting: Waiting) -> Column:
        """Turns what resolvers gave into what the response holds."""
        if kinds <= shape.ready:
            return values
        if type(None) in kinds or _Failure in kinds:
            self._failed |= shape.required
            present = [value for value in values if value is not None and type(value) is not _Failure]
            done = iter(self._complete(shape, present, kinds - {type(None), _Failure}, waiting))
            return [value if value is None or type(value) is _Failure else next(done) for value in values]
        if shape.selection:
            return self._select(shape.selection, values, waiting)
        if shape.serialize:
            return self._each(shape.serialize, values)
        if not kinds <= {list, tuple}:
            lists = self._each(_listed, values)
            return self._complete(shape, lists, set(map(type, lists)), waiting)
        return self._complete_lists(shape, values, waiting)

    def _complete_lists(self, shape: Shape, lists: Column, waiting: Waiting) -> Column:
        assert shape.item is not None
        items = list(chain.from_iterable(lists))
        if shape.unpaged:
            # The estimate counted one item for each list, as it could not know their lengths.
            self._cost += max(len(items) - len(lists), 0) * shape.unpaged.cost(self._variables)
            if self._cost > limits.COST.most:
                self._exceeded = limits.COST
        if self._exceeded:
            return [[] for _ in lists]
        completed = self._complete(shape.item, items, set(map(type, items)), waiting)
        if completed is items:
            return lists
        if len(lists) == 1:
            return [completed]
        remaining = iter(completed)
        return [list(islice(remaining, len(each))) for each in lists]

    def _weigh(self, field: Field, values: Column) -> None:
        """Counts the response's bytes, since cost ignores how long a text is and aliases can repeat it."""
        for start in range(0, len(values), _WEIGHED_AT_ONCE):
            if self._exceeded or field.shape.innermost.selection:
                return
            self._bytes += len(_encode(values[start : start + _WEIGHED_AT_ONCE]))
            if self._bytes > limits.RESPONSE.most:
                self._exceeded = limits.RESPONSE

    def _settle_row(self, selection: SelectionPlan, row: Struct, path: Path) -> Any:
        return row if all(self._settle_field(field, row, path) for field in selection.fields) else _BUBBLE

    def _settle_field(self, field: Field, row: Struct, path: Path) -> bool:
        value = self._settle(field, field.shape, getattr(row, field.slot), (*path, field.key))
        setattr(row, field.slot, value)
        return value is not _BUBBLE

    def _settle(self, field: Field, shape: Shape, value: Any, path: Path) -> Any:
        """Reports each failure, and passes its null up to the nearest place that can hold one."""
        if value is None:
            if not shape.required:
                return None
            value = _Failure(TypeError(f"{field.coordinate} can't be null"))
        if isinstance(value, _Failure):
            self._report(field, value.error, path)
            value = _BUBBLE
        elif shape.selection:
            value = self._settle_row(shape.selection, value, path)
        elif shape.item:
            value = self._settle_items(field, shape.item, value, path)
        return None if value is _BUBBLE and not shape.required else value

    def _settle_items(self, field: Field, shape: Shape, items: Column, path: Path) -> Any:
        settled = []
        for index, item in enumerate(items):
            settled.append(self._settle(field, shape, item, (*path, index)))
            if settled[-1] is _BUBBLE:
                return _BUBBLE
        return settled

    def _report(self, field: Field, error: BaseException, path: Path) -> None:
        self._masking = self._masking or Masking(self._inputs)
        shown = self._masking(error, field.coordinate)
        if len(self._errors) < _MOST_ERRORS:
            tokens = [node.loc.start_token for node in field.nodes if node.loc]
            locations = [{"line": token.line, "column": token.column} for token in tokens]
            self._errors.append({**shown, "locations": locations, "path": list(path)})


@cache
def _is_awaitable(kind: type) -> bool:
    return hasattr(kind, "__await__")


def _listed(value: Iterable[Any]) -> Column:
    if isinstance(value, str | bytes | dict):
        raise TypeError(f"expected a list, found {type(value).__name__}")
    return list(value)
