"""The answers that list what stands now. Each item is its message, with `age_s` and `stale` added."""

import time
from collections.abc import AsyncGenerator, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
from aiohttp import web

from geoatf import geojson
from geoatf_stream.api import query
from geoatf_stream.api.aircraft import Aircraft
from geoatf_stream.api.events import Filter
from geoatf_stream.api.sending import send
from geoatf_stream.api.sky import Message, Open, Sky, addresses_of
from geoatf_stream.api.status import status_of

JSON, GEOJSON = "application/json", "application/geo+json"
_PIECE_ITEMS = 250

_encode = msgspec.json.encode


def wanted_aircraft(sky: Sky, wanted: Filter) -> list[Aircraft]:
    return [each for each in sky.within(wanted.box) if not wanted.addresses or each.icao24 in wanted.addresses]


def wanted_open(held: dict[str, Open[Message]], wanted: Filter) -> list[Open[Message]]:
    return [
        each
        for each in held.values()
        if (not wanted.box or wanted.box.holds(each.message.lat, each.message.lon))
        and (not wanted.addresses or wanted.addresses.intersection(addresses_of(each.message)))
    ]


def in_pieces(items: Iterable[bytes], separator: bytes = b"") -> Iterator[bytes]:
    rest, lead = iter(items), b""
    while piece := list(islice(rest, _PIECE_ITEMS)):
        yield lead + separator.join(piece)
        lead = separator


def _age(heard_at: float, stale: bool, now: float) -> dict[str, Any]:
    return {"age_s": round(max(now - heard_at, 0.0), 1), "stale": stale}


def _item(message: bytes, age: dict[str, Any]) -> bytes:
    return message[:-1] + b"," + _encode(age)[1:]


def _feature(feature: geojson.Feature, age: dict[str, Any]) -> bytes:
    feature["properties"] |= age
    return _encode(feature)


def _forecast_items(aircraft: list[Aircraft], as_geojson: bool) -> Iterator[bytes]:
    now = time.time()
    for each in aircraft:
        age = _age(each.anchor.heard_at, each.is_stale(now), now)
        if as_geojson:
            yield from (_feature(feature, age) for feature in geojson.forecast_features(each.forecast()))
        else:
            yield _item(each.message, age)


class Lists:
    def __init__(self, sky: Sky) -> None:
        self._sky = sky

    async def status(self, _: web.Request) -> web.StreamResponse:
        return web.json_response(body=_encode(status_of(self._sky, time.time())))

    async def forecasts(self, request: web.Request) -> web.StreamResponse:
        aircraft = wanted_aircraft(self._sky, query.filter_of(request))
        return await self._list(request, "forecasts", _forecast_items(aircraft, query.wants_geojson(request)))

    async def forecast(self, request: web.Request) -> web.StreamResponse:
        icao24, as_geojson = query.icao24_of(request.match_info["icao24"]), query.wants_geojson(request)
        if not (aircraft := self._sky.aircraft.get(icao24)):
            raise web.HTTPNotFound(text=f"There is no recent forecast of {icao24}.")
        items = _forecast_items([aircraft], as_geojson)
        return await self._list(request, "forecasts", items) if as_geojson else web.json_response(body=next(items))

    async def alerts(self, request: web.Request) -> web.StreamResponse:
        return await self._list(request, "alerts", self._open_items(request, self._sky.alerts))

    async def zone_events(self, request: web.Request) -> web.StreamResponse:
        return await self._list(request, "zone_events", self._open_items(request, self._sky.zone_events))

    async def zones(self, request: web.Request) -> web.StreamResponse:
        zones = self._sky.outlines()
        items = map(geojson.zone_feature, zones) if query.wants_geojson(request) else zones
        return await self._list(request, "zones", map(_encode, items))

    def _open_items(self, request: web.Request, held: dict[str, Open[Message]]) -> Iterator[bytes]:
        found, as_geojson, now = wanted_open(held, query.filter_of(request)), query.wants_geojson(request), time.time()
        aged = ((each.message, _age(each.heard_at, self._sky.is_stale(each, now), now)) for each in found)
        if as_geojson:
            return (_feature(geojson.point_feature(message), age) for message, age in aged)
        return (_item(_encode(message), age) for message, age in aged)

    async def _list(self, request: web.Request, name: str, items: Iterable[bytes]) -> web.StreamResponse:
        """Every list comes with the status, since an empty one may only mean that nothing is arriving."""
        events, as_geojson = self._sky.events, query.wants_geojson(request)
        head = {"status": status_of(self._sky, time.time()), "last_event_id": events.id_of(events.end)}
        empty = {"type": "FeatureCollection", **head, "features": []} if as_geojson else {**head, name: []}

        async def pieces() -> AsyncGenerator[bytes, None]:
            yield _encode(empty).removesuffix(b"]}")
            for piece in in_pieces(items, b","):
                yield piece
            yield b"]}\n"

        return await send(request, GEOJSON if as_geojson else JSON, pieces())
