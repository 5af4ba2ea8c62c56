import pytest

from tests.ingest.files.samples import Read, load, saved


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: Read(saved(tmp_path, content), **options)


@pytest.fixture
def answered(read):
    """Reads a file with one of the answers that a doubt offered."""
    return lambda content, answer: read(content, arguments=answer.arguments)


@pytest.fixture
def imported(db, tmp_path):
    """`await imported(content, kind, **options)`: the run's summary."""
    return lambda content, *kind, **options: load(db, saved(tmp_path, content), *kind, **options)
