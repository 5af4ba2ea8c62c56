"""Walks the schema as a role, asking the executor itself which fields it lets through."""

from functools import partial

from graphql import get_named_type, is_object_type, is_required_argument

from swipewatch.domain.problems import Refusal
from swipewatch.schema.roots import schema
from swipewatch.server.execution.access import guard, guard_scope

TYPES = schema._schema.type_map
ROOTS = [TYPES[name] for name in ("Query", "Mutation", "Subscription")]
OBJECTS = [type_ for name, type_ in TYPES.items() if is_object_type(type_) and not name.startswith("__")]


def allowed(role, type_, revealed=None):
    """The fields of the type that the role may select. With `revealed`, in a scope that reveals those."""
    fields, check = {}, partial(guard, role)
    if revealed is not None:
        check = partial(guard_scope, frozenset(revealed), check)
    for name, field in type_.fields.items():
        try:
            check(type_, name, lambda *_: None)
        except Refusal:
            continue
        fields[name] = field
    return fields


def reachable(role, revealed=None):
    """Every "Type.field" that some operation of the role can select."""
    found, pending = set(), list(ROOTS)
    while pending:
        type_ = pending.pop()
        for name, field in allowed(role, type_, revealed).items():
            if (coordinate := f"{type_}.{name}") not in found:
                found.add(coordinate)
                pending += filter(is_object_type, [get_named_type(field.type)])
    return found


def everything(role, type_, name, arguments, followed, skipped=()):
    """The field, with all below it that the role may select. `arguments` fills in what is required.

    The links of each type are followed once, which keeps the query shallow. `followed` notes those types.
    """
    field = type_.fields[name]
    given = [
        f"{argument}: {arguments(f'{type_}.{name}', argument)}"
        for argument, declared in field.args.items()
        if is_required_argument(declared) or argument == "first"
    ]
    head = f"{name}({', '.join(given)})" if given else name
    below = get_named_type(field.type)
    if not is_object_type(below):
        return head
    fields = {each: field for each, field in allowed(role, below).items() if each not in skipped}
    if below in followed:
        fields = [each for each in fields if not is_object_type(get_named_type(fields[each].type))]
    followed.add(below)
    inner = (everything(role, below, each, arguments, followed, skipped) for each in fields)
    return f"{head} {{ __typename {' '.join(inner)} }}"
