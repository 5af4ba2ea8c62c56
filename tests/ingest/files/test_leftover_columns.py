"""A column that changes what the rows mean is used, or the import asks. None is an attribute in silence."""

from datetime import UTC, datetime

import pytest

from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import Status
from swipewatch.ingest.files.doubts import InDoubt


def raw_file(header, *rows):
    """Each row gets a date and an amount before its own cells."""
    return f"Date,{header}\n" + "".join(f"2024-03-14 12:00,{row}\n" for row in rows)


def hours(result):
    return [f"{time:%H:%M}" for time in result.column("occurred_at")]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Billing amount,Billing currency", "5,CNY"),
        ("Amount,Pénznem", "5,CNY"),
        ("Amount,Valuta", "5,cny"),
        ("Amount,Currency number", "5,156"),
        ("Amount,Currency", "¥5,156.0"),
        ("Amount,Billing zip,Billing currency", "5,10001,CNY"),
        ("Amount,Orig amount,Orig currency,Payment currency,Fee,Fee currency", "5,6,EUR,CNY,1,GBP"),
        ("ORIGINAL GROSS AMT,ORIGINAL CUR", "5,CNY"),
        ("ORIGINAL GROSS AMT,ORIGINAL CUR,BILLING GROSS AMT,BILLING CUR CODE", "6,EUR,5,CNY"),
        ("Originalbetrag,Originalwährung,Buchungsbetrag,Buchungswährung", "6,EUR,5,CNY"),
        ("Amount (CNY),Fremdwährung", "5,EUR"),
    ],
)
def test_the_currency_is_the_one_that_goes_with_the_amount(read, header, row):
    (t,) = read(raw_file(header, row)).rows
    assert (t.amount, t.currency) == (5, "CNY")


def test_card_numbers_under_an_unknown_heading_are_pointed_out(read):
    result = read(raw_file("Amount,Karte,Beleg", "5,4111 1111 1111 1111,1234567890123456"))
    assert result.column("card") == [None]
    assert 'card numbers in "Karte" are' in result.assumed


def test_another_amount_s_currency_is_left_and_that_is_said(read):
    result = read(raw_file("Amount,Original amount,Original currency", "5,6,EUR"))
    assert result.column("currency") == ["USD"]
    assert "Original currency" in result.assumed
    assert "are in USD" in result.assumed


@pytest.mark.parametrize("rows", [("5,Euro",), ("5,EUR", "5,EUR.")])
def test_a_column_that_may_hold_currencies_is_asked_about(read, rows):
    with pytest.raises(InDoubt, match="--map 'currency=Billing currency'"):
        read(raw_file("Amount,Billing currency", *rows))


def test_a_card_s_last_digits_survive_a_spreadsheet(read):
    rows = ("1,0042", "1,4.2E+01", "1,42.0", '1,"4,242"', "1,**** 4242", "1,n/a")
    assert read(raw_file("Amount,Last 4", *rows)).column("card") == [
        *["****0042"] * 3,
        *["****4242"] * 2,
        None,
    ]


def test_the_amount_s_own_currency_column_rejects_a_word_that_is_no_code(read):
    assert list(read(raw_file("Billing amount,Billing currency", "5,Yuan")).faults) == [2]


