"""However a table is saved, it holds the same rows."""

import gzip
import io
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.doubts import InDoubt

HEADER = ["id", "date", "amount", "merchant"]
ROWS = [
    ["a", datetime(2024, 3, 14, 9, 30, tzinfo=UTC), 1.234, "Café Müller"],
    ["b", datetime(2024, 3, 15, tzinfo=UTC), -12.0, "Diner"],
]
EXPECTED = [(id, when, Decimal(str(amount)), merchant) for id, when, amount, merchant in ROWS]
CSV = "id,date,amount,merchant\na,2024-03-14 09:30,1.234,Café Müller\nb,2024-03-15,-12.00,Diner\n"
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(*sheets, corner=(0, 0)):
    options = {"default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True, "in_memory": True}
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return file.getvalue()


SAVED = {
    "plain": CSV,
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "declared separator": "sep=!\n" + CSV.replace(",", "!"),
    "spaces after commas": CSV.replace(",", ", "),
    "trailing separators": CSV.replace("\n", ",\n") + ",,,,\n",
    "Windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "full-width brackets": CSV.replace("amount", "amount\uff08USD\uff09"),
    "old Mac": CSV.replace("\n", "\r"),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "separate accents": CSV.replace("é ", "e\u0301\xa0"),
    "title": "Card report, March\nAccount,12345\n\n" + CSV.replace("Müller\n", "Müller\n\n  \n"),
    "totals": CSV + "Subtotal,,1.00,\n,,-10.766,Grand total\n",
    "dated subtotals": CSV.replace("\nb,", "\n,2024-03-14,1.234,Daily total:\nb,"),
    "trailing separators below the header": CSV.replace("r\n", "r,\n"),
    "two files joined": CSV.replace("\nb,", "\nid,date,amount,merchant\nb,"),
    "gzip": gzip.compress(CSV.encode()),
    "JSON Lines": FRAME.write_ndjson(),
    "JSON array": FRAME.write_json(),
    "Parquet": parquet(FRAME),
    "Parquet in another zone": parquet(
        FRAME.with_columns(pl.col("date").dt.convert_time_zone("Asia/Kolkata"))
    ),
    "gzipped Parquet": gzip.compress(parquet(FRAME)),
    "xlsx": workbook([HEADER, *ROWS]),
    "xlsx with notes first": workbook([["Read me"]], [["Report"], [], HEADER, *ROWS], corner=(2, 1)),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_rows(read, form):
    result = read(SAVED[form])
    assert [(t.id, t.occurred_at, t.amount, t.merchant) for t in result.rows] == EXPECTED
    assert result.faults == {}


def test_an_accent_far_down_the_file_tells_its_encoding(read):
    filler = f"x,2024-03-14,1.00,{'m' * 400}\n" * 1000
    assert (
        read((CSV.replace("Café Müller\n", "Cafe\n" + filler) + "c,2024-03-16,1.00,Süß\n").encode("cp1252"))
        .rows[-1]
        .merchant
        == "Süß"
    )


def test_a_bad_row_is_named_by_its_line_and_costs_no_other(read):
    result = read(
        'id,date,amount,merchant\na,2024-03-14,1.50,"two\nlines"\n'
        'b,2024-03-14,"1,2,3",x\nc,2024-03-14,1.50,"never closed\n'
        'd,2024-03-14,1,500.00,x\ne,2024-03-14,1.50,"Quoted" Ltd\nf,2024-03-14,1.50,12" pizza\ng,2024-03-14,1'
    )
    assert result.column("id") == ["a", "c", "e", "f"]
    assert result.faults == {
        4: 'column "amount": "1,2,3" is not a number with a decimal point',
        6: "the row has 5 cells where the header has 4: put quotes around a value that holds the separator",
        9: "the row has 3 cells where the header has 4",
    }


def test_a_split_amount_is_not_hidden_by_a_blank_last_cell(read):
    result = read("date,amount,notes\n2024-03-14,1.50,\n2024-03-14,1,500.00,")
    assert (result.column("amount"), list(result.faults)) == ([1.5], [3])


def test_every_column_is_kept_whatever_its_name(read):
    (row,) = read("date,amount,*,^.*$,x,x,\n2024-03-14,1,a,b,c,d,e").rows
    assert list(row.attributes.values()) == list("abcde")


def test_a_bad_line_of_json_costs_no_other(read):
    result = read(
        '{"date": "2024-03-14", "amount": 1}\n{"date": \n[1]\n{"amount": 2, "date": "2024-03-15", "new": [1]}'
    )
    assert [(t.amount, t.attributes) for t in result.rows] == [(1, None), (2, {"new": [1]})]
    assert list(result.faults) == [2, 3]


def test_a_sheet_s_rows_keep_their_numbers(read):
    assert list(read(workbook([HEADER, ROWS[0], ["b", "soon", 1, "x"]], corner=(3, 2))).faults) == [6]


def test_a_sheet_may_mix_numbers_and_text_and_split_dates_from_times(read):
    rows = [
        ["Date", "Time", "Amount"],
        [date(2024, 3, 14), time(9, 30), 1.234],
        [date(2024, 3, 15), time(0, 5), "1.234,50"],
    ]
    result = read(workbook(rows))
    assert result.column("amount") == [Decimal("1.234"), Decimal("1234.50")]
    assert result.rows[0].occurred_at == datetime(2024, 3, 14, 9, 30, tzinfo=UTC)


def test_nested_objects_become_columns(read):
    record = {
        "date": "2024-03-14",
        "amount": 1,
        "card": {"number": "4111111111111111", "cvv": "987"},
        "merchant": {"id": 7, "name": "Diner"},
    }
    for content in (pl.DataFrame([record]).write_ndjson(), parquet(pl.DataFrame([record]))):
        (row,) = read(content).rows
        assert (row.last4, row.merchant, row.attributes) == ("1111", "Diner", {"merchant.id": 7})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "file.csv is empty"),
        ("<html><table></table></html>", "is HTML"),
        ('{\n "rows": []\n}', "one large JSON object"),
        (gzip.compress(CSV.encode())[:-12], "cut short"),
        (parquet(FRAME)[:-20], "cut short"),
        (workbook([HEADER])[:300], "cut short"),
        (workbook([HEADER, *ROWS], [HEADER, *ROWS]), "--sheet Sheet1, or --sheet Sheet2"),
        (workbook([["date", "amount"], [date(2024, 4, 3), 1], ["13/04/2024", 1]]), "swapped days and months"),
        (workbook([["date", "amount", "card"], [date(2024, 4, 3), 1, 4111111111111110]]), "Excel has ruined"),
        (CSV + "x" * 2**20, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_an_unreadable_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(Refusal, match=cause):
        read(content)


def test_the_wrong_encoding_is_refused(read):
    with pytest.raises(Refusal, match="--encoding"):
        read(CSV.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("merchant", ["Señor Niño", "Müller", "Café Nero", "The £1 Shop"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le"])
def test_the_encoding_is_told_from_a_short_file_or_a_repetitive_one(read, encoding, merchant, rows):
    content = "date,amount,merchant\n" + f"2024-03-14,1.50,{merchant}\n" * rows
    assert set(read(content.encode(encoding)).column("merchant")) == {merchant}


@pytest.mark.parametrize(
    ("encoding", "merchants"),
    [
        ("cp1250", ["Żabka Łódź", "Księgarnia Świętokrzyska"]),
        ("cp1250", ["Lékárna U Dvořáků", "Řeznictví Novák"]),
        ("cp1251", ["Пятёрочка", "Аптека"]),
        ("cp1254", ["Şişli Eczanesi", "Doğan Büfe"]),
        ("shift_jis", ["セブンイレブン", "東京書店"]),
        ("gbk", ["北京超市", "上海书店"]),
        ("euc_kr", ["서울마트", "부산서점"]),
        ("cp1252", ["Åhléns"]),
    ],
)
def test_a_doubtful_code_page_is_asked_about_and_one_answer_reads_it(read, encoding, merchants):
    content = ("date,amount,merchant\n" + "".join(f"2024-03-14,1,{m}\n" for m in merchants)).encode(encoding)
    with pytest.raises(InDoubt, match="Which code page") as raised:
        read(content)
    guessed, western, _ = raised.value.doubts[0].answers
    answer = western if encoding == "cp1252" else guessed
    assert read(content, arguments=answer.arguments).column("merchant") == merchants


def test_windows_1252_is_said_to_be_assumed_with_words_to_judge_it_by(read):
    content = "date,amount,merchant\n2024-03-14,£1,Señor Niño"
    assert 'Windows-1252, and has words such as "Señor", "Niño"' in read(content.encode("cp1252")).assumed
    assert "1252" not in read(content).assumed


def test_another_code_page_is_read_when_it_is_named(read):
    content = "date,amount,merchant\n2024-03-14,1,Żabka".encode("cp1250")
    assert read(content, encoding="cp1250").column("merchant") == ["Żabka"]


@pytest.mark.parametrize(
    "content",
    [
        'Date, Time, Time Zone, Type, Amount,\n"2024-03-14","10:00","GMT","Payment Received","12.50",\n',
        "Date;Amount;Name, first and last\n2024-03-14;12,50;Ann\n",
        "Card report, March\nAccount,12345\n\ndate;amount\n2024-03-14;12,50\n",
        "date,amount,tags|labels\n2024-03-14,12.50,a|b|c\n",
        "date amount\n2024-03-14 12.50\n",
        "date^amount\n2024-03-14^12.50\n",
    ],
)
def test_the_separator_is_told_whatever_else_the_header_holds(read, content):
    assert read(content).column("amount") == [12.5]


@pytest.mark.parametrize("between", ["", "2024-03-15,2,Bob\n"])
@pytest.mark.parametrize("amount", ["1", '"1,200.50"'])
def test_two_stray_quotes_join_no_rows(read, amount, between):
    file = read(
        f'date,amount,notes\n2024-03-14,{amount},"Joe\n{between}2024-03-16,3,Pizza 12"\n2024-03-17,4,x'
    )
    assert file.column("notes") == ["x"]
    assert list(file.faults) == ([2, 3, 4] if between else [2, 3])
    assert "stray quotes" in file.faults[2]


@pytest.mark.parametrize("note", ["a note\nof three\nlines", "Deliver to\n12 High St, Leeds, UK"])
def test_a_quoted_value_may_span_lines(read, note):
    assert read(f'date,amount,notes\n2024-03-14,1,"{note}"').column("notes") == [note]


def test_an_ods_sheet_is_read_with_its_types(read):
    def row(*cells):
        tags = (f"<table:table-cell office:value-type={cell}/>" for cell in cells)
        return f"<table:table-row>{''.join(tags)}</table:table-row>"

    header = row(*(f'"string" office:string-value="{name}"' for name in ("Date", "Time", "Amount")))
    values = row(
        '"date" office:date-value="2024-03-14"',
        '"time" office:time-value="PT09H30M00S"',
        '"float" office:value="1.234"',
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="S">{header}{values}</table:table>')
    assert [(t.occurred_at, t.amount) for t in read(file.getvalue()).rows] == [EXPECTED[0][1:3]]
