import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swipewatch.domain.cards import display, is_stand_in, keep_card
from swipewatch.domain.networks import network_of
from swipewatch.domain.secret import Secret

SECRET = Secret("a key")


@pytest.mark.parametrize(
    ("number", "bin", "shown"),
    [
        ("1234123412341234", "12341234", "123412******1234"),
        ("378282246310005", "378282", "378282*****0005"),
        ("4222222222222", "422222", "422222****222"),
        ("60416207185", "604162", "604162****5"),
        ("4992346398065154184", "49923463", "499234*********4184"),
    ],
)
def test_at_least_four_digits_stay_hidden(number, bin, shown):
    card = keep_card(number, SECRET)
    assert (card.bin, display(card)) == (bin, shown)


@pytest.mark.parametrize(
    "typed",
    [
        " 4111 1111 1111 1111 ",
        "4111-1111-1111-1111",
        "4111\u00a01111\u20111111\u200b1111",
        "\uff14" + "\uff11" * 15,
        "4111111111111111.0",
        "'4111111111111111",
        "4111.1111.1111.1111",
        "4111 1111 1111 1111 12/25",
        ";4111111111111111=25121010000?",
        "%B4111111111111111^DOE/JANE^2512101?",
        "Visa 4111111111111111",
        "VISA-4111111111111111",
        "tok_4111111111111111",
        "4111111111111111FFFF",
        "4111111111111111D25121011234567890F",
        "4111111111111111 1227",
        "411111111111111112/27",
        "4111111111111111|12|2027|123",
        "4111,1111,1111,1111",
        "4111 / 1111 / 1111 / 1111",
        "12/2027 4111 1111 1111 1111",
        "Exp 1227 4111 1111 1111 1111",
        "2718 4111 1111 1111 1111",
        "12/274111111111111111",
        "41111111111111111227",
        "4111111111111111122027",
        "41111111111111111227123",
        "4111111111111111 110",
        "0004111111111111111",
        "5A0841111111111111115F2403271231",
        "4.111111111111111E+15",
        "4,111,111,111,111,111",
        "4111%201111%201111%201111",
    ],
)
def test_a_number_is_one_card_however_it_is_typed(typed):
    assert keep_card(typed, SECRET) == keep_card("4111111111111111", SECRET)


@pytest.mark.parametrize(
    "token",
    [
        "1234567890",
        "12345678901234567890",
        "************5770",
        "tok_411111",
        "4111111111111112.0",
        "41111111-1111-1111-8abc-0123456789ab",
    ],
)
def test_anything_else_is_a_token(token):
    assert display(keep_card(token, SECRET)) == token


@pytest.mark.parametrize(
    ("token", "bin", "last4"),
    [
        ("453201******5774 12/27", "453201", "5774"),
        ("4532 01XX XXXX 5774", "453201", "5774"),
        ("453201......5774", "453201", "5774"),
        ("Visa ****5774, exp. 12/2027", None, "5774"),
        ("Visa ending in 5774", None, "5774"),
        ("3782-XXXXXX-X0005", None, "0005"),
        ("604162****5", "604162", None),
    ],
)
def test_a_masked_number_gives_its_digits_and_stands_in_for_a_card(token, bin, last4):
    assert keep_card(token, SECRET)[:3] == (token, bin, last4)
    assert is_stand_in(token, expected=False)


def test_a_merchant_with_a_star_stands_in_for_a_card_only_where_one_is_expected():
    assert is_stand_in("PAYPAL *1234")
    assert not is_stand_in("PAYPAL *1234", expected=False)
    assert not is_stand_in("tok_1234")


@given(st.from_regex("[0-9]{11,19}", fullmatch=True))
def test_a_hash_has_no_digits_and_depends_on_the_key(number):
    id = keep_card(number, SECRET).id
    assert not re.search(r"\d", id)
    assert id != keep_card(number, Secret("another key")).id
    assert keep_card(id, SECRET).id == id


@pytest.mark.parametrize(
    ("bin", "network"),
    [
        ("411111", "VISA"),
        ("222300", "MASTERCARD"),
        ("378282", "AMEX"),
        ("601111", "DISCOVER"),
        ("123412", None),
        ("817100", "UNIONPAY"),
        ("817200", "RUPAY"),
        ("606282", "HIPERCARD"),
        ("636368", "ELO"),
        ("438935", "ELO"),
        ("979212", "TROY"),
        ("506099", "VERVE"),
    ],
)
def test_the_network_follows_from_the_bin(bin, network):
    assert network_of(bin) == network
