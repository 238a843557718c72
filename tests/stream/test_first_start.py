import subprocess
import sys

import pytest

from geoatf.ingest import lines
from geoatf.simulator import simulate
from geoatf_stream.first_start import rehearsing_beside

_SERVE = """
import gc, sys
from collections import Counter
from geoatf import Forecaster
from geoatf.ingest import lines
from geoatf.ingest.duplicates import Deduplicator
from geoatf.tracking.loop import track_reports
from geoatf_stream.first_start import rehearse

def loaded():
    return {each.__name__: len(each.signatures) for each in gc.get_objects() if type(each) is type(track_reports)}

forecaster = Forecaster(device="cpu")
rehearse()
before = loaded()
reports = Deduplicator(Counter())(lines.decode([sys.stdin.buffer.read()], [0], Counter()).reports)
assert forecaster.update(reports).to_json()
print(*(name for name, count in loaded().items() if count > before.get(name, 0)))
"""


def test_nothing_is_left_to_compile_after_a_rehearsal():
    frames = lines.encode(next(simulate(3, 300, batch_s=300)))
    assert subprocess.check_output([sys.executable, "-c", _SERVE], input=frames).split() == []


@pytest.fixture
def started(monkeypatch):
    """The processes that a first start has started."""
    processes, start = [], subprocess.Popen
    monkeypatch.setattr("geoatf.compiled.is_cached", lambda _: False)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1])
    return processes


def test_a_first_start_waits_for_the_second_process(started):
    with rehearsing_beside():
        pass
    assert started[0].returncode == 0


def test_an_error_does_not_wait_for_the_second_process(started):
    with pytest.raises(LookupError), rehearsing_beside():
        raise LookupError
    assert started[0].returncode == 1
