"""Fills in whichever of the servers and keys the user's settings leave out."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from swipewatch.domain.problems import Refusal
from swipewatch.embedded.servers import Postgres, Redis
from swipewatch.embedded.sharing import Server, running
from swipewatch.locks import holding
from swipewatch.settings import Settings

_SERVERS: dict[str, type[Server]] = {"database_url": Postgres, "redis_url": Redis}
_KEY_FILES = {"admin_key": "admin.key", "secret_key": "secret.key"}


def data_folder(settings: Settings) -> Path:
    return (settings.data_dir or platformdirs.user_data_path("swipewatch")).expanduser().absolute()


def has_embedded_database(settings: Settings) -> bool:
    return Postgres(data_folder(settings)).process.home.exists()


def secret_key_source(settings: Settings) -> str | None:
    """The variable or the file that has the key, if either has."""
    if settings.secret_key:
        return "SWIPEWATCH_SECRET_KEY"
    file = data_folder(settings) / _KEY_FILES["secret_key"]
    return str(file) if file.exists() and not settings.database_url else None


def require_secret_key(settings: Settings) -> None:
    """For a store that exists already, which no new key could open."""
    if not secret_key_source(settings):
        file = data_folder(settings) / _KEY_FILES["secret_key"]
        raise Refusal(
            "this needs the secret key that the store was made with: set SWIPEWATCH_SECRET_KEY"
            + ("" if settings.database_url else f", or copy the key to {file}")
        )


@contextmanager
def provide(settings: Settings) -> Iterator[Settings]:
    """The settings with the data folder, both URLs and both keys set, and the servers behind them running."""
    if settings.database_url and not settings.secret_key:
        raise Refusal(
            "a database of your own needs SWIPEWATCH_SECRET_KEY, the key that card numbers are hashed with. "
            "Make one with `openssl rand -base64 32`, and keep it for as long as the data."
        )
    if has_embedded_database(settings):
        require_secret_key(settings)
    folder = data_folder(settings)
    keys = {name: _key(folder / file) for name, file in _KEY_FILES.items() if not getattr(settings, name)}
    with provide_servers(settings.model_copy(update=keys)) as provided:
        yield provided


@contextmanager
def provide_servers(settings: Settings) -> Iterator[Settings]:
    """The same, for work that needs no key."""
    folder = data_folder(settings)
    settings = settings.model_copy(update={"data_dir": folder})
    missing = {name: kind for name, kind in _SERVERS.items() if not getattr(settings, name)}
    if not missing:
        yield settings
        return
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with running(folder, list(missing.values())) as urls:
        yield settings.model_copy(update={name: urls[kind] for name, kind in missing.items()})


def _key(path: Path) -> str:
    """The key in this file, which is made the first time: whole, and on disk before anything uses it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with holding(path.parent / "keys.lock"):
        if not path.exists():
            draft = path.with_suffix(".new")
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_urlsafe(32) + "\n")
            _sync(draft)
            draft.rename(path)
            _sync(path.parent)
    with suppress(UnicodeError):
        if key := path.read_text().strip():
            return key
    raise Refusal(f"{path} holds no key: put the key back in it, as one line of text")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
