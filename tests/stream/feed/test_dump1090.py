"""A real receiver program, fed simulated frames in real time on loopback."""

import asyncio
import os
import shutil
import subprocess
import time

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from geoatf.reports import is_state
from tests.support.broker import free_port
from tests.support.command import wait_for
from tests.support.recordings import START_S, beast, frames

PROGRAM = "dump1090-mutability"
SECONDS = 6


@pytest.fixture
def ports(tmp_path):
    if not shutil.which(PROGRAM):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Debian's {PROGRAM}")
    ports = {name: free_port() for name in ("bi", "bo", "ro", "sbs")}
    options = [word for name, port in (ports | {"ri": 0}).items() for word in (f"--net-{name}-port", str(port))]
    command = [PROGRAM, "--net-only", "--net-bind-address", "127.0.0.1", "--quiet", "--mlat", "--write-json", tmp_path]
    with subprocess.Popen([*command, *options], env=os.environ | {"TZ": "JST-9"}, stderr=subprocess.DEVNULL) as program:
        try:
            wait_for((tmp_path / "aircraft.json").exists, PROGRAM)
            yield ports
        finally:
            program.kill()


def test_each_of_its_outputs_gives_the_aircraft_at_the_hosts_time(ports, hear, tmp_path):
    sent, played_ms = frames(duration_s=30), {}

    async def play():
        _, writer = await asyncio.open_connection("127.0.0.1", ports["bi"])
        began_s = time.time()
        try:
            for row in range(len(sent)):
                await asyncio.sleep(began_s + sent["time_ms"][row] / 1000 - START_S - time.time())
                writer.write(beast(sent[row : row + 1]))
                played_ms.setdefault(sent["frame"][row].tobytes(), []).append(time.time() * 1000)
        finally:
            writer.close()

    async def run():
        app = web.Application()
        app.router.add_static("/data", tmp_path)
        async with Server(app, host="127.0.0.1") as server:
            urls = [
                f"{scheme}://127.0.0.1:{ports[name]}"
                for scheme, name in (("beast", "bo"), ("avr", "ro"), ("sbs", "sbs"))
            ]
            urls.append(f"http://127.0.0.1:{server.port}/data/aircraft.json")
            playing = asyncio.create_task(play())
            heard = await asyncio.gather(
                *(hear([url], lambda heard: np.ptp(heard["time_ms"]) > SECONDS * 1000) for url in urls)
            )
            playing.cancel()
            return [reports for reports, _ in heard]

    for reports in asyncio.run(run()):
        assert set(reports["address"]) == set(sent["address"])
        if is_state(reports).all():
            assert (
                abs(reports["time_ms"][-1] / 1000 - time.time()) < 15 and np.isfinite(reports["speed_mps"][-4:]).all()
            )
        else:
            off_ms = [np.abs(np.subtract(played_ms[row["frame"].tobytes()], row["time_ms"])).min() for row in reports]
            assert np.median(off_ms) < 2000
