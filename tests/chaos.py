"""`make chaos`: writers, a reader and a subscriber work on two instances while things are killed at random.

Every client retries whatever fails, as a real one would. A wrong answer, or any error but "unavailable",
fails the run.
"""

import json
import os
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

import cyclopts
import httpx
import psycopg
import redis

from swipewatch.db.admin.backends import BACKENDS, IN_USE
from swipewatch.embedded.servers import Postgres, Redis
from swipewatch.embedded.sharing import running
from swipewatch.limits import Limits
from swipewatch.settings import Settings
from tests.citus import cluster
from tests.databases import rolled_up, run_sql
from tests.engines import copy_pid
from tests.processes import Server, eventually

RULE = """mutation { saveRule(name: "large", action: REVIEW, mode: LIVE,
    condition: "amount > 900 and count(by=card, over='1h') > 0") { errors { message } } }"""
RECORD = """mutation ($all: [TransactionInput!]!) {
    recordTransactions(transactions: $all) { state decision { outcome } } }"""
LABEL = "mutation ($ids: [ID!]!) { labelTransactions(ids: $ids, label: FRAUD) { errors { message } } }"
OWN = """query ($where: TransactionFilter) {
    activity(where: $where) { metrics { count fraudCount amounts { total } } } }"""
DAYS = "{ activity { series(every: DAY) { start metrics { count fraudCount amounts { total } } } } }"
RAW_DAYS = """SELECT (occurred_at AT TIME ZONE 'UTC')::date::text, count(*),
    count(*) FILTER (WHERE label = 'FRAUD'), sum(amount) FROM transactions GROUP BY 1 ORDER BY 1"""
ALERTS = "subscription ($after: String) { alerts(after: $after) { cursor transaction { id } } }"
WRITERS = ("Bakery", "Garage", "Hotel")
# A store that is larger than these has a columnar copy, and warms its windows in the background.
HISTORY = max(Limits().few_report_rows, Limits().history_rows_under_lock) + 1


