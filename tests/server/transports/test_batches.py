from swipewatch.server.transports.parameters import MAX_BATCH
from tests.factories import sent
from tests.serving import RECORD, bearer

COUNT = {"query": "{ activity { metrics { count } } }"}


def outcome(response):
    if "errors" in response:
        return response["errors"][0]["extensions"]["code"]
    (value,) = response["data"].values()
    return value["metrics"]["count"] if "metrics" in value else "done"


async def outcomes(api, *operations, **options):
    response = await api.http.post("/graphql", json=operations, **options)
    assert response.status_code == 200, response.text
    return [outcome(each) for each in response.json()]


def recording():
    return {"query": RECORD, "variables": {"all": [sent()]}}


async def test_a_query_sees_the_mutations_before_it_though_its_answer_was_cached(api):
    assert await outcomes(api, COUNT, recording(), COUNT, recording(), COUNT) == [0, "done", 1, "done", 2]


async def test_a_failure_spoils_no_other_operation(api):
    failing = [
        {"query": "{ nothing }"},
        {},
        COUNT | {"variables": [1]},
        {"query": "subscription { alerts { cursor } }"},
        {"extensions": {"persistedQuery": {"version": 1, "sha256Hash": "00"}}},
    ]
    codes = ["INVALID", "BAD_REQUEST", "BAD_REQUEST", "BAD_REQUEST", "PERSISTED_QUERY_NOT_FOUND"]
    assert await outcomes(api, *failing, COUNT) == [*codes, 0]


async def test_the_role_and_the_key_are_checked_for_each_operation(api):
    viewer = bearer(await api.new_key("VIEWER", "viewer"))
    assert await outcomes(api, recording(), COUNT, headers=viewer) == ["FORBIDDEN", 0]
    admin = bearer(await api.new_key("ADMIN", "leaving"))
    revoke = {"query": 'mutation { revokeKey(name: "leaving") { errors { code } } }'}
    assert await outcomes(api, revoke, recording(), headers=admin) == ["done", "UNAUTHENTICATED"]


async def test_a_batch_past_the_limit_is_refused_whole(api):
    assert await outcomes(api, *[COUNT] * MAX_BATCH) == [0] * MAX_BATCH
    response = await api.http.post("/graphql", json=[recording() for _ in range(MAX_BATCH + 1)])
    assert (response.status_code, outcome(response.json())) == (413, "TOO_LARGE")
    assert await outcomes(api, COUNT) == [0]
