"""Answering one decision: by marking its options, from a sheet, or by declining."""

from collections.abc import Mapping
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from parley.client.owner import OwnerSession, require_sheet_at
from parley.client.previews import Preview, sheet_names, verdict_caveat, verdict_readers
from parley.protocol.choice.labels import Labels
from parley.protocol.choice.values import find_name
from parley.protocol.errors import InputError
from parley.protocol.group.topics import NO_TOPIC
from parley.protocol.messages.proposals import VerifiedProposal
from parley.web.pages import Paging, read_form, redirect, render, session_of, text_of


class _Mark(NamedTuple):
    label: str
    score: float | None


_MARKS = {
    "3": _Mark("Great", 1.0),
    "2": _Mark("Fine", 0.6),
    "1": _Mark("If need be", 0.2),
    "x": _Mark("No", None),
}
_UNMARKED = "-"


class _Answer:
    """What a person has chosen so far. The form carries it, with a character for each option."""

    def __init__(self, proposal: VerifiedProposal, form: Mapping[str, object]) -> None:
        self.proposal = proposal
        self.how, self.sheet = text_of(form, "how"), text_of(form, "sheet")
        self.rest = text_of(form, "rest") or "x"  # silence is never consent
        marks = list(text_of(form, "marks") or _UNMARKED * proposal.count)
        for index in Paging.of(form.get("shown"), len(marks)).indexes:
            marks[index] = text_of(form, f"mark{index}") or marks[index]
        if (
            len(marks) != proposal.count
            or {*marks} - {*_MARKS, _UNMARKED}
            or self.rest not in _MARKS
        ):
            raise InputError("these marks do not fit the decision; open it again from the inbox")
        self.marks = "".join(marks)
        self.unmarked = marks.count(_UNMARKED)

    async def preview(self, owner: OwnerSession) -> Preview | None:
        """None for a decline."""
        if self.how == "decline":
            return None
        if self.how == "sheet" and owner.sheet_path:
            sheet = await require_sheet_at(owner.sheet_path, self.sheet)
            return await Preview.of(owner, self.proposal, sheet)
        if self.how != "marks":
            raise InputError("mark the options, pick a sheet, or decline")
        scores = [_MARKS[mark].score for mark in self.marks.replace(_UNMARKED, self.rest)]
        return await Preview.of(owner, self.proposal, scores)


async def answer(request: Request) -> Response:
    """Only the step `send` changes anything, and it signs only what the preview showed."""
    owner = session_of(request).owner()
    form = await read_form(request) if request.method == "POST" else {}
    id = owner.full_id(request.path_params["id"])
    try:
        given = _Answer(await owner.waiting(id), form)
    except InputError as error:
        return render(request, "error.html", 409, cause=error, is_away=False, decision=id)
    if (step := text_of(form, "step") or text_of(form, "view")) == "decline":
        given.how, step = "decline", "preview"
    if step not in ("preview", "send"):
        return _show(request, "answer.html", given, form)
    try:
        preview = await given.preview(owner)
    except InputError as error:
        return _show(request, "answer.html", given, form, error)
    if step == "preview":
        return _show(request, "ballot.html", given, form, preview=preview)
    if preview and preview.digest != text_of(form, "digest"):
        changed = "your sheet or budget has changed since the preview, so nothing was sent"
        return _show(request, "ballot.html", given, form, changed, preview)
    sent = (preview.assessment, preview.sheet) if preview else (None, None)
    failure = await owner.answer(id, *sent)
    return redirect(request, "/" if failure else f"/decisions/{id}")


def _show(
    request: Request,
    template: str,
    given: _Answer,
    form: Mapping[str, object],
    error: object = None,
    preview: Preview | None = None,
) -> Response:
    proposal, owner = given.proposal, session_of(request).owner()
    sheets = sheet_names(owner)
    return render(
        request,
        template,
        400 if error else 200,
        error=error,
        given=given,
        preview=preview,
        proposal=proposal,
        why=owner.records.find(proposal.id).why if owner.records.knows(proposal.id) else "",
        labels=Labels(proposal.options),
        paging=Paging.of(form.get("page"), proposal.count),
        marks=_MARKS,
        readers=verdict_readers(proposal),
        caveat=verdict_caveat(proposal),
        sheets=sheets,
        chosen=find_name(given.sheet or proposal.body.topic or NO_TOPIC, dict.fromkeys(sheets)),
    )


routes = [Route("/inbox/{id}", answer, methods=["GET", "POST"])]
