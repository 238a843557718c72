"""The topics, and creating those that are missing."""

import asyncio
from contextlib import suppress

import structlog
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from geoatf.errors import GeoATFError
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka, Role

log = structlog.get_logger()

_HOUR_MS = 3_600_000
RETENTION_H: dict[Role, int] = {"raw": 24, "forecasts": 6, "heartbeat": 1, "tracks": 90 * 24}  # others keep a week
# Flow memory is refilled from the tracks topic, so we bound it by size. Its figure above is the least advised.
_TRACKS_CONFIG = {"retention.ms": -1, "retention.bytes": 4 << 30, "segment.bytes": 128 << 20}


def _retention(role: Role) -> dict[str, int]:
    if role == "tracks":
        return _TRACKS_CONFIG
    retention_ms = RETENTION_H.get(role, 7 * 24) * _HOUR_MS
    return {"retention.ms": retention_ms, "segment.ms": retention_ms // 6}


def _new_topic(kafka: Kafka, role: Role, brokers: int) -> NewTopic:
    # The other topics have one partition, since each of their readers wants every record, in order.
    partitions = kafka.partitions if role in ("raw", "forecasts") else 1
    config = {name: str(value) for name, value in _retention(role).items()}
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


async def _check_tracks_retention(admin: AIOKafkaAdminClient, topic: str) -> None:
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, {"retention.ms": None})
    with suppress(KafkaError):  # it is only advice, and we may not be allowed to ask
        (answer,) = await clients.retry(admin.describe_configs, [resource])
        for entry in answer.to_object()["resources"][0]["config_entries"]:
            if 0 <= (hours := int(entry["config_value"]) / _HOUR_MS) < RETENTION_H["tracks"]:
                config = ",".join(f"{name}={value}" for name, value in _TRACKS_CONFIG.items())
                log.warning(
                    "the tracks topic's retention is short, so a restart forgets older traffic",
                    topic=topic,
                    days=round(hours / 24, 2),
                    remedy=f"kafka-configs.sh --alter --topic {topic} --add-config {config}",
                )


async def ensure_topics(kafka: Kafka, *roles: Role) -> dict[Role, int]:
    """Creates the topics that are missing, and gives each one's number of partitions."""
    names = [kafka.topic(role) for role in roles]
    if len(set(names)) < len(names):
        raise GeoATFError(f"each topic needs a name of its own, but they are {', '.join(names)}")
    async with clients.admin(kafka) as admin:
        present = await clients.retry(admin.list_topics)
        if missing := [role for role in roles if kafka.topic(role) not in present]:
            await _create(admin, kafka, missing)
        if "tracks" in roles and "tracks" not in missing:
            await _check_tracks_retention(admin, kafka.topic("tracks"))
        for _ in range(20 * clients.CONNECT_S):  # a new topic takes a moment to show
            described = await clients.retry(admin.describe_topics, names)
            found = {topic["topic"]: len(topic["partitions"]) for topic in described}
            if all(found.values()):
                return {role: found[kafka.topic(role)] for role in roles}
            await asyncio.sleep(0.05)
    raise GeoATFError(f"Kafka does not describe the topic {min(found, key=found.__getitem__)}. Check our access to it")
