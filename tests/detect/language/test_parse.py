from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swipewatch.detect.language.parse import PLAIN_FUNCTIONS, parse_condition, parse_filter
from swipewatch.detect.language.source import Fault
from swipewatch.detect.windows.functions import FUNCTIONS
from swipewatch.domain.cards import keep_card
from swipewatch.domain.secret import Secret

SECRET = Secret("a key")
NUMBER = "4111111111111111"


def fault_in(text):
    with pytest.raises(Fault) as raised:
        parse_condition(text, SECRET, {"watch"})
    return raised.value


@pytest.mark.parametrize(
    ("text", "at", "says"),
    [
        ("ammount > 5", "ammount", 'unknown name "ammount": did you mean "amount"?'),
        ('segment == "vip"', "segment", "attributes.segment, or account.segment"),
        ('account.id == "a"', "account.id", "written as account"),
        ('count(by=account.employer, over="1h") > 1', "account.employer", "inside a window"),
        ('previous(account.tier, by=card) == "a"', "account.tier", "inside a window"),
        ('outcome == "BLOCK"', "outcome", "only earlier outcomes"),
        ("previous(outcome, by=card) != outcome", "outcome", "only earlier outcomes"),
        ('count(by=outcome, over="1h") > 1', "outcome", "use it in where"),
        ('previous(outcome, by=card) == "DENY"', '"DENY"', "ALLOW, CHALLENGE, REVIEW, BLOCK"),
        ('previous(country, by=card) in [location, "US"]', "location", "text in quotes"),
        ("previous(merchant, by=card) > 5", "merchant", "can't be compared"),
        ('mcc in ["3299-3000"]', '"3299-3000"', "a range of codes"),
        ('mcc == "3000-3299"', '"3000-3299"', "mcc in ["),
        ("mcc in lists.watch", "mcc", "look up category"),
        ('hour("Paris") > 5', '"Paris"', "Europe/Paris"),
        ('count(by=card, over="24h", zone="UTC") > 1', '"UTC"', 'only with over="day"'),
        ("riskScore > 5", "riskScore", 'did you mean "risk_score"?'),
        ('"é" == merchant and\n  mercant == "x"', "mercant", 'did you mean "merchant"?'),
        ("merchant in lists.wach", "lists.wach", 'unknown list "wach": did you mean "watch"?'),
        ('avg(amount, by=card, over="1h") > 1', "avg", 'did you mean "mean"?'),
        ('count(by=card, ovr="1h") > 1', 'ovr="1h"', 'did you mean "over"?'),
        ("count(by=card) > 1", "count(by=card)", 'count(by=card, over="10m")'),
        ('count(by="card", over="1h") > 1', '"card"', "without quotes"),
        ('count(by=card, over="1 hour") > 1', '"1 hour"', "30s, 10m, 24h or 7d"),
        ('count(by=card, over="0s") > 1', '"0s"', "longer than zero"),
        ('count(by=card, over="401d") > 1', '"401d"', "limited to 400d"),
        ('count(by=card, over="1h", where=score > 5) > 1', "score > 5", "use risk_score"),
        (
            "count(by=card, over='1h', where=travel_kmh(by=card) > 5) > 1",
            "travel_kmh(by=card) > 5",
            "another",
        ),
        ('sum(merchant, by=card, over="1h") > 1', "merchant", "text, where a number is needed"),
        ("amount", "amount", "compare it with something"),
        ('amount > "5"', '"5"', "this is text, and is compared with a number"),
        ("merchant == 5", "5", "put it in quotes"),
        ('merchant > "a"', "merchant", "can't be compared"),
        ('tags == "a"', "tags", 'with "in"'),
        ('status == "REFUSED"', '"REFUSED"', "APPROVED or DECLINED"),
        ("status == DECLINED", "DECLINED", "goes in quotes"),
        ('label == "FRAUD"', "label", "fraud_count"),
        ('bin == "41"', '"41"', "startswith"),
        ("merchant == None", "None", "is None"),
        ("attributes.trusted == true", "true", "write true as True"),
        ("amount = 5", "=", '"=="'),
        ("amount > 5 && hour < 3", "&&", "as words"),
        ("(amount > 5) | (hour < 3)", "(amount > 5) | (hour < 3)", "as words"),
        ("merchant == \u201cx\u201d", "\u201c", "straight quotes"),
        ("amount\u00a0> 5", "\u00a0", "plain space"),
        ("amount => 5", "=>", '">="'),
        ("amount <> 5", "<>", '"!="'),
        ("amount > 1,000 and hour < 3", "1,000", "without commas"),
        ("amount > $100", "$", "number alone"),
        ("amount > 10k", "10k", "in full"),
        ("count(by=card, over=10m) > 1", "0", "goes in quotes"),
        ("hour == 03", "03", "zeros in front"),
        ("amount between 1 and 5", "between", "1 <= amount <= 5"),
        ('notes == "a && b" or merchant LIKE "x%"', "LIKE", "startswith"),
        ("merchant IS NULL", "IS NULL", "is None"),
        ("NOT amount > 5", "NOT", "lower case"),
        ("amount > 5  # $5\nAnd hour < 3", "And", "lower case"),
        ("currency == USD", "USD", "goes in quotes"),
        ('currency == "dollars"', '"dollars"', "three letters"),
        ("merchant in watch", "watch", "lists.watch"),
        ('category in ("travel")', '"travel"', '["a", "b"]'),
        ('attributes.class == "a"', "class", "in brackets"),
        ('attributes.3ds == "a"', "3ds", "in brackets"),
        ("amount > 5 AND hour < 3", "AND", "lower case"),
        ("amount > 1e999", "1e999", "30 digits"),
        ("amount ** 2 > 5", "amount ** 2", "not part of the rule language"),
        ('__import__("os") == 1', "__import__", "unknown function"),
        ("merchant.__class__ == 1", "merchant.__class__", "only attributes have parts"),
        ('merchant == "\\x00"', '"\\x00"', "can be stored"),
        ('occurred_at > "yesterday"', '"yesterday"', "write a time as"),
        ('startswith(card, "4111")', "card", "use bin"),
        ('merchant == ""', '""', "is None"),
        ('count(by=risk_score, over="1h") > 1', "risk_score", "use it in where"),
        ("", "", "empty"),
    ],
)
def test_a_fault_says_what_and_where(text, at, says):
    fault = fault_in(text)
    assert says in fault.reason
    assert text[fault.start : fault.end] == at


