"""Makes a scope from a filter that a back end or an identity provider gave."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal
from swipewatch.domain.scope import Reveal, Scope

# A token carries its scope, and must fit among a request's headers.
MAX_WHERE_BYTES = 32 * 2**10

_READERS = (Role.VIEWER, Role.ANONYMOUS)


def make_scope(role: Role, where: Mapping[str, Any], reveal: Collection[Reveal] | None) -> Scope | None:
    """`where` is a `TransactionFilter` as JSON. An empty one asks for the whole store, which gives None."""
    if not where:
        if reveal is not None:
            raise Refusal(
                "`where: {}` opens all that the role may see, so `reveal` would hide nothing: "
                "narrow `where`, or leave `reveal` out",
                field="reveal",
            )
        return None
    if role not in _READERS:
        raise Refusal(f"a scope only reads, so its role is {' or '.join(_READERS)}, not {role}", field="role")
    _refuse_blanks(where, "where")
    text = msgspec.json.encode(where, order="sorted")
    if len(text) > MAX_WHERE_BYTES:
        raise Refusal(
            f"`where` is over the limit of {MAX_WHERE_BYTES // 2**10} KiB: save the values as a list, "
            'and give `condition: "account in lists.name"`',
            code="LIMIT",
            field="where",
        )
    return Scope(text.decode(), frozenset(reveal or ()))


def _refuse_blanks(value: object, path: str) -> None:
    """A filter skips a null or blank field. In a scope, a value that went missing would open other rows."""
    if value is None or value == {} or (isinstance(value, str) and not value.strip()):
        raise Refusal(
            f"`{path}` has no value, so it would narrow nothing: give it one, or leave it out", field="where"
        )
    if isinstance(value, Mapping):
        for name, inner in value.items():
            _refuse_blanks(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for place, inner in enumerate(value):
            if not isinstance(inner, str):  # A blank among a list's values only matches nothing.
                _refuse_blanks(inner, f"{path}[{place}]")
