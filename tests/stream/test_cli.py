import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.core import TyperOption

from geoatf_stream.cli.main import build
from geoatf_stream.cli.schema import MESSAGES, schema
from geoatf_stream.kafka.settings import Kafka
from tests.support.command import GEOATF, environment, geoatf
from tests.support.workers import produce


def test_help_loads_neither_torch_nor_numba():
    code = "import sys, geoatf_stream.cli.main as cli; cli.build(); print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_option_is_a_variable_and_none_takes_a_secret():
    for command in build().commands.values():
        for option in filter(lambda param: isinstance(param, TyperOption), command.params):
            name = max(option.opts, key=len)
            assert option.envvar == "GEOATF_" + name[2:].upper().replace("-", "_")
            assert not name.endswith(("password", "secret"))


@pytest.mark.parametrize("command", [["serve", "--metrics-port", 0], ["tail"]])
def test_an_unreachable_broker_gives_one_message_and_a_failing_status(command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = geoatf(*command, kafka=Kafka(address), check=False, GEOATF_LOG_LEVEL="warning")
    assert (done.returncode, done.stdout) == (1, "")
    (message,) = done.stderr.splitlines()
    assert message.startswith(f"error: cannot connect to Kafka at {address}")


def test_tail_gives_one_json_line_a_record_whatever_the_record_holds(kafka):
    values = [b'{\n"a": 1\n}', b"\x1b[2J\xff not JSON", b'"\xff"', None]
    produce(kafka, {0: [(b"key", value) for value in values]}, "alerts")
    printed = geoatf("tail", "alerts", "--no-follow", kafka=kafka).stdout
    assert "\x1b" not in printed
    first, *others = map(json.loads, printed.splitlines())
    assert first == {"a": 1}
    assert [other["value"] for other in others] == ["\x1b[2J\ufffd not JSON", '"\ufffd"', ""]


def test_tail_waits_for_a_topic_and_misses_none_of_it_unless_told_not_to_follow(kafka):
    assert "has no topic" in geoatf("tail", "alerts", "--no-follow", kafka=kafka, check=False).stderr
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*GEOATF, "tail", "alerts", "--limit", "1"], env=environment(kafka), **pipes) as tail:
        try:
            assert "waiting" in tail.stderr.readline()
            produce(kafka, {0: [(b"key", b"1")]}, "alerts")
            assert tail.communicate(timeout=60) == ("1\n", "")
        finally:
            tail.kill()


@pytest.mark.parametrize("topic", MESSAGES)
def test_the_published_schemas_are_those_of_the_messages(topic, capsys):
    schema(topic)
    assert capsys.readouterr().out == (Path(__file__).parents[2] / f"docs/schemas/{topic}.json").read_text()