def test_a_fault_on_a_later_line_names_the_line():
    assert str(fault_in("amount > 5\nand hours < 3")).startswith("line 2, column 5: ")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("amount > 1 or " * 1000 + "True", "10,000 characters"),
        ("not " * 40 + "True", "32 levels"),
        ("amount" + "+1" * 4000 + " > 1", "nest"),
        ("(" * 2000 + "True" + ")" * 2000, "nest"),
        (" or ".join(f'count(by=card, over="{n}m") > 1' for n in range(1, 22)), "20 windows"),
        (f"amount{' + 1 + amount' * 10} in [{'1, ' * 2000}]", "too many parts"),
    ],
    ids=range(6),
)
def test_a_condition_past_a_limit_is_refused_by_name(text, limit):
    assert limit in fault_in(text).reason


def test_a_card_number_becomes_the_cards_id():
    id = keep_card(NUMBER, SECRET).id
    text = f'card in ["4111 1111 1111 1111", "tok"] or count(by=bin, over="1h", where=card == "{NUMBER}")>1'
    condition = parse_condition(text, SECRET)
    assert condition.text == text.replace("4111 1111 1111 1111", id).replace(NUMBER, id)
    assert list(condition.windows) == [f'count(by=bin, over="1h", where=card == "{id}")']


@pytest.mark.parametrize(
    "text",
    [
        f'"{NUMBER}" in notes',
        f"amount > 5  # {NUMBER}",
        f"card == {NUMBER}",
        f"x{NUMBER} > 1",
        f"amount > {NUMBER}",
    ],
)
def test_a_card_number_anywhere_else_is_refused_and_not_echoed(text):
    assert NUMBER not in str(fault_in(text))


def test_an_accounts_long_number_is_left_as_it_is():
    assert parse_condition(f'account == "{NUMBER}"', SECRET).text == f'account == "{NUMBER}"'


def test_a_filter_takes_no_window():
    with pytest.raises(Fault, match="column 16: a filter can't use windows"):
        parse_filter("amount > 5 and travel_kmh(by=card) > 5", SECRET)


def test_every_functions_example_can_be_used():
    numbers = [f"{function.example} > 1" for function in FUNCTIONS.values()]
    plain = [
        example + ("" if name.endswith("with") else " > 1") for name, (example, _) in PLAIN_FUNCTIONS.items()
    ]
    assert len(parse_condition(" or ".join(numbers + plain), SECRET).windows) == len(FUNCTIONS)


@given(
    st.lists(
        st.sampled_from(
            [
                *"()[],.=<>\"'\n#-*\\é",
                *["amount", "in", "not", "is", "None", "tags", "lists", "count", "by", "5", "and"],
                " ",
            ]
        )
    )
)
def test_any_text_is_a_condition_or_a_fault_within_it(pieces):
    text = " ".join(pieces)
    try:
        place = 0, len(parse_condition(text, SECRET).text)
    except Fault as fault:
        place = fault.start, fault.end
    assert 0 <= place[0] <= place[1] <= len(text)


def test_the_manuals_conditions_can_be_used():
    manual = (Path(__file__).parents[3] / "docs/rules.md").read_text()
    conditions = manual.partition("```python\n")[2].partition("```")[0].splitlines()
    assert [parse_condition(text, SECRET).text for text in conditions] == conditions != []
