"""Fixtures for every test. The product is imported late, so that a test pays only for what it uses."""

import gc
import os
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import hypothesis
import msgspec
import pytest

from swipewatch.domain.caller import Caller, Role
from swipewatch.embedded.programs import supply_openmp
from swipewatch.embedded.provide import provide
from swipewatch.embedded.sharing import running
from swipewatch.limits import Limits
from swipewatch.settings import Settings
from tests import databases
from tests.cluster import LeanPostgres
from tests.commands import run_command
from tests.processes import Server, environment
from tests.serving import serving
from tests.stores import Stores

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture, hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")
supply_openmp()
gc.set_threshold(50_000)  # The usual 700 costs the run a twentieth of its time.

# A developer's own settings must not point a test at real data.
for name in list(os.environ):
    if name.startswith("SWIPEWATCH_") and not name.startswith("SWIPEWATCH_TEST_"):
        del os.environ[name]


def pytest_xdist_auto_num_workers():
    """One more than the cores, because tests spend part of their time waiting for servers and timeouts."""
    return os.cpu_count() + 1


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Settings for the run's PostgreSQL and Redis: embedded, unless SWIPEWATCH_TEST_*_URL names another."""
    folder, url = tmp_path_factory.mktemp("servers"), os.environ.get("SWIPEWATCH_TEST_DATABASE_URL")
    with running(folder, [] if url else [LeanPostgres]) as urls:
        given = Settings(
            data_dir=folder,
            database_url=url or urls[LeanPostgres],
            redis_url=os.environ.get("SWIPEWATCH_TEST_REDIS_URL", ""),
            admin_key="the-admin-key-of-the-tests-0123456789",
            secret_key="the-secret-key-of-the-tests-0123456789",
        )
        with provide(given) as settings:
            yield settings


@pytest.fixture(scope="session")
def new_store(servers):
    """`with new_store() as settings`: a fresh, migrated database, for a fixture of any scope."""
    with databases.template(servers) as template, closing(Stores(servers, template)) as stores:
        yield stores.lend


@pytest.fixture
def limits(request):
    """The usual limits, changed by any `@pytest.mark.limits(name=value)` on the module or the test."""
    marks = reversed(list(request.node.iter_markers("limits")))
    return Limits(**{name: value for mark in marks for name, value in mark.kwargs.items()})


@pytest.fixture
def settings(new_store, limits):
    """A fresh, migrated database. Change a setting with `settings.model_copy(update={...})`."""
    with new_store() as settings:
        yield settings.with_limits(limits)


@pytest.fixture
def blank_settings(servers):
    """A fresh database with nothing in it."""
    with databases.created(servers) as settings:
        yield settings


@pytest.fixture
async def runtime(settings):
    from swipewatch.resolvers.runtime import open_runtime

    async with open_runtime(settings) as runtime:
        yield runtime


@pytest.fixture
async def db(settings):
    from swipewatch.db.connection.database import Database

    async with Database.open(settings) as db:
        yield db


@cache
def _executor():
    from swipewatch.schema.roots import schema
    from swipewatch.server.execution import Executor

    return Executor(schema)


@pytest.fixture
def respond(runtime):
    """`await respond(document, variables, role=...)`: the whole response, as a client would decode it."""
    from swipewatch.resolvers.context import Context

    async def respond(document, variables=None, *, role=Role.ADMIN):
        context = Context(runtime, Caller("tester", role))
        return _as_json(await _executor().execute(document, context, _as_json(variables)))

    return respond


@pytest.fixture
def ask(respond):
    """`await ask(document, variables, role=...)`: the response's data. An error fails the test."""

    async def ask(document, variables=None, *, role=Role.ADMIN):
        response = await respond(document, variables, role=role)
        assert not response.get("errors"), response["errors"]
        return response["data"]

    return ask


@pytest.fixture
def record(ask):
    """`await record(sent(...), ...)`: records and decides them. A rejection fails the test."""

    async def record(*transactions):
        document = """mutation ($all: [TransactionInput!]!) {
            recordTransactions(transactions: $all) { transactionId state errors { message } } }"""
        receipts = (await ask(document, {"all": transactions}))["recordTransactions"]
        assert not any(receipt["errors"] for receipt in receipts), receipts
        return receipts

    return record


@pytest.fixture
def serve(settings, tmp_path):
    """`serve(*options, **changed_settings)`: a real, ready `swipewatch serve` on the test's database."""
    with ExitStack() as stack:

        def serve(*options, **changes):
            server = Server(settings.model_copy(update=changes), tmp_path / "serve.log", options)
            stack.callback(server.close)
            server.start()
            return server

        yield serve


@pytest.fixture
def cli(settings):
    """`cli(*arguments, input=..., **changed_settings)`: runs `swipewatch` on the test's database."""

    def cli(*arguments, input="", **changes):
        return run_command(list(map(str, arguments)), environment(settings.model_copy(update=changes)), input)

    return cli


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and cases beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("there is no shared folder beside the checkout")
    return folder


def _as_json(value):
    return msgspec.json.decode(msgspec.json.encode(value))


@pytest.fixture
async def api(settings):
    """The application, served in this process on the test's database."""
    async with serving(settings) as api:
        yield api


@pytest.fixture
def engine(request, runtime):
    """See `tests.engines`. It makes sure that the engine which is named did the work."""
    yield request.param
    assert (runtime.db.copy.answered > runtime.db.copy.declined / 2) == (request.param == "copy")
