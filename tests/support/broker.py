"""Apache Kafka on loopback: KRaft nodes, run from its Maven artifacts. Tests and benchmarks share it."""

import asyncio
import fcntl
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

from aiokafka.errors import KafkaError

from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka

VERSION = "4.1.2"
CACHE = Path(__file__).parents[2] / ".cache" / f"kafka-{VERSION}"
POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>geoatf</groupId><artifactId>test-broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
  </dependencies>
</project>"""
LIGHT_JVM = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 2 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3000,  # a killed broker cannot register again before this has passed
}
_PORTS_EACH = 100  # for each process, all below the system's ephemeral range
_FIRST_PORT = 10_000 + os.getpid() % 200 * _PORTS_EACH
_PORTS = cycle(range(_FIRST_PORT, _FIRST_PORT + _PORTS_EACH))


class Unavailable(Exception):
    """This machine cannot run Apache Kafka."""


def free_port():
    """None that this process gave lately, and none that the system would hand to a socket that asks for any port."""
    for port in islice(_PORTS, _PORTS_EACH):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise Unavailable("no port is free")


async def delete_topic(kafka, role):
    """Returns once the broker no longer lists it."""
    async with clients.admin(kafka) as admin:
        await admin.delete_topics([kafka.topic(role)])
        while kafka.topic(role) in await admin.list_topics():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


def _jars():
    libs = CACHE / "libs"
    missing = [tool for tool in (["java"] if libs.exists() else ["java", "mvn"]) if not shutil.which(tool)]
    if missing:
        raise Unavailable(f"Apache Kafka needs Java 17 and Maven, and {missing[0]} is not on the PATH")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not libs.exists():
            (CACHE / "pom.xml").write_text(POM)
            fetch = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=partial"]
            fetched = subprocess.run(fetch, cwd=CACHE, capture_output=True, text=True)
            if fetched.returncode:
                raise Unavailable(f"Maven could not fetch Apache Kafka:\n{fetched.stdout[-2000:]}")
            (CACHE / "partial").rename(libs)
    return libs


class Broker:
    """`with Broker(folder) as broker:` gives a running broker at `broker.address`.

    `listeners` maps further listener names to their security protocols; `broker.ports` then has each one's port.
    `scram` lists credentials in the form of `kafka-storage format --add-scram`.
    In a cluster, `controllers` has every node's controller port, and `node` is this one's index among them.
    """

    def __init__(self, folder, *, listeners=None, properties=None, scram=(), jvm=LIGHT_JVM, controllers=(), node=0):
        self.folder = Path(folder)
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in protocols}
        controllers = controllers or [self.ports["CONTROLLER"]]
        self.ports["CONTROLLER"] = controllers[node]
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.process = None
        self._java = ["java", *jvm, "-cp", f"{_jars()}/*"]
        self._config = self.folder / "server.properties"
        settings = PROPERTIES | (properties or {})
        settings |= {
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, port in enumerate(controllers)),
            "node.id": node,
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        users = [argument for user in scram for argument in ("--add-scram", user)]
        storage = ["kafka.tools.StorageTool", "format", "-t", "Z2VvYXRmLXRlc3QtYnJva2", "-c", self._config, *users]
        formatted = subprocess.run([*self._java, *storage], capture_output=True, text=True)
        if formatted.returncode:
            raise Unavailable(f"Apache Kafka could not format its storage:\n{formatted.stdout}{formatted.stderr}")

    def start(self):
        self.launch()
        self.wait_answering()

    def launch(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([*self._java, "kafka.Kafka", self._config], stdout=log, stderr=log)

    def wait_answering(self):
        deadline = time.monotonic() + 120
        while not asyncio.run(self._answers()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise Unavailable(f"Apache Kafka did not start:\n{(self.folder / 'log').read_text()[-2000:]}")
            time.sleep(0.1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    async def _answers(self):
        try:
            async with clients.admin(Kafka(self.address)) as admin:
                return bool((await admin.describe_cluster())["brokers"])
        except (clients.Unreachable, KafkaError, AssertionError):
            return False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


@contextmanager
def cluster(folder, nodes=3):
    """Running brokers that are all controllers too, and that replicate the committed offsets."""
    controllers, properties = [free_port() for _ in range(nodes)], {"offsets.topic.replication.factor": nodes}
    brokers = [
        Broker(Path(folder) / str(n), properties=properties, controllers=controllers, node=n) for n in range(nodes)
    ]
    with ExitStack() as running:
        for broker in brokers:  # none answers before most of them run
            broker.launch()
            running.callback(broker.kill)
        for broker in brokers:
            broker.wait_answering()
        yield brokers
