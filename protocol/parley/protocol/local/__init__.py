"""Decisions in one process, where the caller holds every sheet and nothing is signed."""

from parley.protocol.local.consensus import Agent, ConsensusResult, decide_spec, run_consensus
from parley.protocol.local.transcript import Transcript

__all__ = ["Agent", "ConsensusResult", "Transcript", "decide_spec", "run_consensus"]
