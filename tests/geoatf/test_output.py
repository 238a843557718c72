import signal
import subprocess
import sys

import pytest

WRITER = """
import sys
from pathlib import Path
from geoatf.output import output_file
with output_file(Path(sys.argv[1])) as file:
    file.write(b"half")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_old_file_and_no_draft(tmp_path, number):
    (path := tmp_path / "out").write_text("old")
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 2
        writer.send_signal(number)
        assert writer.wait(30) == -number
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
