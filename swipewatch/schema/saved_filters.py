"""Turns a `TransactionFilter` into the JSON that a token or a monitor keeps, and reads that back."""

from collections.abc import Callable
from datetime import timedelta
from enum import Enum
from math import isfinite
from typing import Any

import msgspec
from strawberry.types import get_object_definition
from strawberry.types.base import StrawberryList, StrawberryOptional
from strawberry.types.enum import StrawberryEnumDefinition
from strawberry.types.field import StrawberryField
from strawberry.utils.str_converters import to_camel_case

from swipewatch.detect.language.parse import parse_condition, parse_filter
from swipewatch.detect.language.source import unknown
from swipewatch.domain.addresses import read_range
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.cards import card_ids
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.masking import fingerprint_salt, mask_numbers
from swipewatch.domain.monitors import Definition, Watch
from swipewatch.domain.problems import Refusal, about
from swipewatch.domain.saved_filters import parts_of
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import unstorable
from swipewatch.domain.time import format_duration
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime
from swipewatch.schema.filters import LISTS, RemembersFields, TransactionFilter, read_filter, stored_key
from swipewatch.schema.scalars import SCALARS


def as_json(secret: Secret, value: Any, name: str | None = None) -> Any:
    """An input as a client would send it, with the nulls that it was given, and ids for card numbers."""
    if isinstance(value, RemembersFields):
        return {
            api_name: as_json(secret, getattr(value, field.python_name), field.python_name)
            for api_name, field in _fields_of(value).items()
            if field.python_name in value.given_fields
        }
    if value is not None and name == "card":
        return [id for card in value for id in card_ids(card, secret)]
    if isinstance(value, list):
        return [as_json(secret, each) for each in value]
    if value is not None and name == "condition":
        return parse_condition(value, secret).text
    return format_duration(value) if isinstance(value, timedelta) else msgspec.to_builtins(value)


def storable(secret: Secret, where: TransactionFilter | None) -> dict[str, Any]:
    """The filter as a table may hold it: with no nulls, and with each name as a transaction would have it."""
    saved: dict[str, Any] = _without_nulls(as_json(secret, where or TransactionFilter()))
    salt = fingerprint_salt(secret)
    for part in parts_of(saved):
        if "condition" in part:
            parse_filter(part["condition"], secret)
        if mask_numbers(text := part.get("text", "")) != text:
            raise Refusal("`text` looks like a card number, and those are never kept", field="text")
        for name, dimension in LISTS:
            if (name := to_camel_case(name)) in part and dimension is not Dimension.CARD:
                part[name] = [_stored(salt, dimension, each) for each in part[name]]
    return saved


def _stored(salt: bytes, dimension: Dimension, text: str) -> str:
    if dimension is Dimension.IP and "/" in text:
        with about("ip"):
            return read_range(text)
    return stored_key(salt, dimension, text)


def tidied(secret: Secret, where: object) -> dict[str, Any]:
    """`storable`, for a filter that a person wrote in a file."""
    return storable(secret, _read(TransactionFilter, where, "where"))


async def read_watch(context: Context, definition: Definition) -> Watch:
    return Watch(definition, await read_filter(_read(TransactionFilter, definition.where, "where"), context))


async def read_saved_watch(runtime: Runtime, definition: Definition) -> Watch:
    """Outside any request. A saved monitor sees the whole store."""
    return await read_watch(Context(runtime, Caller("monitors", Role.VIEWER)), definition)


def _fields_of(input_type: Any) -> dict[str, StrawberryField]:
    fields = get_object_definition(input_type, strict=True).fields
    return {field.graphql_name or to_camel_case(field.python_name): field for field in fields}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _read(type_: Any, value: Any, path: str) -> Any:
    """A value of an input type. Numbers may come as text, as they do from YAML."""
    if isinstance(type_, StrawberryOptional):
        type_ = type_.of_type
    if value is None:
        raise Refusal(f"`{path}` has no value: give it one, or leave it out", field="where")
    if isinstance(type_, StrawberryList):
        return [_read(type_.of_type, each, path) for each in (value if isinstance(value, list) else [value])]
    if not (isinstance(type_, type) and issubclass(type_, RemembersFields)):
        if isinstance(value, dict | list):
            raise Refusal(f"`{path}` takes plain values", field="where")
        try:
            return _scalar_reader(type_)(value)
        except (Refusal, ValueError) as error:
            raise Refusal(f"`{path}`: {error}", field="where") from None
    if not isinstance(value, dict):
        raise Refusal(f"`{path}` takes `name: value` pairs", field="where")
    fields = _fields_of(type_)
    for name in value.keys() - fields.keys():
        raise Refusal(f"`{path}`: {unknown('field', name, fields)}", field="where")
    return type_(
        **{
            fields[name].python_name: _read(fields[name].type, inner, f"{path}.{name}")
            for name, inner in value.items()
        }
    )


def _scalar_reader(type_: Any) -> Callable[[Any], Any]:
    if isinstance(type_, StrawberryEnumDefinition):
        return lambda name: _member(type_.wrapped_cls, name)
    if type_ in SCALARS and (parse := SCALARS[type_].parse_value):
        return parse
    return _number if type_ is float else _text


def _member(enum: Any, name: str) -> Enum:
    if (member := enum.__members__.get(name.upper())) is None:
        raise Refusal(f"give one of {', '.join(enum.__members__)}")
    return member  # type: ignore[no-any-return]


def _number(value: Any) -> float:
    if not isfinite(number := float(value)):
        raise Refusal("give a finite number")
    return number


def _text(value: str) -> str:
    if unstorable(value) is not None:
        raise Refusal("this has a character that can't be stored")
    return value
