from graphql import build_schema, find_breaking_changes, find_dangerous_changes

from swipewatch.schema.roots import schema


def test_the_schema_is_a_superset_of_the_contract(shared):
    contract, ours = build_schema((shared / "contract.graphql").read_text()), build_schema(str(schema))
    assert [change.description for change in find_breaking_changes(contract, ours)] == []
    dangerous = find_dangerous_changes(contract, ours)
    assert [
        change.description for change in dangerous if change.type.name == "ARG_DEFAULT_VALUE_CHANGE"
    ] == []


def test_every_connection_has_relays_edges():
    types = build_schema(str(schema)).type_map
    assert [
        name for name, type in types.items() if name.endswith("Connection") and "edges" not in type.fields
    ] == []
