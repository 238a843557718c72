"""TLS, mutual TLS, SASL and access control, on real listeners."""

import asyncio
import json
from dataclasses import replace

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from geoatf.errors import GeoATFError
from geoatf.ingest import lines
from geoatf.simulator import simulate
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.command import geoatf, wait_for
from tests.support.workers import Served

PASSWORD, KEY_PASSWORD = "correct-horse-battery", "staple-of-the-key"
PLAIN = (
    f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ops="{PASSWORD}" user_guest="{PASSWORD}";'
)


def write_key(certificate, path, encryption):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    path.write_bytes(pem + certificate.cert_chain_pems[0].bytes())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    write_key(authority.issue_cert("127.0.0.1"), folder / "broker.pem", serialization.NoEncryption())
    write_key(authority.issue_cert("elsewhere.example"), folder / "elsewhere.pem", serialization.NoEncryption())
    locked = serialization.BestAvailableEncryption(KEY_PASSWORD.encode())
    write_key(authority.issue_cert("ops.example", common_name="ops"), folder / "client.pem", locked)
    for name, text in (("password", PASSWORD), ("key-password", KEY_PASSWORD), ("wrong", "not-the-password")):
        (folder / name).write_text(text + "\n")
    return folder


@pytest.fixture(scope="module")
def secure(start_broker, files):
    """Settings for each listener. The user `ops` may do anything and `guest` nothing."""
    broker = start_broker(
        listeners={"SASL": "SASL_SSL", "MUTUAL": "SSL", "MISNAMED": "SSL"},
        scram=[f"SCRAM-SHA-{bits}=[name=ops,password={PASSWORD}]" for bits in (256, 512)],
        properties={
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": files / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": files / "ca.pem",
            "ssl.principal.mapping.rules": "RULE:.*CN=([^,]*).*/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.misnamed.ssl.keystore.location": files / "elsewhere.pem",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": PLAIN,
            **{
                f"listener.name.sasl.scram-sha-{bits}.sasl.jaas.config": (
                    "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                )
                for bits in (256, 512)
            },
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:ops",
        },
    )
    tls = {name: Kafka(f"127.0.0.1:{port}", "SSL", files / "ca.pem") for name, port in broker.ports.items()}
    yield {
        "sasl": replace(
            tls["SASL"], security_protocol="SASL_SSL", sasl_username="ops", sasl_password_file=files / "password"
        ),
        "mutual": replace(
            tls["MUTUAL"], ssl_certificate_location=files / "client.pem", ssl_key_password_file=files / "key-password"
        ),
        "misnamed": tls["MISNAMED"],
    }
    broker.kill()


def connect(kafka, **changes):
    return asyncio.run(ensure_topics(replace(kafka, **changes), "alerts"))


def test_replay_serve_and_tail_work_over_sasl_ssl_and_log_no_secret(secure, files, tmp_path):
    kafka = secure["sasl"]
    variables = {
        "GEOATF_SECURITY_PROTOCOL": "SASL_SSL",
        "GEOATF_SSL_CA_LOCATION": str(files / "ca.pem"),
        "GEOATF_SASL_MECHANISM": "SCRAM-SHA-512",
        "GEOATF_SASL_USERNAME": "ops",
        "GEOATF_SASL_PASSWORD": PASSWORD,
        "GEOATF_LOG_LEVEL": "debug",
    }
    (tmp_path / "frames.csv").write_bytes(lines.encode(next(simulate(4, 90, batch_s=90))))
    worker = Served(kafka, tmp_path / "log", **variables)
    try:
        replay = geoatf("replay", tmp_path / "frames.csv", "--speed", "max", kafka=kafka, **variables)
        wait_for(lambda: worker.metric("geoatf_forecasts_total"), "a forecast")
        tail = geoatf("tail", "--start", "earliest", "--limit", 1, kafka=kafka, **variables)
        assert worker.terminate() == 0
    finally:
        worker.kill()
    assert len(json.loads(tail.stdout)["path"]["lat"]) == 16
    assert worker.logged("Authenticated")
    assert PASSWORD not in worker.text() + replay.stderr + tail.stderr


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_each_sasl_mechanism_lets_the_right_password_in_and_names_a_wrong_one(secure, files, mechanism):
    assert connect(secure["sasl"], sasl_mechanism=mechanism) == {"alerts": 1}
    with pytest.raises(GeoATFError, match="Authentication failed") as refusal:
        connect(secure["sasl"], sasl_mechanism=mechanism, sasl_password_file=files / "wrong")
    assert "not-the-password" not in str(refusal.value)


def test_mutual_tls_needs_the_certificate_and_its_password(secure, files):
    assert connect(secure["mutual"]) == {"alerts": 1}
    with pytest.raises(GeoATFError, match="cannot connect"):
        connect(secure["mutual"], ssl_certificate_location=None)
    with pytest.raises(GeoATFError, match="with its key and password"):
        connect(secure["mutual"], ssl_key_password_file=files / "wrong")


def test_the_brokers_certificate_is_checked_for_its_issuer_and_its_name(secure):
    with pytest.raises(GeoATFError, match="certificate verify failed"):
        connect(secure["sasl"], ssl_ca_location=None)
    with pytest.raises(GeoATFError, match="mismatch"):
        connect(secure["misnamed"])


def test_topics_that_may_not_be_created_are_named_with_the_command_to_create_them(secure):
    with pytest.raises(
        GeoATFError,
        match=r"kafka-topics.sh --create --topic closed.alerts --partitions 1 --replication-factor 1 --config",
    ):
        connect(secure["sasl"], sasl_username="guest", topic_prefix="closed")
