"""The `parley` command. Each subcommand's module is imported only when it runs."""

import sys
from importlib import import_module

import click

from parley.cli import exits
from parley.protocol.errors import InputError, ParleyError
from parley.runtime.threads import keep_numpy_to_one_thread

_SECTIONS = {
    "Try it": {
        "demo": "Run one decision with every member in its own process",
        "decide": "Decide in this process, from a spec that holds every sheet",
        "init": "Write a trial group with all of its keys",
    },
    "Start a group": {
        "host": "Make a group, and run its broker, coordinator and auditor",
        "invite": "Print a code with which one member can join",
        "join": "Join a group with a code",
        "ui": "Open your console in the browser",
    },
    "Decide together": {
        "propose": "Put options to the owners and wait for the confirmed outcome",
        "status": "List decisions, or show one",
        "receipt": "Save a decision's receipt",
        "verify": "Check a receipt offline",
        "report": "Write a receipt as one HTML page",
    },
    "Be an owner": {
        "owner": "Run an owner's daemon",
        "inbox": "List the decisions that wait for you",
        "answer": "Answer or decline a waiting decision",
        "drafts": "Accept or discard what your assistant has drafted",
        "history": "Show who asked you what",
        "prune": "Delete your older decisions from your history",
        "explain": "Show privately what a sheet makes of each option",
        "schema": "Print the JSON Schema of a spec or a sheet",
    },
    "Follow decisions": {
        "watch": "Print each confirmed outcome as a CloudEvent",
        "audit": "Keep, check and prove the audit log",
    },
    "Run a group": {
        "keygen": "Make a secret key and its public card",
        "group": "Create or change a group file",
        "broker": "Run or configure the NATS server",
        "coordinator": "Run a coordinator worker",
        "auditor": "Run an auditor",
        "backup": "Copy a folder into one file, with nothing stopped",
        "restore": "Make a folder from a backup",
        "doctor": "Say what is wrong, and what to do",
    },
}

# The console is a front end of its own. It is started from here by name, and shares no code.
_MODULES = {"ui": "parley.web.command"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for commands in _SECTIONS.values() for name in commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = _MODULES.get(cmd_name, f"parley.cli.{cmd_name}")
        found: click.Command = import_module(module).command
        return found

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:11}", text) for name, text in commands.items()])

    def invoke(self, ctx: click.Context) -> object:
        keep_numpy_to_one_thread()
        try:
            return super().invoke(ctx)
        except ParleyError as error:
            from parley.cli.terminal import printable

            click.echo(f"error: {printable(str(error))}", err=True)
            ctx.exit(exits.BAD_INPUT if isinstance(error, InputError) else exits.FAILED)
        except KeyboardInterrupt:
            ctx.exit(exits.INTERRUPTED)
        except BrokenPipeError:
            from parley.cli.terminal import discard

            discard(sys.stdout)
            ctx.exit(exits.FAILED)


@click.group("parley", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="parley-nats")
def main() -> None:
    """One decision between parties with conflicting interests, without showing their limits."""
