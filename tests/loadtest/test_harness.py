"""The parts of the benchmarks that turn measurements into verdicts. Nothing here is timed."""

from datetime import UTC, datetime

import pytest
from graphql import parse, validate

from loadtest import rulebook
from loadtest.comparisons.bench import Goal
from loadtest.comparisons.reads import same_rows
from loadtest.load import k6_checks
from loadtest.questions import questions
from loadtest.report import figure, print_table
from loadtest.samples import extremes
from swipewatch.detect.language.parse import parse_condition
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import Span
from swipewatch.schema.roots import schema


@pytest.mark.parametrize(
    ("goal", "ratio", "verdict"),
    [
        (Goal(0.8, 2), 0.79, "MISSED"),
        (Goal(0.8, 2), 0.8, "must met"),
        (Goal(0.8, 2), 2, "aim met"),
        (Goal(10, 3, at_most=True), 10.1, "MISSED"),
        (Goal(10, 3, at_most=True), 4, "must met"),
        (Goal(10, 3, at_most=True), 2, "aim met"),
        (Goal(2, at_most=True), 0.1, "must met"),
    ],
)
def test_a_ratio_is_judged_in_its_goals_direction(goal, ratio, verdict):
    assert goal.verdict(ratio) == verdict


def test_measurements_keep_three_digits_and_counts_keep_all():
    shown = [figure(value) for value in (12345.6, 9.996, 0.04321, 0.0, 12345, None)]
    assert shown == ["12,300", "10.0", "0.0432", "0", "12,345", ""]


def test_a_table_is_markdown(capsys):
    print_table(["Work", "ms"], [("a", 1.5)])
    assert capsys.readouterr().out == "\n| Work | ms   |\n| ---- | ---- |\n| a    | 1.50 |\n\n"


def test_rows_are_compared_by_value_and_in_order():
    ours = [{"id": id, "occurredAt": "2024-01-01T00:00:00Z", "amount": "1.5"} for id in "ab"]
    theirs = [row | {"occurredAt": "2024-01-01T01:00:00.000000+01:00", "amount": "1.5000"} for row in ours]
    assert same_rows(ours, theirs)
    assert not same_rows(ours, theirs[::-1])
    assert not same_rows(ours, [theirs[0], theirs[1] | {"amount": "1.51"}])


def test_a_value_is_common_or_rare_but_never_both():
    assert extremes(["a", "b", "a", None, "c", "b", "a"]) == {"common": ["a"], "rare": ["c"]}
    assert extremes(["a", None]) == {"common": ["a"]}
    assert extremes([None]) == {}


def test_a_threshold_with_no_samples_is_not_met():
    def passed(count):
        trend = {
            "type": "trend",
            "values": {"count": count, "p(99)": 0},
            "thresholds": {"p(99)<9": {"ok": True}},
        }
        return [check.passed for check in k6_checks({"decision": trend})]

    assert (passed(0), passed(1)) == ([False], [True])


def test_rules_come_from_the_named_file(tmp_path):
    (file := tmp_path / "mine.txt").write_text("amount > 1\n\namount > 2\n")
    assert rulebook.read_rulebook(file) == rulebook.Rulebook(["amount > 1", "amount > 2"], "mine.txt")


def test_the_ten_usual_rules_parse():
    conditions = rulebook.read_rulebook(None).conditions
    assert len([parse_condition(text, Secret("k")) for text in conditions]) == 10


def test_every_timed_question_is_valid_in_the_schema():
    fields = (
        "id card account merchant bin last4 network category type location currency tag status label words"
    )
    rows = [dict.fromkeys(fields.split(), value) | {"amount": "1"} for value in "aab"]
    year = Span(datetime(2024, 1, 1, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC))
    documents = {question.document for question in questions(year, rows, ["amount > 1"])}
    assert len(documents) > 50
    assert [error for document in documents for error in validate(schema._schema, parse(document))] == []
