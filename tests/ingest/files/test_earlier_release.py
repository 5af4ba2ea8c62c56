"""A file that release 0.1.0 imported, and read otherwise, is never stored twice.

Options make the importer read each file as that release did. `test_upgrade.py` runs the release itself.
"""

import pytest

from swipewatch.ingest.files.doubts import InDoubt
from swipewatch.ingest.undo import undo_import

ZONES = "Date,Time,TimeZone,Amount\n2024-07-14,22:30,PDT,5\n2024-12-14,22:30,PST,5\n"
DIRECTIONS = "Date,Amount,Type\n2024-03-14,5,debit\n2024-03-14,5,credit\n"
# The file, and the options that read it as it was read then.
FILES = {
    "signs": (DIRECTIONS, {"signs": "keep"}),
    "signs, with ids": (
        "Id,Date,Amount,Type\na,2024-03-14,5,debit\nb,2024-03-14,5,credit\n",
        {"signs": "keep"},
    ),
    "two columns": (
        "Date,Debit,Credit\n2024-03-14,5,\n2024-03-14,,6\n",
        {"columns": {"amount": "Credit-Debit"}},
    ),
    "currencies": (
        "Date,Amount,Paid as\n2024-03-14,5,EUR\n2024-03-14,5,EUR\n",
        {"columns": {"currency": ""}},
    ),
    "zones": (ZONES, {"columns": {"timeZone": ""}}),
    "a zone that was given": (ZONES, {"columns": {"timeZone": ""}, "time_zone": "Europe/Paris"}),
    "another amount": ("Date,Gross,Net\n2024-03-14,5,4\n2024-03-15,6,5\n", {"columns": {"amount": "Net"}}),
    "another card": (
        "Date,Amount,Card ID,Card Fingerprint\n2024-03-14,5,a,x\n2024-03-14,5,b,x\n",
        {"columns": {"card": "Card ID"}},
    ),
    "the encoding": (
        "Date,Amount,Merchant\n2024-03-14,5,Żabka\n2024-03-14,5,Café Dvořák\n",
        {"encoding": "cp1250"},
    ),
}


@pytest.fixture
def released(imported, db):
    async def released(content, *kind, **options):
        await imported(content, *kind, **options)
        async with db.connection() as connection:
            await connection.execute("UPDATE imports SET format_version = 1")

    return released


def counts(summary):
    return summary.recorded, summary.duplicates, summary.rejected


@pytest.mark.parametrize("name", FILES)
async def test_the_import_stops_and_names_the_earlier_one_or_keeps_its_rows(released, imported, db, name):
    content, options = FILES[name]
    await released(content, **options)
    with pytest.raises(InDoubt, match=r"in import 1 \(file.csv\).*undo-import 1"):
        await imported(content)
    assert len(await db.fetch("SELECT FROM imports")) == 1
    assert counts(await imported(content, equal_rows="same")) == (0, 2, 0)


async def test_an_undo_makes_way_for_the_corrected_rows(released, imported, db):
    await released(DIRECTIONS, signs="keep")
    await undo_import(db, 1, "ann")
    assert counts(await imported(DIRECTIONS)) == (2, 0, 0)


async def test_a_longer_export_adds_only_its_new_rows(released, imported):
    await released(DIRECTIONS, signs="keep")
    longer = DIRECTIONS + "2024-03-14,5,credit\n2024-03-15,5,debit\n"
    assert counts(await imported(longer, equal_rows="same")) == (2, 2, 0)


async def test_rows_that_are_read_as_before_are_no_reason_to_stop(released, imported):
    header, tram = "Date,Amount,Merchant\n", "2024-03-14 08:15,2.80,Tram\n"
    await released(header + tram)
    others = tram + "2024-03-14 08:15,2.80,Kiosk\n2024-03-14 17:15,2.80,Tram\n2024-03-14 08:15,-2.80,Tram\n"
    assert counts(await imported(header + tram + others)) == (4, 1, 0)


async def test_a_row_that_has_really_changed_is_a_conflict_as_before(released, imported):
    await released("Id,Date,Amount,Notes\na,2024-03-14,5,x\n")
    assert counts(await imported("Id,Date,Amount,Notes\na,2024-03-14,5,y\nb,2024-03-14,5,y\n")) == (1, 0, 1)


async def test_recurring_payments_that_gain_a_currency_stop_too(released, imported):
    content = "account,start,amount,Paid as\nann,2024-03-14,5,EUR\n"
    await released(content, "RECURRING", columns={"currency": ""})
    with pytest.raises(InDoubt, match="import 1"):
        await imported(content, "RECURRING")
