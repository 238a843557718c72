"""The demo's worker, which is alone on a broker that keeps little."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from geoatf import Forecaster
from geoatf_stream.kafka.embedded import PARTITION_BYTES
from geoatf_stream.kafka.sending import Acks
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.worker.engine import Engine
from geoatf_stream.worker.group import Group
from geoatf_stream.worker.settings import Settings
from geoatf_stream.worker.worker import Worker

log = structlog.get_logger()

_SAVE_EVERY_S = 600  # what a power cut may cost


async def until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110  the conditions are counts that several tasks move
        await asyncio.sleep(0.005)


def usual_memory_file() -> Path | None:
    """Where a demo on live traffic keeps flow memory, or None if that folder cannot be made."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "geoatf"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        log.warning("flow memory will not outlast this run; give --memory FILE", cause=str(error))
        return None
    return folder / "demo.memory"


class DemoWorker(Worker):
    """`read` gives how many forecasts its slowest subscriber has read. Flow memory is kept in a file, if any."""

    def __init__(
        self, kafka: Kafka, settings: Settings, read: Callable[[], float], memory: Path | None, live: bool
    ) -> None:
        super().__init__(kafka, settings)
        self.sent, self.expects_live = 0, live
        self._read, self._memory, self._largest_bytes = read, memory, 0

    async def check_alone(self, partitions: int) -> None:
        pass

    async def share(self, engine: Engine) -> None:
        pass

    def make_forecaster(self) -> Forecaster:
        return Forecaster(self.settings.model, device=self.settings.device, memory=self._memory)

    def join(self, consumer: AIOKafkaConsumer, group: Group, partitions: int) -> None:
        """Takes every partition, since this broker needs three seconds to form a group."""
        consumer.assign(list(map(group.tp, range(partitions))))
        group.on_partitions_assigned(consumer.assignment())

    async def send_forecasts(self, producer: AIOKafkaProducer, forecasts: list[tuple[bytes, bytes]]) -> Acks:
        """In pieces, so that all that is unread would fit on one partition."""
        self._largest_bytes = max(self._largest_bytes, 1, *(len(value) for _, value in forecasts))
        piece, acks = PARTITION_BYTES // 3 // self._largest_bytes, []
        for first in range(0, len(forecasts), piece):
            await until(lambda: self.sent - self._read() <= piece)
            acks += await super().send_forecasts(producer, forecasts[first : first + piece])
            self.sent += len(forecasts[first : first + piece])
        return acks

    async def save_memory(self) -> None:
        if self._memory and self.engine and self.engine.forecaster.has_memory:
            await self.engine.call(self.engine.forecaster.save_memory)
            log.info("flow memory saved", file=str(self._memory))

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_EVERY_S)
            await self.save_memory()
