"""A mutation fuzzer. For a long run, raise GEOATF_TEST_MUTATIONS and set NUMBA_BOUNDSCHECK=1 and NUMBA_CACHE_DIR."""

import json
import os
import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from geoatf import GeoATFError
from geoatf.ingest import lines
from geoatf.ingest.live import LiveClock, TopicClock
from geoatf.ingest.parsed import Reading
from geoatf.ingest.parser import Parser
from tests.support.recordings import (
    as_aircraft_json,
    as_opensky_replies,
    as_sbs,
    avr,
    beast,
    in_traffic_names,
    reports_in,
    same,
    text_of,
)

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
    "appended replies": lambda sent, table: "".join(map(json.dumps, as_opensky_replies(table))).encode(),
    "json rows": lambda sent, table: table.to_json(orient="records").encode(),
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
    (tmp_path / "input").write_bytes(clean)
    intact = set(text_of(reports_in(tmp_path / "input")))
    for _ in range(MUTATIONS):
        (tmp_path / "input").write_bytes(content := damaged(clean, chance))
        lines.decode([content], [0], Counter())
        TopicClock().times(Parser(Reading(live=True)).push_records([content]).parsed, np.array([1.7e9]))
        LiveClock(Reading()).push(Parser(Reading(live=True)).push(content), 10**12)
        with suppress(GeoATFError):
            reports = reports_in(tmp_path / "input")
            assert same(lines.decode([lines.encode(reports)], [0], Counter()).reports, reports)
            survived += 2 * len(set(text_of(reports)) & intact) > len(intact)
    # Damage stays local where a line or a frame is the unit. A damaged document, index or header may cost all.
    assert survived >= MUTATIONS * {"json": 0.02, "json rows": 0.02, "replies": 0.02, "parquet": 0.02, "csv": 0.4}.get(
        form, 0.6
    )