@pytest.mark.parametrize(
    ("content", "field", "outcomes"),
    [
        (raw_file("Amount,A,B", "5,EUR,GBP"), "currency", ["EUR", "GBP", "USD"]),
        (raw_file("Amount,Card currency", "5,EUR"), "currency", ["EUR", "USD"]),
        (raw_file("Amount,A,B", "5,declined,paid"), "status", ["DECLINED", "APPROVED", None]),
        (raw_file("Amount,Kind of entry", "5,credit", "6,debit"), "amount", [-5, 5]),
        (raw_file("Amount,", "5,CR", "6,"), "amount", [-5, 5]),
        (raw_file("Amount,Type", "5,credit"), "amount", [-5, 5]),
        (raw_file("Amount,Direction", "5,bevétel", "6,kiadás"), "amount", [-5, 5, 5]),
        (raw_file("Amount,Seen", "5,2024-04-02", "6,", "7,"), "label", ["FRAUD", None]),
        (
            raw_file("Amount,Customer zone", "5,Asia/Tokyo"),
            "occurred_at",
            [datetime(2024, 3, 14, hour, tzinfo=UTC) for hour in (3, 12)],
        ),
        (raw_file("Text,Amount,X", "Nyitó,100,100", "Bolt,-5,95"), "amount", [-5, 100]),
        (
            "date,amount\n01/02/2024,1.50",
            "occurred_at",
            [datetime(2024, *day, tzinfo=UTC) for day in ((2, 1), (1, 2))],
        ),
    ],
)
def test_each_answer_to_a_doubt_settles_it(read, answered, content, field, outcomes):
    with pytest.raises(InDoubt) as raised:
        read(content)
    (doubt,) = raised.value.doubts
    assert doubt.question.endswith("?")
    assert [answered(content, answer).column(field)[0] for answer in doubt.answers] == outcomes


def test_all_doubts_about_formats_come_at_once_with_the_file_s_name(read):
    with pytest.raises(InDoubt, match=r"^file\.csv needs a hint") as raised:
        read("date;amount\n01/02/2024;¥1.234")
    options = [doubt.answers[0].arguments[0].option for doubt in raised.value.doubts]
    assert options == ["date-format", "decimal", "currency"]


def test_each_default_is_stated_unless_the_file_or_an_option_replaces_it(read):
    def options(result):
        return [each.alternatives[0].arguments[0].option for each in result.assumptions]

    assert options(read(raw_file("Amount,Fraud", "-5,1"))) == [
        "currency",
        "time-zone",
        "label-delay",
        "signs",
    ]
    assert options(read(raw_file("Amount", "5"), currency="USD", time_zone="UTC")) == []
    assert options(read("date,amount\n2024-03-14T12:00:00Z,5 €")) == []


@pytest.mark.parametrize(
    ("zone", "utc"),
    [
        ("PDT", "19:00"),
        ("PST", "20:00"),
        ("CEST", "10:00"),
        ("SGT", "04:00"),
        ("GMT+05:30", "06:30"),
        ("-0330", "15:30"),
        ("Europe/Paris", "11:00"),
        ("Eastern Time (US & Canada)", "16:00"),
        ("(GMT+09:00) Tokyo", "03:00"),
        ("", "12:00"),
    ],
)
def test_each_row_is_read_in_its_own_zone(read, zone, utc):
    assert hours(read(raw_file("Time Zone,Amount", f"{zone},1", "UTC,1"))) == [utc, "12:00"]


def test_a_zone_with_several_meanings_needs_a_hint_or_its_summer_time(read):
    content = raw_file("Time Zone,Amount", "CST,1")
    with pytest.raises(InDoubt, match=r"several time zones.*--time-zone"):
        read(content)
    assert hours(read(content, time_zone="Asia/Shanghai")) == ["04:00"]
    assert hours(read(raw_file("Time Zone,Amount", "CST,1", "CDT,1"))) == ["18:00", "17:00"]


def test_a_time_s_own_offset_beats_a_column_of_zones(read):
    result = read("date,amount,home\n2024-03-14T12:00:00+01:00,1,Asia/Tokyo")
    assert (hours(result), "home" in result.assumed) == (["11:00"], True)
    assert hours(read("Created (UTC),Time Zone,amount\n2024-03-14 12:00,PST,1")) == ["12:00"]


@pytest.mark.parametrize("heading", ["State", "Payment outcome", "Állapot"])
def test_statuses_are_known_under_any_heading(read, heading):
    result = read(
        raw_file(f"Amount,{heading}", "1,COMPLETED", "1,Declined - no funds", "1,Refunded", "1,REVERTED")
    )
    assert result.column("status") == ["APPROVED", "DECLINED", "APPROVED", None]


def test_other_states_and_statuses_stay_attributes(read):
    result = read(raw_file("Amount,State,3DS result", "1,OK,failed"))
    assert [(t.status, t.attributes) for t in result.rows] == [
        (None, {"State": "OK", "3DS result": "failed"})
    ]
    assert "3DS result" in result.assumed


