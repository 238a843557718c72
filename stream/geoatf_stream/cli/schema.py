"""`geoatf schema`"""

from typing import Annotated, Literal

import msgspec
import typer

from geoatf.messages import Alert, Forecast, Heartbeat, Rejected, ZoneEvent

MESSAGES = {"forecasts": Forecast, "alerts": Alert, "zones": ZoneEvent, "heartbeat": Heartbeat, "rejected": Rejected}
Topic = Literal["forecasts", "alerts", "zones", "heartbeat", "rejected"]


def schema(topic: Annotated[Topic, typer.Argument(help="Which topic.")] = "forecasts") -> None:
    """Print the JSON Schema of a topic's messages."""
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(MESSAGES[topic])}
    typer.echo(msgspec.json.format(msgspec.json.encode(document)))
