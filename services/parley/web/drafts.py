"""What the member's assistant has drafted, for the person to accept or discard."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from parley.client.drafts import Drafts
from parley.protocol.errors import InputError
from parley.web.pages import read_form, redirect, render, session_of, text_of


async def list_drafts(request: Request) -> Response:
    return render(request, "drafts.html", drafts=Drafts(session_of(request)).waiting())


async def show(request: Request, refusal: str = "") -> Response:
    id, review = request.path_params["id"], None
    try:
        review = await Drafts(session_of(request)).review(id)
    except InputError as error:
        refusal = str(error)
    return render(request, "draft.html", 409 if refusal else 200, review=review, refusal=refusal)


async def settle(request: Request) -> Response:
    drafts, id = Drafts(session_of(request)), request.path_params["id"]
    form = await read_form(request)
    if not (digest := text_of(form, "accept")):
        drafts.discard(id)
        return redirect(request, "/drafts")
    try:
        done = await drafts.accept(id, digest)
    except InputError as error:
        return await show(request, str(error))
    return render(request, "draft_done.html", done=done)


routes = [
    Route("/drafts", list_drafts),
    Route("/drafts/{id}", show),
    Route("/drafts/{id}", settle, methods=["POST"]),
]