def test_an_unknown_status_costs_no_row_and_can_be_explained(read):
    content = raw_file("Amount,Status", "1,Paid", "1,Stopped by risk")
    result = read(content)
    assert (result.column("status"), "Stopped by risk" in result.assumed) == (["APPROVED", None], True)
    assert read(content, statuses={"stopped by risk": Status.DECLINED}).column("status")[1] == "DECLINED"


def test_a_dispute_labels_its_row_unless_its_reason_is_not_fraud(read):
    rows = [
        "1,2024-04-02,fraudulent,lost",
        "1,2024-04-02,product_not_received,won",
        "1,2024-04-02,10.4,",
        "1,,,",
    ]
    result = read(raw_file("Amount,Dispute Date,Dispute Reason,Dispute Status", *rows))
    assert result.column("label") == ["FRAUD", None, "FRAUD", None]
    assert result.rows[0].labelled_at == datetime(2024, 4, 2, tzinfo=UTC)
    assert result.column("attributes") == [None] * 4


def test_a_dispute_is_known_under_another_name_and_yields_to_the_row_s_label(read):
    result = read(raw_file("Amount,Date du litige,Fraud", "1,2024-04-02,", "1,2024-04-02,0"))
    assert result.column("label") == ["FRAUD", "LEGITIMATE"]


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("heading", ["Saldo", "Egyenleg"])
def test_a_balance_in_any_language_is_no_transaction(read, heading, newest_first):
    rows = ["Alkusaldo,100.00,100.00", "Kauppa,-5.00,95.00", "Kahvila,-3.00,92.00", "Záró,92.00,92.00"]
    result = read(raw_file(f"Text,Amount,{heading}", *(rows[::-1] if newest_first else rows)))
    assert (sorted(result.column("amount")), result.skipped) == ([-5, -3], [2, 5])


def test_a_first_row_with_the_marks_of_a_transaction_is_one(read):
    assert read(raw_file("Type,Amount,Balance", "x,100,100", "y,-5,95")).column("amount") == [100, -5]
    assert read(raw_file("Type,Amount,Balance", ",100,100", "y,-5,95")).column("amount") == [-5]
    assert read(raw_file("Text,Amount,Balance", "Balance transfer,100,100", "y,5,105")).column("amount") == [
        100,
        5,
    ]


@pytest.mark.parametrize(
    "heading", ["Created on", "Creation Date", "Buchungsdatum", "Date de valeur", "Päivämäärä", "Time (UTC)"]
)
def test_the_time_is_found_by_its_heading_or_as_the_only_dates(read, heading):
    assert read(f"{heading},Gross,dob\n14.03.2024,5,14.03.1980").rows[0].occurred_at.year == 2024


@pytest.mark.parametrize(
    "times", [[41000.0, 41060.0, 52000.0], [41000, 41060], [0, 1, 406], [*range(0, 170_000, 1_000), "1e+05"]]
)
def test_elapsed_times_need_a_start_and_a_unit(read, times):
    content = "Time,Amount\n" + "".join(f"{time},1\n" for time in times)
    with pytest.raises(InDoubt, match="--start DATE --unit UNIT"):
        read(content)
    start = datetime(2013, 9, 1, tzinfo=UTC)
    result = read(content, start=start, unit="seconds")
    assert [(time - start).total_seconds() for time in result.column("occurred_at")] == list(
        map(float, times)
    )


def test_a_start_with_no_offset_is_in_the_given_zone(read):
    start = datetime.fromisoformat("2024-03-14")
    result = read("step,amount\n2,1\n1e30,1\nsoon,1", start=start, unit="hours", time_zone="Europe/Paris")
    assert (hours(result), list(result.faults)) == (["01:00"], [3, 4])


@pytest.mark.parametrize("row", ["soon,1", "2024-03-14,much"])
def test_a_column_that_is_mostly_unreadable_stops_the_import(read, row):
    with pytest.raises(Refusal, match="to reject"):
        read("date,amount\n" + "2024-03-14,1\n" * 10 + f"{row}\n" * 20)
