"""Every card number is masked, and no other number is."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from stdnum import iban, luhn

from swipewatch.domain.card_numbers import find_cards
from swipewatch.domain.cards import card_number
from swipewatch.domain.lists import keep_item, match_key
from swipewatch.domain.masking import mask_digits, mask_numbers, mask_value
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import WHITESPACE
from swipewatch.ingest.texts import read_attributes
from tests.card_samples import AFTER, BEFORE, ENCODINGS, GROUPINGS, ISSUED, SEPARATORS, grouped, in_fours

SALT = b"salt"


def digits(count):
    return st.text("0123456789", min_size=count, max_size=count)


def with_luhn_digit(prefix, length):
    return digits(length - len(prefix) - 1).map(
        lambda rest: prefix + rest + luhn.calc_check_digit(prefix + rest)
    )


CARDS = st.sampled_from(ISSUED).flatmap(lambda issued: with_luhn_digit(*issued))


@st.composite
def wrapped_cards(draw):
    number = draw(CARDS)
    typed = grouped(number, draw(st.sampled_from(GROUPINGS)), draw(st.sampled_from(SEPARATORS)))
    return number, draw(st.sampled_from(BEFORE)) + typed + draw(st.sampled_from(AFTER))


@settings(max_examples=1000)
@given(wrapped_cards())
def test_a_card_number_is_masked_however_it_is_wrapped(wrapped):
    number, text = wrapped
    stored = mask_value(text, SALT)
    assert number not in re.sub(r"[^0-9*]", "", stored)
    assert stored.count("*") >= 4
    assert "2512101" not in stored
    assert mask_value(stored, SALT) == stored


@settings(max_examples=300)
@given(CARDS, st.sampled_from(BEFORE[:-2]), st.sampled_from(AFTER))
def test_any_text_that_holds_a_card_number_is_that_card(number, before, after):
    assert card_number(before + number + after) == number


@settings(max_examples=1000)
@given(
    st.sampled_from([("4", 16), ("51", 16), ("37", 15), ("36", 14)]), st.sampled_from(ENCODINGS), st.data()
)
def test_a_card_number_is_found_however_it_is_encoded(issued, encode, data):
    number = data.draw(with_luhn_digit(*issued))
    text = encode(number)
    assert number in {found.digits for found in find_cards(text)}
    assert mask_numbers(text).count("*") >= 4
    assert read_attributes({"a": text}) == {"a": mask_numbers(text)}
    assert mask_digits(text).count("*") >= 13


def with_iban_digits(country, account):
    return f"{country}{iban.calc_check_digits(f'{country}00{account}')}{account}"


OTHER_NUMBERS = st.one_of(
    st.tuples(
        st.sampled_from(["0.", "-48.", "risk 0.", "1234.", "0,", ".", "1234,", "1.234,", "risk 0,", "0.000"]),
        CARDS,
    ).map("".join),
    st.tuples(
        st.sampled_from(["+", "call +", "tel=%2B"]), CARDS.filter(lambda number: len(number) <= 15)
    ).map("".join),
    st.sampled_from(["35", "356938", "49", "86", "01", "50", "30"]).flatmap(
        lambda prefix: with_luhn_digit(prefix + "0", 15)  # An IMEI.
    ),
    with_luhn_digit("17", 13),  # Milliseconds since 1970.
    with_luhn_digit("1800", 15).map(lambda n: n + "1227"),  # Nanoseconds.
    with_luhn_digit("4", 16).map(lambda n: n + "9999"),
    with_luhn_digit("4", 16).map(lambda n: in_fours(f"7011{n}5411", ",")),  # A list of codes.
    with_luhn_digit("4915", 13).map(lambda n: "00" + n),  # A phone number.
    with_luhn_digit("8944", 19),  # A SIM card.
    with_luhn_digit("4", 16).map(lambda n: f"{n[:8]}-{n[8:12]}-{n[12:]}-8abc-0123456789ab"),
    with_luhn_digit("4", 16).map(lambda n: f"ab{n}{'c' * 14}"),
    with_luhn_digit("5001", 16).map(lambda n: iban.format(with_iban_digits("DE", n + "31"))),
    CARDS.map(lambda number: number[:-1] + str((int(number[-1]) + 1) % 10)),
)


@settings(max_examples=1000)
@given(OTHER_NUMBERS)
def test_no_other_number_is_harmed(text):
    assert mask_value(text, SALT) == text


@given(wrapped_cards(), wrapped_cards())
@example(("", "4111111111111111"), ("", "4111110000091111"))
def test_a_masked_value_equals_itself_and_its_list_item_and_nothing_else(one, other):
    (_, text), (_, another) = one, other
    item = keep_item(text, Secret("a key"), SALT)
    assert match_key(mask_value(text, SALT), SALT) in (item.key, item.number_key)
    if re.sub(r"\D", "", text)[:12] != re.sub(r"\D", "", another)[:12]:
        assert mask_value(text, SALT) != mask_value(another, SALT)
        assert match_key(mask_value(another, SALT), SALT) not in (item.key, item.number_key)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("paid with 4111111111111111.", "paid with 411111******1111."),
        ("5555 5555 5555 4444 12 28", "5555 55** **** 4444 12 28"),
        ("ref 77 378282246310005", "ref 77 378282*****0005"),
        ("4111.1111.1111.1111", "4111.11**.****.1111"),
        ("card=4111+1111+1111+1111&x", "card=4111+11**+****+1111&x"),
        ("4111111111111111 5555555555554444", "411111******1111 555555******4444"),
        ("+49 151 12345678 4111111111111111", "+49 151 12345678 411111******1111"),
        ("4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1", "4 1 1 1 1 1 * * * * * * 1 1 1 1"),
    ],
)
def test_only_the_middle_of_a_number_is_hidden(text, masked):
    assert mask_numbers(text) == masked


def test_text_loses_its_rows_own_number_even_if_no_network_would_issue_it():
    assert mask_numbers("no. 991234 1234 1234 1234", own="1234123412341234") == "no. 991234 12** **** 1234"


def test_text_loses_its_rows_own_number_whatever_parts_its_digits():
    assert mask_numbers("7.4111:11,11;1111 11117", own="4111111111111111") == "7.4111:11,**;**** 11117"


def test_an_error_loses_every_number_that_long():
    assert mask_digits("1234123412341234 on line 1234567") == "**************** on line 1234567"


def test_sql_is_told_of_every_space_that_python_knows():
    assert set(WHITESPACE) == {char for char in map(chr, range(0x110000)) if char.isspace()}
