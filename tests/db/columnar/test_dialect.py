"""The copy holds attributes and lists of texts in its own way, yet must read them as PostgreSQL does."""

from tests.engines import in_the_copy
from tests.factories import sent

ROWS = {
    "nested": {"attributes": {"a": {"b": "in", "x.y": "dots"}}, "tags": ["Suspicious", "b"]},
    "flat": {"attributes": {"a.b": "flat", "c.d": "alone", "pan": "4111111111111111"}, "notes": "a\r\nb"},
}
IN_THE_COPY = {
    'attributes.a.b in ["in", "flat"]': ["nested", "flat"],
    'attributes["c.d"] == "alone"': ["flat"],
    "len(attributes.pan) == 16": ["flat"],
    "len(notes) == 4": ["flat"],
    '"suspicious" in tags and len(tags) == 2': ["nested"],
    "tags in lists.watch": ["nested"],
    "tags not in lists.watch": ["flat"],
}
LEFT_TO_POSTGRESQL = {'attributes["a.b"] == "in"': [], 'attributes.a["x.y"] == "dots"': ["nested"]}


@in_the_copy
async def test_the_copy_picks_the_right_rows_or_else_declines(ask, record, runtime):
    await ask('mutation { saveList(name: "watch", items: ["B"]) { errors { code } } }')
    await record(*(sent(id=id, **fields) for id, fields in ROWS.items()))
    document = """query ($c: String!) {
        activity(where: {condition: $c}) { transactions(direction: ASC) { nodes { id } } } }"""
    for condition, expected in (IN_THE_COPY | LEFT_TO_POSTGRESQL).items():
        before = runtime.db.copy.answered
        rows = (await ask(document, {"c": condition}))["activity"]["transactions"]["nodes"]
        assert [row["id"] for row in rows] == expected, condition
        assert runtime.db.copy.answered - before == (condition in IN_THE_COPY), condition
