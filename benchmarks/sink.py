"""What `geoatf sink` costs, on Apache Kafka: python -m benchmarks.sink FORECASTS.jsonl [COPIES]"""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import msgspec

from geoatf.messages import decode_forecast
from geoatf_stream.kafka.settings import Kafka
from tests.support.alerts import publish
from tests.support.broker import Broker
from tests.support.command import GEOATF, environment


def main() -> None:
    lines, copies = Path(sys.argv[1]).read_bytes().splitlines(), int(sys.argv[2]) if len(sys.argv) > 2 else 10
    forecasts = list(filter(None, (decode_forecast(line, Counter()) for line in lines)))
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch) / "kafka") as broker:
        for name, part, repeats in (("small", forecasts[:100], 1), ("large", forecasts, copies)):
            kafka, folder, count = Kafka(broker.address, topic_prefix=name), Path(scratch) / name, len(part) * repeats
            for copy in range(repeats):
                later = [msgspec.structs.replace(each, time=each.time + copy / 1000) for each in part]
                asyncio.run(publish(kafka, later, partitions=kafka.partitions))
            process = subprocess.Popen([*GEOATF, "sink", folder, "--no-follow"], env=environment(kafka))
            _, status, used = os.wait4(process.pid, 0)
            assert status == 0
            cpu_s, size = used.ru_utime + used.ru_stime, sum(file.stat().st_size for file in folder.rglob("*.parquet"))
            print(f"{count:,} forecasts: {cpu_s:.1f} CPU-s, {size / count:.0f} bytes each")


if __name__ == "__main__":
    main()
