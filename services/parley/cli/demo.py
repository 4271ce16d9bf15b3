"""`parley demo`: one real decision on a throwaway broker, seen by each member."""

import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path

import click

from parley import flags
from parley.broker.binary import find_binary
from parley.cli import exits, terminal
from parley.cli.outcomes import live_progress, print_outcome, print_standing
from parley.client import Finding, Standing, connect
from parley.client.verifying import Verification
from parley.files import load_spec
from parley.files.disk import require_writable, write_bytes
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.spec import Spec
from parley.protocol.decision.saved import save
from parley.protocol.group.modes import MODES, ModeName
from parley.runtime.tasks import run_until_signalled
from parley.sandbox.folder import VENUE, Trial, write_trial
from parley.sandbox.processes import running

_OWNERS_SHOWN = 3
_TIMEOUT = 300


@click.command("demo")
@click.argument("spec_path", metavar="[SPEC]", required=False)
@flags.options_option
@flags.rule_option
@flags.ballots_option
@click.option("--report", type=flags.FILE, help="Also write the decision as an HTML page.")
@click.option("--verdicts", is_flag=True, help="Show sealed scores and red lines in that page.")
@flags.json_option
def command(
    spec_path: str | None,
    options_path: str | None,
    encoding: str | None,
    transpose: bool,
    rule: Rule,
    ballots: ModeName,
    report: Path | None,
    verdicts: bool,
    as_json: bool,
) -> None:
    """Decide SPEC, or the venue example, over a throwaway broker, and show each member's view.

    The coordinator, the auditor and each owner run in a process of their own.
    """
    if verdicts and not report:
        raise click.UsageError("--verdicts goes with --report.")
    spec = load_spec(
        spec_path or VENUE, options_path, encoding=encoding, transpose=transpose, warn=terminal.warn
    )
    if report:
        require_writable(report, inputs=(spec_path, options_path))
    find_binary()
    for sheet in spec.sheets:
        for warning in sheet.assess(spec.options).warnings:
            terminal.warn(f"{sheet.owner}: {warning}")
    with tempfile.TemporaryDirectory(prefix="parley-demo-") as folder:
        trial = write_trial(Path(folder), spec, rule=rule, ballots=ballots)
        views = run_until_signalled(_decide(trial, spec))
    if views is None:
        raise SystemExit(exits.INTERRUPTED)
    # Whoever sees the most.
    audited = views[trial.names("auditor" if MODES[ballots].operators_read else "proposer")[0]]
    if report:
        note = _write_report(report, trial, audited, verdicts)
    if as_json:
        terminal.print_json_chunks(Standing.of(audited).json_chunks())
    else:
        _print_views(trial, views)
    if report:
        click.echo(terminal.printable(f"Wrote {report}.{note}"), err=True)
    raise SystemExit(exits.for_status(audited.status))


def _write_report(path: Path, trial: Trial, audited: Finding, verdicts: bool) -> str:
    """Returns what to say about the page's sealed verdicts, if it has any."""
    from parley.report.facts import Facts, facts_of
    from parley.report.page import render

    facts, note = facts_of(Verification.of_receipt(trial.group, save(audited))), ""
    if isinstance(facts, Facts) and facts.sealed and facts.verdicts:
        if verdicts:
            note = " It shows every owner's sealed verdicts, so share it with care."
        else:
            facts = replace(facts, verdicts={})
            note = " It leaves out the sealed verdicts; --verdicts adds them."
    write_bytes(path, render(facts).encode())
    return note


async def _decide(trial: Trial, spec: Spec) -> dict[str, Finding]:
    count = len(spec.sheets)
    click.echo(f"Starting a broker, a coordinator, an auditor and {count} owners...", err=True)
    async with running(trial) as processes:
        (proposer,), group = trial.names("proposer"), trial.group_path
        async with connect(processes.url, group=group, key=trial.key(proposer)) as client:
            with live_progress() as show:
                proposed = await client.decide(spec.title, spec.options, _TIMEOUT, on_progress=show)

        async def view_of(member: str) -> Finding:
            async with connect(processes.url, group=group, key=trial.key(member)) as client:
                finding = (await client.wait(proposed.id)).finding
            assert finding is not None
            return finding

        operators = [*trial.names("auditor"), *trial.names("coordinator")]
        others = [*trial.names("owner")[:_OWNERS_SHOWN], *operators]
        views = await asyncio.gather(*map(view_of, others))
    return {proposer: proposed, **dict(zip(others, views, strict=True))}


def _print_views(trial: Trial, views: dict[str, Finding]) -> None:
    (proposer,), (auditor,) = trial.names("proposer"), trial.names("auditor")
    mode = MODES[trial.group.ballots]
    if mode.participants_read:
        _heading("Every participant sees the verdicts, and replays the rule")
        print_standing(Standing.of(views[proposer]))
        return
    for owner in trial.names("owner")[:_OWNERS_SHOWN]:
        _heading(f"{owner} sees the outcome, and no rival's verdicts")
        print_outcome(views[owner])
    if mode.operators_read:
        _heading("The auditor sees the verdicts but no sheet, and replays the rule")
        print_outcome(views[auditor])
    else:
        _heading("The coordinator and the auditor see no option, verdict or winner")
        _print_blind_view(views[trial.names("coordinator")[0]])
    _heading("The proposer sees the outcome, and no verdicts")
    print_standing(Standing.of(views[proposer]))


def _print_blind_view(finding: Finding) -> None:
    print_outcome(finding)
    if asked := finding.proposal:
        terminal.say(f"{asked.count:,} options, and a garbled ballot from each owner.")
    if labels := finding.receipt.body.labels:
        terminal.say(f"What it computed, and participants decode: {labels[:12].hex()}...")


def _heading(words: str) -> None:
    terminal.say()
    terminal.say(f"── {words} ".ljust(72, "─"), "cyan")
