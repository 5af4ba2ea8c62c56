"""Every setting. Each is read from the environment variable SWIPEWATCH_<NAME>."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

_SHORTEST_KEY = 16


def _unguessable(key: str) -> str:
    if 0 < len(key) < _SHORTEST_KEY:
        raise ValueError(f"a key needs {_SHORTEST_KEY} characters or more: try `openssl rand -hex 32`")
    return key


Key = Annotated[str, AfterValidator(_unguessable)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SWIPEWATCH_", env_ignore_empty=True, frozen=True)

    # The command line fills in the next five, from the embedded services, before anything else runs.
    data_dir: Path | None = None
    database_url: str = Field(default="", repr=False)
    redis_url: str = Field(default="", repr=False)
    admin_key: Key = Field(default="", repr=False)
    secret_key: Key = Field(default="", repr=False)

    currency: str = Field(default="USD", pattern="^[A-Z]{3}$")
    statement_seconds: float = Field(default=60, gt=0)
    pgbouncer: bool = False
    replica_urls: str = Field(default="", repr=False)
    columnstore_after_days: int = Field(default=400, gt=0)
    retention_days: int | None = Field(default=None, gt=0)
    cache: bool = True
    cors_origins: str = ""
    private_webhooks: bool = False
    log_json: bool = False

    @property
    def replicas(self) -> list[str]:
        """A comma can also part the hosts of one URL, so it ends a URL only where the next one begins."""
        return [url for url in re.split(r",?\s+|,(?=postgres(?:ql)?://)", self.replica_urls) if url]
