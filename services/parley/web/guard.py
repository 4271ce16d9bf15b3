"""Stands before every page, since whoever can use the console can sign as its member."""

import secrets
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_COOKIE = "parley"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, our own forms would have no Origin
    "X-Content-Type-Options": "nosniff",
}
_USE_THE_LINK = "Open the newest link that `parley ui` has printed. Each link works once."


def forwarding_page(url: str) -> str:
    return (
        '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta http-equiv="refresh" content="0; url={url}"><title>Parley</title>'
        f'<a href="{url}">Open the console</a>'
    )


class Guard:
    """Exchanges a link's secret for a cookie, and lets only that browser's own requests through.

    A browser sends a host's cookies to all of its ports, where another user's server may listen.
    So the pages lie under a random `root`, and the cookie is limited to that path.
    """

    def __init__(self, app: ASGIApp, port: int, on_used: Callable[[str], object]) -> None:
        """`on_used` is told the next link whenever one has been used."""
        self._app, self._on_used = app, on_used
        self._host = HOST if port == 80 else f"{HOST}:{port}"
        self._origin = f"http://{self._host}"
        self._root = f"/{secrets.token_urlsafe(12)}"
        self._secret, self._cookie = secrets.token_urlsafe(), secrets.token_urlsafe()

    @property
    def link(self) -> str:
        return f"{self._origin}/open?secret={self._secret}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._intercept(Request(scope)) or self._app
        await app({**scope, "root_path": self._root}, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        if headers.get("host") != self._host:
            return _refusal(f"The console answers only at {self._origin}.")
        if (request.method, path) == ("GET", "/open"):
            return self._exchange(request.query_params.get("secret", ""))
        if path == "/favicon.ico":
            return Response(status_code=204)
        is_inside = _is_same(path[: len(self._root) + 1], f"{self._root}/")
        if not (is_inside and _is_same(request.cookies.get(_COOKIE, ""), self._cookie)):
            return _refusal(_USE_THE_LINK)
        origin = headers.get("origin", self._origin if request.method in ("GET", "HEAD") else None)
        site = headers.get("sec-fetch-site", "none")
        if origin != self._origin or site not in ("same-origin", "none"):
            return _refusal("This request came from another site, so nothing was done.")
        return None

    def _exchange(self, secret: str) -> Response:
        if not _is_same(secret, self._secret):
            return _refusal(_USE_THE_LINK)
        self._secret = secrets.token_urlsafe()
        self._on_used(self.link)
        # After a redirect, a browser that came from elsewhere would hold a strict cookie back.
        response = HTMLResponse(forwarding_page(f"{self._root}/"))
        response.set_cookie(
            _COOKIE, self._cookie, path=self._root, httponly=True, samesite="strict"
        )
        return response


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(why: str) -> Response:
    return PlainTextResponse(why, 403)
