import subprocess
import sys

from geoatf.ingest import lines
from geoatf.simulator import simulate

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
