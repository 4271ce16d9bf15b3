"""A decision as one self-contained HTML page, for someone who was not there."""

from parley.client.verifying import Verification
from parley.protocol.decision.saved import SavedReceipt
from parley.protocol.group.roster import Group
from parley.protocol.local.record import verify_record
from parley.report.facts import facts_of
from parley.report.page import render

__all__ = ["render_receipt", "render_record"]


def render_receipt(group: Group, saved: SavedReceipt) -> str:
    """Check a signed receipt against `group`. If it fails, the page says that and nothing else."""
    return render(facts_of(Verification.of_receipt(group, saved)))


def render_record(document: object) -> str:
    """The same for a local record, which is unsigned."""
    return render(facts_of(Verification(verify_record(document), record=document)))
