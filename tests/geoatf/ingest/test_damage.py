"""A mutation fuzzer. For a long run, raise GEOATF_TEST_MUTATIONS and set NUMBA_BOUNDSCHECK=1 and NUMBA_CACHE_DIR."""

import json
import os
import random
from collections import Counter
from contextlib import suppress

import pytest

from geoatf import GeoATFError
from geoatf.ingest import lines
from geoatf.ingest.source import Reading
from geoatf_stream.feed.receiver import StreamParser
from tests.support.recordings import as_aircraft_json, as_sbs, avr, beast, in_traffic_names, reports_in, text_of

MUTATIONS = int(os.environ.get("GEOATF_TEST_MUTATIONS", 40))
TOKENS = [*b'\x1a \x1a3 , " \xff \0 1e999 - null [] {} @ nan ; . : true "x"'.split(), b"9" * 25, b"\n", b"\r"]
FORMS = {
    "beast": lambda sent, table: beast(sent),
    "avr": lambda sent, table: avr(sent),
    "time and hex": lambda sent, table: lines.encode(sent),
    "sbs": lambda sent, table: as_sbs(table),
    "csv": lambda sent, table: in_traffic_names(table, feet=True).to_csv().encode(),
    "json lines": lambda sent, table: table.to_json(orient="records", lines=True).encode(),
    "json": lambda sent, table: table.to_json().encode(),
    "replies": lambda sent, table: json.dumps(list(as_aircraft_json(table))).encode(),
    "parquet": lambda sent, table: table.to_parquet(compression=None),
}


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 5, 40])):
        at = int(chance.random() ** 2 * len(content))
        content[at : at + chance.choice([0, 1, 4, 12, 40])] = chance.choice(
            [chance.choice(TOKENS), chance.randbytes(1)]
        )
    return bytes(content)


@pytest.mark.timeout(0)
@pytest.mark.parametrize("form", FORMS)
def test_damage_gives_valid_reports_or_a_clear_error(tmp_path, sent, table, form):
    clean, chance, survived = FORMS[form](sent[:100], table[:30]), random.Random(form), 0
    for _ in range(MUTATIONS):
        (tmp_path / "input").write_bytes(content := damaged(clean, chance))
        lines.decode([content], [0], Counter())
        StreamParser("test", Reading()).push(content, 10**12)
        with suppress(GeoATFError):
            reports = reports_in(tmp_path / "input")
            assert text_of(lines.decode([lines.encode(reports)], [0], Counter()).reports) == text_of(reports)
            survived += 1
    assert survived or form in ("json", "replies", "parquet")  # where a line is the unit, damage stays local
