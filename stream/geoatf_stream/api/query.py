"""The query parameters. They are read strictly, so that a typing error cannot widen an answer."""

from typing import Any

from aiohttp import web

from geoatf.errors import GeoATFError
from geoatf.reports import Box, address_of, address_text
from geoatf_stream.api.events import EVENT_TYPES, Filter

MOST_ADDRESSES = 100
FORMATS = ("json", "geojson")


def _list_of(items: dict[str, Any], least: int, most: int) -> dict[str, Any]:
    return {"explode": False, "schema": {"type": "array", "items": items, "minItems": least, "maxItems": most}}


ADDRESS = {"type": "string", "pattern": "^~?[0-9a-fA-F]{1,6}$"}
PARAMETERS: dict[str, dict[str, Any]] = {
    "bbox": {
        "description": "WEST,SOUTH,EAST,NORTH in degrees. WEST above EAST spans the date line.",
        **_list_of({"type": "number"}, 4, 4),
    },
    "icao24": {"description": "Only what concerns these aircraft.", **_list_of(ADDRESS, 1, MOST_ADDRESSES)},
    "format": {"schema": {"enum": FORMATS, "default": "json"}},
    "types": {"description": "All of them unless given.", **_list_of({"enum": EVENT_TYPES}, 1, len(EVENT_TYPES))},
    "last_event_id": {"description": "In place of the header Last-Event-ID.", "schema": {"type": "string"}},
}


def _refusal(text: str) -> web.HTTPBadRequest:
    return web.HTTPBadRequest(text=text)


def check_names(request: web.Request, allowed: tuple[str, ...]) -> None:
    for name in request.query:
        if name not in allowed:
            raise _refusal(f"{request.path} takes {', '.join(allowed) or 'no parameters'}, not {name!r}")
        if len(request.query.getall(name)) > 1:
            raise _refusal(f"{name} is given twice. Put commas between several values")


def icao24_of(text: str) -> str:
    if (address := address_of(text)) < 0:
        raise _refusal(f"icao24 takes six hex digits, after ~ for a non-ICAO address, not {text!r}")
    return address_text(address)


def wants_geojson(request: web.Request) -> bool:
    if (name := request.query.get("format", "json")) not in FORMATS:
        raise _refusal(f"format takes {' or '.join(FORMATS)}, not {name!r}")
    return name == "geojson"


def filter_of(request: web.Request) -> Filter:
    query = request.query
    try:
        box = Box.parse(query["bbox"]) if "bbox" in query else None
    except GeoATFError as error:
        raise _refusal(str(error).removeprefix("--")) from None
    addresses = frozenset(map(icao24_of, query["icao24"].split(","))) if "icao24" in query else None
    if addresses and len(addresses) > MOST_ADDRESSES:
        raise _refusal(f"icao24 takes at most {MOST_ADDRESSES} addresses")
    types = query["types"].split(",") if "types" in query else EVENT_TYPES
    if not set(types) <= set(EVENT_TYPES):
        raise _refusal(f"types takes any of {', '.join(EVENT_TYPES)}, not {query['types']!r}")
    return Filter(box, addresses, tuple(name for name in EVENT_TYPES if name in types))
