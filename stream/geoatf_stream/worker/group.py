"""A worker's place in its consumer group: which partitions it owns, where it takes them up, and its commits."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CommitFailedError, CoordinatorNotAvailableError

from geoatf_stream.kafka.clients import retry
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.worker.checkpoint import Checkpoint, topic_written

log = structlog.get_logger()

_COMMIT_S = 5


async def read_commits(admin: AIOKafkaAdminClient, group: str, tps: list[TopicPartition]) -> dict[TopicPartition, Any]:
    """Each partition's commit, whose offset is -1 if there is none."""

    async def ask() -> Any:
        commits = await admin.list_consumer_group_offsets(group, partitions=tps)
        # aiokafka turns a coordinator's error into an empty answer, which must not be taken for a new group.
        if not commits.keys() >= set(tps):
            raise CoordinatorNotAvailableError(f"no offsets of {group}")
        return commits

    return dict(await retry(ask))


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """aiokafka swallows a listener's errors, so the listener only queues each change for the worker's own loop.

    A rebalance waits until that loop has handled the revocation. No commit can therefore race one.
    """

    def __init__(self, consumer: AIOKafkaConsumer, admin: AIOKafkaAdminClient, kafka: Kafka, name: str) -> None:
        self._consumer, self._admin, self._name = consumer, admin, name
        self.topic, self._forecasts_topic = kafka.topic("raw"), kafka.topic("forecasts")
        self.changes: deque[set[int] | asyncio.Event] = deque()  # an assignment, or a revocation that waits
        self._owned: set[int] = set()
        self._committed: dict[int, Checkpoint] = {}
        self._tried: dict[int, Checkpoint] = {}  # a commit that got no answer may still have been stored
        self._closed = False

    def tp(self, partition: int) -> TopicPartition:
        return TopicPartition(self.topic, partition)

    @property
    def has_commits(self) -> bool:
        """Whether the next owner of each of its partitions would know where to start."""
        return self._owned <= self._committed.keys()

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        if not self._closed:
            self.changes.append(handled := asyncio.Event())
            await handled.wait()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        for tp in assigned:  # nothing is fetched until the loop knows where to start
            self._consumer.seek(tp, 0)
            self._consumer.pause(tp)
        self.changes.append({tp.partition for tp in assigned})

    def close(self) -> None:
        self._closed = True
        for change in self.changes:
            if isinstance(change, asyncio.Event):
                change.set()

    async def stored(self, partitions: set[int]) -> tuple[dict[int, Checkpoint], set[int]]:
        """The partitions' checkpoints, and which of them are still as this worker left them."""
        commits = await read_commits(self._admin, self._name, list(map(self.tp, partitions))) if partitions else {}
        stored = {tp.partition: Checkpoint.from_commit(commit) for tp, commit in commits.items() if commit.offset >= 0}
        ours = {p for p, checkpoint in stored.items() if checkpoint in (self._committed.get(p), self._tried.get(p))}
        # A commit that names another topic, or none, is made again even if its offsets stay.
        named = {tp.partition for tp, commit in commits.items() if topic_written(commit) == self._forecasts_topic}
        self._committed, self._tried = {p: stored[p] for p in named & stored.keys()}, {}
        self._owned = partitions
        return stored, ours

    async def extents(self, partitions: Iterable[int]) -> dict[int, range]:
        """The offsets that each partition holds."""
        tps = list(map(self.tp, partitions))
        firsts, ends = await self._consumer.beginning_offsets(tps), await self._consumer.end_offsets(tps)
        return {tp.partition: range(firsts[tp], ends[tp]) for tp in tps}

    async def commit(self, checkpoints: dict[int, Checkpoint]) -> None:
        """A failure costs only duplicates, should the partitions move before a later commit succeeds."""
        changed = {p: checkpoint for p, checkpoint in checkpoints.items() if checkpoint != self._committed.get(p)}
        if not changed:
            return
        self._tried |= changed
        commits = {self.tp(p): checkpoint.to_commit(self._forecasts_topic) for p, checkpoint in changed.items()}
        try:
            async with asyncio.timeout(_COMMIT_S):
                await self._consumer.commit(commits)
        except (CommitFailedError, TimeoutError) as error:
            log.warning("offsets were not committed", cause=type(error).__name__)
        else:
            self._committed |= changed
