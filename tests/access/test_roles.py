from itertools import pairwise

import pytest
from graphql import is_abstract_type, is_input_object_type

from swipewatch.access.roles import POLICY, coordinate_of, require
from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal
from swipewatch.server.execution.inputs import definition
from tests.factories import sent
from tests.server.walking import OBJECTS, TYPES, allowed, reachable


def roots(role, type_name):
    return set(allowed(role, TYPES[type_name]))


def test_the_policy_states_every_field_of_the_schema_and_no_other():
    fields = {coordinate_of(type_.name, name) for type_ in OBJECTS for name in type_.fields}
    assert fields - POLICY[Role.ADMIN] == set(), "give each a place in swipewatch/access/roles.py"
    assert POLICY[Role.ADMIN] - fields == set()


def test_the_schema_uses_only_what_the_executor_supports():
    for type_ in TYPES.values():
        assert not is_abstract_type(type_)
        if is_input_object_type(type_):
            assert definition(type_).from_input is None
            assert not definition(type_).is_one_of
    assert not any(definition(field).extensions for type_ in OBJECTS for field in type_.fields.values())


@pytest.mark.parametrize("role", sorted(set(Role) - {Role.ADMIN}))
def test_a_field_with_no_stated_role_is_refused(role):
    with pytest.raises(Refusal):
        require(role, "Transaction.addedTomorrow")


@pytest.mark.parametrize("role", Role)
def test_every_field_that_a_role_is_given_can_be_reached(role):
    assert POLICY[role] <= {coordinate_of(*coordinate.split(".")) for coordinate in reachable(role)}


def test_ingest_sees_only_ids_states_outcomes_and_errors():
    about_itself = ("Viewer.", "TokenPayload.", "Query.viewer", "Mutation.createToken")
    assert {field for field in reachable(Role.INGEST) if not field.startswith(about_itself)} == {
        *("Mutation.recordTransactions", "Mutation.labelTransactions", "Mutation.setTransactionStatus"),
        *("Mutation.undoVerdict", "Transaction.labelVersion", "Receipt.warnings"),
        *("Mutation.adjustTransactions", "Mutation.setThreeDSecure", "Receipt.adjustmentId"),
        *("Receipt.transactionId", "Receipt.state", "Receipt.decision", "Receipt.errors"),
        *("TransactionsPayload.transactions", "TransactionsPayload.errors"),
        *("Transaction.id", "Transaction.status", "Transaction.label", "Transaction.decision"),
        *("Decision.outcome", "Decision.responseCode", "Problem.field", "Problem.code", "Problem.message"),
    }


def test_readers_change_nothing():
    assert roots(Role.VIEWER, "Mutation") == roots(Role.ANONYMOUS, "Mutation") == {"createToken"}


def test_each_reader_has_all_that_the_one_below_it_has():
    ladder = map(reachable, (Role.ANONYMOUS, Role.VIEWER, Role.REVIEWER, Role.ANALYST, Role.ADMIN))
    assert all(lower < higher for lower, higher in pairwise(ladder))


def test_a_reviewer_works_the_queue_and_edits_no_rule_list_or_model():
    mutations = roots(Role.REVIEWER, "Mutation")
    assert {"labelTransactions", "undoVerdict", "dismissAlerts"} <= mutations
    assert not mutations & {"saveRule", "setRuleMode", "deleteRule", "saveList", "deleteList", "trainModel"}


def test_an_analyst_edits_rules_and_labels_but_neither_records_nor_administers():
    mutations = roots(Role.ANALYST, "Mutation")
    assert {"labelTransactions", "saveRule", "saveList"} <= mutations
    assert not mutations & {"recordTransactions", "createKey", "revokeKey", "eraseAccount", "saveWebhook"}
    assert not roots(Role.ANALYST, "Query") & {"keys", "auditLog", "webhooks"}


@pytest.mark.parametrize(
    "selection",
    [
        "amount",
        "id: amount",
        "...Further",
        "... @skip(if: $hide) { amount }",
        "card { activity { __typename } }",
    ],
)
async def test_a_forbidden_field_stops_the_whole_operation_before_it_writes(respond, ask, record, selection):
    await record(sent(id="t"))
    document = f"""mutation ($hide: Boolean! = true) {{
        setTransactionStatus(ids: ["t"], status: DECLINED) {{
            errors @skip(if: $hide) {{ code }} transactions {{ {selection} }} }} }}
        {"fragment Further on Transaction { amount }" if "Further" in selection else ""}"""

    response = await respond(document, role=Role.INGEST)
    assert [error["extensions"]["code"] for error in response["errors"]] == ["FORBIDDEN"]
    assert await ask('{ transaction(id: "t") { status } }') == {"transaction": {"status": None}}


async def test_a_plan_made_for_one_role_is_not_used_for_another(respond):
    assert await respond("{ keys { name } }") == {"data": {"keys": []}}
    assert "data" not in await respond("{ keys { name } }", role=Role.ANALYST)


async def test_a_refusal_names_the_field_that_was_asked_for_and_not_one_below_it(respond):
    response = await respond('mutation { deleteMonitor(name: "m") { errors { code } } }', role=Role.REVIEWER)
    assert (
        response["errors"][0]["message"] == "A key with the role REVIEWER can't use Mutation.deleteMonitor."
    )
