"""The API's paths. This one table gives both the server's routes and the OpenAPI document."""

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from geoatf_stream.api import openapi, query
from geoatf_stream.api.lists import Lists
from geoatf_stream.api.openapi import Operation
from geoatf_stream.api.sky import Sky
from geoatf_stream.api.streams import Streams

_FILTERED = ("bbox", "icao24", "format")


def api_routes(sky: Sky, has_token: bool) -> list[web.RouteDef]:
    lists = Lists(sky)
    handlers: dict[Operation, Handler] = {
        Operation(
            "/v1/forecasts",
            "listForecasts",
            "The latest forecast of every aircraft. `bbox` goes by the anchor.",
            _FILTERED,
            "ForecastList",
        ): lists.forecasts,
        Operation(
            "/v1/forecasts/{icao24}", "getForecast", "One aircraft's latest forecast.", ("format",), "AgedForecast"
        ): lists.forecast,
        Operation(
            "/v1/alerts", "listAlerts", "The open alerts. `bbox` goes by the closest point.", _FILTERED, "AlertList"
        ): lists.alerts,
        Operation("/v1/zones", "listZones", "The zones that are watched.", ("format",), "ZoneList"): lists.zones,
        Operation(
            "/v1/zone-events",
            "listZoneEvents",
            "The aircraft that are in a zone, or are forecast to enter one.",
            _FILTERED,
            "ZoneEventList",
        ): lists.zone_events,
        Operation(
            "/v1/status", "getStatus", "Whether forecasts are arriving, and anybody is checking them.", (), "Status"
        ): lists.status,
        Operation(
            "/v1/events",
            "streamEvents",
            "What stands now, and then every message as it comes.",
            ("bbox", "icao24", "types", "last_event_id"),
            None,
        ): Streams(sky).handle,
    }
    document = msgspec.json.encode(openapi.document(list(handlers), has_token))

    async def describe(_: web.Request) -> web.Response:
        return web.json_response(body=document)

    routes = [_route(operation, handler) for operation, handler in handlers.items()]
    return [web.get("/openapi.json", describe), *routes]


def _route(operation: Operation, handler: Handler) -> web.RouteDef:
    async def checked(request: web.Request) -> web.StreamResponse:
        query.check_names(request, operation.parameters)
        return await handler(request)

    return web.get(operation.path, checked, allow_head=False)
