"""The list of an owner's sheets, and the form that builds one."""

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from parley.client import OwnerSession
from parley.client.sheets import HandEdit, SheetFiles
from parley.protocol.choice.budgets import PERIODS
from parley.protocol.choice.labels import Labels
from parley.protocol.choice.spec import sheet_document
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.messages.proposals import VerifiedProposal
from parley.web import sheet_form
from parley.web.attributes import Attribute, attributes_of
from parley.web.pages import Paging, read_form, redirect, render, session_of, text_of
from parley.web.sheet_form import ROOT, Row

_PAGE = 20
_HARD, _UTILITY = f"{ROOT}.0", f"{ROOT}.1"


class _Editing(NamedTuple):
    topic: str
    version: str  # of the file, when the form was opened
    sample: str  # the id of the decision that the sheet is tried on
    rows: Row
    page: str = ""

    @classmethod
    def of(cls, form: FormData) -> "_Editing":
        topic, version, sample = (text_of(form, name) for name in ("topic", "version", "sample"))
        return cls(topic, version, sample, sheet_form.read_rows(form), text_of(form, "page"))


async def list_sheets(request: Request) -> Response:
    files = SheetFiles(session_of(request).owner())
    sheets = list(map(files.open, files.topics()))
    unserved = await files.topics_without_sheet()
    saved = request.query_params.get("saved")
    return render(
        request, "sheets.html", files=files, sheets=sheets, unserved=unserved, saved=saved
    )


async def open_sheet(request: Request) -> Response:
    files, asked = SheetFiles(session_of(request).owner()), request.query_params
    file = files.open(asked.get("topic"))
    sample = asked.get("decision") or next((e.id for e in files.samples(file.topic)), "")
    rows = sheet_form.to_rows(sheet_document(file.sheet) if file.sheet else {})
    return await _show(request, _Editing(file.topic or "", file.version, sample, rows))


async def edit_sheet(request: Request) -> Response:
    owner, form = session_of(request).owner(), await read_form(request)
    files, editing = SheetFiles(owner), _Editing.of(form)
    verb, _, path = text_of(form, "do").partition(" ")
    try:
        if isinstance(upload := form.get("calendar"), UploadFile) and upload.filename:
            replace = bool(form.get("replace_calendar"))
            files.add_calendar(upload.filename, await upload.read(), replace=replace)
            _name_calendar(editing.rows, upload.filename)
        if verb == "save":
            document, seen = sheet_form.to_document(editing.rows), text_of(form, "replace")
            version = seen.removeprefix("version ") if seen else editing.version
            saved = files.save(editing.topic, document, version, accept_loss=bool(seen))
            return redirect(request, f"/sheets?{urlencode({'saved': saved.path.name})}")
        focus = await _change(owner, editing, verb, path)
    except InputError as error:
        status = 409 if isinstance(error, HandEdit) else 400
        return await _show(request, editing, status, refusal=sheet_form.in_form_words(error))
    finally:
        await form.close()
    return await _show(request, editing, focus=focus)


async def try_sheet(request: Request) -> Response:
    owner, form = session_of(request).owner(), await read_form(request)
    await form.close()
    editing = _Editing.of(form)
    view = await _view(owner, editing, await _sample(owner, editing))
    return render(request, "sheet_view.html", **view)


async def _change(owner: OwnerSession, editing: _Editing, verb: str, path: str) -> str:
    rows = editing.rows
    if verb in ("any", "all", "not", "if"):
        return sheet_form.combine(rows, path, verb)
    if verb in ("compare", "term", "formula"):
        return sheet_form.add(rows, path, Row(verb))
    if verb == "when":
        return sheet_form.add(rows, path, Row(verb, parts=[Row("compare")])) + ".0"
    if verb in ("remove", "ungroup"):
        return (sheet_form.remove if verb == "remove" else sheet_form.ungroup)(rows, path)
    if verb in ("limit", "prefer"):
        for attribute in _attributes(await _sample(owner, editing)):
            if attribute.name == path and verb == "limit":
                return sheet_form.add(rows, _HARD, attribute.red_line())
            if attribute.name == path:
                return sheet_form.add(rows, _UTILITY, attribute.term())
    return verb


def _name_calendar(row: Row, name: str) -> None:
    if row.typed("op") == "free_in" and not row.typed("value"):
        row.fields["value"] = sheet_form.write_value(name)
    for part in row.parts:
        _name_calendar(part, name)


async def _sample(owner: OwnerSession, editing: _Editing) -> VerifiedProposal | None:
    with suppress(ParleyError):  # a sheet can be built while the broker is away
        return await owner.proposal(owner.full_id(editing.sample))
    return None


def _attributes(proposal: VerifiedProposal | None) -> list[Attribute]:
    return attributes_of(proposal.options) if proposal else []


async def _view(
    owner: OwnerSession, editing: _Editing, proposal: VerifiedProposal | None
) -> dict[str, object]:
    view: dict[str, object] = {"fault": "", "warnings": [], "explanation": None}
    try:
        sheet = SheetFiles(owner).parse(sheet_form.to_document(editing.rows))
    except InputError as error:
        return view | {"fault": sheet_form.in_form_words(error)}
    if proposal is None:
        return view | {"warnings": sheet.warnings}
    explanation, _ = owner.explain(proposal, sheet, await owner.charge(proposal, sheet))
    assessment, paging = explanation.assessment, Paging.of(editing.page, len(explanation), _PAGE)
    order = assessment.best_first()
    return view | {
        "warnings": assessment.warnings,
        "explanation": explanation,
        "shown": [explanation[order[place]] for place in paging.indexes],
        "labels": Labels(proposal.options),
        "paging": paging,
    }


async def _show(
    request: Request, editing: _Editing, status: int = 200, *, focus: str = "", refusal: str = ""
) -> Response:
    files = SheetFiles(owner := session_of(request).owner())
    file, proposal = files.open(editing.topic), await _sample(owner, editing)
    return render(
        request,
        "sheet.html",
        status,
        editing=editing,
        file=file,
        samples=files.samples(file.topic),
        proposal=proposal,
        attributes=_attributes(proposal),
        calendars=files.calendars(),
        periods=[(period, period) for period in PERIODS],
        focus=focus,
        refusal=refusal,
        **await _view(owner, editing, proposal),
    )


routes = [
    Route("/sheets", list_sheets),
    Route("/sheets/edit", open_sheet),
    Route("/sheets/edit", edit_sheet, methods=["POST"]),
    Route("/sheets/try", try_sheet, methods=["POST"]),
]
