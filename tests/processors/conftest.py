import pytest

from tests.processors.fakes import SETTINGS, Lithic, Stripe
from tests.serving import serving

PAYMENT = """query ($id: ID!) { transaction(id: $id) {
    amount netAmount chargebackTotal status declineReason label decision { outcome } } }"""


@pytest.fixture(params=[Stripe, Lithic])
def processor(request):
    return request.param


@pytest.fixture
def limits(limits):
    """A busy machine must not make a test miss a deadline that it is not about."""
    return type(limits)(**vars(limits) | {"stripe_deadline_seconds": 20, "lithic_deadline_seconds": 20})


@pytest.fixture
async def api(settings):
    async with serving(settings, **SETTINGS) as api:
        yield api


@pytest.fixture
def send(api):
    """`await send(call, ...)`: the response to the last. Each must be a 200."""

    async def send(*calls):
        for call in calls:
            response = await api.http.post(**call.signed())
            assert response.status_code == 200, response.text
            assert "rejected" not in response.json()
        return response

    return send


@pytest.fixture
def stored(api):
    """`await stored(payment, "netAmount", ...)`: these fields of it, with amounts as numbers."""

    async def stored(payment, *fields):
        found = (await api.ask(PAYMENT, {"id": getattr(payment, "id", payment)}))["transaction"]
        found |= found["decision"] | {
            name: float(found[name]) for name in ("amount", "netAmount", "chargebackTotal")
        }
        return [found[field] for field in fields]

    return stored
