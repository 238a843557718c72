from itertools import count

import pytest

from geoatf.ingest import lines
from tests.support import recordings


@pytest.fixture
def saved(tmp_path):
    """Writes bytes or text to a new file, whose name says nothing of its format."""
    numbers = count()

    def save(content):
        path = tmp_path / f"input{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def sent():
    return recordings.frames()


@pytest.fixture(scope="session")
def table():
    return recordings.states()


@pytest.fixture
def clean_frames(saved, sent):
    return recordings.reports_in(saved(lines.encode(sent)))


@pytest.fixture
def clean_states(saved, table):
    return recordings.reports_in(saved(table.to_csv(index=False)))
