"""The members, the fingerprint, the change that waits, and a host's invitations."""

from itertools import pairwise
from typing import cast

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from parley.client import invite
from parley.client.inviting import cancel_invitation, open_invitations
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.cards import card_fingerprint
from parley.protocol.group.differences import differences
from parley.protocol.group.offers import latest
from parley.protocol.group.revisions import group_fingerprint, plan_from, why_incomplete
from parley.protocol.group.roster import Role
from parley.web.pages import read_form, redirect, render, session_of, text_of

_EXPIRIES = {"1 day": 86_400, "1 week": 7 * 86_400, "30 days": 30 * 86_400}


async def show(request: Request) -> Response:
    session = session_of(request)
    waiting = trouble = None
    try:
        waiting = await session.waiting_change()
    except ParleyError as error:
        trouble = f"cannot tell whether a change waits: {error}"
    group, now = session.group(), session.now()
    plan, is_host = plan_from(group, now), session.folder and session.folder.is_hosts()
    return render(
        request,
        "group.html",
        trouble=trouble,
        today=plan[now],
        fingerprint=group_fingerprint(group, now),
        scheduled=[(t, list(differences(a, b))) for (_, a), (t, b) in pairwise(plan.items())],
        waiting=waiting,
        changes=list(differences(latest(waiting.own), waiting.offer.group)) if waiting else [],
        incomplete=why_incomplete(waiting.offer.group, 0) if waiting else None,
        invitations=open_invitations(session.data) if is_host else None,
        expiries=_EXPIRIES,
        card_fingerprint=card_fingerprint,
    )


async def accept(request: Request) -> Response:
    form = await read_form(request)
    if not form.get("compared"):
        raise InputError("compare the fingerprint with the other members first")
    await (await session_of(request).changes()).accept(text_of(form, "fingerprint"))
    return redirect(request, "/group")


async def add_invitation(request: Request) -> Response:
    form = await read_form(request)
    roles = cast(list[Role], form.getlist("role"))  # `invite` checks them
    expires = _EXPIRIES.get(text_of(form, "expires"), 0)
    code = invite(session_of(request).data, text_of(form, "name"), roles, expires)
    return render(request, "invitation.html", code=code)


async def cancel(request: Request) -> Response:
    cancel_invitation(session_of(request).data, text_of(await read_form(request), "name"))
    return redirect(request, "/group")


routes = [
    Route("/group", show),
    Route("/group/accept", accept, methods=["POST"]),
    Route("/group/invite", add_invitation, methods=["POST"]),
    Route("/group/cancel", cancel, methods=["POST"]),
]
