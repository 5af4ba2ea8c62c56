"""Minting scoped tokens, and asking with them."""

import csv
from io import StringIO

from tests.serving import bearer

MINT = """mutation ($role: Role! = VIEWER, $where: TransactionFilter, $reveal: [Reveal!]) {
    createToken(role: $role, where: $where, reveal: $reveal) { token errors { field code message } } }"""
MINE, THEIRS = {"account": ["mine"]}, {"account": ["theirs"]}
COUNT = "{ activity { metrics { count } } }"
IDS = "{ activity { transactions { nodes { id } } } }"


async def mint(api, where=MINE, key=None, **variables):
    response = await api.post(MINT, {"where": where, **variables}, headers=bearer(key or api.key))
    return response.json()["data"]["createToken"]


async def token(api, where=MINE, key=None, **variables):
    minted = await mint(api, where, key, **variables)
    assert minted["errors"] == []
    return minted["token"]


async def respond(api, token, document, variables=None):
    return (await api.post(document, variables, headers=bearer(token))).json()


async def ask(api, token, document, variables=None):
    response = await respond(api, token, document, variables)
    assert "errors" not in response
    (value,) = response["data"].values()
    return value


async def ids(api, token):
    return [node["id"] for node in (await ask(api, token, IDS))["transactions"]["nodes"]]


async def exported(api, token, **body):
    response = await api.http.post("/export", json=body, headers=bearer(token))
    return list(csv.DictReader(StringIO(response.text))) if response.is_success else response.status_code


def codes(response):
    return {error["extensions"]["code"] for error in response.get("errors", ())}
