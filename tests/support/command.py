"""Running `geoatf` as its users do."""

import os
import subprocess
import sys
import tempfile
import time

GEOATF = [sys.executable, "-m", "geoatf_stream"]
_STATE = tempfile.TemporaryDirectory()  # so that no test touches the flow memory of whoever runs it


def environment(kafka=None, **variables):
    """The variables that point a command at `kafka`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GEOATF_")}
    if kafka:
        env |= {
            "GEOATF_BOOTSTRAP_SERVERS": kafka.bootstrap_servers,
            "GEOATF_TOPIC_PREFIX": kafka.topic_prefix,
            "GEOATF_PARTITIONS": str(kafka.partitions),
        }
    return env | {"OMP_NUM_THREADS": "1", "XDG_STATE_HOME": _STATE.name} | variables


def geoatf(*args, kafka=None, check=True, **variables):
    """Runs a command to its end, and gives the finished process."""
    done = subprocess.run(
        [*GEOATF, *map(str, args)], env=environment(kafka, **variables), capture_output=True, text=True
    )
    assert not (check and done.returncode), done.stderr
    return done


def wait_for(condition, what="a condition", timeout_s=120):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result
