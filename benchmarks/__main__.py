"""Measures GeoATF beside its peers in one run, and prints a Markdown table.

    python -m benchmarks RECORDING [BENCHMARK...]

RECORDING holds state vectors of many aircraft over at least 17 minutes. All of it takes about 10 minutes on Linux,
and needs the `bench` extra, Java and Maven. Keep the machine quiet.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import interfaces, serving
from benchmarks.table import HEAD

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        serving.serve,
        serving.live,
        interfaces.interfaces,
    )
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("recording", type=Path)
parser.add_argument("benchmarks", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all of them if none is named")
options = parser.parse_args()
if unknown := set(options.benchmarks) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {unknown.pop()}")
print(HEAD)
for name in options.benchmarks or BENCHMARKS:
    with tempfile.TemporaryDirectory() as scratch:
        BENCHMARKS[name](options.recording, Path(scratch))
