"""Turns a provider's claims about a person into a name, a role and a scope."""

from collections.abc import Callable, Mapping
from typing import Any

from swipewatch.access.keys import MAX_NAME
from swipewatch.access.scopes import make_scope
from swipewatch.domain.caller import Caller
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.domain.role_mappings import RoleMapping, read_role_mappings
from swipewatch.settings import Settings

Claims = Mapping[str, Any]

_SPACE_SEPARATED = ("scope", "scp")  # OAuth writes these lists as one text.


class ClaimReader:
    def __init__(self, settings: Settings) -> None:
        self._mappings = read_role_mappings(settings.oidc_roles)
        self._name_claim = settings.oidc_name_claim

    def lacks_any(self, claims: Claims) -> bool:
        """Whether a claim that bears on the caller is missing."""
        names = {name for mapping in self._mappings for name in (*mapping.when, *claims_in(mapping.where))}
        return any(not claim_values(claims, name) for name in names | {self._name_claim})

    def caller(self, claims: Claims) -> Caller:
        """The first mapping that matches decides. Nobody has a role by default."""
        name = self._name(claims)
        mapping = next((each for each in self._mappings if _matches(each, claims)), None)
        if mapping is None:
            tested = ", ".join(dict.fromkeys(claim for each in self._mappings for claim in each.when))
            raise Refusal(
                f"{name} has signed in, but has no role here. Roles are given by these claims: {tested}.",
                code="FORBIDDEN",
            )

        def own_values(claim: str) -> list[str]:
            values = claim_values(claims, claim)
            if not values or any(type(value) not in (str, int) for value in values):
                reason = (
                    f"{name} has signed in, but the claim {claim} doesn't say which transactions are theirs."
                )
                raise Refusal(reason, code="FORBIDDEN")
            return list(map(str, values))

        scope = make_scope(mapping.role, filled(mapping.where, own_values), mapping.reveal)
        return Caller(name, mapping.role, scope=scope)

    def _name(self, claims: Claims) -> str:
        """An email address stands as it is.

        Any other name gets a prefix, so that it can't pass for a key's.
        """
        # Some providers never say whether an address is verified. That will do for a name, but not for a
        # role.
        vouched = {"email_verified": True, **claims}
        given = str(next(iter(claim_values(vouched, self._name_claim)), ""))
        name = given if given.strip() and given.isprintable() else ascii(claims["sub"])[1:-1]
        return mask_numbers(name if "@" in name and "/" not in name else f"sso/{name}")[:MAX_NAME]


def claim_values(claims: Claims, name: str) -> list[Any]:
    """A claim's values. It has none if it is missing, or is an email address that is not verified."""
    if name == "email" and claims.get("email_verified") not in (True, "true"):
        return []
    value = _look_up(claims, name)
    if isinstance(value, str) and name in _SPACE_SEPARATED:
        return value.split()
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _look_up(claims: object, path: str) -> Any:
    """Follows a path such as "realm_access.roles". A claim's own name may have dots too, as a URL does."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    found = (
        _look_up(inner, path.removeprefix(f"{name}."))
        for name, inner in claims.items()
        if path.startswith(f"{name}.")
    )
    return next((value for value in found if value is not None), None)


def _matches(mapping: RoleMapping, claims: Claims) -> bool:
    def holds(name: str, wanted: object) -> bool:
        options = wanted if isinstance(wanted, list) else [wanted]
        return any(value in options for value in claim_values(claims, name))

    return all(holds(name, wanted) for name, wanted in mapping.when.items())


def filled(where: Any, values_of: Callable[[str], list[str]]) -> Any:
    """The filter, with each `{"claim": NAME}` replaced by a list. So a claim never becomes part of a text."""
    match where:
        case {"claim": str(name)} if len(where) == 1:
            return values_of(name)
        case dict():
            return {field: filled(value, values_of) for field, value in where.items()}
        case list():
            return [filled(value, values_of) for value in where]
    return where


def claims_in(where: Mapping[str, Any]) -> list[str]:
    names: list[str] = []

    def note(name: str) -> list[str]:
        names.append(name)
        return []

    filled(where, note)
    return names
