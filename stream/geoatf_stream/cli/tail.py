"""`geoatf tail`"""

import asyncio
import sys
from contextlib import suppress
from typing import Annotated, Literal

import msgspec
import typer
from aiokafka import ConsumerRecord

from geoatf_stream.cli.options import Start
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka

Readable = Literal["forecasts", "alerts", "zones", "heartbeat", "raw", "rejected"]


def tail(
    kafka: Kafka,
    topic: Annotated[Readable, typer.Argument(help="Which topic.")] = "forecasts",
    start: Start = "latest",
    follow: Annotated[bool, typer.Option(help="Wait for more, or else print all there is and stop.")] = True,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many records.")] = None,
) -> None:
    """Print a topic as JSON lines."""
    asyncio.run(_tail(kafka, topic, start if follow else "earliest", follow, limit))


async def _tail(kafka: Kafka, topic: Readable, start: str, follow: bool, limit: int | None) -> None:
    if follow and await clients.wait_for_topic(kafka, kafka.topic(topic)):
        start = "earliest"  # all that it holds was written since we started
    async with clients.reader(kafka, kafka.topic(topic), start) as consumer:
        ends = await consumer.end_offsets(list(consumer.assignment()))
        while limit != 0 and (follow or any([await consumer.position(tp) < end for tp, end in ends.items()])):
            batches = await consumer.getmany(timeout_ms=500, max_records=limit)
            lines = [_line(record, topic) for records in batches.values() for record in records]
            sys.stdout.buffer.writelines(lines)
            sys.stdout.flush()
            limit = limit and limit - len(lines)


def _line(record: ConsumerRecord, topic: Readable) -> bytes:
    """The record itself where it is JSON, and otherwise an object that holds it as text."""
    value = record.value or b""
    if topic != "raw":
        with suppress(ValueError, RecursionError):
            return msgspec.json.format(value.decode(), indent=-1).encode() + b"\n"
    wrapped = {"partition": record.partition, "offset": record.offset, "value": value.decode(errors="replace")}
    return msgspec.json.encode(wrapped) + b"\n"
