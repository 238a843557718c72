import itertools
import threading

import pyarrow as pa
import pytest

import geoatf
from geoatf.ingest.ahead import one_ahead, two_at_a_time


def test_reading_ahead_keeps_the_order_and_passes_an_error_on():
    items = one_ahead(6 // number for number in (3, 7, 2, 0))
    assert list(itertools.islice(items, 3)) == [2, 0, 3]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_an_error_in_one_stream_ends_the_reading_of_an_endless_other():
    assert two_at_a_time(sum, [iter(range(count)) for count in (100_000, 3, 0)]) == [4_999_950_000, 3, 0]
    with pytest.raises(ZeroDivisionError):
        two_at_a_time(sum, [(1 // 0 for _ in range(1)), itertools.count()])


def test_a_table_is_read_on_its_callers_thread_as_a_database_cursor_needs():
    rows, threads = (
        pa.record_batch({"time": [1.7e9], "icao24": ["00f001"], "lat": [48.0], "lon": [2.0], "baroaltitude": [9000.0]}),
        [],
    )

    def cursor():
        threads.append(threading.current_thread())
        yield rows

    assert sum(map(len, geoatf.read([pa.RecordBatchReader.from_batches(rows.schema, cursor())], units="metric"))) == 1
    assert threads == [threading.current_thread()]
