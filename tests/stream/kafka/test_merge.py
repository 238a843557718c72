import random

import pytest

from geoatf_stream.kafka import merge as merge_module
from geoatf_stream.kafka.merge import Merge
from tests.support.records import fetch, record

NOW_MS = 1_800_000_000_000
HOUR_MS = 3_600_000


def topic_of(*partitions):
    """Each partition is a list of (arrival, own time, key), and each of those is a record."""
    return {
        number: [record(number, offset, item, item[0]) for offset, item in enumerate(items)]
        for number, items in enumerate(partitions)
    }


def opened(topic, capacity=10_000, **options):
    merge = Merge("adsb.raw", capacity=capacity, **options)
    for partition in topic:
        merge.open(partition, 0)
    return merge


def one_round(merge, topic, counts, most=None):
    records = [record for part in fetch(merge, topic, counts).values() for record in part]
    items = [record.value for record in records]
    merge.add(items, records, [item[1] for item in items], [item[2] for item in items])
    return merge.release(most).items.tolist()


def read_through(merge, topic, counts):
    items = []
    while merge.positions != {number: len(records) for number, records in topic.items()}:
        items += one_round(merge, topic, counts)
    return items + merge.release(everything=True).items.tolist()


def live(key, seconds):
    return [(NOW_MS + 1000 * second, NOW_MS + 1000 * second, key) for second in seconds]


def test_a_backlog_comes_out_in_order_however_unevenly_it_is_fetched_and_in_bounded_memory():
    topic = topic_of(*(live(key, range(key, 3000, 3)) for key in range(3)))
    merge, items, most_held = opened(topic, capacity=90), [], 0
    while merge.unreleased != dict.fromkeys(topic, 1000):
        items += one_round(merge, topic, [1, 9, 40], most=20)
        most_held = max(most_held, merge.held)
    assert items == sorted(items)
    assert len(items) == 3000
    assert most_held < 90 + 50


@pytest.mark.parametrize("wrong_ms", [-HOUR_MS, HOUR_MS])
@pytest.mark.parametrize("in_kafka_too", [False, True])
def test_a_source_with_a_wrong_clock_leaves_the_order_of_the_others_alone(wrong_ms, in_kafka_too):
    wrong = [(at_ms + wrong_ms * in_kafka_too, at_ms + wrong_ms, 9) for at_ms, *_ in live(9, range(0, 3000, 10))]
    mixed = sorted(live(0, range(0, 3000, 2)) + wrong, key=lambda item: item[1] - wrong_ms * (item[2] == 9))
    topic = topic_of(mixed, live(1, range(1, 3000, 2)))
    items = read_through(opened(topic, capacity=100), topic, [13, 40])
    others = [item for item in items if item[2] != 9]
    assert others == sorted(others)
    assert [item for item in items if item[2] == 9] == wrong


def test_a_flat_out_replay_with_one_partition_a_second_late_is_put_back_in_order():
    def replayed(key, late_ms):  # ten minutes of flight arrive in each tenth of a second
        return [(NOW_MS + late_ms + second // 600 * 100, 1000 * second, key) for second in range(key, 36_000, 15)]

    topic = topic_of(replayed(0, 0), replayed(1, 3), replayed(2, 1000))
    times_ms = [item[1] for item in read_through(opened(topic, linger_s=2), topic, [70, 25, 110])]
    assert times_ms == sorted(times_ms)


def test_a_backlog_that_ends_in_the_present_stays_in_order_beside_a_faster_replay():
    def lumps(partition):  # a lump every tenth of a second: a minute of the backlog, and ten of the replay
        for lump in range(100):
            arrival_ms = NOW_MS - 100 * (100 - lump) + partition
            start_ms = NOW_MS - 60_000 * (100 - lump)
            yield from ((arrival_ms, start_ms + 15_000 * n + partition, partition) for n in range(4))
            yield from (
                (arrival_ms, NOW_MS - 9_000_000 + 600_000 * lump + 15_000 * n, 7 + partition) for n in range(40)
            )

    topic = topic_of(*map(list, map(lumps, range(3))))
    items = read_through(opened(topic, capacity=10**5, linger_s=2), topic, [500, 30, 170])
    times_ms = [item[1] for item in items if item[2] < 7]
    assert times_ms == sorted(times_ms)


def test_a_silent_partition_holds_nobody_up_and_a_stuck_one_only_for_a_while(monkeypatch):
    topic = topic_of(live(0, range(10)), [], live(2, range(10)))
    merge = opened(topic)
    assert not one_round(merge, topic, [10, 0, 0])
    monkeypatch.setattr(merge_module, "STUCK_S", 0)
    assert len(one_round(merge, topic, [10, 0, 0])) == 10


def test_live_traffic_waits_neither_for_a_partition_that_catches_up_nor_for_a_replay():
    topic = topic_of([], live(1, range(-1800, 0)))
    merge = opened(topic, linger_s=60)
    one_round(merge, topic, [9, 9])
    replayed, fresh = (NOW_MS, 0, 5), (NOW_MS, NOW_MS, 0)
    topic[0] = topic_of([replayed, fresh])[0]
    assert [item for item in one_round(merge, topic, [9, 9]) if item[2] != 1] == [fresh]
    assert merge.unreleased[0] == 0
    assert merge.release_overtaken().items.tolist() == [replayed]
    assert merge.unreleased[0] == 2


def test_each_key_keeps_its_order_whatever_its_times():
    chance = random.Random(0)
    wild = [[(chance.randrange(9000), chance.randrange(10**6), p + n % 2 * 2) for n in range(300)] for p in range(2)]
    topic = topic_of(*wild)
    items = read_through(opened(topic, capacity=50, linger_s=1), topic, [7, 20])
    assert sorted(items, key=lambda item: item[2]) == sorted(wild[0] + wild[1], key=lambda item: item[2])
