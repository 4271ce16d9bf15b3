"""`parley answer`: a person previews, signs and sends one ballot."""

import asyncio
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.times import local_time, time_left
from parley.client import BusError
from parley.client.owner import OwnerSession, require_sheet_at, sheet_at
from parley.client.previews import Preview, verdict_caveat, verdict_readers
from parley.protocol.choice.labels import brief
from parley.protocol.choice.sheets import Sheet
from parley.protocol.errors import InputError
from parley.protocol.messages.proposals import VerifiedProposal
from parley.runtime.tasks import run

_MAX_ROWS = 50
_RED_LINE = "x"


@click.command("answer")
@click.argument("id")
@flags.data_option
@click.option("--sheet", "sheet_path", metavar="FILE", help="Score the options with this sheet.")
@click.option("--decline", is_flag=True, help="Stop the decision, with no reason given.")
@click.option("--yes", "-y", is_flag=True, help="Send without asking.")
@click.option("--dry-run", is_flag=True, help="Only show the preview.")
@flags.owner_options
def command(
    id: str,
    data: Path,
    sheet_path: str | None,
    decline: bool,
    yes: bool,
    dry_run: bool,
    **_: object,
) -> None:
    """Preview and send your ballot for a decision in `parley inbox`. The start of its ID will do.

    Without --sheet or --decline it offers the daemon's sheet, or asks for each score. The group,
    key and server are the daemon's unless you give others.
    """
    if decline and sheet_path:
        raise click.UsageError("Give --sheet or --decline, but not both.")
    # One loop and connection serve every step. Prompts come between them, so Ctrl-C ends a prompt.
    with asyncio.Runner() as loop, ExitStack() as stack:
        session = OwnerSession(data, **flags.owner_settings())
        stack.callback(lambda: loop.run(session.aclose()))
        id = session.full_id(id)
        if loop.run(session.is_unsent(id)) and not dry_run:
            _tell(loop.run(session.send(id)), "Sent the ballot that was saved earlier.")
        proposal = loop.run(session.waiting(id))
        _introduce(proposal, session.membership.now())
        assessment = sheet = None
        if decline:
            terminal.say("You decline. That stops the decision, and the others are told no reason.")
        else:
            source = _source(session, proposal, sheet_path, approved=yes or dry_run)
            _show(preview := loop.run(Preview.of(session, proposal, source)))
            assessment, sheet = preview.assessment, preview.sheet
        if dry_run:
            terminal.say("Nothing was signed or sent.")
            return
        if _has_person() and not yes and not click.confirm("Send it? A ballot cannot be changed"):
            terminal.say("Nothing was signed or sent.")
            raise SystemExit(exits.FAILED)
        failure = loop.run(session.answer(id, assessment, sheet))
        _tell(failure, "Declined." if decline else "Sent.")


def _tell(failure: BusError | None, success: str) -> None:
    if failure:
        terminal.warn(str(failure))
        terminal.say("Saved, but not sent yet. The daemon sends it once it reaches the broker.")
    else:
        terminal.say(success, "green")


def _has_person() -> bool:
    return sys.stdin.isatty()


def _introduce(proposal: VerifiedProposal, now: int) -> None:
    body = proposal.body
    terminal.say(proposal.title or "", bold=True)
    topic = f" on the topic {body.topic}" if body.topic else ""
    terminal.say(f"From {proposal.proposer}{topic}, under the {body.terms.rule} rule.")
    terminal.say(f"Deadline: {local_time(body.deadline)}, in {time_left(body.deadline, now)}.")
    readers = ", ".join(verdict_readers(proposal)) or "nobody"
    terminal.say(f"Who can read your verdicts: {readers}. {verdict_caveat(proposal)}".rstrip())
    terminal.say()


def _source(
    session: OwnerSession, proposal: VerifiedProposal, path: str | None, *, approved: bool
) -> Sheet | list[float | None]:
    topic = proposal.body.topic
    sheet = run(require_sheet_at(path, topic)) if path else _offer_sheet(session, topic, approved)
    if sheet is not None:
        return sheet
    if _has_person() and len(proposal.options) <= _MAX_ROWS:
        return _ask_for_scores(proposal)
    terminal.print_options(proposal.options, _MAX_ROWS)
    raise InputError(
        "there is no sheet to score with; give --sheet FILE or --decline"
        f" (prompts need a terminal, and at most {_MAX_ROWS} options)"
    )


def _offer_sheet(session: OwnerSession, topic: str | None, approved: bool) -> Sheet | None:
    """The daemon's own, as under `parley owner --ask`. Never without the person's word."""
    if (path := session.sheet_path) is None:
        return None
    try:
        sheet = run(sheet_at(path, topic))
    except InputError as error:
        terminal.warn(str(error))
        return None
    if sheet is None or approved:
        return sheet
    question = terminal.printable(f"Score with {path}?")
    return sheet if _has_person() and click.confirm(question, default=True) else None


def _ask_for_scores(proposal: VerifiedProposal) -> list[float | None]:
    terminal.print_options(proposal.options)
    terminal.say(f"Score each from 0 (worst) to 1 (best), or type {_RED_LINE} for a red line.")
    scores: list[float | str] = [
        click.prompt(terminal.printable(f"{number} {brief(option)}"), value_proc=_read_score)
        for number, option in enumerate(proposal.options, 1)
    ]
    terminal.say()
    return [None if isinstance(score, str) else score for score in scores]


def _read_score(typed: str) -> float | str:
    if typed.strip().lower() == _RED_LINE:
        return _RED_LINE
    try:
        if 0 <= (score := float(typed.replace(",", "."))) <= 1:
            return score
    except ValueError:
        pass
    raise click.UsageError(f"Type a number from 0 to 1, or {_RED_LINE}.")


def _show(preview: Preview) -> None:
    options, rows = preview.proposal.options, []
    for index, option in enumerate(options[:_MAX_ROWS]):
        verdict = "red line" if (score := preview.score(index)) is None else f"{score:.2f}"
        rows.append([str(index + 1), terminal.describe(option), verdict, preview.why(index)])
    why = "Why (not sent)" if preview.sheet or preview.charge else ""
    terminal.print_table(["#", "Option", "Verdict", why], rows)
    if len(options) > _MAX_ROWS:
        terminal.say(f"  and {len(options) - _MAX_ROWS:,} more; `parley explain` shows them")
    for line in preview.remarks():
        terminal.say(line)
    for warning in preview.warnings():
        terminal.warn(warning)
