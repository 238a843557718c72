"""Every other way in, on a small and a large input. The peer of each large input is the small one."""

import asyncio
import gzip
import json
import os
import socket
import subprocess
import threading
import time
from collections import Counter

import torch

import geoatf
from benchmarks.load import Load
from benchmarks.offline import WARM_S
from benchmarks.table import best_cpu_s, cpu_s, row
from geoatf.ingest import lines
from geoatf.ingest.order import join
from geoatf.models.flow import Flow, FlowConfig
from geoatf_lab.data import dataset, recordings
from geoatf_lab.train import loop
from geoatf_lab.train.flow_recipe import FlowRecipe
from geoatf_stream.feed import Live, listen
from geoatf_stream.kafka.settings import Kafka
from tests.support import recordings as write
from tests.support.broker import Broker
from tests.support.command import GEOATF, environment

SMALL, LARGE = 2_000, 200_000
FRAME_FORMATS = {
    "Beast": write.beast,
    "Beast, gzipped": lambda frames: gzip.compress(write.beast(frames), 1),
    "AVR": write.avr,
    "time and hex": lines.encode,
    "jet1090": lambda frames: _json_lines(
        {"timestamp": time_ms / 1000, "frame": text}
        for time_ms, text in zip(frames["time_ms"].tolist(), write.hexes(frames), strict=True)
    ),
}
STATE_FORMATS = {
    "OpenSky CSV": lambda table: table.to_csv(index=False).encode(),
    "OpenSky Parquet": lambda table: table.to_parquet(),
    "OpenSky REST": lambda table: _json_lines(write.as_opensky_replies(table)),
    "traffic JSON": lambda table: (
        write.in_traffic_names(table, True).to_json(orient="records", date_format="iso").encode()
    ),
    "readsb aircraft.json": lambda table: _json_lines(write.as_aircraft_json(table)),
    "SBS": write.as_sbs,
}


def _json_lines(objects):
    return "".join(json.dumps(item) + "\n" for item in objects).encode()


def _beside_small(what, rate, sizes=(SMALL, LARGE)):
    small, large = map(rate, sizes)
    row(f"{what} per CPU-second, of {sizes[1]:,}", large, f"of {sizes[0]:,}", small)


def _process_cpu_s(*arguments, kafka=None):
    before = os.times()
    subprocess.run([*GEOATF, *map(str, arguments)], env=environment(kafka), check=True, capture_output=True)
    return os.times().children_user + os.times().children_system - before.children_user - before.children_system


def _formats(frames, scratch):
    def read(content, count):
        (scratch / "file").write_bytes(content)
        return count / best_cpu_s(lambda: list(geoatf.read(scratch / "file")))

    def table(count):
        return write.states(count // 100, [f"{0xA00000 + number:06x}" for number in range(100)])

    for formats, source in ((FRAME_FORMATS, lambda count: frames[:count]), (STATE_FORMATS, table)):
        for name, encode in formats.items():
            _beside_small(f"Reading {name}, reports", lambda count: read(encode(source(count)), count))  # noqa: B023


def _feed(frames):
    async def hear(port, count):
        dropped = Counter()  # a velocity that is repeated within a second is merged
        async for batch in listen([f"beast://127.0.0.1:{port}"], dropped, Live()):
            if (count := count - len(batch)) <= dropped.total():
                return

    def rate(count):
        data = write.beast(frames[:count])
        with socket.create_server(("127.0.0.1", 0)) as server:

            def play():
                with server.accept()[0] as connection:
                    connection.sendall(data)
                    connection.recv(1)

            threading.Thread(target=play, daemon=True).start()
            return count / cpu_s(asyncio.run, asyncio.wait_for(hear(server.getsockname()[1], count), 20))

    _beside_small("`feed` from a Beast socket, frames", rate, (20_000, LARGE))  # telling a clock takes seconds of it


def _commands(frames, scratch):
    row("`geoatf --help`, CPU-seconds", _process_cpu_s("--help"))
    sizes = SMALL, len(frames)
    for count in sizes:
        (scratch / f"{count}.csv").write_bytes(lines.encode(frames[:count]))
    small, large = (
        _process_cpu_s("forecast", scratch / f"{count}.csv", "-o", scratch / "out.jsonl") for count in sizes
    )
    row(f"`geoatf forecast` with its start, CPU-seconds for {len(frames):,} frames", large, f"for {SMALL:,}", small)
    with Broker(scratch / "kafka") as broker:
        small, large = (
            _process_cpu_s("replay", scratch / f"{count}.csv", "--speed", "max", kafka=Kafka(broker.address))
            for count in sizes
        )
    row(f"`geoatf replay` with its start, CPU-seconds for {len(frames):,} frames", large, f"for {SMALL:,}", small)


def _library(load, frames):
    forecaster, warm = load.forecaster(), WARM_S * 5 * load.aircraft
    forecaster.track(frames[:warm])
    singles = [frames[index : index + 1] for index in range(warm, warm + 10_000)]
    one = len(singles) / cpu_s(lambda: [forecaster.update(single) for single in singles])
    million = frames[warm + len(singles) :][:1_000_000]
    rate = len(million) / cpu_s(forecaster.update, million)
    row("`Forecaster.update`, reports per CPU-second, a million a call", rate, "one a call", one)


def _lab(recording, scratch):
    network, source = Flow(FlowConfig()), recordings.load(str(recording))
    started_s = time.process_time()
    examples = dataset.build(network, [source], 0)
    row("Building a data set, windows per CPU-second", len(examples) / (time.process_time() - started_s))

    def rate(batch):
        settings = loop.Settings(1, 100 * batch, batch, 1e-3, validation_windows=16)
        recipe = FlowRecipe()
        recipe.finish = lambda *_: None
        return (
            100
            * batch
            / loop.fit(recipe, network, examples, settings, scratch / str(batch), torch.device("cpu")).seconds
        )

    _beside_small("Training `geoatf-flow` in batches, windows", rate, (64, 1024))


def interfaces(recording, scratch):
    load = Load(recording, 1000)
    frames = join(list(load.frames(WARM_S + 210)))
    clocked = frames.copy()  # the writers count a receiver's clock from their own start
    clocked["time_ms"] += 1000 * write.START_S - frames["time_ms"][0]
    _formats(clocked, scratch)
    _feed(clocked)
    _commands(frames, scratch)
    _library(load, frames)
    _lab(recording, scratch)
