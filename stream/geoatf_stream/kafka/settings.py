"""How to reach a cluster and what its topics are called. A command's `Kafka` parameter becomes these options."""

import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from geoatf.errors import GeoATFError

Role = Literal["raw", "forecasts", "alerts", "zones", "heartbeat", "tracks", "rejected"]

_SERVER = re.compile(r"(\[[\w:.%]+\]|[\w.-]+)(:(?P<port>\d{1,5}))?")


def _option(help: str, panel: str = "Kafka", **limits: Any) -> Any:
    return typer.Option(help=help, rich_help_panel=panel, show_default=True, **limits)


def _topic(role: Role) -> Any:
    return typer.Option(help=f"In place of PREFIX.{role}.", rich_help_panel="Topics")


@dataclass(frozen=True)
class Kafka:
    bootstrap_servers: Annotated[str, _option("HOST:PORT, or several with commas.")] = "localhost:9092"
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], _option("As the listener is set up.")
    ] = "PLAINTEXT"
    ssl_ca_location: Annotated[Path | None, _option("PEM file of the CA, in place of the system's.")] = None
    ssl_certificate_location: Annotated[Path | None, _option("PEM client certificate, for mutual TLS.")] = None
    ssl_key_location: Annotated[Path | None, _option("PEM key of that certificate.")] = None
    ssl_key_password_file: Annotated[Path | None, _option("Or set GEOATF_SSL_KEY_PASSWORD.")] = None
    sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], _option("For SASL_*.")] = "PLAIN"
    sasl_username: Annotated[str | None, _option("For SASL_*.")] = None
    sasl_password_file: Annotated[Path | None, _option("Or set GEOATF_SASL_PASSWORD.")] = None
    topic_prefix: Annotated[str, _option("Names all topics and groups.", "Topics")] = "adsb"
    raw_topic: Annotated[str | None, _topic("raw")] = None
    forecasts_topic: Annotated[str | None, _topic("forecasts")] = None
    alerts_topic: Annotated[str | None, _topic("alerts")] = None
    zones_topic: Annotated[str | None, _topic("zones")] = None
    tracks_topic: Annotated[str | None, _topic("tracks")] = None
    rejected_topic: Annotated[str | None, _topic("rejected")] = None
    partitions: Annotated[int, _option("Of the raw and forecasts topics, when created.", "Topics", min=1)] = 12
    request_timeout_ms: Annotated[int, _option("How long a broker may take to answer.", min=1000)] = 10_000
    fetch_wait_ms: int = 100  # how long a broker may hold a fetch that finds nothing

    def topic(self, role: Role) -> str:
        if role == "heartbeat":
            return f"{self.topic('alerts')}.heartbeat"
        name: str = getattr(self, f"{role}_topic") or f"{self.topic_prefix}.{role}"
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
            raise GeoATFError(f"{name!r} cannot name a topic: use up to 249 letters, digits, '.', '_' and '-'")
        return name

    def group(self, service: str) -> str:
        return f"{self.topic_prefix}.{service}"

    def connection(self) -> dict[str, Any]:
        """The arguments that every aiokafka client takes. They hold secrets, so never log them."""
        servers = [_SERVER.fullmatch(server.strip()) for server in self.bootstrap_servers.split(",")]
        if not all(server and int(server["port"] or 0) < 1 << 16 for server in servers):
            raise GeoATFError("--bootstrap-servers takes HOST:PORT, or several with commas between them")
        config: dict[str, Any] = {
            "bootstrap_servers": self.bootstrap_servers,
            "security_protocol": self.security_protocol,
            "client_id": "geoatf",
            "metadata_max_age_ms": 10_000,  # producers and workers must soon agree on a changed number of partitions
        }
        # A setting that is silently unused would leave someone believing that the link is protected.
        if "SSL" in self.security_protocol:
            config["ssl_context"] = self._ssl_context()
        elif self.ssl_ca_location or self.ssl_certificate_location or self.ssl_key_location:
            raise GeoATFError("the --ssl-* options need --security-protocol SSL or SASL_SSL")
        if "SASL" in self.security_protocol:
            password = _secret("GEOATF_SASL_PASSWORD", self.sasl_password_file)
            if not self.sasl_username or not password:
                raise GeoATFError("SASL needs --sasl-username, and GEOATF_SASL_PASSWORD or --sasl-password-file")
            config |= {
                "sasl_mechanism": self.sasl_mechanism,
                "sasl_plain_username": self.sasl_username,
                "sasl_plain_password": password,
            }
        elif self.sasl_username or self.sasl_password_file:
            raise GeoATFError("the --sasl-* options need --security-protocol SASL_SSL or SASL_PLAINTEXT")
        return config

    def _ssl_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ssl_ca_location)
        except OSError as error:
            raise GeoATFError(f"cannot load the CA in {self.ssl_ca_location}: {error}") from None
        if self.ssl_certificate_location:
            password = _secret("GEOATF_SSL_KEY_PASSWORD", self.ssl_key_password_file)
            try:
                context.load_cert_chain(self.ssl_certificate_location, self.ssl_key_location, lambda: password)
            except OSError as error:
                raise GeoATFError(
                    f"cannot load the certificate {self.ssl_certificate_location} with its key and password: {error}"
                ) from None
        elif self.ssl_key_location:
            raise GeoATFError("--ssl-key-location needs --ssl-certificate-location")
        return context


def _secret(variable: str, file: Path | None) -> str:
    """Secrets are not options, which every user of the machine can read in the process list."""
    try:
        return file.read_text().rstrip("\r\n") if file else os.environ.get(variable, "")
    except (OSError, UnicodeError) as error:
        raise GeoATFError(f"cannot read a password from {file} ({type(error).__name__})") from None
