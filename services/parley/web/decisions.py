"""The group's decisions, and each with its progress, checks, receipt and report."""

import json
from dataclasses import replace
from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from parley.client import Finding, Superseded
from parley.client.client import FOLLOWED_BY_A_ROUND
from parley.client.verifying import Verification, receipt_bytes
from parley.protocol.checks import Check
from parley.protocol.choice.labels import Labels, brief
from parley.protocol.errors import CheckFailed, InputError
from parley.report import page as report
from parley.report.facts import Facts, Failure, facts_of
from parley.web.pages import Paging, render, session_of

_ROWS = 20
_PATIENCE = 0.12  # seconds; rows that take longer to verify follow by themselves


async def index(request: Request) -> Response:
    session = session_of(request)
    client = await session.client()
    numbers = await client.numbers()
    paging = Paging.of(request.query_params.get("page"), len(numbers), _ROWS)
    shown = numbers[paging.indexes.start : paging.indexes.stop]
    rows = await session.listing.rows(client, shown, _PATIENCE)
    return render(request, "decisions.html", rows=rows, paging=paging, brief=brief)


async def show(request: Request) -> Response:
    client = await session_of(request).client()
    try:
        standing = await client.look_up(request.path_params["id"])
    except CheckFailed as error:
        body = report.render_body(Failure([Check.failed(error)]))
        first = error if isinstance(error, Superseded) else None
        return render(request, "failed.html", report=body, first=first)
    proposal, finding = standing.proposal, standing.finding
    is_readable = proposal and proposal.content and not finding
    return render(
        request,
        "decision.html",
        standing=standing,
        progress=await client.progress(standing),
        rounds=await client.rounds(standing),
        report=partial(report.render_body, _facts(request, finding)) if finding else None,
        has_next_round=standing.confirmed and standing.status in FOLLOWED_BY_A_ROUND,
        labels=Labels(proposal.options) if proposal and is_readable else None,
        paging=Paging.of(request.query_params.get("page"), proposal.count if proposal else 0),
    )


async def show_option(request: Request) -> Response:
    """Whole, since a list cuts a long option short."""
    standing = await (await session_of(request).client()).look_up(request.path_params["id"])
    proposal, number = standing.proposal, request.path_params["number"]
    if proposal is None or not 1 <= number <= proposal.count:
        raise InputError(f"you can read no option {number} in decision {standing.id}")
    text = json.dumps(proposal.options[number - 1], indent=2, ensure_ascii=False)
    return render(request, "option.html", proposal=proposal, number=number, text=text)


async def save_receipt(request: Request) -> Response:
    finding = await _finding(request)
    return _download(receipt_bytes(finding), f"receipt-{finding.id}.json")


async def save_report(request: Request) -> Response:
    facts = _facts(request, finding := await _finding(request))
    if isinstance(facts, Facts) and "verdicts" not in request.query_params:
        facts = replace(facts, verdicts={})
    return _download(report.render(facts).encode(), f"report-{finding.id}.html")


async def _finding(request: Request) -> Finding:
    standing = await (await session_of(request).client()).look_up(request.path_params["id"])
    if standing.finding is None:
        raise InputError(f"decision {standing.id} is still open, or you took no part in it")
    return standing.finding


def _facts(request: Request, finding: Finding) -> Facts | Failure:
    return facts_of(Verification(finding.checks, session_of(request).group(), finding))


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


routes = [
    Route("/decisions", index),
    Route("/decisions/{id}", show),
    Route("/decisions/{id}/options/{number:int}", show_option),
    Route("/decisions/{id}/receipt", save_receipt),
    Route("/decisions/{id}/report", save_report),
]
