"""Parley's pure core: no I/O and no clock.

These names decide in one process. Importing them loads no cryptography and no event loop.
"""

from parley.protocol.choice.functions import HardConstraint, PreferenceSheet
from parley.protocol.choice.sheets import parse_sheet
from parley.protocol.choice.spec import parse_spec
from parley.protocol.errors import CheckFailed, InputError, LimitError, ParleyError, SheetError
from parley.protocol.local import Agent, ConsensusResult, Transcript, decide_spec, run_consensus

__all__ = [
    "Agent",
    "CheckFailed",
    "ConsensusResult",
    "HardConstraint",
    "InputError",
    "LimitError",
    "ParleyError",
    "PreferenceSheet",
    "SheetError",
    "Transcript",
    "decide_spec",
    "parse_sheet",
    "parse_spec",
    "run_consensus",
]
