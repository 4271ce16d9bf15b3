"""Proposing: read the options, show how they were read and who gets them, and only then send."""

import json
import secrets
from dataclasses import dataclass, field
from itertools import islice

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from parley.client import Client
from parley.client.previews import verdict_caveat, verdict_readers
from parley.client.proposing import Prepared
from parley.files import Notes, OptionsFile, parse_options
from parley.files.typed_options import Axis, as_typed, parse_grid, parse_pasted
from parley.protocol.choice.labels import clip
from parley.protocol.errors import InputError
from parley.protocol.group.topics import NO_TOPIC
from parley.protocol.messages.proposals import VerifiedProposal
from parley.runtime.recent import Recent
from parley.web.pages import Paging, read_form, redirect, render, session_of, text_of

_TIMEOUTS = {
    "10 minutes": 600,
    "1 hour": 3_600,
    "4 hours": 14_400,
    "1 day": 86_400,
    "3 days": 3 * 86_400,
    "1 week": 7 * 86_400,
    "2 weeks": 14 * 86_400,
    "30 days": 30 * 86_400,
}
_FIELDS = ("title", "topic", "timeout", "after", "source", "pasted", "transpose", "encoding", "tab")
_MOST_TO_EDIT = 500  # options of an earlier round
_MOST_COLUMNS = 30
_FORMS_KEPT = 8


@dataclass
class _Form:
    """It is kept in memory between its steps, since a browser sends a file only once."""

    fields: dict[str, str] = field(default_factory=lambda: dict.fromkeys(_FIELDS, ""))
    axes: list[Axis] = field(default_factory=list)
    file_name: str = ""
    file: bytes = b""
    notes: Notes = field(default_factory=Notes)
    prepared: Prepared | None = None
    key: str = field(default_factory=secrets.token_urlsafe)


async def edit(request: Request) -> Response:
    client, form = await _proposer(request), _Form()
    if key := request.query_params.get("form"):
        form = _kept(request, key)
    elif after := request.query_params.get("after"):
        topic = await client.topic_of_round(None, after)
        earlier = await _earlier(client, after)
        form.fields |= {"after": after, "title": earlier.title or "", "topic": topic or ""}
        form.fields["source"] = "same"
        if earlier.count <= _MOST_TO_EDIT:
            if isinstance(typed := as_typed(earlier.options), str):
                form.fields |= {"source": "pasted", "pasted": typed}
            else:
                form.fields["source"], form.axes = "grid", typed
    return _show_form(request, form)


async def read(request: Request) -> Response:
    client, form = await _proposer(request), _Form()
    posted = await read_form(request)
    try:
        form.fields = {name: text_of(posted, name) for name in _FIELDS}
        axes = zip(posted.getlist("attribute"), posted.getlist("values"), strict=False)
        form.axes = [(str(name), str(values)) for name, values in axes]
        if isinstance(upload := posted.get("file"), UploadFile) and upload.filename:
            form.file_name, form.file = upload.filename, await upload.read()
        elif before := _forms(request).get(text_of(posted, "form")):
            form.file_name, form.file = before.file_name, before.file
    finally:
        await posted.close()
    _forms(request).put(form.key, form)
    if "more" in posted:
        form.axes += [("", "")] * 3
        return _show_form(request, form)
    try:
        await _prepare(client, form)
    except InputError as error:
        return _show_form(request, form, error)
    return redirect(request, f"/propose/{form.key}")


async def review(request: Request) -> Response:
    client, form = await _proposer(request), _kept(request, request.path_params["key"])
    if (prepared := form.prepared) is None:
        return _show_form(request, form)
    if not prepared.is_current(client):
        return _show_form(request, form, "the group has changed since the preview; look again")
    if request.method == "POST":
        return redirect(request, f"/decisions/{await prepared.send(client)}")
    options = prepared.question.options
    paging = Paging.of(request.query_params.get("page"), len(options))
    shown = {index: options[index] for index in paging.indexes}
    columns = dict.fromkeys(name for option in shown.values() for name in option)
    return render(
        request,
        "proposal.html",
        form=form,
        prepared=prepared,
        proposal=prepared.proposal,
        verdict_readers=verdict_readers(prepared.proposal),
        caveat=verdict_caveat(prepared.proposal),
        paging=paging,
        shown=shown,
        columns=list(islice(columns, _MOST_COLUMNS)),
        more_columns=max(0, len(columns) - _MOST_COLUMNS),
        spell=lambda value: clip(json.dumps(value, ensure_ascii=False), 200),
    )


async def _prepare(client: Client, form: _Form) -> None:
    fields = form.fields
    own_title, options, form.notes = await _read_options(client, form)
    if not (title := fields["title"].strip() or own_title):
        raise InputError("say what is to be decided")
    if fields["timeout"] not in _TIMEOUTS:
        raise InputError("say how long the owners have")
    after = fields["after"] or None
    topic = fields["topic"].strip() or (NO_TOPIC if after else None)
    form.prepared = await Prepared.of(
        client, title, options, _TIMEOUTS[fields["timeout"]], topic=topic, after=after
    )


async def _read_options(client: Client, form: _Form) -> OptionsFile:
    fields, transpose = form.fields, bool(form.fields["transpose"])
    match fields["source"]:
        case "grid":
            return parse_grid(form.axes)
        case "same":
            return OptionsFile("", (await _earlier(client, fields["after"])).options, Notes())
        case "pasted":
            return parse_pasted(fields["pasted"], transpose=transpose)
    if not form.file_name:
        raise InputError("choose a file")
    encoding, tab = fields["encoding"].strip() or None, fields["tab"].strip() or None
    return parse_options(
        form.file, form.file_name, encoding=encoding, transpose=transpose, worksheet=tab
    )


async def _earlier(client: Client, id: str) -> VerifiedProposal:
    if (proposal := (await client.look_up(id)).proposal) is None:
        raise InputError(f"you took no part in decision {id}")
    return proposal


async def _proposer(request: Request) -> Client:
    client = await session_of(request).client()
    client.membership.identity().require("proposer")
    return client


def _forms(request: Request) -> Recent[_Form]:
    if not hasattr(state := request.app.state, "proposal_forms"):
        state.proposal_forms = Recent(_FORMS_KEPT)
    forms: Recent[_Form] = state.proposal_forms
    return forms


def _kept(request: Request, key: str) -> _Form:
    if (form := _forms(request).get(key)) is None:
        raise InputError("this preview is too old; propose it again, unless you have sent it")
    return form


def _show_form(request: Request, form: _Form, error: object = None) -> Response:
    identity = session_of(request).identity()
    return render(
        request,
        "propose.html",
        400 if error else 200,
        error=error,
        form=form,
        axes=form.axes + [("", "")] * (3 - len(form.axes)),
        topics=list(identity.roster.topics) if identity else [],
        timeouts=_TIMEOUTS,
    )


routes = [
    Route("/propose", edit),
    Route("/propose", read, methods=["POST"]),
    Route("/propose/{key}", review, methods=["GET", "POST"]),
]
