"""What earlier releases left in Kafka. The files in `stored/` were written by the commits in their names."""

import json
from pathlib import Path

import numpy as np
import pytest
from aiokafka.structs import OffsetAndMetadata

from geoatf.errors import GeoATFError
from geoatf.messages import SAMPLE, decode_samples, encode_samples
from geoatf_stream.worker.checkpoint import Checkpoint

STORED = Path(__file__).with_name("stored")


def test_a_commit_of_the_first_release_is_read():
    commit = OffsetAndMetadata(**json.loads((STORED / "commit-560edbc.json").read_text()))
    assert Checkpoint.from_commit(commit) == Checkpoint(rebuild=40, published=90)


@pytest.mark.parametrize(("metadata", "published"), [('{"v":1,"published":90,"new":1}', 90), ("", 40), ("a note", 40)])
def test_commits_with_later_fields_and_offsets_reset_by_hand_are_read(metadata, published):
    assert Checkpoint.from_commit(OffsetAndMetadata(40, metadata)) == (40, published)


def test_a_commit_of_a_later_layout_is_refused():
    with pytest.raises(GeoATFError, match="newer release"):
        Checkpoint.from_commit(OffsetAndMetadata(40, '{"v":2}'))


def test_a_tracks_record_of_the_first_release_is_read():
    samples = decode_samples((STORED / "tracks-560edbc.bin").read_bytes())
    last = {"time_ms": 1767268858540, "address": 0xD00000, "since_ms": 14_445, "callsign": b"SIM100"}
    last |= {"lat": 55.66167, "lon": 14.22918, "alt_m": 10972.8, "speed_mps": 232.786}
    assert len(samples) == 10
    assert {name: samples[name][-1] for name in last} == pytest.approx(last, abs=1e-3)


def test_samples_survive_the_tracks_topic_and_foreign_records_are_skipped():
    samples = np.zeros(5000, SAMPLE)
    samples["time_ms"] = np.arange(5000)
    values = encode_samples(samples)
    assert np.array_equal(np.concatenate([decode_samples(value) for value in values]), samples)
    for foreign in (None, b"", b"{}", values[0][:-1], values[0].replace(b"GATF\x01", b"GATF\x7f")):
        assert decode_samples(foreign) is None
