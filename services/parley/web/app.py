"""Puts the console's pages together."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from parley.client import BusError, MemberSession
from parley.protocol.errors import InputError, ParleyError
from parley.report.page import stylesheet
from parley.web import answering, decisions, drafts, group, inbox, proposing, sheets
from parley.web.pages import MAX_FORM_BYTES, render

_PAGES = [
    inbox,
    answering,
    proposing,
    decisions,
    group,
    sheets,
    drafts,
]


def make_app(session: MemberSession) -> Starlette:
    """It checks nothing about a request, so serve it only behind a `Guard`."""
    app = Starlette(
        routes=[
            *(route for page in _PAGES for route in page.routes),
            Route("/report.css", Response(stylesheet(), media_type="text/css")),
            Mount("/static", StaticFiles(packages=[("parley.web", "static")])),
        ],
        exception_handlers={ParleyError: _explain, HTTPException: _explain},
        max_body_size=MAX_FORM_BYTES,
    )
    app.state.session = session
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, cause = error.status_code, error.detail
    else:
        status = 400 if isinstance(error, InputError) else 503
        cause = str(error)
    is_away = isinstance(error, BusError)
    retries = is_away and request.method == "GET"
    return render(request, "error.html", status, cause=cause, is_away=is_away, retries=retries)
