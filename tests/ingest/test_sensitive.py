"""No CVV, PIN or track data is stored, however it comes."""

import pytest

from swipewatch.ingest.sensitive import is_secret
from tests.factories import sent, without_fingerprints
from tests.ingest.test_validate import checked


@pytest.mark.parametrize("name", ["CVV2", "cardPin", "PIN1", "checkout.cvv", "card_present.track2"])
def test_a_secret_is_known_by_its_name(name):
    assert is_secret(name)


@pytest.mark.parametrize(
    "name", ["cvv_result", "cvcCheck", "pin_attempts", "has_pin", "shipping", "tracking"]
)
def test_a_fact_about_a_secret_is_none(name):
    assert not is_secret(name)


@pytest.mark.parametrize(
    ("attributes", "stored"),
    [
        ({"cvv": "987", "cvv_result": "M"}, {"cvv_result": "M"}),
        ({"pin": 9876}, None),
        ({"pos": [{"Track 2": "1=2512", "lane": 3}]}, {"pos": [{"lane": 3}]}),
        ({"cvv": {"value": 7, "result": "M"}}, {"cvv": {"result": "M"}}),
        ({"pin_entered": "9876", "pin": None}, {"pin": None}),
        ({"chip": "57134111111111111111D25121019876543F"}, {"chip": "5713411111******1111"}),
        ({"raw": ";4111111111111111=25121019876543?"}, {"raw": ";411111******1111?"}),
        ({"raw": "%B4111111111111111^DOE/J^2512101987?"}, {"raw": "%B411111******1111?"}),
        ({"form": "{'cvv': '987', 'lane': 3}"}, {"form": "{'cvv': '***', 'lane': 3}"}),
    ],
)
def test_attributes_lose_their_secrets_at_the_door(attributes, stored):
    assert without_fingerprints(checked(attributes=attributes).transaction.attributes) == stored


def test_a_card_number_is_masked_in_a_description_that_stands_in_for_the_merchant(read):
    file = read("date,amount,Description\n2024-03-14,1,CARD 4111111111111111 THANKS")
    assert without_fingerprints(file.column("merchant")) == ["CARD 411111******1111 THANKS"]


async def test_the_result_of_a_check_is_kept_and_the_receipt_names_what_is_not(ask):
    results = {"pin_entered": True, "card_security_code_verification": "no_match", "cvv": "M"}
    data = await ask(
        """mutation ($t: TransactionInput!) {
            recordTransactions(transactions: [$t]) { warnings { code message } } }""",
        {"t": sent(id="a", attributes=results | {"pin": "9876"})},
    )
    (warning,) = data["recordTransactions"][0]["warnings"]
    assert (warning["code"], '"pin"' in warning["message"]) == ("DROPPED", True)
    assert await ask('{ transaction(id: "a") { attributes } }') == {"transaction": {"attributes": results}}


def test_a_column_of_results_is_kept_though_it_is_named_as_a_secret(read):
    file = read("date,amount,pin_entered,pin\n2024-03-14,1,true,9876")
    assert file.column("attributes") == [{"pin_entered": "true"}]
