import json
import socket
import subprocess
import sys

import pytest

from swipewatch.cli.main import COMMANDS, app
from swipewatch.domain.problems import Refusal
from swipewatch.embedded.servers import Postgres, Redis
from tests.factories import sent
from tests.processes import environment, free_port

COUNT = "{ activity { metrics { count } } }"
RECORD = "mutation ($t: TransactionInput!) { recordTransactions(transactions: [$t]) { state } }"


def test_help_imports_none_of_the_heavy_libraries():
    code = "import sys, swipewatch.cli.main as m; m.app.help_print([]); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert set(COMMANDS) <= set(words)
    assert not {"strawberry", "polars", "psycopg", "lightgbm", "rattler"} & set(words)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_explains_itself(name, capsys):
    app.help_print([name])
    assert f"swipewatch {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"currency": "dollars"}, "SWIPEWATCH_CURRENCY"),
        ({"secret_key": ""}, "SWIPEWATCH_SECRET_KEY"),
        ({"admin_key": "hunter2"}, "16 characters or more"),
        ({"secret_key": "another" * 6}, "not the key"),
        ({"database_url": "mysql://me:hunter2@127.0.0.1/x"}, "postgresql://"),
        ({"database_url": "postgresql://me:hunter2@127.0.0.1:{port}/x"}, "can't connect"),
    ],
)
def test_a_bad_setting_gets_one_line(cli, changes, cause):
    done = cli("query", COUNT, **{name: text.format(port=free_port()) for name, text in changes.items()})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["query", "{a}", "--variables", '{"a":' + "[" * 50_000], "--variables must be"),
        (["export", "--where", "[" * 50_000], "--where must be"),
        (["export", "features", "--to", "0001-01-01T00:00:00+10:00"], "times run from 1970"),
        (["consume", "in", "--brokers", ""], "--brokers can't be empty"),
        (["consume", "in", "--brokers", "http://127.0.0.1:1"], "HOST:PORT"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_in_an_option_is_a_refusal(settings, monkeypatch, arguments, cause):
    for name, value in environment(settings).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Refusal, match=cause):
        app(arguments)


def test_an_argument_that_is_not_text_gets_one_line(cli):
    done = cli("consume", "\udcff", "--brokers", "127.0.0.1:1")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "argument 2 is not UTF-8" in done.stderr


def test_query_prints_the_response_and_exits_by_its_errors(cli):
    done = cli("query", "-", "--variables", json.dumps({"t": sent()}), input=RECORD)
    assert json.loads(done.stdout) == {"data": {"recordTransactions": [{"state": "RECORDED"}]}}
    assert done.returncode == 0
    done = cli("query", "{ nothing }")
    assert "nothing" in json.loads(done.stdout)["errors"][0]["message"]
    assert done.returncode == 1


def test_serve_shares_its_data_folder_and_stops_what_it_started(serve, cli, tmp_path):
    embedded = {"data_dir": tmp_path / "data", "database_url": "", "redis_url": "", "secret_key": ""}
    server = serve(**embedded)
    assert cli("query", RECORD, "--variables", json.dumps({"t": sent()}), **embedded).returncode == 0
    assert server.ask(COUNT) == {"activity": {"metrics": {"count": 1}}}
    assert server.stop() == 0
    assert not any(kind(tmp_path / "data").process.is_alive() for kind in (Postgres, Redis))


def test_a_port_in_use_gets_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--port", taken.getsockname()[1])
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "--port" in done.stderr


def test_a_query_fails_if_a_mutations_payload_has_errors_even_unselected(cli):
    done = cli(
        "query",
        'mutation { saved: saveRule(name: "r", condition: "amont > 1", action: BLOCK) { __typename } }',
    )
    assert (done.returncode, 'unknown name "amont"' in done.stderr) == (1, True)
