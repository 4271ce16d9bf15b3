"""All that a member can do. See docs/python.md.

Each name is imported when it is first used, so that checking a file does not load the network code.
"""

# ruff: noqa: I001  # one line for each module
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parley.bus.endpoint import Endpoint as Endpoint
    from parley.bus.errors import BusError as BusError, Unreachable as Unreachable
    from parley.client.audit import AuditLog as AuditLog
    from parley.client.changes import Changes as Changes
    from parley.client.client import Client as Client, Progress as Progress
    from parley.client.drafts import Drafts as Drafts
    from parley.client.inviting import invite as invite
    from parley.client.joining import Joining as Joining, Welcome as Welcome
    from parley.client.member import Member as Member, connect as connect
    from parley.client.offering import Offering as Offering
    from parley.client.owner import OwnerSession as OwnerSession
    from parley.client.session import MemberSession as MemberSession
    from parley.client.sheets import HandEdit as HandEdit, SheetFiles as SheetFiles
    from parley.client.standing import Standing as Standing, Unconfirmed as Unconfirmed
    from parley.client.verifying import verify_file as verify_file
    from parley.protocol.decision.finding import Finding as Finding
    from parley.protocol.decision.trust import Refuted as Refuted, Superseded as Superseded
    from parley.protocol.faults import NewerVersion as NewerVersion

_EXPORTS = {
    "bus.endpoint": ["Endpoint"],
    "bus.errors": ["BusError", "Unreachable"],
    "client.audit": ["AuditLog"],
    "client.changes": ["Changes"],
    "client.client": ["Client", "Progress"],
    "client.drafts": ["Drafts"],
    "client.inviting": ["invite"],
    "client.joining": ["Joining", "Welcome"],
    "client.member": ["Member", "connect"],
    "client.offering": ["Offering"],
    "client.owner": ["OwnerSession"],
    "client.session": ["MemberSession"],
    "client.sheets": ["HandEdit", "SheetFiles"],
    "client.standing": ["Standing", "Unconfirmed"],
    "client.verifying": ["verify_file"],
    "protocol.decision.finding": ["Finding"],
    "protocol.decision.trust": ["Refuted", "Superseded"],
    "protocol.faults": ["NewerVersion"],
}

if not TYPE_CHECKING:
    __all__ = [name for names in _EXPORTS.values() for name in names]

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"parley.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
