"""The topics, and creating those that are missing."""

import asyncio

import structlog
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code

from geoatf.errors import GeoATFError
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka, Role

log = structlog.get_logger()

_HOUR_MS = 3_600_000
RETENTION_H: dict[Role, int] = {"raw": 24, "forecasts": 6, "tracks": 6, "heartbeat": 1}  # the others keep a week


def _new_topic(kafka: Kafka, role: Role, brokers: int) -> NewTopic:
    # The other topics have one partition, since each of their readers wants every record, in order.
    partitions = kafka.partitions if role in ("raw", "forecasts") else 1
    retention_ms = RETENTION_H.get(role, 7 * 24) * _HOUR_MS
    config = {"retention.ms": str(retention_ms), "segment.ms": str(retention_ms // 6)}
    if (replicas := min(brokers, 3)) == 3:
        config["min.insync.replicas"] = "2"  # or one disk could be all that holds an acknowledged record
    return NewTopic(kafka.topic(role), partitions, replicas, topic_configs=config)


def _create_command(topic: NewTopic) -> str:
    return (
        f"kafka-topics.sh --create --topic {topic.name} --partitions {topic.num_partitions} "
        f"--replication-factor {topic.replication_factor} "
        + " ".join(f"--config {name}={value}" for name, value in topic.topic_configs.items())
    )


async def _create(admin: AIOKafkaAdminClient, kafka: Kafka, roles: list[Role]) -> None:
    brokers = len((await clients.retry(admin.describe_cluster))["brokers"])
    topics = [_new_topic(kafka, role, brokers) for role in roles]
    answer = await clients.retry(admin.create_topics, topics)
    errors = {name: for_code(code) for name, code, *_ in answer.topic_errors}
    if refused := [topic for topic in topics if errors[topic.name] not in (NoError, TopicAlreadyExistsError)]:
        cause, commands = errors[refused[0].name].__name__, "\n".join(map(_create_command, refused))
        raise GeoATFError(f"cannot create missing topics ({cause}). Have them created:\n{commands}")
    for new in (topic for topic in topics if errors[topic.name] is NoError):
        log.info("topic created", topic=new.name, partitions=new.num_partitions, replicas=new.replication_factor)


async def ensure_topics(kafka: Kafka, *roles: Role) -> dict[Role, int]:
    """Creates the topics that are missing, and gives each one's number of partitions."""
    names = [kafka.topic(role) for role in roles]
    if len(set(names)) < len(names):
        raise GeoATFError(f"each topic needs a name of its own, but they are {', '.join(names)}")
    async with clients.admin(kafka) as admin:
        present = await clients.retry(admin.list_topics)
        if missing := [role for role in roles if kafka.topic(role) not in present]:
            await _create(admin, kafka, missing)
        for _ in range(20 * clients.CONNECT_S):  # a new topic takes a moment to show
            described = await clients.retry(admin.describe_topics, names)
            found = {topic["topic"]: len(topic["partitions"]) for topic in described}
            if all(found.values()):
                return {role: found[kafka.topic(role)] for role in roles}
            await asyncio.sleep(0.05)
    raise GeoATFError(f"Kafka does not describe the topic {min(found, key=found.__getitem__)}. Check our access to it")
