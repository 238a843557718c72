import asyncio
import subprocess
from dataclasses import replace

import duckdb
import msgspec
import pytest

from geoatf.errors import GeoATFError
from geoatf.messages import Alternative
from geoatf_stream.sink.archive import open_archive
from geoatf_stream.sink.service import Sink
from tests.support.alerts import publish, until
from tests.support.broker import delete_topic
from tests.support.command import GEOATF, environment, wait_for
from tests.support.flights import EAST, WEST, in_order

# From 09:20 to 10:20, with an address that looks like a number and one with a `~`.
FLIGHTS = replace(EAST, icao24="4e1234", bounds=(900, 900, 90)), replace(WEST, icao24="~00f002", kt=100)
HOUR = in_order(*(flight.forecasts(0, 3600) for flight in FLIGHTS))
ONCE = sorted((forecast.icao24, forecast.time, 16) for forecast in HOUR)


def query(folder, select, rest=""):
    return duckdb.sql(f"select {select} from '{folder}/**/*.parquet' {rest}").fetchall()


def stored(folder):
    return query(folder, "icao24, time, count(*)", "where rank = 0 group by all order by all")


def copy(kafka, folder):
    sink = Sink(kafka, folder, start="earliest", flush_s=300, follow=False)
    asyncio.run(sink.run())
    return sink.metrics


def test_each_forecast_is_stored_once_in_its_hour_whatever_is_read_again(kafka, tmp_path):
    forked = msgspec.structs.replace(HOUR[0], alternatives=[Alternative(0.25, HOUR[1].path)])
    wild = msgspec.structs.replace(HOUR[0], time=1e300)
    asyncio.run(publish(kafka, [forked, wild, *HOUR[:300], *HOUR[:10]], junk=[b"{"]))
    assert copy(kafka, tmp_path).drops == {"duplicate": 11, "malformed": 1, "bad_time": 1}
    asyncio.run(publish(kafka, HOUR[250:]))
    assert copy(kafka, tmp_path).drops == {"duplicate": 50}
    next(tmp_path.glob(".*.offsets")).unlink()  # as if it was killed between the files and the offsets
    assert copy(kafka, tmp_path).value("forecasts_total") == 0
    assert stored(tmp_path) == ONCE
    assert query(tmp_path, "distinct hour::int, time // 1 % 86400 >= 36000", "order by 1") == [(9, False), (10, True)]
    assert query(tmp_path, "probability, lat", "where rank = 1 and ahead_s = 240") == [(0.25, HOUR[1].path.lat[-1])]


def test_a_topic_that_was_made_again_while_it_was_stopped_is_read_from_its_start(kafka, tmp_path):
    asyncio.run(publish(kafka, HOUR[:100]))
    copy(kafka, tmp_path)
    asyncio.run(delete_topic(kafka, "forecasts"))
    asyncio.run(publish(kafka, HOUR[100:]))
    assert copy(kafka, tmp_path).value("topic_remade_total") == 1
    assert stored(tmp_path) == ONCE


def test_a_kill_in_the_middle_of_a_file_loses_and_repeats_nothing(kafka, tmp_path):
    many = [msgspec.structs.replace(f, icao24=f"{n:06x}") for n in range(40) for f in HOUR[:240:2]]
    asyncio.run(publish(kafka, HOUR[:100]))
    copy(kafka, tmp_path)
    asyncio.run(publish(kafka, many + HOUR))
    with subprocess.Popen([*GEOATF, "sink", tmp_path, "--metrics-port", "0"], env=environment(kafka)) as process:
        try:
            wait_for(lambda: list(tmp_path.rglob("*.part")), "an unfinished file")
            with pytest.raises(GeoATFError, match="another sink"), open_archive(tmp_path):
                pass
        finally:
            process.kill()
    assert len(stored(tmp_path)) == 100

    async def run_until_stopped():
        sink = Sink(kafka, tmp_path, start="earliest", flush_s=300, follow=True)
        running = asyncio.create_task(sink.run())
        await until(lambda: sink.metrics.drops["duplicate"] == 100 and not sink._input.merge.busy)
        sink.stopping.set()
        await running

    asyncio.run(asyncio.wait_for(run_until_stopped(), 60))
    assert stored(tmp_path) == sorted(ONCE + [(f.icao24, f.time, 16) for f in many])
    assert not list(tmp_path.rglob("*.part"))
