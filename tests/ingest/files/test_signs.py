"""Where a file names the direction, money out is positive. Where it has signs of its own, they stay."""

import pytest

from swipewatch.ingest.files.doubts import InDoubt


@pytest.fixture
def amounts(read):
    def amounts(header, *rows, **options):
        content = f"Date,{header}\n" + "".join(f"2024-03-14,{row}\n" for row in rows)
        return read(content, **options).column("amount")

    return amounts


@pytest.mark.parametrize(
    "header",
    [
        "Debit,Credit",
        "Paid Out,Paid In",
        "Withdrawals (SGD),Deposits (SGD)",
        "Debit Amount,Credit Amount",
        "Débit,Crédit",
        "Importo in uscita,Importo in entrata",
    ],
)
@pytest.mark.parametrize("rows", [("80,", ",30"), ("80,", ",-30"), ("-80,", ",30"), ("80,0.00", "-,(30)")])
def test_two_columns_need_no_option_whatever_their_signs(amounts, header, rows):
    assert amounts(header, *rows) == [80, -30]


def test_the_hint_for_two_columns_flips_no_credit_that_is_negative_already(amounts):
    assert amounts("Cash-out,B", "80,", ",-30", columns={"amount": "Cash-out-B"}) == [80, -30]


def test_a_lone_column_of_money_out_is_the_amount(amounts):
    assert amounts("Paid Out", "80") == [80]


def test_an_amount_against_its_column_s_habit_is_a_reversal(amounts):
    rows = ("8,", "9,", "-8,", ",3", ",4", ",-3")
    assert amounts("Debit,Credit", *rows) == [8, 9, -8, -3, -4, 3]


@pytest.mark.parametrize(
    ("heading", "out", "into"),
    [
        ("Transaction Type", "debit", "credit"),
        ("Type", "Purchase", "Refund"),
        ("D/C", "D", "C"),
        ("Soll/Haben-Kennzeichen", "S", "H"),
        ("Af Bij", "Af", "Bij"),
        ("Sign", "+", "-"),
        ("Irány", "outflow", "inflow"),
    ],
)
def test_a_column_of_directions_gives_the_sign(amounts, heading, out, into):
    assert amounts(f"Amount,{heading}", f"80,{out}", f"30,{into}") == [80, -30]


def test_the_only_refund_may_be_far_down_the_file(amounts):
    assert amounts("Amount,Type", *["1,debit"] * 10_001, "30,credit")[-1] == -30


def test_a_direction_may_follow_the_amount(amounts):
    assert amounts("Amount", "80.00 DR", "30.00Cr", "5") == [80, -30, 5]


def test_other_kinds_keep_their_sign_unless_they_are_named(amounts):
    rows = ("1,purchase", "2,refund", "3,payment")
    assert amounts("Amount,Type", *rows) == [1, -2, 3]
    assert amounts("Amount,Type", *rows, money_in=("payment",)) == [1, -2, -3]


def test_a_running_balance_gives_away_directions_in_an_unknown_language(amounts):
    rows = ("5,ki,95", "3,ki,92", "10,be,102", "1,ki,101")
    with pytest.raises(InDoubt, match="--money-in be"):
        amounts("Amount,X,Y", *rows)
    assert amounts("Amount,X,Y", *rows, money_in=("be",)) == [5, 3, -10, 1]


@pytest.mark.parametrize("rows", [("Card Funding", "debit", "credit"), ("Type", "prepaid", "credit")])
def test_a_kind_of_card_is_no_direction(amounts, rows):
    assert amounts(f"Amount,{rows[0]}", f"80,{rows[1]}", f"30,{rows[2]}") == [80, 30]


def test_signs_of_its_own_are_kept_unless_the_direction_is_mapped(amounts):
    file = ("Amount,Type", "-80,DEBIT", "30,CREDIT")
    assert amounts(*file) == [-80, 30]
    assert amounts(*file, columns={"direction": "Type"}) == [80, -30]


@pytest.mark.parametrize(
    ("file", "kept", "flipped"),
    [
        (("Amount", "-80", "30", "0"), [-80, 30, 0], [80, -30, 0]),
        (("Amount,Type", "80,debit", "30,credit"), [80, 30], [-80, 30]),
        (("Debit,Credit", "80,", ",30"), [80, 30], [-80, 30]),
    ],
)
def test_one_option_keeps_or_flips_the_signs(amounts, file, kept, flipped):
    assert (amounts(*file, signs="keep"), amounts(*file, signs="flip")) == (kept, flipped)


def test_a_file_written_for_the_api_means_what_it_means_there(read):
    assert read("id,occurredAt,amount,type\na,2024-03-14,5,refund\nb,2024-03-14,6,sale").column("amount") == [
        5,
        6,
    ]
