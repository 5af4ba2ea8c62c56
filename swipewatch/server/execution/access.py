"""Where the policy of `roles` and the anonymised view meet a request."""

from graphql import GraphQLObjectType

from swipewatch.domain.caller import Role
from swipewatch.domain.filter import Filter
from swipewatch.resolvers.context import Context
from swipewatch.schema.filters import read_filter
from swipewatch.schema.roots import schema
from swipewatch.server.execution import anonymous
from swipewatch.server.execution.binding import Bind
from swipewatch.server.execution.inputs import BadInput, reader, screen
from swipewatch.server.roles import coordinate_of, require


def guard(role: Role, parent: GraphQLObjectType, name: str, bind: Bind) -> Bind:
    """Runs once for each field of a plan, so a request pays nothing for its role."""
    coordinate = coordinate_of(parent.name, name)
    if role is not Role.ANONYMOUS:
        require(role, coordinate)
        return bind
    if not anonymous.is_veiled(coordinate):
        require(role, coordinate)
    return anonymous.veiled(coordinate, parent.fields[name], bind)


async def read_where(where: object, context: Context) -> Filter:
    """A `TransactionFilter` that came as JSON outside any operation, read as it would be inside one."""
    type_ = schema._schema.type_map["TransactionFilter"]
    screen(where)
    try:
        value = reader(type_)(where)
    except Exception as error:
        raise BadInput.at("where", error).refusal("The filter") from None
    if context.caller.role is Role.ANONYMOUS:
        value = anonymous.admit(context, value, type_)
    return await read_filter(value, context)
