import pytest

from tests.serving import serving


@pytest.fixture
async def api(settings):
    """The application, served in this process on the test's database."""
    async with serving(settings) as api:
        yield api
