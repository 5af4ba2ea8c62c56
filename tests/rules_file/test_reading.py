"""A rules file as people write it, with no store."""

import re
from pathlib import Path

import pytest

from swipewatch.rules_file.document import FileFaults
from swipewatch.rules_file.file import RulesFile
from swipewatch.settings import Settings

MANUAL = (Path(__file__).parents[2] / "docs/rules-in-git.md").read_text()
EXAMPLE, MONITORS = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
RULE = "rules:\n  r:\n    condition: amount > 5\n    action: BLOCK\n    mode: LIVE\n"


def read(text):
    return RulesFile(text, Settings())


def faults(text):
    with pytest.raises(FileFaults) as raised:
        read(text)
    return raised.value.faults


def with_test(*transactions):
    return f"{RULE}tests:\n  t:\n    transactions:\n" + "".join(f"      - {each}\n" for each in transactions)


def test_the_manuals_tests_pass_and_fail_as_it_shows():
    assert list(read(EXAMPLE).failures()) == []
    ((line, message),) = read(EXAMPLE.replace(">= 3", ">= 2")).failures()
    assert f"rules.yaml:{line}: {message}\n" in MANUAL


def test_values_are_read_as_they_are_written():
    file = read(RULE.replace("LIVE", "OFF") + "lists:\n  l: [0742, NO, 1.10, 1e3, null, 2024-01-01, +49]\n")
    assert file.rules.rules["r"].mode == "OFF"
    values = [item.value for item in file.lists.items["l"].values()]
    assert values == ["0742", "NO", "1.10", "1e3", "null", "2024-01-01", "+49"]


def test_a_test_can_describe_accounts_and_expect_a_response_code():
    rule = RULE.replace("amount > 5", "amount > account.limit") + "    response_code: 05\n    silent: true\n"
    test = "tests:\n  t:\n    accounts: {7: {limit: 20}}\n    transactions:\n"
    test += "      - {account: 7, amount: 20, expect: ALLOW}\n"
    test += "      - {account: 7, amount: 21, responseCode: 05}\n"
    assert list(read(rule + test).failures()) == []
    ((_, message),) = read(rule + test.replace("Code: 05", "Code: 51")).failures()
    assert "expected the response code 51, not 05" in message


def test_anchors_and_merges_can_share_the_parts_of_a_test():
    text = with_test("&usual {amount: 9, expect: BLOCK}", "{<<: *usual, amount: 1, expect: allow}", "*usual")
    assert list(read(text).failures()) == []


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "the file is empty"),
        ("# only a comment\nlists: {}\n", 2, "`rules` is missing"),
        ("- a\n", 1, "expected `name: value` pairs"),
        (RULE + "test: {}\n", 6, 'did you mean "tests"'),
        (RULE + RULE.removeprefix("rules:\n"), 6, '"r" is here twice'),
        (RULE.replace("BLOCK", "REVIEW") + "    silent: true\n", 2, "only a rule that blocks"),
        (RULE + "    priorty: 1\n", 6, 'did you mean "priority"'),
        (RULE + "    priority: high\n", 6, "must be a whole number"),
        (RULE + "    priority: 99999999999\n", 6, "is beyond"),
        (RULE.replace("    mode: LIVE\n", ""), 2, "`mode` is missing"),
        (RULE.replace("BLOCK", "DENY"), 4, "`action` is one of ALLOW"),
        (RULE.replace("amount", "amout"), 3, 'did you mean "amount"'),
        (RULE.replace("amount > 5", "merchant in lists.watch"), 3, 'unknown list "watch"'),
        (RULE.replace("amount > 5", '"vip" in tags'), 3, "goes on the line after `condition: |-`"),
        (RULE.replace("amount > 5", 'amount > 5 and "a #b" in notes'), 3, "goes on the line after"),
        (RULE.replace("    action", "\taction"), 4, "not valid YAML"),
        (RULE + "<<<<<<< HEAD\nlists: {}\n", 7, "not valid YAML"),
        (RULE + "lists:\n  l:\n", 7, "give its items"),
        (RULE + "lists:\n  my-list: []\n", 7, "letters, digits and underscores"),
        (RULE + "lists:\n  l: [{a: b}]\n", 7, "expected one value"),
        (RULE + "lists: &a {l: *a}\n", 6, "over the limit"),
        (with_test("{amount: 1}"), 7, "checks nothing"),
        (with_test("{amount: 1, expect: ALLOW, merchnt: a}"), 9, 'did you mean "merchant"'),
        (with_test("{amount: lots, expect: ALLOW}"), 9, "amount"),
        (with_test("{amount: 1, hits: [q]}"), 9, 'unknown rule "q"'),
        (with_test("{amount: 1, expect: ALLOW, repeat: 1001}"), 9, "1,000 transactions"),
        (
            with_test("{amount: 1, expect: ALLOW}", "{amount: 1, occurredAt: 2023-01-01T00:00:00Z}"),
            10,
            "earlier",
        ),
        (with_test("{amount: 1, expect: ALLOW, occurredAt: 2024-01-01T00:00:00}"), 9, "offset"),
        (with_test("{amount: 1, expect: ALLOW}", "{amount: 1, after: 40000d}"), 10, "occurredAt"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, message):
    ((found_line, found),) = faults(text)
    assert (found_line, message in found) == (line, True), found


def test_all_mistakes_are_reported_at_once():
    text = EXAMPLE.replace("where=amount", "where=amout").replace("REVIEW", "LOOK").replace("11m", "soon")
    assert [line for line, _ in faults(text)] == [3, 11, 30]


@pytest.mark.parametrize(
    "text",
    [
        RULE.replace("amount > 5", 'card == "4111 1111 1111 1111"'),
        RULE.replace("amount > 5", 'notes == "paid by 4111111111111111"'),
        RULE.replace("r:", "4111111111111111:"),
        RULE + "# was 4111-1111-1111-1111\n",
        RULE + "lists:\n  l: [4111111111111111]\n",
        RULE + "4111111111111111: [\n",
        with_test("{amount: 1, card: 4111111111111111, expect: ALLOW}"),
    ],
)
def test_a_card_number_is_refused_wherever_it_stands_and_is_not_repeated(text):
    assert not re.search(r"4111\D?1111\D?1111", str(faults(text)))


def test_an_account_that_passes_for_a_card_number_is_allowed():
    text = with_test("{amount: 1, account: 4111111111111111, expect: BLOCK}")
    assert list(read(text.replace("amount > 5", 'account == "4111111111111111"')).failures()) == []


def test_a_shadow_rule_hits_and_decides_nothing_and_a_score_can_be_given():
    text = with_test("{amount: 1, score: 80, expect: ALLOW, hits: [r]}", "{amount: 1, hits: [r]}")
    failures = read(text.replace("LIVE", "SHADOW").replace("amount > 5", "score > 50")).failures()
    assert list(failures) == [(10, 'test "t": expected hits by r, but transaction 2 got ALLOW, with no hit')]


def test_a_limit_counts_billing_amounts_and_not_what_it_has_blocked():
    text = with_test(
        "{card: c, amount: 600, expect: ALLOW}",
        "{card: c, amount: 9000, currency: JPY, expect: ALLOW}",
        "{card: c, amount: 90, currency: GBP, billingAmount: 120, expect: BLOCK}",
        "{card: c, amount: 50, expect: ALLOW}",
    )
    limit = 'sum(billing_net_amount, by=card, over="24h") > 700'
    assert list(read(text.replace("amount > 5", limit)).failures()) == []
