"""Reads the settings from the environment, and explains a mistake in any of them before anything starts."""

import os
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from pydantic import ValidationError

from swipewatch.cli.arguments import is_utf8
from swipewatch.cli.output import tell
from swipewatch.db.connection.urls import read_url
from swipewatch.domain.problems import Refusal
from swipewatch.live.redis_client import check_url
from swipewatch.settings import Settings

_PREFIX = "SWIPEWATCH_"


def read_settings() -> Settings:
    """As the environment gives them, with nothing filled in."""
    _check_variables()
    try:
        settings = Settings()
    except ValidationError as error:
        faults = (
            f"{_PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise Refusal("; ".join(faults)) from None
    _check_urls("DATABASE_URL", [settings.database_url], read_url)
    _check_urls("REPLICA_URLS", settings.replicas, read_url)
    _check_urls("REDIS_URL", [settings.redis_url], check_url)
    return settings


def _check_variables() -> None:
    """A name that is no setting gets only a warning, since Kubernetes sets variables with our prefix too."""
    known = [name.upper() for name in Settings.model_fields]
    for variable, value in os.environ.items():
        if variable.upper().startswith(_PREFIX):
            name = variable.upper().removeprefix(_PREFIX)
            if name in known and not is_utf8(value):
                raise Refusal(f"{variable}: it is not UTF-8 text")
            if name not in known and (meant := get_close_matches(name, known, cutoff=0.85)):
                tell(f"swipewatch: {variable} is not a setting. Did you mean {_PREFIX}{meant[0]}?")


def _check_urls(name: str, urls: Iterable[str], check: Callable[[str], object]) -> None:
    for url in filter(None, urls):
        try:
            check(url)
        except Refusal as refusal:
            raise Refusal(f"{_PREFIX}{name}: {refusal}") from None
