"""The options of live sources, and their URLs."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

import typer

from geoatf.errors import GeoATFError

PORTS = {"beast": 30005, "avr": 30002, "sbs": 30003, "tcp": 30005}
SCHEMES = (*PORTS, "http", "https", "kafka", "opensky")
EXAMPLES = "beast://HOST[:PORT], avr://HOST, sbs://HOST, http://HOST/data/aircraft.json, kafka://TOPIC or opensky://"


def _option(help: str, **more: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Live sources", **more)


@dataclass(frozen=True)
class Live:
    silence_timeout: Annotated[float, _option("Seconds without a byte before reconnecting.", min=0.1)] = 90.0
    poll_interval: Annotated[
        float | None, _option("Seconds between polls: 1 for a receiver, and by its credits for OpenSky.", min=0.05)
    ] = None
    opensky_credits: Annotated[
        int | None, _option("Most to spend in a day: 4000 with GEOATF_OPENSKY_CLIENT_ID and _SECRET, else 400.", min=1)
    ] = None
    opensky_api_url: Annotated[str, _option("For a proxy or a test.", hidden=True)] = "https://opensky-network.org/api"
    opensky_token_url: Annotated[str, _option("For a proxy or a test.", hidden=True)] = (
        "https://auth.opensky-network.org/auth/realms/opensky-network/protocol/openid-connect/token"
    )


class Address(NamedTuple):
    url: str  # may hold a password or a key
    scheme: str
    host: str  # or the topic
    port: int | None
    name: str  # safe to log


def is_url(text: str) -> bool:
    """Whether a command's argument names a live source rather than a file."""
    return text.partition(":")[0].lower() in SCHEMES and ":" in text


def parse_url(url: str) -> Address:
    try:
        parts = urlsplit(url if "://" in url else f"tcp://{url}")
        port = parts.port or PORTS.get(parts.scheme)
    except ValueError:
        raise GeoATFError("a source's URL has a bad host or port") from None
    place = parts.netloc.rpartition("@")[2]
    name = f"{parts.scheme}://{place}{parts.path}"
    bare_file = "://" not in url and (parts.path or not parts.port)
    if parts.scheme not in SCHEMES or bare_file or not (parts.hostname or parts.scheme == "opensky"):
        raise GeoATFError(
            f"{name if '://' in url else url!r} is not a live source. Write {EXAMPLES}. Files go to `geoatf replay`"
        )
    if (parts.hostname or "").endswith("opensky-network.org") and parts.scheme != "opensky":
        raise GeoATFError("use opensky:// for OpenSky's API, which keeps within its credits")
    if parts.scheme == "kafka" and (parts.port or parts.path.strip("/")):
        raise GeoATFError("kafka:// takes only a topic. Name the broker with --bootstrap-servers")
    return Address(url, parts.scheme, place if parts.scheme == "kafka" else parts.hostname or "", port, name)
