"""Reads a database URL once, by libpq's rules, and gives each driver the options that it understands."""

import os
import re
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import certifi
import psycopg
from psycopg.conninfo import conninfo_to_dict

from swipewatch.domain.problems import Refusal

Options = dict[str, str]

# A URL can override these. They bound the wait for a host that is silent, or that has vanished.
_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives": "1",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "tcp_user_timeout": "15000",
}
_NUMBERS = (*_DEFAULTS, "keepalives_count")
# The drivers read these variables themselves, but we must see them too, to translate their values.
_FROM_ENVIRONMENT = {
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
    "channel_binding": "PGCHANNELBINDING",
}
# asyncpg would send any other option to the server as a setting, and the server would refuse it.
_FOR_ASYNCPG = frozenset(
    """user password passfile dbname service options application_name krbsrvname gsslib sslmode sslnegotiation
    sslcert sslkey sslpassword sslrootcert sslcrl ssl_min_protocol_version ssl_max_protocol_version""".split()  # noqa: SIM905
)
# asyncpg can't make these checks, and to drop one would leave connections less safe than the URL asks.
_UNENFORCEABLE = re.compile(r"require_auth=|requirepeer=|sslcrldir=|gssencmode=require|sslcertmode=require")
_FORM = "it must look like postgresql://user:password@host:5432/name, with the password percent-encoded"


def read_url(url: str) -> Options:
    """The URL's options by libpq's names, with our defaults. Errors never quote a possible password."""
    given = {name: str(value) for name, value in _parse(url).items() if value}
    variables = {} if "service" in given else _FROM_ENVIRONMENT
    inherited = {name: value for name, variable in variables.items() if (value := os.environ.get(variable))}
    options = _DEFAULTS | inherited | given
    _check(options)
    if options.get("sslrootcert") == "system":
        if options.setdefault("sslmode", "verify-full") != "verify-full":
            raise Refusal("sslrootcert=system needs sslmode=verify-full")
        options["sslrootcert"] = _system_authorities()
    return options


def libpq_options(url: str) -> Options:
    """For PostgreSQL's own programs, and psycopg."""
    return read_url(url) | {"target_session_attrs": "primary", "client_encoding": "UTF8"}


def psycopg_options(url: str) -> dict[str, Any]:
    return {**libpq_options(url), "prepare_threshold": None}  # Prepared statements don't survive PgBouncer.


def asyncpg_url(options: Options) -> str:
    """A URL with no host or port, which asyncpg is given one at a time."""
    known = {name: value for name, value in options.items() if name in _FOR_ASYNCPG}
    if options.get("channel_binding") == "require":
        # asyncpg has no channel binding. To check the certificate keeps out a man in the middle just as well.
        if known.get("sslmode") != "verify-ca":
            known["sslmode"] = "verify-full"
        if not Path(os.environ.get("HOME", "/"), ".postgresql/root.crt").is_file():
            known.setdefault("sslrootcert", _system_authorities())
    return f"postgresql://?{urlencode(known)}"


def _parse(url: str) -> dict[str, Any]:
    if not url.startswith(("postgresql://", "postgres://")):
        raise Refusal(_FORM)
    try:
        return conninfo_to_dict(url)
    except (psycopg.ProgrammingError, UnicodeError):
        known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
        for name in re.findall(r"[?&](\w+)=", url.rpartition("@")[2]):
            if name not in known:
                raise Refusal(f"PostgreSQL has no connection option {name}: remove it") from None
        raise Refusal(_FORM) from None


def _check(options: Options) -> None:
    hosts, ports = (options.get(name, "").split(",") for name in ("host", "port"))
    # A password with a bare @ or / in it ends up in the host or the port, which errors would then show.
    if any("@" in host and not host.startswith("/") for host in hosts):
        raise Refusal(_FORM)
    if not all(re.fullmatch(r"[0-9]{0,5}", port) and int(port or 0) < 2**16 for port in ports):
        raise Refusal(_FORM)
    try:
        for host in hosts:
            if not host.startswith("/"):
                host.encode("idna")
    except UnicodeError:
        raise Refusal("the host's name is not valid: a part of it is empty or too long") from None
    if "hostaddr" in options and options.get("sslmode") == "verify-full":
        raise Refusal("Swipewatch can't use hostaddr with sslmode=verify-full: remove hostaddr")
    for name, value in options.items():
        if name in _NUMBERS and not re.fullmatch(r"[0-9]{1,9}", value):
            raise Refusal(f"{name} must be a whole number")
        if _UNENFORCEABLE.match(f"{name}={value}"):
            raise Refusal(f"Swipewatch can't enforce {name}: remove it, and use sslmode=verify-full")


def _system_authorities() -> str:
    """A file of the authorities that this machine trusts.

    psycopg and pg_dump each come with an OpenSSL that would look in a folder of its own.
    """
    return ssl.get_default_verify_paths().cafile or certifi.where()