class Clients:
    def __init__(self, servers, seed):
        self.servers = servers
        self.seed = seed
        self.sent = {name: [] for name in WRITERS}
        self.acknowledged = {name: [] for name in WRITERS}
        self.rounds = Counter()
        self.alerts = []
        self.refusals = 0
        self.writing = True
        self.over = threading.Event()

    def post(self, random, path, **body):
        """The reply of either instance, once one is able to give it."""
        while not self.over.is_set():
            with suppress(httpx.TransportError):
                reply = random.choice(self.servers).http.post(path, **body)
                if '"UNAVAILABLE"' not in reply.text:
                    assert reply.is_success, reply.text
                    return reply
            self.refusals += 1
            time.sleep(0.05)
        raise InterruptedError

    def ask(self, random, document, **variables):
        response = self.post(random, "/graphql", json={"query": document, "variables": variables}).json()
        assert not response.get("errors"), response
        return response["data"]

    def send_history(self):
        random = Random(self.seed)
        rows = [_transaction(random, "Earlier", n) | {"amount": "1", "card": None} for n in range(HISTORY)]
        self.post(random, "/ingest", content="\n".join(map(json.dumps, rows)))
        self.sent["Earlier"] = self.acknowledged["Earlier"] = rows

    def write(self, merchant):
        """No one else writes to this merchant, so between writes its totals are known exactly."""
        random, own, frauds = Random(f"{self.seed} {merchant}"), self.sent[merchant], set()
        while self.writing:
            batch = [_transaction(random, merchant, len(own) + n) for n in range(random.choice([1, 5, 40]))]
            own += batch
            if random.random() < 0.5:
                receipts = self.ask(random, RECORD, all=batch)["recordTransactions"]
            else:
                reply = self.post(random, "/ingest", content="\n".join(map(json.dumps, batch)))
                receipts = [json.loads(line) for line in reply.iter_lines()]
            outcomes = [receipt["decision"]["outcome"] for receipt in receipts]
            assert outcomes == ["REVIEW" if _is_large(row) else "ALLOW" for row in batch], receipts
            self.acknowledged[merchant] += batch
            if random.random() < 0.3:
                id = random.choice(own)["id"]
                assert self.ask(random, LABEL, ids=[id]) == {"labelTransactions": {"errors": []}}
                frauds.add(id)
            want = (len(own), len(frauds), sum(Decimal(row["amount"]) for row in own))
            # The second may come from a cache, and the third from the columnar copy.
            for where in {"merchant": [merchant]}, {"merchant": [merchant]}, {"text": merchant}:
                got = _figures(self.ask(random, OWN, where=where)["activity"]["metrics"])
                assert got == want, f"{merchant}: {got} is not {want}"
            self.rounds[merchant] += 1
            time.sleep(random.random() / 10)

    def read(self):
        """A day's count lies between what was acknowledged before the query and what was sent by its end."""
        random = Random(self.seed)
        while self.writing:
            least = _by_day(self.acknowledged)
            got = Counter({day: count for day, count, *_ in self.days(random)})
            assert least <= got <= _by_day(self.sent), (least - got, got - _by_day(self.sent))
            self.rounds["reader"] += 1
            time.sleep(0.2)

    def days(self, random):
        points = [
            point for point in self.ask(random, DAYS)["activity"]["series"] if point["metrics"]["count"]
        ]
        return [(point["start"][:10], *_figures(point["metrics"])) for point in points]

    def subscribe(self, cursor):
        random = Random(self.seed)
        while not self.over.wait(0.05):
            request = {"query": ALERTS, "variables": {"after": cursor}}
            options = {"json": request, "headers": {"Accept": "text/event-stream"}}
            with (
                suppress(httpx.TransportError),
                random.choice(self.servers).http.stream("POST", "/graphql", **options) as events,
            ):
                for line in events.iter_lines():
                    if line.startswith(("data: {", "{")) and '"UNAVAILABLE"' not in line:
                        event = json.loads(line.removeprefix("data: "))
                        assert not event.get("errors"), event
                        cursor = event["data"]["alerts"]["cursor"]
                        self.alerts.append(event["data"]["alerts"]["transaction"]["id"])


def _transaction(random, merchant, number):
    late = timedelta(days=random.choice([0, 0, 0.01, 3, 70]) * random.random())
    return {
        "id": f"{merchant}-{number}",
        "occurredAt": (datetime.now(UTC) - late).isoformat(),
        "amount": f"{random.uniform(1, 1000):.2f}",
        "card": f"card-{random.randrange(100)}",
        "merchant": merchant,
    }


def _is_large(row):
    return Decimal(row["amount"]) > 900


def _figures(metrics):
    return metrics["count"], metrics["fraudCount"], Decimal(metrics["amounts"][0]["total"])


def _by_day(rows):
    return Counter(row["occurredAt"][:10] for own in rows.values() for row in list(own))


