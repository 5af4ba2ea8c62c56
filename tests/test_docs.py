"""The manual's examples, and GraphiQL's, run as they are printed."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from graphql import OperationType, build_schema, parse, validate

from swipewatch.domain.time import Span
from swipewatch.schema.roots import schema
from swipewatch.simulator.simulation import Simulation

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TABS = sorted((ROOT / "web/src/graphiql/examples").glob("*.graphql"))
EXAMPLES = {page.name: re.findall(r"```graphql\n(.*?)```", page.read_text(), re.DOTALL) for page in PAGES}
EXAMPLES["GraphiQL"] = [tab.read_text() for tab in TABS]


@pytest.mark.parametrize("source", [name for name, examples in EXAMPLES.items() if examples])
async def test_each_example_runs_without_errors(source, runtime, respond):
    now = datetime.now(UTC)
    days = Simulation(cards=100, merchants=50, per_day=40).transactions(
        Span(now - timedelta(days=40), now), now
    )
    await runtime.writer.load([runtime.validator(sent) for day in days for sent in day])
    for example in EXAMPLES[source]:
        document = parse(example)
        if any(
            getattr(part, "operation", None) is OperationType.SUBSCRIPTION for part in document.definitions
        ):
            assert validate(build_schema(str(schema)), document) == [], example
        else:
            response = await respond(example)
            assert "errors" not in response, example
            payloads = [value for value in response["data"].values() if isinstance(value, dict)]
            assert not any(payload.get("errors") for payload in payloads), example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
