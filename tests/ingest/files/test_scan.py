"""A column's format is settled by all of its values, or the import stops."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swipewatch.domain.problems import Refusal


def dated(*times):
    return "date;amount\n" + "".join(f"{time};1\n" for time in times)


def priced(*amounts, heading="amount"):
    return f"date;{heading}\n" + "".join(f"2024-03-14;{amount}\n" for amount in amounts)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T21:30:00Z",
        "2024-03-14 21:30:00.000",
        "2024-03-15T03:00:00+05:30",
        "2024-03-14 16:30:00 -0500",
        "2024/03/14 21:30 UTC",
        "14/03/2024 21:30",
        "14.03.24 21:30",
        "3/14/24 9:30 PM",
        "3/14/2024, 9:30:00\u202fp.m.",
        "14-MAR-24 21.30.00",
        "Thu, 14 Mar 2024 21:30:00 GMT",
        "March 14th, 2024 at 9:30pm",
        "20240314213000",
        "45365.895833",
        "1710451800",
        "1710451800.0",
        "1710451800000",
        "1710451800000000000",
    ],
)
def test_a_time_is_read_in_any_usual_form(read, text):
    assert read(dated(text)).column("occurred_at") == [datetime(2024, 3, 14, 21, 30, tzinfo=UTC)]


def test_the_last_row_of_a_long_file_settles_the_first(read):
    result = read(dated(*["01/02/2024 12:00 AM"] * 10_001, "01/13/2024"))
    assert result.rows[0].occurred_at == datetime(2024, 1, 2, tzinfo=UTC)


def test_a_slip_is_rejected_and_not_read_another_way(read):
    result = read(dated("01/02/2024", *["25/02/2024"] * 200, "02/26/2024", "30/02/2024"))
    assert (result.rows[0].occurred_at.month, list(result.faults)) == (2, [203, 204])


@pytest.mark.parametrize(
    ("content", "option"),
    [
        (dated("01/02/2024", "03/04/2024"), '"01/02/2024" on line 2 .* --date-format'),
        (dated("01/02/2024", "13/02/2024", "02/13/2024"), "--date-format"),
        (dated("24-03-14"), "--date-format"),
        (dated("960728"), "--date-format"),
        (dated(0, 406, 472, 30000), "--date-format"),
        (priced("1.234", "12"), '"1.234" on line 2 .* --decimal'),
        (priced("1,234", "1.5", "2,5"), "--decimal"),
        (priced("¥500"), "--currency"),
    ],
)
def test_doubt_stops_the_import_and_names_the_option(read, content, option):
    with pytest.raises(Refusal, match=option):
        read(content)


def test_options_settle_doubt(read):
    (row,) = read(
        "date;amount\n01/02/2024 10:00;¥1.234",
        date_format="%d/%m/%Y",
        decimal="comma",
        currency="JPY",
        time_zone="Asia/Tokyo",
    ).rows
    assert (row.occurred_at, row.amount, row.currency) == (datetime(2024, 2, 1, 1, tzinfo=UTC), 1234, "JPY")


@pytest.mark.parametrize("codes", ["%y%m%d", "%Q", "%H", "%"])
def test_a_date_format_that_fits_nothing_is_refused(read, codes):
    with pytest.raises(Refusal, match="--date-format"):
        read(dated("14/03/2024"), date_format=codes)


def test_a_time_that_a_clock_change_skips_or_repeats_is_not_guessed(read):
    result = read(
        dated("2024-03-31 02:30", "2024-10-27 02:30", "2024-10-27 02:30+01:00", "2024-07-01 12:00"),
        time_zone="Europe/Paris",
    )
    assert [time.hour for time in result.column("occurred_at")] == [1, 10]
    assert all("clock change" in result.faults[line] for line in (2, 3))


@pytest.mark.parametrize(
    ("texts", "amounts"),
    [
        (["$1,234.56", "($12.50)", "-$3", "$-99.00", "25,000"], ["1234.56", "-12.5", "-3", "-99", "25000"]),
        (["1.234,56", "950,00-", "1.000", "\u22125,5"], ["1234.56", "-950", "1000", "-5.5"]),
        (["1\u202f234,5", "+7"], ["1234.5", "7"]),
        (["1'234.50", "12,34,567.00", ".5", "1.5e3"], ["1234.5", "1234567", "0.5", "1500"]),
        (["57.160000000000004", "0.125", "99999999999999.9999"], ["57.16", "0.125", "99999999999999.9999"]),
    ],
)
def test_an_amount_is_read_in_any_usual_form(read, texts, amounts):
    assert read(priced(*texts)).column("amount") == list(map(Decimal, amounts))


def test_what_is_not_exactly_an_amount_is_rejected(read):
    texts = ["(5", "--5", "-(5)", "5 kg", "1,23.4", "-5 CR", "1.23456", "NaN", "inf", "€5$", "1 2", "."]
    result = read(priced("1.5", *texts))
    assert (len(result.rows), len(result.faults)) == (1, len(texts))


@settings(max_examples=20)
@given(
    st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_amounts_written_in_one_style_are_read_back(read, amounts, marks):
    texts = [f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    assert read(priced(*texts)).column("amount") == amounts


def test_a_currency_comes_from_the_amount_then_its_heading_then_the_option(read):
    assert read(priced("5 €", "CHF 5", "$5", "5"), currency="CAD").column("currency") == [
        "EUR",
        "CHF",
        "CAD",
        "CAD",
    ]
    assert read(priced("5", "£5", heading="Amount (EUR)"), currency="CAD").column("currency") == [
        "EUR",
        "GBP",
    ]


def test_a_sign_that_contradicts_the_currency_or_says_too_little_is_rejected(read):
    result = read(
        "date,amount,currency\n2024-03-14,$5,EUR\n2024-03-14,$5,\n2024-03-14,$5,aud", currency_setting="EUR"
    )
    assert (list(result.faults), result.column("currency")) == ([2, 3], ["AUD"])


@pytest.mark.parametrize(
    "cards", [["2.29E+15"], ["4,11111E+15"], [f"4111111111111{n:02}0" for n in range(10)]]
)
def test_ruined_card_numbers_are_refused_and_can_be_left_out(read, cards):
    content = "date;amount;cc_num\n" + "".join(f"2024-03-14;1;{card}\n" for card in cards)
    with pytest.raises(Refusal, match=r"Excel has ruined.*--map card= to"):
        read(content)
    assert {(t.card, t.attributes) for t in read(content, columns={"card": ""}).rows} == {(None, None)}


def test_a_second_table_in_another_order_stops_the_import(read):
    first = "date,amount,merchant,category\n2024-03-14,1,Cafe,food\n"
    assert read(first + first).column("merchant") == ["Cafe", "Cafe"]
    with pytest.raises(Refusal, match="second table from line 3, with its columns in another order"):
        read(first + "date,amount,category,merchant\n2024-03-15,2,food,Cafe\n")


@pytest.mark.parametrize(
    ("codes", "text"),
    [
        ("%d/%m/%Y %H:%M %z", "14/03/2024 16:30 -0500"),
        ("%d/%m/%Y %H:%M %:z", "14/03/2024 16:30 -05:00"),
        ("%+", "2024-03-14T16:30:00-05:00"),
        ("%d/%m/%Y %H:%M", "14/03/2024 22:30"),
        ("%Y-%m-%dT%H:%M:%SZ", "2024-03-14T21:30:00Z"),
        ("%d/%m/%Y %H:%MZ", "14/03/2024 21:30Z"),
        ("%d/%m/%Y %H:%M GMT", "14/03/2024 21:30 GMT"),
        ("%d/%m/%Y %H:%M %Z", "14/03/2024 21:30 UTC"),
        ("%d/%m/%Y %H:%M %Z", "14/03/2024 22:30 CET"),
        ("%b %d %H:%M %Z %Y", "Mar 14 21:30 UTC 2024"),
    ],
)
def test_the_given_zone_applies_only_to_a_format_that_reads_no_offset(read, codes, text):
    found = read(dated(text), date_format=codes, time_zone="Europe/Paris")
    assert found.column("occurred_at") == [datetime(2024, 3, 14, 21, 30, tzinfo=UTC)]
