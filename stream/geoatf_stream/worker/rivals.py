"""Keeps a second group of workers from publishing into a forecasts topic that one already writes."""

import asyncio
from contextlib import suppress

import structlog
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupAuthorizationFailedError

from geoatf.errors import GeoATFError
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.worker.checkpoint import topic_written
from geoatf_stream.worker.group import read_commits

log = structlog.get_logger()

_LOOK_S = 3.0  # a group that may write the topic does not wait longer, since one of the brokers may be down


async def refuse_second_writer(kafka: Kafka, group: str, partitions: int, take_over: bool = False) -> None:
    """No group may write a topic beside a running one. A new writer follows a stopped one only with `take_over`."""
    topic = kafka.topic("forecasts")
    # Looked at before the commits: a worker of our own group commits before it publishes anything.
    filled = group != kafka.group("serve") and [record async for record in clients.last_records(kafka, topic, 1)]
    raw = [TopicPartition(kafka.topic("raw"), partition) for partition in range(partitions)]
    async with clients.admin(kafka) as admin:
        ours = [commit for commit in (await read_commits(admin, group, raw)).values() if commit.offset >= 0]
        # Neither the first release's commits nor offsets reset by hand name a topic.
        if take_over or any((topic_written(commit) or topic) == topic for commit in ours):
            try:
                async with asyncio.timeout(_LOOK_S):
                    if other := await _other_writer(admin, group, raw, {topic}, running=True):
                        raise _refusal(f"the running group {other}", topic, group)
            except TimeoutError:
                log.warning("the brokers did not say in time whether another group publishes; going on", topic=topic)
            return
        names = {topic, ""} if topic == f"{kafka.topic_prefix}.forecasts" else {topic}
        if other := await _other_writer(admin, group, raw, names, running=False):
            raise _refusal(f"the group {other}", topic, group)
    if filled:
        raise _refusal("another group", topic, group)


async def _other_writer(
    admin: AIOKafkaAdminClient, group: str, raw: list[TopicPartition], names: set[str], running: bool
) -> str | None:
    """Another group whose commits give its forecasts topic one of these names. With `running`, one that has members."""

    async def if_writer(other: str) -> str | None:
        with suppress(GroupAuthorizationFailedError):
            writes = names & set(map(topic_written, (await read_commits(admin, other, raw)).values()))
            if writes and (not running or await _is_running(admin, other)):
                return other
        return None

    others = {name for name, *_ in await clients.retry(admin.list_consumer_groups)} - {group}
    asking = [asyncio.create_task(if_writer(other)) for other in sorted(others)]
    try:
        for answer in asyncio.as_completed(asking):  # so that a group whose broker is down hides no other
            if writer := await answer:
                return writer
        return None
    finally:
        for task in asking:
            task.cancel()


async def _is_running(admin: AIOKafkaAdminClient, group: str) -> bool:
    (answer,) = await clients.retry(admin.describe_consumer_groups, [group])
    return any(described["members"] for described in answer.to_object()["groups"])


def _refusal(rival: str, topic: str, group: str) -> GeoATFError:
    return GeoATFError(
        f"{rival} publishes to {topic}, so the group {group} would repeat and overwrite its forecasts. To try a model "
        "beside it, use --shadow NAME. To replace it, stop its workers and start with --take-over."
    )
