"""Keeps a second group of workers from publishing into a forecasts topic that one already writes."""

from contextlib import suppress

from aiokafka import TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError

from geoatf.errors import GeoATFError
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.worker.checkpoint import topic_written
from geoatf_stream.worker.group import read_commits


async def refuse_second_writer(kafka: Kafka, group: str, partitions: int) -> None:
    """A group may write a topic that its commits say it wrote before, or one that no other group writes."""
    topic = kafka.topic("forecasts")
    # Looked at before the commits: a worker of our own group commits before it publishes anything.
    filled = group != kafka.group("serve") and [record async for record in clients.last_records(kafka, topic, 1)]
    raw = [TopicPartition(kafka.topic("raw"), partition) for partition in range(partitions)]
    async with clients.admin(kafka) as admin:
        ours = [commit for commit in (await read_commits(admin, group, raw)).values() if commit.offset >= 0]
        # Neither the first release's commits nor offsets reset by hand name a topic.
        if any((topic_written(commit) or topic) == topic for commit in ours):
            return
        others = {name for name, *_ in await clients.retry(admin.list_consumer_groups)} - {group}
        for other in sorted(others):
            with suppress(GroupAuthorizationFailedError):
                written = set(map(topic_written, (await read_commits(admin, other, raw)).values()))
                if topic in written or ("" in written and topic == f"{kafka.topic_prefix}.forecasts"):
                    raise _refusal(f"the group {other}", topic, group)
    if filled:
        raise _refusal("another group", topic, group)


def _refusal(rival: str, topic: str, group: str) -> GeoATFError:
    return GeoATFError(
        f"{rival} publishes to {topic}, so the group {group} would repeat and overwrite its forecasts. To try a model "
        "beside it, use --shadow NAME. To replace it, stop its workers and start with --take-over."
    )
