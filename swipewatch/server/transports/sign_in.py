"""/auth: the steps of the console's sign-in. They need no key, since they are how a person gets in."""

from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from swipewatch.domain.problems import Refusal, Unauthenticated
from swipewatch.resolvers.runtime import Runtime
from swipewatch.server.capacity import Capacity
from swipewatch.server.transports.exchange import Exchange
from swipewatch.server.transports.negotiation import check_content_type
from swipewatch.server.worker import Worker

if TYPE_CHECKING:
    from swipewatch.access.oidc.sessions import Sessions

MAX_SIGN_INS = 100

T = TypeVar("T")

_MAX_BODY_BYTES = 2**20


class _Start(Struct, rename="camel"):
    redirect_uri: str
    ask_again: bool = False


class _Finish(Struct):
    attempt: str
    state: str
    code: str


class _Renewal(Struct):
    renewal: str


async def describe(worker: Worker, exchange: Exchange) -> None:
    """Names the provider, or gives null if the console has none to offer."""
    settings = worker.runtime.settings
    name = urlsplit(settings.oidc_issuer).hostname if settings.oidc_client_id else None
    await exchange.reply(200, msgspec.json.encode({"provider": name}))


async def start(worker: Worker, exchange: Exchange) -> None:
    asked = await _body(worker, exchange, _Start)
    with worker.runtime.shared(_room):
        departure = await _sessions(worker).start(asked.redirect_uri, ask_again=asked.ask_again)
    await exchange.reply(200, msgspec.json.encode(departure._asdict()))


async def finish(worker: Worker, exchange: Exchange) -> None:
    asked = await _body(worker, exchange, _Finish)
    with worker.runtime.shared(_room):
        session = await _sessions(worker).finish(asked.attempt, asked.state, asked.code)
    await exchange.reply(200, msgspec.json.encode(session))


async def renew(worker: Worker, exchange: Exchange) -> None:
    asked = await _body(worker, exchange, _Renewal)
    with worker.runtime.shared(_room):
        session = await _sessions(worker).renew(asked.renewal)
    await exchange.reply(200, msgspec.json.encode(session))


async def end(worker: Worker, exchange: Exchange) -> None:
    asked = await _body(worker, exchange, _Renewal)
    with worker.runtime.shared(_room):
        await _sessions(worker).end(asked.renewal)
    await exchange.reply(200, b"{}")


def _room(_: Runtime) -> Capacity:
    return Capacity("sign-ins at once", MAX_SIGN_INS)


def _sessions(worker: Worker) -> "Sessions":
    settings, identities = worker.runtime.settings, worker.keyring.identities
    if identities is None or not settings.oidc_client_id:
        raise Unauthenticated("This server has no identity provider. Sign in with a key.")
    from swipewatch.access.oidc.sessions import Sessions

    return Sessions(settings, identities)


async def _body(worker: Worker, exchange: Exchange, shape: type[T]) -> T:
    check_content_type(exchange.headers.get(b"content-type", b""))
    try:
        return msgspec.json.decode(await exchange.body(_MAX_BODY_BYTES, worker.bodies), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(f"the request can't be read: {error}") from None
