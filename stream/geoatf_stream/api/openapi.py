"""The OpenAPI document. Its schemas are made from the same classes that write the messages."""

from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec

from geoatf.messages import Alert, Forecast, ZoneEvent, ZoneOutline
from geoatf_stream.api import query
from geoatf_stream.api.access import TOKEN_VARIABLE, Error
from geoatf_stream.api.events import LOG_BYTES
from geoatf_stream.api.lists import GEOJSON, JSON
from geoatf_stream.api.sending import STALLED_S
from geoatf_stream.api.status import Status
from geoatf_stream.api.streams import MOST_STREAMS, Reset

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_EVENTS = {"reset": "Reset", "status": "Status", "forecast": "Forecast", "alert": "Alert", "zone": "ZoneEvent"}
_STREAM = (
    "Server-sent events, whose `data` is JSON: "
    + ", ".join(f"`{event}` ({schema})" for event, schema in _EVENTS.items())
    + f". A stream resumes after Last-Event-ID from the last {LOG_BYTES >> 20} MiB of events, or else has a `reset`. "
    f"At most {MOST_STREAMS} are open at once, and one that takes nothing for {STALLED_S:.0f} s is closed."
)


class Operation(NamedTuple):
    path: str
    name: str
    summary: str
    parameters: tuple[str, ...]
    schema: str | None  # of its JSON answer; None for the stream


def _ref(name: str) -> Json:
    return {"$ref": _REFERENCE.format(name=name)}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(name: str, item: Json, **more: Json) -> Json:
    last_event_id = {"type": "string", "description": "A stream from here has every later change."}
    items = {name: {"type": "array", "items": item}}
    return _object(**more, status=_ref("Status"), last_event_id=last_event_id, **items)


def _schemas() -> Json:
    classes = Forecast, Alert, ZoneEvent, ZoneOutline, Status, Reset, Error
    _, schemas = msgspec.json.schema_components(classes, ref_template=_REFERENCE)
    age = _object(
        age_s={"type": "number", "description": "Wall time since this message reached the server."},
        stale={"type": "boolean", "description": "Whether a newer forecast should have come by now."},
    )
    shapes = ["Point", "LineString", "MultiLineString", "MultiPolygon"]
    geometry = _object(type={"enum": shapes}, coordinates={"type": "array", "items": {}})
    feature = _object(type={"const": "Feature"}, geometry=geometry, properties={"type": "object"})
    return {
        **schemas,
        **{f"Aged{name}": {"allOf": [_ref(name), age]} for name in ("Forecast", "Alert", "ZoneEvent")},
        "ForecastList": _list("forecasts", _ref("AgedForecast")),
        "AlertList": _list("alerts", _ref("AgedAlert")),
        "ZoneEventList": _list("zone_events", _ref("AgedZoneEvent")),
        "ZoneList": _list("zones", _ref("ZoneOutline")),
        "FeatureCollection": _list("features", feature, type={"const": "FeatureCollection"}),
    }


def _describe(operation: Operation, has_token: bool) -> Json:
    parameters = [{"name": name, "in": "query", **query.PARAMETERS[name]} for name in operation.parameters]
    errors = {"400": "A parameter is unknown or wrong.", "403": "A server on loopback was asked by another name."}
    if has_token:
        errors["401"] = "The token is missing or wrong."
    if "{icao24}" in operation.path:
        parameters.append({"name": "icao24", "in": "path", "required": True, "schema": query.ADDRESS})
        errors["404"] = "There is no recent forecast of this aircraft."
    if operation.schema:
        content = {JSON: {"schema": _ref(operation.schema)}}
        if "format" in operation.parameters:
            content[GEOJSON] = {"schema": _ref("FeatureCollection")}
        success = {"description": operation.summary, "content": content}
    else:
        parameters.append({"name": "Last-Event-ID", "in": "header", "schema": {"type": "string"}})
        errors["503"] = "Too many streams are open."
        events = {event: _ref(schema) for event, schema in _EVENTS.items()}
        success = {
            "description": _STREAM,
            "content": {"text/event-stream": {"schema": {"type": "string"}, "x-events": events}},
        }
    error = {JSON: {"schema": _ref("Error")}}
    responses = {"200": success} | {code: {"description": why, "content": error} for code, why in errors.items()}
    return {
        "operationId": operation.name,
        "summary": operation.summary,
        "parameters": parameters,
        "responses": responses,
    }


def document(operations: list[Operation], has_token: bool) -> Json:
    bearer = {"type": "http", "scheme": "bearer", "description": f"The server's {TOKEN_VARIABLE}, if it has one."}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "GeoATF",
            "version": version("geoatf"),
            "description": "Every aircraft's next four minutes. Not certified for separating aircraft.",
        },
        "paths": {operation.path: {"get": _describe(operation, has_token)} for operation in operations},
        "components": {"schemas": _schemas(), "securitySchemes": {"token": bearer}},
        "security": [{"token": []}] if has_token else [],
    }
