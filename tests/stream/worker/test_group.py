import asyncio
from unittest.mock import AsyncMock

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import NodeNotReadyError
from aiokafka.structs import OffsetAndMetadata

from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.worker import group


def stored(*answers):
    admin = AsyncMock()
    admin.list_consumer_group_offsets.side_effect = answers
    return asyncio.run(group.Group(None, admin, Kafka(raw_topic="raw"), "serve").stored({0}))[0]


def test_a_coordinator_that_is_still_loading_is_never_taken_for_a_group_without_commits(monkeypatch):
    monkeypatch.setattr(clients, "_BACKOFF_S", 0)
    tp = TopicPartition("raw", 0)
    assert stored(NodeNotReadyError(), {}, {tp: OffsetAndMetadata(7, '{"v":1,"published":9}')}) == {0: (7, 9)}
    assert stored({tp: OffsetAndMetadata(-1, "")}) == {}
    monkeypatch.setattr(clients, "_RETRY_FOR_S", -1)
    with pytest.raises(clients.Unreachable, match="no offsets of serve"):
        stored({})
