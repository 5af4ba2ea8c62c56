"""Checks the sign-in settings together before the server starts, so that no user meets the mistake first."""

from swipewatch.access.oidc.claims import claims_in, filled
from swipewatch.access.scopes import make_scope
from swipewatch.domain.problems import Refusal
from swipewatch.domain.role_mappings import RoleMapping, read_role_mappings
from swipewatch.resolvers.context import Context
from swipewatch.server.execution.access import filter_input
from swipewatch.settings import Settings


def check_oidc_settings(settings: Settings, context: Context) -> None:
    mappings = read_role_mappings(settings.oidc_roles)
    needed = {
        "OIDC_ISSUER": settings.oidc_issuer,
        "OIDC_CLIENT_ID or SWIPEWATCH_OIDC_AUDIENCE": settings.oidc_client_id or settings.oidc_audience,
        "OIDC_ROLES": mappings,
    }
    missing = [name for name, value in needed.items() if not value]
    if 0 < len(missing) < len(needed):
        raise Refusal(f"sign-in through OpenID Connect also needs SWIPEWATCH_{missing[0]}")
    for place, mapping in enumerate(mappings, 1):
        try:
            _check_mapping(mapping, context)
        except Refusal as refusal:
            raise Refusal(f"SWIPEWATCH_OIDC_ROLES, entry {place}: {refusal}") from None


def _check_mapping(mapping: RoleMapping, context: Context) -> None:
    if not mapping.when and not claims_in(mapping.where):
        raise Refusal("an empty `when` would let in everyone who has an account with the provider")
    where = filled(mapping.where, lambda _: [])
    make_scope(mapping.role, where, mapping.reveal)
    filter_input(where, "The filter").read(context)
