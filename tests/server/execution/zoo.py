"""A small schema with every kind of field and input that the executor supports, and every way to fail."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum, StrEnum
from types import SimpleNamespace
from typing import Annotated

import msgspec
import strawberry
from strawberry.scalars import JSON

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.problems import Refusal
from swipewatch.server.execution import Executor

_ESSAY = "word " * 2_000


@strawberry.enum
class Colour(StrEnum):
    RED = "RED"
    BLUE = "BLUE"


@strawberry.enum
class Size(Enum):
    SMALL = 1
    LARGE = 2


@strawberry.input
class Where:
    id: strawberry.ID
    from_: Annotated[str | None, strawberry.field(name="from")] = None
    ratio: float | None
    limit: int = 7
    colours: list[Colour] | None = None
    grid: list[list[int | None]] | None = None
    price: Decimal | None = None
    extra: JSON | None = None
    note: strawberry.Maybe[str | None]
    any_of: list["Where"] | None = None


@dataclass
class Row:
    """What resolvers return. The number picks which of its fields are null or fail."""

    n: int

    def __post_init__(self):
        n = self.n
        self.id, self.name, self.ratio = n, f"row {n}" if n % 3 else None, n / 4 if n % 2 else n
        self.colour, self.size = list(Colour)[n % 2], list(Size)[n % 2]
        self.price, self.extra = Decimal(n) / 8, {"n": [n]} if n % 2 else n
        self.tags = (f"t{n}", None) if n % 4 else None
        self.strict = None if n % 11 == 10 else "here"
        self.small = 2**31 if n % 7 == 6 else n
        self.grid = [[n, None], None, []] if n % 5 else [[], [2**31]]


def _or_fail(n, value):
    if n % 5 == 4:
        raise Refusal(f"no {n}")
    return value


@strawberry.type
class Node:
    id: strawberry.ID
    name: str | None
    ratio: float
    colour: Colour
    size: Size
    price: Decimal
    extra: JSON | None
    tags: list[str | None] | None
    strict: str
    small: int | None
    grid: list[list[int | None] | None]

    @strawberry.field
    def echo(
        self, where: Where | None = None, size: Size = Size.LARGE, words: list[str] | None = None
    ) -> str:
        return repr((self.n, where, size, words))

    @strawberry.field
    @staticmethod
    def parent(row: strawberry.Parent[Row]) -> "Node | None":
        return _or_fail(row.n, Row(row.n // 2) if row.n % 3 else None)

    @strawberry.field
    @staticmethod
    def twin(info: strawberry.Info, row: strawberry.Parent[Row]) -> "Node":
        return _or_fail(row.n + 2, Row(row.n + info.context.step))

    @strawberry.field
    async def children(self, first: int = 2) -> "list[Node] | None":
        await asyncio.sleep(0)
        return _or_fail(self.n + 1, [Row(self.n * 2 + index) for index in range(first)])

    @strawberry.field
    def friends(self) -> "list[Node | None]":
        return (Row(self.n + step) if (self.n + step) % 4 else None for step in range(self.n % 4))

    @strawberry.field
    def essay(self) -> str:
        return _ESSAY

    @strawberry.field
    def promised(self) -> int | None:
        if self.n % 2:
            return self.n
        future = asyncio.get_running_loop().create_future()
        future.get_loop().call_soon(future.set_result, -self.n)
        return future


@strawberry.type
class Query:
    @strawberry.field
    def node(self, n: int = 1) -> Node | None:
        return Row(n)

    @strawberry.field
    async def nodes(self, first: int = 6) -> list[Node | None]:
        return [Row(n) for n in range(first)]

    @strawberry.field
    def every(self, count: int) -> list[Node]:
        return [Row(1)] * count

    @strawberry.field
    def crash(self, text: str) -> datetime | None:
        return {"known": datetime.now(UTC)}[text]


@strawberry.type
class Mutation:
    @strawberry.mutation
    async def add(self, info: strawberry.Info, n: int = 1) -> Node:
        before = info.context.step
        await asyncio.sleep(0)
        info.context.step = _or_fail(n, before + 1)
        return Row(n)


schema = strawberry.Schema(Query, Mutation)
executor = Executor(schema, guard=lambda role, parent, name, bind: bind)


def context():
    return SimpleNamespace(caller=Caller("tester", Role.ADMIN), step=1)


async def run(document, variables=None, name=None):
    response = await executor.execute(document, context(), variables, name)
    return msgspec.json.decode(msgspec.json.encode(response))
