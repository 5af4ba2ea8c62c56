"""What resolvers need to know of the anonymised view. The view itself is `server.execution.anonymous`."""

from swipewatch.domain.caller import Role
from swipewatch.domain.pseudonyms import Pseudonyms
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime


def pseudonyms(runtime: Runtime) -> Pseudonyms:
    return runtime.shared(_made)


def order_salt(context: Context) -> str | None:
    """If set, sort cards and accounts by a hash with this salt: their true order would betray them."""
    return context.runtime.secret.derive("ties").hex() if context.caller.role is Role.ANONYMOUS else None


def _made(runtime: Runtime) -> Pseudonyms:
    return Pseudonyms(runtime.secret)
