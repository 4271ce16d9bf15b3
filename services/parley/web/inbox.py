"""What waits for the member."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from parley.web.pages import Paging, redirect, render, session_of


async def show(request: Request) -> Response:
    session = session_of(request)
    if not session.holds("owner"):
        return redirect(request, "/decisions" if session.identity() else "/group")
    inbox = await session.inbox()
    paging = Paging.of(request.query_params.get("page"), len(inbox.waiting))
    return render(request, "inbox.html", inbox=inbox, paging=paging)


routes = [Route("/", show)]
