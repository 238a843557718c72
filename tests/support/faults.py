"""`python faults.py FAULT ARGS...` is `geoatf ARGS...` with something wrong inside it."""

import os
import sys
import time
from functools import partial, partialmethod

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import CommitFailedError

from geoatf import Forecaster
from geoatf_stream.cli.main import main
from geoatf_stream.kafka import clients, outage
from geoatf_stream.worker import session, worker
from geoatf_stream.worker.engine import Engine

GOOD_BATCHES = 5


def after_good_batches(fail):
    predict, calls = Forecaster.predict, iter(range(GOOD_BATCHES))

    def failing(self, trails):
        if next(calls, None) is None:
            fail()
        return predict(self, trails)

    Forecaster.predict = failing


def model_raises():
    def fail():
        raise TimeoutError("the GPU has fallen off the bus")  # a kind that Kafka's errors share

    after_good_batches(fail)


def model_hangs():
    after_good_batches(lambda: time.sleep(3600))


def slow():
    """Small, slow steps with a commit after each, so that a test can catch a rebuild or a backlog halfway."""
    step = Engine.step
    clients._FETCH_BYTES, session._COMMIT_EVERY_S = 1, 0
    Engine.step = lambda *args: time.sleep(0.2) or step(*args)


def first_commits_fail():
    commit, failures = AIOKafkaConsumer.commit, iter(range(2))

    async def failing(*args):
        if next(failures, None) is not None:
            raise CommitFailedError
        await commit(*args)

    AIOKafkaConsumer.commit = failing


def impatient():
    """Connects afresh at once, as it would after a long outage."""
    outage.watch = partial(outage.watch, give_up_s=0)
    worker._ACK_S = 3


def consumer_stalls():
    async def nothing(self):
        await session.asyncio.sleep(0.1)
        return {}

    session.Session._fetch = nothing


def small_memory():
    """Flow memory that holds only MEMORY_SAMPLES, so that less traffic fills it."""
    from geoatf.memory import flow, store

    blocks = int(os.environ["MEMORY_SAMPLES"]) // store.BLOCK
    flow.FlowMemory.__init__ = partialmethod(flow.FlowMemory.__init__, blocks=blocks)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    main(sys.argv[2:])
