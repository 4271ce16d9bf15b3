"""`parley status`: list decisions, or show one with the rounds that led to it."""

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.outcomes import describe_progress, live_progress, print_standing
from parley.client import Client, Member, Standing, Superseded, Unconfirmed
from parley.protocol.choice.labels import brief
from parley.runtime.tasks import run


@click.command("status")
@click.argument("id", required=False)
@click.option("--wait", is_flag=True, help="Wait until the decision is confirmed.")
@click.option(
    "--last", type=click.IntRange(min=1), default=20, show_default=True, help="How many to list."
)
@flags.patience_option
@flags.json_option
@flags.member_options
def command(
    id: str | None, wait: bool, last: int, patience: float, as_json: bool, member: Member
) -> None:
    """List the latest decisions, or show the one with this ID.

    ID may be the key that you gave `propose --id`.

    With an ID, the exit code is that of `parley propose`: 5 while it is open or unconfirmed.
    """

    async def status() -> int:
        client = await member.client()
        if id is None:
            await _list(client, last, as_json)
            return exits.OK
        try:
            standing = await (_wait(client, id, patience) if wait else client.look_up(id))
        except Superseded as first:
            _show_first(first, as_json)
            return exits.FAILED
        await _show(client, standing, as_json)
        return exits.for_status(standing.status, standing.confirmed)

    raise SystemExit(run(member.once(status())))


async def _wait(client: Client, id: str, patience: float) -> Standing:
    try:
        with live_progress() as show:
            return await client.wait(id, patience=patience, on_progress=show)
    except Unconfirmed as error:
        terminal.warn(str(error))
        return error.standing


async def _show(client: Client, standing: Standing, as_json: bool) -> None:
    rounds, progress = await client.rounds(standing), await client.progress(standing)
    if as_json:
        more: dict[str, object] = {"answered": progress.answered, "earlier_rounds": rounds[:-1]}
        if standing.status == "open" and standing.proposal and standing.proposal.content:
            more |= standing.proposal.options.to_document()
        terminal.print_json_chunks(standing.json_chunks(**more))
        return
    print_standing(standing)
    if standing.status == "open" and standing.proposal:
        terminal.say(f"{describe_progress(progress)}. Deadline: {rounds[-1]['deadline']}")
        if standing.proposal.content:
            terminal.say()
            terminal.print_options(standing.proposal.options)
    if len(rounds) > 1:
        terminal.say()
        terminal.say("Rounds, the first at the top", bold=True)
        _print_summaries(rounds)


def _show_first(first: Superseded, as_json: bool) -> None:
    if as_json:
        terminal.print_json(first.summary())
        return
    terminal.print_status(first.status)
    terminal.say()
    terminal.say(f"Id: {first.id}")
    terminal.say(f"Transcript SHA-256: {first.transcript_sha256}")
    terminal.say(f"This first outcome stands, as {', '.join(first.auditors)} confirmed it.")
    terminal.say(
        "The broker now shows another, which is void; it may have been restored from a backup."
        " Act on a saved receipt with this hash, or decide again under a new id.",
        "yellow",
    )


async def _list(client: Client, count: int, as_json: bool) -> None:
    summaries = await client.summaries(count)
    if as_json:
        terminal.print_json({"decisions": summaries})
    elif summaries:
        _print_summaries(summaries)
    else:
        terminal.say("No decisions yet.")


def _print_summaries(summaries: list[dict[str, object]]) -> None:
    rows = []
    for summary in summaries:
        status, decision = summary["status"], summary.get("decision")
        if "attested_by" in summary:
            status = f"{status}, receipt lost"
        elif not summary["confirmed"] and status not in ("open", "failed", "unreadable"):
            status = f"{status}, unconfirmed"
        outcome = brief(decision) if isinstance(decision, dict) else summary.get("reason")
        cells = (summary["id"], status, summary.get("proposer"), summary.get("title"), outcome)
        rows.append([str(cell or "") for cell in cells])
    terminal.print_table(["Id", "Status", "Proposer", "Title", "Outcome"], rows)
