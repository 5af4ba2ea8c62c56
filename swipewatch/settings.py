"""Every setting. Each is read from the environment variable SWIPEWATCH_<NAME>."""

import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from swipewatch.domain.cases import CasePriority, read_time_allowed
from swipewatch.domain.problems import Refusal
from swipewatch.domain.role_mappings import read_role_mappings
from swipewatch.limits import Limits

_SHORTEST_KEY = 16
_MOST_DAYS = 500_000  # Any more would reach back past the year 1.
_MOST_STATEMENT_SECONDS = 2_000_000  # PostgreSQL counts its time limit in milliseconds, in 31 bits.


def _unguessable(key: str) -> str:
    if 0 < len(key) < _SHORTEST_KEY:
        raise ValueError(f"a key needs {_SHORTEST_KEY} characters or more: try `openssl rand -hex 32`")
    return key


def _usable_folder(folder: Path) -> Path:
    try:
        folder = folder.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no such user as {folder.parts[0]}") from None
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a folder")
    return folder


def _enough_memory(megabytes: int) -> int:
    if megabytes and not 256 <= megabytes <= 2**30:
        raise ValueError("give 256 or more, or 0 for no columnar copy")
    return megabytes


def _origins(text: str) -> str:
    for origin in text.replace(",", " ").split():
        if not re.fullmatch(r"\*|null|[\w+.-]+://[^/*]+/*", origin):
            raise ValueError(
                f"{origin} is not an origin, such as https://app.example or http://localhost:5173"
            )
    return text


def _issuer(url: str) -> str:
    if url and not re.fullmatch(
        r"(https://[^\s/?#]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^\s?#]*)?", url
    ):
        raise ValueError("give the provider's address, which begins with https:// unless it is on localhost")
    return url.removesuffix("/.well-known/openid-configuration")


def _unpadded(text: str) -> str:
    if text != text.strip():
        raise ValueError("it begins or ends with a space or a line break")
    return text


def _with_openid(scopes: str) -> str:
    if "openid" not in (names := scopes.replace(",", " ").split()):
        raise ValueError("the scopes must include openid")
    return " ".join(names)


def _role_mappings(text: str) -> str:
    read_role_mappings(text)
    return text


def _time_allowed(text: str) -> str:
    try:
        read_time_allowed(text)
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None
    return text


def _signing_secrets(text: str) -> str:
    secrets = text.replace(",", " ").split()
    if not all(re.fullmatch(r"whsec_\S{16,}", secret) for secret in secrets):
        raise ValueError(
            "give the endpoint's signing secrets, each of which begins with whsec_, and no API key"
        )
    return " ".join(secrets)


def _in_base64(secrets: str) -> str:
    for secret in secrets.split():
        if not re.fullmatch(r"whsec_(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2,3}={0,2})?", secret):
            raise ValueError("what follows whsec_ must be base64: was all of it copied?")
    return secrets


SigningSecrets = Annotated[str, AfterValidator(_signing_secrets)]
Word = Annotated[str, AfterValidator(_unpadded)]
Key = Annotated[str, AfterValidator(_unguessable)]
Days = Annotated[int, Field(gt=0, le=_MOST_DAYS)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SWIPEWATCH_", env_ignore_empty=True, frozen=True)

    # The command line fills in the next five, from the embedded services, before anything else runs.
    data_dir: Annotated[Path, AfterValidator(_usable_folder)] | None = None
    database_url: str = Field(default="", repr=False)
    redis_url: str = Field(default="", repr=False)
    admin_key: Key = Field(default="", repr=False)
    secret_key: Key = Field(default="", repr=False)

    currency: str = Field(default="USD", pattern="^[A-Z]{3}$")
    statement_seconds: float = Field(default=60, ge=0.001, le=_MOST_STATEMENT_SECONDS)
    pgbouncer: bool = False
    replica_urls: str = Field(default="", repr=False)
    columnstore_after_days: Days = 400
    retention_days: Days | None = None
    case_due: Annotated[str, AfterValidator(_time_allowed)] = "1h,4h,24h"
    cache: bool = True
    columnar_megabytes: Annotated[int, AfterValidator(_enough_memory)] = 1024
    cors_origins: Annotated[str, AfterValidator(_origins)] = ""
    private_webhooks: bool = False
    log_json: bool = False

    stripe_secrets: SigningSecrets = Field(default="", repr=False)
    lithic_secrets: Annotated[SigningSecrets, AfterValidator(_in_base64)] = Field(default="", repr=False)
    processor_fallback: Annotated[Literal["DECLINE", "APPROVE"], BeforeValidator(str.upper)] = "DECLINE"

    oidc_issuer: Annotated[str, AfterValidator(_issuer)] = ""
    oidc_client_id: Word = ""
    oidc_client_secret: Word = Field(default="", repr=False)
    oidc_audience: Word = ""
    oidc_scopes: Annotated[str, AfterValidator(_with_openid)] = "openid profile email"
    oidc_name_claim: Word = "email"
    oidc_roles: Annotated[str, AfterValidator(_role_mappings)] = ""

    _limits: Limits = Limits()  # Private, so that no environment variable sets it.

    @property
    def limits(self) -> Limits:
        return self._limits

    def with_limits(self, limits: Limits) -> Self:
        changed = self.model_copy()
        changed._limits = limits
        return changed

    @property
    def case_time_allowed(self) -> Mapping[CasePriority, timedelta]:
        return read_time_allowed(self.case_due)

    @property
    def replicas(self) -> list[str]:
        """A comma can also part the hosts of one URL, so it ends a URL only where the next one begins."""
        return [url for url in re.split(r",?\s+|,(?=postgres(?:ql)?://)", self.replica_urls) if url]
