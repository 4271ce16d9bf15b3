"""How a networked decision is shown and saved, the same way by every command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from parley.cli import terminal
from parley.client import Progress, Standing
from parley.client.client import OnProgress
from parley.client.verifying import receipt_bytes
from parley.files.disk import write_bytes
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.saved import save

_NAMES_SHOWN = 12


@contextmanager
def live_progress() -> Iterator[OnProgress | None]:
    """Shows who has answered, if stderr is a terminal."""
    if not terminal.has_audience():
        yield None
        return
    from rich.live import Live
    from rich.spinner import Spinner

    spinner = Spinner("dots", "Proposing")

    async def show(progress: Progress) -> None:
        spinner.update(text=terminal.text(describe_progress(progress)))

    with Live(
        spinner, console=terminal.console(stderr=True), transient=True, redirect_stdout=False
    ):
        yield show


def describe_progress(progress: Progress) -> str:
    if progress.standing.status != "open":
        return "Closed; waiting for the auditors"
    waiting = [owner for owner in progress.owners if owner not in progress.answered]
    words = f"{len(progress.answered)} of {len(progress.owners)} owners have answered"
    if progress.answered:
        words += f" ({_some(progress.answered)})"
    return f"{words}; waiting for {_some(waiting) or 'the coordinator'}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")


def print_standing(standing: Standing) -> None:
    finding = standing.finding
    if finding:
        print_outcome(finding)
        terminal.say()
        terminal.print_checks(finding.checks)
    else:
        title = standing.proposal.title if standing.proposal else None
        is_settled = standing.confirmed or standing.status == "open"
        terminal.print_status(standing.status if is_settled else "unconfirmed", title=title)
    terminal.say()
    terminal.say(f"Id: {standing.id}")
    if standing.transcript_sha256:
        terminal.say(f"Transcript SHA-256: {standing.transcript_sha256}")
        if standing.confirmed:
            terminal.say("Confirmed.", "green")
        else:
            terminal.say("Not confirmed yet: do not act on it.", "yellow")


def print_outcome(finding: Finding) -> None:
    lead = "no ballot from" if finding.status == "timeout" else "by"
    detail = f"{lead} {', '.join(finding.missing)}" if finding.missing else finding.reason or ""
    if finding.status == "declined" and not finding.missing:
        detail = "the owners did not all garble the same circuit"
    if finding.decision is not None:
        detail = terminal.describe(finding.decision)
    terminal.print_status(
        finding.status if finding.confirmed else "unconfirmed", detail, finding.title
    )
    if (asked := finding.proposal) and finding.verdicts:
        terminal.print_verdicts(
            asked.options, asked.body.terms.rule, finding.verdicts, finding.winner
        )


def save_receipt(finding: Finding, path: Path) -> None:
    if path == Path("-"):
        terminal.print_json(msgspec.to_builtins(save(finding)))
    else:
        write_bytes(path, receipt_bytes(finding))
