import pytest

from geoatf import GeoATFError
from geoatf.ingest.times import parse_time


@pytest.mark.parametrize("text", ["1705363200", "2024-01-16", "2024-01-16T02:00+02:00", "2024/01/16 00:00:00"])
def test_a_typed_time_is_unix_seconds_or_a_date_in_utc(text):
    assert parse_time(text) == 1705363200


@pytest.mark.parametrize("text", ["noon", "nan", "2024-13-01"])
def test_anything_else_is_refused(text):
    with pytest.raises(GeoATFError, match="is not a time"):
        parse_time(text)
