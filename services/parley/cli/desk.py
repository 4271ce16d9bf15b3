"""Opens an owner's desk with the daemon's own settings, unless the command line gives others."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
from click.core import ParameterSource

from parley.bus.bus import open_bus
from parley.bus.endpoint import Endpoint
from parley.cli import terminal
from parley.files import load_sheet
from parley.files.membership import Membership
from parley.owner.records import Records
from parley.owner.session import OwnerSession, fetch_proposal
from parley.owner.sheet_store import SheetStore
from parley.protocol.choice.explain import Explanation
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.verdicts import mask, pack
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.messages.proposals import VerifiedProposal
from parley.runtime.tasks import run

_FILES = ("creds", "tls_ca", "tls_cert", "tls_key")


@contextmanager
def open_session(data: Path) -> Iterator[OwnerSession]:
    with closing(Records.open(data)) as records:
        yield OwnerSession(records, *daemon_settings(records, data))


def daemon_settings(records: Records, data: Path) -> tuple[Membership, Endpoint]:
    remembered = records.settings()
    flags, variables = _given(ParameterSource.COMMANDLINE), _given(ParameterSource.ENVIRONMENT)
    if variables.keys() & {"group", "key"} and not _fit(records, remembered | flags | variables):
        variables = {}  # the shell is set up for another member or group, its broker included
    settings = remembered | variables | flags
    membership = Membership(settings["group"], settings["key"])
    if not records.belong_to(membership.identity()):
        raise InputError(f"{data} belongs to another member or group than {settings['key']}")
    return membership, Endpoint(settings["server"], **{name: settings.get(name) for name in _FILES})


def _fit(records: Records, settings: dict[str, str]) -> bool:
    try:
        return records.belong_to(Membership(settings["group"], settings["key"]).identity())
    except ParleyError:
        return False


def _given(source: ParameterSource) -> dict[str, str]:
    context = click.get_current_context()
    names = ("group", "key", "server", *_FILES)
    return {n: str(context.params[n]) for n in names if context.get_parameter_source(n) == source}


def sheet_at(path: str, topic: str | None) -> Sheet | None:
    """A sheet's file, or the topic's sheet in a folder."""
    if not Path(path).is_dir():
        return load_sheet(path)
    sheet = run(SheetStore(path).sheet_for(topic))
    return sheet if isinstance(sheet, Sheet) else None


def require_sheet_at(path: str, topic: str | None) -> Sheet:
    if (sheet := sheet_at(path, topic)) is None:
        wanted = f"for the topic {topic!r}" if topic else "named default"
        raise InputError(f"{path} holds no sheet {wanted}")
    return sheet


def explain_decision(id: str, sheet_path: str | None, data: Path | None) -> tuple[str, Explanation]:
    """Its title, and what the sheet as it is now makes of its options."""
    sent = None
    if data is not None:
        with open_session(data) as session:
            proposal = run(session.proposal(session.full_id(id)))
            sheet_path = sheet_path or session.records.settings().get("sheet")
            sent = session.records.ballot(proposal.id)
        if sheet_path is None:
            raise click.UsageError("The daemon has no sheet file; give --sheet.")
    else:
        given = click.get_current_context().params
        if sheet_path is None or given["key"] is None:
            raise click.UsageError("For a decision, give --data, or --sheet and --key.")
        endpoint = Endpoint(given["server"], **{name: given[name] for name in _FILES})
        proposal = run(_fetch(endpoint, Membership(given["group"], given["key"]), id))
    explanation = Explanation(require_sheet_at(sheet_path, proposal.body.topic), proposal.options)
    verdicts = pack(mask(explanation.assessment, proposal.body.terms.rule))
    if sent and sent.opening and sent.opening.verdicts != verdicts:
        terminal.warn("this sheet gives other verdicts than the ballot that you sent")
    return proposal.body.title, explanation


async def _fetch(endpoint: Endpoint, membership: Membership, id: str) -> VerifiedProposal:
    async with open_bus(endpoint, membership) as bus:
        return await fetch_proposal(bus, membership.identity(), id)
