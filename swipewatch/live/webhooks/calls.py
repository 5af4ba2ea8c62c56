"""One signed call to a webhook, by the Standard Webhooks scheme."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from typing import NamedTuple

import httpx
import standardwebhooks

from swipewatch.domain.problems import Refusal
from swipewatch.domain.webhooks import is_public

TIMEOUT_SECONDS = 15
PRIVATE = "is not a public address: set SWIPEWATCH_PRIVATE_WEBHOOKS=true to allow it"

_LONGEST_URL = 2_000
_LONGEST_REPLY = 2**16
_LONGEST_RETRY_AFTER_SECONDS = 24 * 3600


class Reply(NamedTuple):
    error: str | None  # What went wrong, if anything did.
    status: int | None = None
    retry_after: timedelta | None = None


def read_url(text: str, *, allow_private: bool) -> str:
    """Checks a webhook's URL. A host name is resolved and checked at each call, as DNS can change."""
    try:
        url = httpx.URL(text.strip())
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or len(text) > _LONGEST_URL:
        raise Refusal(f"give an http or https address of at most {_LONGEST_URL:,} characters", field="url")
    private = url.host.rstrip(".").rpartition(".")[2] == "localhost"
    with suppress(ValueError):
        private = not is_public(url.host)
    if private and not allow_private:
        raise Refusal(f"{url.host} {PRIVATE}", code="PRIVATE_ADDRESS", field="url")
    return str(url)


def new_client() -> httpx.AsyncClient:
    """It follows no redirect and takes no proxy: either would lead past the check of the address."""
    timeout = httpx.Timeout(None, connect=TIMEOUT_SECONDS / 3)
    return httpx.AsyncClient(trust_env=False, verify=authorities(), timeout=timeout)


@cache
def authorities() -> ssl.SSLContext:
    """Trusts public certificate authorities and this machine's, which may include a company's own."""
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    return context


async def call(
    client: httpx.AsyncClient,
    url: str,
    secrets: Sequence[str],
    message_id: str,
    body: bytes,
    *,
    allow_private: bool,
) -> Reply:
    """The call carries a signature by each secret, and a receiver accepts it if any of them is right."""
    target, now = httpx.URL(url), datetime.now(UTC)
    signatures = [standardwebhooks.Webhook(secret).sign(message_id, now, body.decode()) for secret in secrets]
    headers = {
        "host": target.netloc.decode(),
        "content-type": "application/json",
        "user-agent": "Swipewatch",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            *others, last = addresses = await _addresses(target)
            if not allow_private and not all(map(is_public, addresses)):
                return Reply(f"{target.host} {PRIVATE}")
            for address in others:
                with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                    return await _post(client, target, address, headers, body)
            return await _post(client, target, last, headers, body)
    except TimeoutError:
        return Reply(f"no answer in {TIMEOUT_SECONDS} seconds")
    except (httpx.HTTPError, OSError, UnicodeError) as error:
        return Reply(f"{type(error).__name__}: {error}"[:300])


async def _addresses(url: httpx.URL) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def _post(
    client: httpx.AsyncClient, url: httpx.URL, address: str, headers: dict[str, str], body: bytes
) -> Reply:
    # Connect to the IP address that was checked, but verify the certificate against the host name.
    pinned, name = url.copy_with(host=address), {"sni_hostname": url.raw_host.decode()}
    async with client.stream("POST", pinned, headers=headers, content=body, extensions=name) as response:
        # A reply that is read to its end leaves the connection fit for the next call.
        async for _ in response.aiter_raw():
            if response.num_bytes_downloaded > _LONGEST_REPLY:
                break
    if response.is_success:
        return Reply(None, response.status_code)
    wait = read_retry_after(response.headers.get("retry-after", ""), datetime.now(UTC))
    return Reply(f"HTTP {response.status_code}", response.status_code, wait)


def read_retry_after(header: str, now: datetime) -> timedelta | None:
    """The header holds seconds or a date. Anything else, or a date that has passed, asks for no wait."""
    try:
        seconds = (
            float(header) if header.isdecimal() else (parsedate_to_datetime(header) - now).total_seconds()
        )
    except (ValueError, OverflowError, TypeError):
        return None
    return timedelta(seconds=min(seconds, _LONGEST_RETRY_AFTER_SECONDS)) if seconds > 0 else None
