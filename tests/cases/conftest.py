import pytest

from tests.cases.team import Person
from tests.detect.rule_calls import save_rule
from tests.ingest.conftest import imported  # noqa: F401


@pytest.fixture
async def ann(runtime, ask):
    """A reviewer, in a store whose rules hold an amount of 1 or more and block one of 1,000."""
    await save_rule(ask, "any", "amount >= 1")
    await save_rule(ask, "large", "amount >= 1000", "BLOCK")
    return Person(runtime, "ann")


@pytest.fixture
def bob(runtime):
    return Person(runtime, "bob")
