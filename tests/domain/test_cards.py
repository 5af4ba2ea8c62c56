import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swipewatch.domain.cards import display, keep_card
from swipewatch.domain.masking import mask_digits, mask_numbers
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
    ],
)
def test_a_number_is_one_card_however_it_is_typed(typed):
    assert keep_card(typed, SECRET) == keep_card("4111111111111111", SECRET)


@pytest.mark.parametrize(
    "token", ["1234567890", "12345678901234567890", "************5770", "tok_411111", "4111111111111112.0"]
)
def test_anything_else_is_a_token(token):
    assert display(keep_card(token, SECRET)) == token


@given(st.from_regex("[0-9]{11,19}", fullmatch=True))
def test_a_hash_has_no_digits_and_depends_on_the_key(number):
    id = keep_card(number, SECRET).id
    assert not re.search(r"\d", id)
    assert id != keep_card(number, Secret("another key")).id
    assert keep_card(id, SECRET).id == id


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("paid with 4111111111111111.", "paid with 411111******1111."),
        ("5555 5555 5555 4444 12 28", "5555 55** **** 4444 12 28"),
        ("ref 77 378282246310005", "ref 77 378282*****0005"),
        ("4111.1111.1111.1111", "4111.11**.****.1111"),
        ("order 4111111111111112", "order 4111111111111112"),
        ("at 1700000000000 ms", "at 1700000000000 ms"),
    ],
)
def test_text_loses_numbers_with_a_networks_prefix_and_a_luhn_digit(text, masked):
    assert mask_numbers(text) == masked


def test_text_loses_its_rows_own_number_even_if_no_network_would_issue_it():
    assert mask_numbers("no. 991234 1234 1234 1234", own="1234123412341234") == "no. 991234 12** **** 1234"


def test_an_error_loses_every_number_that_long():
    assert mask_digits("1234123412341234 on line 1234567") == "**************** on line 1234567"


@pytest.mark.parametrize(
    ("bin", "network"),
    [
        ("411111", "VISA"),
        ("222300", "MASTERCARD"),
        ("378282", "AMEX"),
        ("601111", "DISCOVER"),
        ("123412", None),
    ],
)
def test_the_network_follows_from_the_bin(bin, network):
    assert network_of(bin) == network
