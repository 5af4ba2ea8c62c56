import pytest

from tests.factories import sent


@pytest.fixture
async def store(api):
    """Two people who share a card. Everything of theirs is flagged."""
    await api.flag_all()
    secrets = {"label": "FRAUD", "riskScore": 99, "notes": "suspect", "tags": ["odd"], "attributes": {"a": 1}}
    await api.record(
        sent(id="m", account="mine", card="shared", merchant="Shop", **secrets),
        sent(id="t", account="theirs", card="shared", merchant="Other", **secrets),
    )
    return api
