"""Assess, mask and pick: the steps of a network decision, without the messages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct, to_builtins

from parley.protocol.choice.fields import read_owner
from parley.protocol.choice.functions import PreferenceSheet
from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.rules import Rule, parse_rule, pick_winner
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.spec import Spec, require_distinct
from parley.protocol.choice.values import show
from parley.protocol.choice.verdicts import mask
from parley.protocol.errors import InputError
from parley.protocol.limits import require_decidable
from parley.protocol.local.transcript import Transcript


class Agent(Struct, frozen=True):
    owner: str
    sheet: PreferenceSheet | Sheet

    def __post_init__(self) -> None:
        read_owner(self.owner, "owner")
        if not isinstance(self.sheet, (PreferenceSheet, Sheet)):
            raise InputError(
                f"{self.owner}: expected a PreferenceSheet, or a sheet from parse_sheet,"
                f" got a {type(self.sheet).__name__}"
            )


class ConsensusResult(Struct, frozen=True):
    """The outcome of a decision in one process, with all that it was made from."""

    status: Literal["agreed", "deadlock"]
    decision: Option | None
    winner: int | None  # the decision's index in `options`
    rule: Rule
    options: Options
    verdicts: Mapping[str, Sequence[int]]  # by owner, as the rule saw them
    warnings: list[str]  # each starts with its owner's name, and tells of that owner's sheet
    transcript: Transcript
    title: str = ""

    def __repr__(self) -> str:
        return f"ConsensusResult(status={self.status!r}, decision={self.decision!r})"


def run_consensus(
    agents: Iterable[Agent],
    options: Sequence[Mapping[str, object]] | Mapping[str, object],
    rule: str = "egalitarian",
) -> ConsensusResult:
    """Decide among `options`: a list of objects, or `{"grid": {attribute: values}}`."""
    chosen, agents = parse_rule(rule), list(agents)
    if not agents:
        raise InputError("there are no parties: give one or more agents")
    for index, agent in enumerate(agents):
        if not isinstance(agent, Agent):
            raise InputError(f"agents[{index}]: expected Agent(owner, sheet), got {show(agent)}")
    require_distinct(agent.owner for agent in agents)
    return _decide({agent.owner: agent.sheet for agent in agents}, Options.parse(options), chosen)


def decide_spec(spec: Spec, rule: str = "egalitarian") -> ConsensusResult:
    sheets = {sheet.owner: sheet for sheet in spec.sheets}
    return _decide(sheets, spec.options, parse_rule(rule), spec.title)


def _decide(
    sheets: Mapping[str, PreferenceSheet | Sheet], options: Options, rule: Rule, title: str = ""
) -> ConsensusResult:
    require_decidable(len(options), len(sheets))
    assessments = {owner: sheet.assess(options) for owner, sheet in sheets.items()}
    verdicts = {owner: mask(assessment, rule) for owner, assessment in assessments.items()}
    winner = pick_winner(rule, list(verdicts.values()))
    return ConsensusResult(
        status="deadlock" if winner is None else "agreed",
        # A copy, so that a caller who edits it leaves the transcript as it was.
        decision=None if winner is None else to_builtins(options[winner]),
        winner=winner,
        rule=rule,
        options=options,
        verdicts=verdicts,
        warnings=[f"{owner}: {text}" for owner, a in assessments.items() for text in a.warnings],
        transcript=Transcript(options, assessments, rule, winner),
        title=title,
    )