class Faults:
    """Instances are started again, as a service manager would. The rest must come back unaided."""

    def __init__(self, servers, settings, cluster, random):
        self.servers = servers
        self.random = random
        self.cluster = cluster
        self.copies = settings.data_dir / "columnar"
        self.postgres, self.redis = Postgres(settings.data_dir), Redis(settings.data_dir)
        self.database_url = settings.database_url or self.postgres.url
        self.all = [
            *(self.kill_one_instance, self.kill_postgres, self.kill_redis, self.empty_redis),
            *(self.kill_a_backend, self.expire_leases, self.kill_everything),
            *(self.kill_the_copy, self.damage_the_copy),
            *([self.kill_a_worker, self.kill_a_worker_as_it_commits] if cluster else []),
        ]

    def kill_one_instance(self):
        server = self.random.choice(self.servers)
        server.kill()
        server.start()

    def kill_postgres(self):
        _kill(self.postgres.process.pid())

    def kill_a_worker(self):
        _kill(Postgres(self.random.choice(self.cluster.workers).folder).process.pid())

    def kill_a_worker_as_it_commits(self):
        assert self.random.choice(self.cluster.workers).kill_while_it_commits()

    def kill_redis(self):
        _kill(self.redis.process.pid())

    def empty_redis(self):
        with suppress(redis.ConnectionError), redis.from_url(self.redis.url) as client:
            client.flushall()

    def kill_a_backend(self):
        """PostgreSQL answers this by ending every session and recovering from its log."""
        backends = "SELECT pid FROM pg_stat_activity WHERE usename = user AND pid <> pg_backend_pid()"
        _kill(self.random.choice(self.sql(backends))[0])

    def expire_leases(self):
        """As after a long pause: another instance takes a job that the first believes it still has."""
        self.sql("UPDATE leases SET expires_at = now() RETURNING name")

    def kill_the_copy(self):
        _kill(eventually(self.running_copy))

    def damage_the_copy(self):
        """Overwrites a part of each of its files. The kill then makes it read them again."""
        pid = eventually(self.running_copy)
        for path in self.copies.glob("*/*/rows.duckdb*"):
            with suppress(FileNotFoundError), path.open("r+b") as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(self.random.randrange(size // 2 + 1))
                file.write(self.random.randbytes(size // 2))
        _kill(pid)

    def running_copy(self):
        for folder in self.copies.glob("*"):
            with suppress(OSError):
                return copy_pid(folder)
        return None

    def kill_everything(self):
        self.kill_postgres()
        self.kill_redis()
        for server in self.servers:
            server.kill()
        for server in self.servers:
            server.start()

    def sql(self, statement):
        def attempt():
            with suppress(psycopg.OperationalError):
                return [run_sql(self, statement)]

        return eventually(attempt)[0]


def _kill(pid):
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@contextmanager
def _store(folder, timescale, citus):
    """Settings for the embedded servers, or for another back end that we keep running; and any cluster."""
    settings = Settings(data_dir=folder, admin_key="the-admin-key-of-the-chaos-run-0123456789")

    def on(url):
        own = {"database_url": url, "secret_key": "the-secret-key-of-the-chaos-run-0123456789"}
        return settings.model_copy(update=own)

    if citus:
        with cluster(folder, citus) as made:
            yield on(made.coordinator.database_url), made
        return
    if timescale is None:
        yield settings, None
        return

    class Timescale(Postgres):
        def _command(self):
            _, *options = super()._command()
            extension = "--shared_preload_libraries=timescaledb", "--timescaledb.telemetry_level=off"
            return [timescale.absolute() / "postgres", *options, *extension]

    folder.mkdir(mode=0o700)
    with running(folder, [Timescale]) as urls:
        yield on(urls[Timescale]), None


def run(folder, count, seed, pause=1.0, timescale=None, citus=None):
    """Returns what happened, in figures."""
    with ExitStack() as stack:
        embedded = Postgres(folder / "data").process, Redis(folder / "data").process
        stack.callback(eventually, lambda: not any(process.is_alive() for process in embedded))
        return _run(
            *stack.enter_context(_store(folder / "data", timescale, citus)), folder, count, seed, pause
        )


def _run(settings, cluster, folder, count, seed, pause):
    servers = [Server(settings, folder / f"serve-{number}.log") for number in (1, 2)]
    random, clients = Random(seed), Clients(servers, seed)
    faults = Faults(servers, settings, cluster, random)
    with ThreadPoolExecutor(len(WRITERS) + 2) as threads, ExitStack() as stack:
        for server in servers:
            stack.callback(server.close)
            server.start()
        stack.callback(clients.over.set)
        clients.send_history()
        assert servers[0].ask(RULE) == {"saveRule": {"errors": []}}
        cursor = servers[0].ask("{ alerts { liveCursor } }")["alerts"]["liveCursor"]
        working = [threads.submit(clients.write, name) for name in WRITERS] + [threads.submit(clients.read)]
        subscriber = threads.submit(clients.subscribe, cursor)

        def wait_until(check):
            def checked():
                for client in (*working, subscriber):
                    if client.done():
                        client.result()
                return check()

            eventually(checked, 120)

        def recover():
            before = clients.rounds.copy()
            wait_until(lambda: all(clients.rounds[name] > before[name] + 1 for name in WRITERS))

        recover()
        if cluster:
            cluster.add_worker()
            cluster.rebalance()
            recover()
            assert not clients.refusals, "a request was refused while shards moved"
            for counts in map(cluster.rows_by_worker, ["transactions", "ledger"]):
                assert max(abs(3 * count / sum(counts) - 1) for count in counts) < 0.1, counts
        plan = [fault for _ in range(count) for fault in random.sample(faults.all, len(faults.all))][:count]
        slowest = 0
        for fault in plan:
            time.sleep(random.random() * pause)
            began = time.monotonic()
            fault()
            recover()
            slowest = max(slowest, time.monotonic() - began)

        answered = _from_the_copy(servers)
        wait_until(lambda: _from_the_copy(servers) > answered)
        clients.writing = False
        wait_until(lambda: all(client.done() for client in working))
        rows = [row for own in clients.acknowledged.values() for row in own]
        large = [row["id"] for row in rows if _is_large(row)]
        wait_until(lambda: len(clients.alerts) >= len(large))
        assert sorted(clients.alerts) == sorted(large), "an alert was missed or repeated"
        stored = faults.sql("SELECT id, amount FROM transactions ORDER BY id")
        assert stored == sorted((row["id"], Decimal(row["amount"])) for row in rows), "lost or doubled"
        assert clients.days(random) == faults.sql(RAW_DAYS)
        faults.expire_leases()
        wait_until(lambda: not faults.sql("SELECT id FROM stale"))
        assert clients.days(random) == faults.sql(RAW_DAYS)
        ((closed,),) = faults.sql(
            "SELECT count(*) FROM transactions, store WHERE occurred_at < date_trunc('day', watermark, 'UTC')"
        )
        assert rolled_up(faults) == {closed}
        ((backend,),) = faults.sql(IN_USE)
        assert [server.stop() for server in servers] == [0, 0]
    return {
        "database": BACKENDS[backend].name,
        "faults": dict(Counter(fault.__name__ for fault in plan)),
        "transactions": len(rows),
        "alerts": len(large),
        "answers checked": 3 * sum(clients.rounds[name] for name in WRITERS) + clients.rounds["reader"],
        "slowest recovery in seconds": round(slowest, 1),
    }


def _from_the_copy(servers):
    """How many reports the columnar copy has answered for the instances that are running."""
    lines = (line for server in servers for line in server.http.get("/metrics").iter_lines())
    return sum(float(line.split()[-1]) for line in lines if 'answered_by="copy"' in line)


def main(*, faults: int = 100, seed: int = 1, timescale: Path | None = None, citus: Path | None = None):
    """Kills instances, PostgreSQL, Redis and the copy under load, and checks that nothing is lost or wrong.

    Parameters
    ----------
    timescale
        The `bin` folder of a PostgreSQL 18 that has TimescaleDB, to run in place of the embedded one.
    citus
        The same for Citus. It runs a coordinator and two workers, and a third joins under load.
    """
    with tempfile.TemporaryDirectory(prefix="swipewatch-chaos-") as folder:
        try:
            print(json.dumps(run(Path(folder), faults, seed, timescale=timescale, citus=citus), indent=2))
        except BaseException:
            for log in sorted(Path(folder).glob("*.log")):
                print(f"--- the end of {log.name}", *log.read_text().splitlines()[-40:], sep="\n")
            raise
    print("Nothing was lost, doubled, missed or wrong.")


if __name__ == "__main__":
    cyclopts.run(main)
