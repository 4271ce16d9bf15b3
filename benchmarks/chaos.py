"""`make chaos`: decide while processes are killed, frozen, cut off and on wrong clocks.

Then restore backups of the brokers, and retry every id.
"""

import shutil
import tempfile
import time
from collections import Counter
from contextlib import redirect_stderr
from pathlib import Path

import click

from parley.broker.binary import find_binary
from parley.bus.streams import dotted
from parley.cli import terminal
from parley.protocol.group.modes import MODES
from parley.runtime.tasks import run_until_signalled
from rigs.chaos.faults import ROLES, Fault
from rigs.chaos.run import Settings, run_chaos

_COUNT = click.IntRange(min=1)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--decisions", type=_COUNT, default=Settings.decisions)
@click.option("--faults", type=_COUNT, default=Settings.faults)
@click.option("--restores", type=click.IntRange(min=0), default=Settings.restores)
@click.option("--servers", type=click.Choice([1, 3]), multiple=True, default=[1, 3])
@click.option("--workers", type=_COUNT, default=Settings.workers)
@click.option(
    "--only", "roles", type=click.Choice(ROLES), multiple=True, default=ROLES, help="Whom to harm."
)
@click.option("--keep", metavar="DURATION", help="Archive decisions this soon, such as 2s.")
@click.option("--ballots", type=click.Choice(list(MODES)), default=Settings.ballots)
@click.option("--seed", default=Settings.seed)
@click.option("--verbose", is_flag=True, help="Print each fault.")
def main(servers: tuple[int, ...], verbose: bool, **given) -> None:
    passed = [_run(Settings(servers=count, **given), verbose) for count in servers]
    raise SystemExit(0 if all(passed) else 1)


def _run(settings: Settings, verbose: bool) -> bool:
    version = dotted(find_binary().version)
    brokers = f"{settings.servers} x nats-server {version}"
    print(f"{brokers}, {settings.ballots} ballots, seed {settings.seed}", flush=True)
    folder = Path(tempfile.mkdtemp(prefix="parley-chaos-"))
    started, harms = time.monotonic(), Counter[str]()

    def on_fault(fault: Fault, confirmed: int) -> None:
        harms[fault.harm] += 1
        if verbose or harms.total() % 16 == 0:
            progress = f"{time.monotonic() - started:5.0f} s {confirmed:7,} confirmed"
            what = f"{fault.harm}, {fault.victim}, {fault.seconds:.1f} s"
            print(f"{progress}   fault {harms.total()}: {what}", flush=True)

    passed = False
    try:
        with (folder / "proposer.log").open("w") as log, redirect_stderr(log):
            checks = run_until_signalled(run_chaos(folder, settings, on_fault))
        if checks is None:
            raise click.Abort
        kinds = ", ".join(f"{count} {harm}" for harm, count in sorted(harms.items()))
        print(f"{harms.total()} faults ({kinds}) in {time.monotonic() - started:.0f} s")
        terminal.print_checks(checks)
        passed = all(check.state == "passed" for check in checks)
    finally:
        if passed:
            shutil.rmtree(folder)
        else:
            print(f"The logs and streams are kept in {folder}")
    return passed


main()
