"""The peers: what one would write first, written fairly.

python -m benchmarks.plain pipeline|echo BOOTSTRAP_SERVERS TOPIC_PREFIX
"""

import asyncio
import json
import sys
from collections import defaultdict, deque

import numpy as np
import torch
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from pyModeS import PipeDecoder
from torch.nn import functional

from geoatf import geodesy
from geoatf.models import blocks, folder, paper_inputs

BATCH = 512  # the paper's


class _Attention(blocks.Attention):
    def forward(self, queries, keys):
        projected = self.query(queries), self.key(keys), self.value(keys)
        heads = (x.unflatten(-1, (-1, self.heads)).permute(1, 3, 0, 2).contiguous() for x in projected)
        return self.out(functional.scaled_dot_product_attention(*heads).permute(2, 0, 3, 1).flatten(2))


class _Convolutions(blocks.DilatedConvolutions):
    def forward(self, series):
        scales = [
            functional.conv1d(series.mT, kernel.weight.unflatten(1, (3, -1)).mT, dilation=dilation, padding=dilation)
            for kernel, dilation in zip(self.kernels, self.dilations, strict=True)
        ]
        return self.project(self.norm(torch.cat(scales, 1)).relu().mT.contiguous())


def plain_model():
    """The shipped `geoatf` weights on PyTorch's own attention and convolution, in eager batches."""
    network, _ = folder.load("geoatf")
    plain = {kind.__base__: kind for kind in (_Attention, _Convolutions)}
    for module in network.modules():
        module.__class__ = plain.get(type(module), type(module))

    @torch.inference_mode()
    def run(*inputs):
        batches = zip(*(torch.from_numpy(array).split(BATCH) for array in inputs), strict=True)
        return torch.cat([network(*batch) for batch in batches]).numpy()

    return run


async def pipeline(consumer, producer, topic):
    """A record a frame, `PipeDecoder` on all of them, the paper's model, and `send`."""
    decoder, model = PipeDecoder(), plain_model()
    fixes, due_s, past_s = defaultdict(lambda: deque(maxlen=500)), defaultdict(float), 15.0 * np.arange(-15, 1)
    while True:
        heads, windows = [], []
        for records in (await consumer.getmany(timeout_ms=200)).values():
            for record in records:
                stamp, frame = record.value.decode().split(",")
                time_s = float(stamp)
                fields = decoder.decode(frame, timestamp=time_s)
                if fields.get("latitude") is None or fields.get("altitude") is None or not fields["crc_valid"]:
                    continue
                icao24 = fields["icao"].lower()
                track = fixes[icao24]
                track.append((time_s, fields["latitude"], fields["longitude"], fields["altitude"] * 0.3048))
                if time_s >= due_s[icao24] and time_s - track[0][0] >= 225:
                    due_s[icao24] = time_s // 15 * 15 + 15
                    times_s, *columns = np.array(track).T
                    windows.append(np.stack([np.interp(time_s + past_s, times_s, x) for x in columns], -1))
                    heads.append({"icao24": icao24, "time": time_s})
        if windows:
            points = np.array(windows)
            offsets_m = model(*paper_inputs.in_charts(points))
            paths = geodesy.from_chart(points[:, -1:], offsets_m).round(6).transpose(0, 2, 1).tolist()
            for head, (lat, lon, alt_m) in zip(heads, paths, strict=True):
                message = json.dumps(head | {"path": {"lat": lat, "lon": lon, "alt_m": alt_m}})
                await producer.send(topic, message.encode(), head["icao24"].encode())


async def echo(consumer, producer, topic):
    """Each record straight back out."""
    while True:
        for partition, records in (await consumer.getmany(timeout_ms=200)).items():
            for record in records:
                await producer.send(topic, record.value, partition=partition.partition)


async def _run(peer, servers, prefix):
    torch.set_num_threads(1)
    consumer = AIOKafkaConsumer(
        f"{prefix}.raw", bootstrap_servers=servers, group_id=prefix, auto_offset_reset="earliest"
    )
    async with consumer, AIOKafkaProducer(bootstrap_servers=servers, enable_idempotence=True) as producer:
        await {"pipeline": pipeline, "echo": echo}[peer](consumer, producer, f"{prefix}.forecasts")


if __name__ == "__main__":
    asyncio.run(_run(*sys.argv[1:]))
