"""Redis as hosted services provide it: behind an ACL user, as a cluster, or under Valkey's name."""

import asyncio
import logging
import re
from pathlib import Path

import pytest

from swipewatch.domain.problems import Refusal
from swipewatch.live.cache.redis_store import clear_redis_store
from swipewatch.live.redis_client import RETRY_SECONDS, check_url
from tests.factories import sent
from tests.processes import eventually, free_port
from tests.serving import serving, until

COUNT = "{ activity { metrics { count } } }"
MANUAL = (Path(__file__).parents[2] / "docs" / "deploy.md").read_text().replace("\\|", "|")
KEYS, CLUSTER, CHANNELS = (
    re.search(f"`({re.escape(start)}.*?)`", MANUAL)[1].split() for start in ("~swipe", "+cluster", "&swipe")
)


def user_url(server, *rules):
    server.client.execute_command("ACL SETUSER", "app", "on", ">secret", *rules)
    return f"redis://app:secret@127.0.0.1:{server.port}"


def said(caplog):
    """The client's log, without the late replies that a busy machine can cause at any time."""
    lines = [each.getMessage() for each in caplog.records if each.name == "swipewatch.live.redis_client"]
    return [line for line in lines if not line.endswith("did not answer in time")]


async def shares_answers(settings, url, holder):
    async def stored():
        return holder.client.dbsize()

    async with serving(settings, redis_url=url) as one, serving(one.settings) as two:
        await one.post(COUNT)
        await until(stored)
        return (await two.post(COUNT)).headers["x-cache"] == "hit"


async def follow_a_write(api):
    await api.flag_all()
    async with api.socket() as client:
        await client.subscribe("subscription { alerts { transaction { id } } }")
        await api.record(sent(id="heard"))
        assert await client.next() == {"transaction": {"id": "heard"}}


async def test_the_permissions_that_the_manual_lists_are_enough(settings, own_redis, caplog):
    url = user_url(own_redis, *KEYS, *CHANNELS).replace("redis:", "valkey:")
    assert await shares_answers(settings, url, own_redis)
    async with serving(settings, redis_url=url) as api:
        await follow_a_write(api)
    assert said(caplog) == []


async def test_with_no_channels_the_cache_works_and_the_log_says_so_once(settings, own_redis, caplog):
    caplog.set_level(logging.INFO)
    url = user_url(own_redis, "~*", "+@all", "resetchannels")
    async with serving(settings, redis_url=url) as api:
        await follow_a_write(api)
        await asyncio.sleep(RETRY_SECONDS * 1.2)
        await api.record(sent())
        assert (await api.http.get("/readyz")).json()["redis"]
    (message,) = said(caplog)
    assert "swipewatch:written" in message
    assert await shares_answers(settings, url, own_redis)


@pytest.mark.parametrize("fault", ["no RENAME", "full"])
async def test_a_redis_that_answers_but_cannot_cache_is_told_of_once(settings, own_redis, caplog, fault):
    caplog.set_level(logging.INFO)
    url = user_url(own_redis, *KEYS, *CHANNELS, *(["-rename"] if fault == "no RENAME" else []))
    own_redis.client.config_set("maxmemory", int(fault == "full"))
    async with serving(settings, redis_url=url) as api:
        await api.ask(COUNT)
        await asyncio.sleep(RETRY_SECONDS * 1.2)
        await api.record(sent())
        assert await api.ask(COUNT) == {"activity": {"metrics": {"count": 1}}}
        assert not (await api.http.get("/readyz")).json()["redis"]
    assert sum("the shared cache" in message for message in said(caplog)) == 1


async def test_a_cluster_is_used_through_a_node_that_does_not_hold_our_keys(settings, new_redis, caplog):
    buses = free_port(), free_port()
    entry, holder = (new_redis("--cluster-enabled", "yes", "--cluster-port", str(bus)) for bus in buses)
    holder.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
    holder.client.execute_command("CLUSTER MEET", "127.0.0.1", entry.port, buses[0])
    for node in holder, entry:
        eventually(lambda node=node: node.client.cluster("info")["cluster_state"] == "ok")
        url = user_url(node, *KEYS, *CLUSTER, *CHANNELS)
    assert await shares_answers(settings, url, holder)
    await clear_redis_store(url)
    assert holder.client.dbsize() == 0
    async with serving(settings, redis_url=url) as api:
        await follow_a_write(api)
    assert said(caplog) == []


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:6379", "must look like"),
        ("https://me:hunter2@localhost", "must look like"),
        ("redis://:hunter2/x@localhost", "percent-encoded"),
        ("redis://:hunter2@localhost:port", "must look like"),
        ("redis://:hunter2@localhost/cache", "must look like"),
        ("redis://:hunter2@localhost?ssl=true", "ssl is not supported"),
        ("rediss://:hunter2@localhost?ssl_cert_reqs=CERT_NONE", "ssl_cert_reqs"),
        ("redis://:hunter2@localhost?decode_responses=true", "decode_responses"),
    ],
)
def test_a_mistake_in_a_url_is_named_and_the_password_is_not(url, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        check_url(url)
    assert "hunter2" not in str(refusal.value)
