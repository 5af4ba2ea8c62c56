"""Claims in the shapes that providers give them, and the settings that map them."""

import json
import re
from pathlib import Path

import pytest

from swipewatch.access.oidc.claims import ClaimReader
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.problems import Refusal
from swipewatch.resolvers.context import Context
from swipewatch.server.oidc_settings import check_oidc_settings
from swipewatch.settings import Settings

OWN_ACCOUNT = {"when": {}, "role": "VIEWER", "where": {"account": {"claim": "account"}}}


def staff(role="VIEWER", **when):
    return {"when": when, "role": role, "where": {}}


def caller(mappings, claims, **settings):
    return ClaimReader(Settings(oidc_roles=json.dumps(mappings), **settings)).caller({"sub": "u1"} | claims)


def lets_in(when, claims):
    try:
        return bool(caller([staff(**when)], claims))
    except Refusal:
        return False


@pytest.mark.parametrize(
    ("when", "claims"),
    [
        ({"groups": "fraud"}, {"groups": ["staff", "fraud"]}),
        ({"groups": ["risk", "fraud"]}, {"groups": "fraud"}),
        ({"realm_access.roles": "fraud"}, {"realm_access": {"roles": ["fraud"]}}),
        ({"https://bank.example/roles": "fraud"}, {"https://bank.example/roles": ["fraud"]}),
        ({"https://bank.example/claims.role": "fraud"}, {"https://bank.example/claims": {"role": "fraud"}}),
        ({"scope": "fraud:read"}, {"scope": "openid fraud:read"}),
        ({"hd": "bank.example", "email_verified": True}, {"hd": "bank.example", "email_verified": True}),
        ({"email": "ana@bank.example"}, {"email": "ana@bank.example", "email_verified": True}),
    ],
)
def test_these_claims_match(when, claims):
    assert lets_in(when, claims)


@pytest.mark.parametrize(
    ("when", "claims"),
    [
        ({"groups": "fraud"}, {}),
        ({"groups": "fraud"}, {"groups": "anti-fraud fraud"}),
        ({"groups": "fraud"}, {"groups": {"fraud": False}}),
        ({"groups": "fraud", "hd": "bank.example"}, {"groups": ["fraud"]}),
        ({"email": "ana@bank.example"}, {"email": "ana@bank.example", "email_verified": False}),
        ({"email": "ana@bank.example"}, {"email": "ana@bank.example"}),
    ],
)
def test_these_claims_do_not(when, claims):
    assert not lets_in(when, claims)


def test_the_first_mapping_that_matches_decides():
    mappings = [staff("ADMIN", groups="it"), staff("REVIEWER", groups="fraud"), staff(groups="fraud")]
    assert caller(mappings, {"groups": ["fraud"]}).role is Role.REVIEWER


def test_a_scope_takes_one_value_or_several_from_a_claim():
    assert caller([OWN_ACCOUNT], {"account": 1042}).scope.where == '{"account":["1042"]}'
    assert caller([OWN_ACCOUNT], {"account": ["a", 'b"}']}).scope.where == r'{"account":["a","b\"}"]}'


@pytest.mark.parametrize("value", [None, "", [], {}, {"not": {}}, [None], True])
def test_a_claim_with_no_usable_value_gives_no_scope_and_no_later_mapping(value):
    with pytest.raises(Refusal, match="the claim account"):
        caller([OWN_ACCOUNT, staff(sub="u1")], {"account": value})


def test_a_person_cannot_take_a_keys_name():
    def name(claims, **settings):
        return caller([staff(sub="u1")], claims, **settings).name

    assert name({"email": "ana@bank.example"}) == "ana@bank.example"
    assert name({"email": "boss@bank.example", "email_verified": False}) == name({}) == "sso/u1"
    assert name({"nickname": "admin"}, oidc_name_claim="nickname") == "sso/admin"
    assert name({"nickname": "admin/a@b"}, oidc_name_claim="nickname") == "sso/admin/a@b"


@pytest.fixture
def check(runtime):
    def check(mappings, **changes):
        given = {
            "oidc_issuer": "https://id.example",
            "oidc_client_id": "c",
            "oidc_roles": json.dumps(mappings),
        }
        check_oidc_settings(Settings(**given | changes), Context(runtime, Caller("tester", Role.ADMIN)))

    return check


async def test_settings_that_are_incomplete_or_unsafe_stop_the_start(check):
    for mappings, changes, message in [
        ([OWN_ACCOUNT], {"oidc_issuer": ""}, "also needs SWIPEWATCH_OIDC_ISSUER"),
        ([OWN_ACCOUNT], {"oidc_client_id": ""}, "also needs SWIPEWATCH_OIDC_CLIENT_ID"),
        ([], {}, "also needs SWIPEWATCH_OIDC_ROLES"),
        ([OWN_ACCOUNT, staff()], {}, "entry 2: an empty `when` would let in everyone"),
        ([OWN_ACCOUNT | {"role": "ANALYST"}], {}, "a scope only reads"),
        ([OWN_ACCOUNT | {"where": {"acount": {"claim": "a"}}}], {}, "acount"),
        ([OWN_ACCOUNT | {"where": {"condition": {"claim": "a"}}}], {}, "condition"),
        ([staff(groups="a") | {"where": {"condition": "amout > 1"}}], {}, "amout"),
    ]:
        with pytest.raises(Refusal, match=message):
            check(mappings, **changes)


async def test_the_manuals_mappings_do_what_it_says(check):
    manual = (Path(__file__).parents[3] / "docs/sign-in.md").read_text()
    team, customers = map(json.loads, re.findall(r"(?:ROLES='|```json\n)(\[.*?\n\])", manual, re.DOTALL))
    check(team + customers)
    assert caller(team, {"groups": ["fraud-team"]}).role is Role.REVIEWER
    assert caller(customers, {"groups": ["customers"], "account_id": "7"}).scope.where == '{"account":["7"]}'
