from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import pyarrow as pa
import pytest

from geoatf import GeoATFError
from geoatf.ingest import read
from tests.support.recordings import START_S, beast, in_traffic_names, reports_in, same

TABLES = {
    "pandas": lambda table: table.assign(notes=[{}, 1, "x"] * (len(table) // 3)),
    "pandas with its time as the index": lambda table: in_traffic_names(table, feet=True).set_index("timestamp"),
    "pandas of Arrow types": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "Arrow": pa.table,
    "Arrow reader": lambda table: pa.table(table).to_reader(50),
    "Polars": lambda table: pytest.importorskip("polars").from_pandas(table),
    "lazy Polars": lambda table: pytest.importorskip("polars").from_pandas(table).lazy(),
    "traffic's Flight": lambda table: SimpleNamespace(data=in_traffic_names(table, feet=True)),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_in_memory_reads_as_its_file(table, clean_states, kind):
    assert same(reports_in(TABLES[kind](table)), clean_states)


def test_what_is_neither_path_nor_table_is_refused():
    with pytest.raises(GeoATFError, match="a path or a table, not int"):
        read([7], Counter())


@pytest.mark.parametrize(
    "since", ["+10s", START_S + 9.75, "2023-11-14T22:13:29.75Z", datetime(2023, 11, 14, 22, 13, 29, 750_000, UTC)]
)
def test_the_library_takes_every_option_of_the_command(table, since):
    reports = reports_in(table, since=since, until="+20s", bbox=(2.505, 40, 2.515, 50), units="metric")
    assert reports[["time_ms", "address"]].tolist() == [(START_S * 1000 + 9750 + 1000 * n, 0x4E1234) for n in range(10)]


def test_a_clock_starts_at_a_date_and_a_bad_option_is_named(saved, sent):
    assert reports_in(saved(beast(sent)), clock_start="2026-01-06T08:00Z")["time_ms"][0] == 1_767_686_400_000
    with pytest.raises(GeoATFError, match="units is metric or aviation, not 'feet'"):
        reports_in(saved(beast(sent)), units="feet")
