"""Who may ask, and errors as JSON."""

import hmac
import os
import re

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from geoatf.errors import GeoATFError

TOKEN_VARIABLE = "GEOATF_API_TOKEN"
LOOPBACK = ("127.0.0.1", "localhost", "::1")

# The page, its scripts and tiles, and the API's description hold no traffic. Everything else needs the token.
_PUBLIC = re.compile(r"/(openapi\.json|(static|leaflet|tiles)(/.*)?)?")


class Error(msgspec.Struct):
    error: str


def token_from_environment() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise GeoATFError(f"{TOKEN_VARIABLE} may hold only ASCII letters, digits and punctuation, to fit in a header")
    return token or None


def _needs_token(request: web.Request) -> bool:
    """Goes by the route that was matched, so that no spelling of a path can pass for a public one."""
    resource = request.match_info.route.resource
    return resource is None or not _PUBLIC.fullmatch(resource.canonical)


def _has_token(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given.strip(), token)


def guard(local: bool, token: str | None) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            # Otherwise any site could read a local server, by pointing a name of its own at 127.0.0.1.
            if local and re.sub(r":\d+$", "", request.host).strip("[]") not in LOOPBACK:
                raise web.HTTPForbidden(text="This server answers to localhost only. Use --host to serve others.")
            if token and _needs_token(request) and not _has_token(request, token):
                message = f"Send the header 'Authorization: Bearer TOKEN', with the server's {TOKEN_VARIABLE}."
                raise web.HTTPUnauthorized(text=message, headers={"WWW-Authenticate": "Bearer"})
            return await handler(request)
        except web.HTTPError as error:
            headers = {name: value for name, value in error.headers.items() if not name.startswith("Content-")}
            body = msgspec.json.encode(Error(error.text or error.reason))
            return web.json_response(body=body, status=error.status, headers=headers)

    return middleware
