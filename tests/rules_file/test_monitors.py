"""The section `monitors`."""

import pytest

from swipewatch.rules_file.document import FileFaults
from swipewatch.rules_file.file import EMPTY, RulesFile
from swipewatch.rules_file.section import Others
from swipewatch.schema.saved_filters import tidied
from swipewatch.settings import Settings
from tests.factories import sent
from tests.monitors.watching import BURST, SAVE
from tests.rules_file.test_reading import MONITORS

FILE = """\
rules: {}
lists:
  watched: [Cafe]
monitors:
  # The acquirer asked for this.
  approvals:
    where: {bin: 0742, status: [approved, DECLINED], condition: merchant in lists.watched}
    by: bin
    measure: approval_rate
    over: 60m
    range: {lt: 0.8}
    min_count: 20
"""
AWKWARD = {
    "where": {
        "or": [{"merchant": ["a: b #c", "null", "[x], y"]}, {"not": {"amount": {"gte": "5.50"}}}],
        "card": ["4111111111111111"],
        "account": ["4000056655665556"],
        "riskScore": {"lt": 12.5},
        "condition": '"x" in tags\nor amount > 1',
        "currency": ["eur"],
    },
    "by": ["COUNTRY", "TYPE"],
    "measure": "TOTAL_AMOUNT",
    "over": "2d",
    "unusual": "EITHER",
    "timeZone": "Europe/Paris",
    "paused": True,
}
SAVED = "{ monitors { name definition { where by measure over range { lt } unusual minCount paused } } }"


@pytest.fixture
def apply(runtime):
    async def apply(text, others=None):
        changes = await RulesFile(text, runtime.settings, tidied).apply(runtime.db, others, "ci")
        return [
            (change.verb, change.name, list(change.details)) for change in changes if change.kind == "monitor"
        ]

    return apply


async def test_a_monitor_is_applied_as_a_person_types_it_and_only_once(apply, ask, runtime):
    assert [change[:2] for change in await apply(FILE)] == [("add", "approvals")]
    where = {"bin": ["0742"], "status": ["APPROVED", "DECLINED"], "condition": "merchant in lists.watched"}
    ((_, definition),) = [each.values() for each in (await ask(SAVED))["monitors"]]
    assert list(definition.values()) == [where, ["BIN"], "APPROVAL_RATE", "1h", {"lt": 0.8}, None, 20, False]
    assert await apply(FILE) == []
    assert await RulesFile(FILE, runtime.settings, tidied).updated(runtime.db) == FILE
    assert await apply(FILE.replace("60m", "2h")) == [("change", "approvals", ["- over: 1h", "+ over: 2h"])]


async def test_the_manuals_example_is_the_starter_of_its_name(apply, ask):
    await apply(EMPTY + MONITORS)
    fields = "name definition { where by measure over unusual }"
    data = await ask(f"{{ monitors {{ {fields} }} starterMonitors {{ {fields} }} }}")
    assert data["monitors"][0] in data["starterMonitors"]


async def test_an_export_applies_back_as_the_same_monitors(apply, ask):
    for name, monitor in ("awkward", AWKWARD), ("plain", BURST):
        assert not (await ask(SAVE, {"name": name, "monitor": monitor}))["saveMonitor"]["errors"]
    before, text = await ask(SAVED), (await ask("{ rulesFile }"))["rulesFile"]
    assert "4111111111111111" not in text
    assert await apply(text) == []
    await apply(f"{EMPTY}monitors: {{}}", Others.DELETE)
    assert len(await apply(text)) == 2
    assert await ask(SAVED) == before


async def test_a_monitor_that_the_file_lacks_goes_only_if_that_is_asked_for(apply, ask):
    await ask(SAVE, {"name": "console", "monitor": BURST})
    assert await apply(EMPTY, Others.DELETE) == []
    with pytest.raises(FileFaults, match='lacks: "console" '):
        await apply(FILE)
    assert len(await apply(FILE, Others.KEEP)) == 1
    assert [change[:2] for change in await apply(FILE, Others.DELETE)] == [("delete", "console")]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("bin: 0742", "bins: 0742", 7, 'did you mean "bin"'),
        ("bin: 0742", "bin: 41x", 7, "digits"),
        ("bin: 0742", "country: Atlantis", 7, "country"),
        ("bin: 0742", "bin: ", 7, "has no value"),
        ("bin: 0742", "amount: 5", 7, "pairs"),
        ("bin: 0742", "amount: {gt: lots}", 7, "where.amount.gt"),
        ("bin: 0742", "last: 1d", 6, "`last`"),
        ("bin: 0742", "card: 4111111111111111", 7, "card number"),
        ("approved,", "accepted,", 7, "APPROVED, DECLINED"),
        ("lists.watched", "lists.missing", 7, "missing"),
        ("by: bin", "by: [bin, shoe]", 8, "give one of"),
        ("over: 60m", "over: soon", 10, "duration"),
        ("over: 60m", "over:", 6, "`over` has no value"),
        ("0.8", "80%", 11, "a number"),
        ("0.8", "nan", 11, "number"),
        ("min_count", "minCount", 12, 'did you mean "min_count"'),
    ],
)
def test_a_mistake_is_found_with_no_store_and_named_by_its_line(old, new, line, words):
    with pytest.raises(FileFaults) as found:
        RulesFile(FILE.replace(old, new), Settings(), tidied)
    ((at, message),) = found.value.faults
    assert (at, words in message) == (line, True), message


async def test_a_monitor_that_reads_a_missing_risk_table_is_not_applied(apply, ask):
    with pytest.raises(FileFaults, match="risk table"):
        await apply(FILE.replace("merchant in lists.watched", "risk.by_merchant > 5"))
    assert await ask(SAVED) == {"monitors": []}


async def test_a_list_of_people_that_only_a_monitor_reads_is_not_exported(ask):
    await ask('mutation { saveList(name: "mails", items: ["zebulon@x.org"]) { errors { code } } }')
    await ask(SAVE, {"name": "m", "monitor": BURST | {"where": {"condition": "email in lists.mails"}}})
    assert "mails: external" in (await ask("{ rulesFile }"))["rulesFile"]


@pytest.mark.parametrize("other", ["198.51.100.1", "198.51.100.0/24"])
async def test_a_monitor_whose_address_was_erased_still_runs_and_applies(apply, ask, record, other):
    await record(sent(account="zebulon", ip="192.0.2.1"), sent(ip="198.51.100.1"))
    await ask(SAVE, {"name": "m", "monitor": BURST | {"where": {"ip": ["192.0.2.1", other]}}})
    await ask('mutation { eraseAccount(id: "zebulon") { errors { code } } }')
    text = (await ask("{ rulesFile }"))["rulesFile"]
    assert "192.0.2.1" not in text
    assert await apply(text) == []
    (monitor,) = (await ask(SAVED))["monitors"]
    count = "query ($where: TransactionFilter) { activity(where: $where) { metrics { count } } }"
    assert (await ask(count, {"where": monitor["definition"]["where"]}))["activity"]["metrics"]["count"] == 1


async def test_an_update_of_a_monitor_that_merges_another_changes_it_alone(apply, runtime):
    text = FILE.replace("approvals:", "approvals: &first") + "  second:\n    <<: *first\n"
    await apply(text + "    range: {lt: 0.5}\n")
    assert await apply(await RulesFile(text, runtime.settings, tidied).updated(runtime.db)) == []
