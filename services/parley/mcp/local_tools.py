"""The tools that need no group. Names, arguments and results match parley-consensus."""

from functools import partial
from typing import Any, Literal

from msgspec import Struct

from parley.files.schema import rule_schema, sheet_schema, spec_schema
from parley.mcp import limits
from parley.mcp.host import Host
from parley.mcp.server import Arguments, Tool
from parley.protocol.choice.explain import Explanation
from parley.protocol.choice.options import Options
from parley.protocol.choice.rules import parse_rule
from parley.protocol.choice.scope import Calendars
from parley.protocol.choice.sheets import parse_sheet
from parley.protocol.choice.spec import parse_spec
from parley.protocol.choice.values import clean_list, clean_object, clean_text
from parley.protocol.local import decide_spec
from parley.protocol.local.record import Verification, verify_transcript

_WHAT_IT_PROVES = (
    " In this mode the host (you) sees every sheet, so nothing is private. Verdicts are unsigned,"
    " and the hash proves something only if another party kept it: whoever edits a transcript can"
    " hash it again."
)


class Decided(Struct, omit_defaults=True, kw_only=True):
    # Hosts cut long results, so what can be long comes last.
    status: Literal["agreed", "deadlock"]
    transcript_sha256: str
    warnings: list[str] = []
    decision: dict[str, Any] | None
    transcript: dict[str, Any]


class RedLines(Struct, omit_defaults=True):
    owner: str
    holds: bool
    unreadable: list[str] = []
    warnings: list[str] = []


async def _decide(calendars: Calendars | None, arguments: Arguments, host: Host) -> Decided:
    limits.require_small_spec(arguments["spec"])
    rule = arguments.get("rule")
    rule = "egalitarian" if rule is None else parse_rule(rule)
    spec = parse_spec(arguments["spec"], calendars=calendars)
    limits.require_returnable(spec.options, [sheet.owner for sheet in spec.sheets])
    result = decide_spec(spec, rule)
    return Decided(
        status=result.status,
        decision=result.decision,
        transcript=result.transcript.to_dict(),
        transcript_sha256=result.transcript.hash(),
        warnings=result.warnings,
    )


async def _verify_receipt(arguments: Arguments, host: Host) -> Verification:
    sha256, owners = clean_text(arguments["sha256"], "sha256"), None
    if (given := arguments.get("expected_owners")) is not None:
        limits.require_short_lists(given, "expected_owners")
        names = clean_list(given, "expected_owners")
        owners = [clean_text(name, f"expected_owners[{i}]") for i, name in enumerate(names)]
    return verify_transcript(arguments["transcript"], sha256, owners)


async def _check_party(calendars: Calendars | None, arguments: Arguments, host: Host) -> RedLines:
    for name, value in arguments.items():
        limits.require_short_lists(value, name)
    sheet, given = parse_sheet(arguments["party"], "party", calendars), arguments["decision"]
    if given is None:
        return RedLines(sheet.owner, True, warnings=sheet.warnings)
    explanation = Explanation(sheet, Options.parse([clean_object(given, "decision")]))
    struck = explanation[0].struck_by
    return RedLines(
        sheet.owner,
        holds=not struck,
        unreadable=[line.red_line for line in struck if line.state == "unreadable"],
        warnings=list(explanation.assessment.warnings),
    )


def local_tools(calendars: Calendars | None = None) -> list[Tool]:
    """`calendars` finds the files that `free_in` names. Without it, a sheet can name none."""
    return [
        Tool(
            name="parley_decide",
            title="Decide from everyone's sheets",
            description="Pick one option for several parties. Each party's sheet has red lines"
            " (hard) and weighted preferences (utility). An option that crosses anyone's red line"
            " cannot win; if every option does, status is deadlock and decision is null. Returns"
            " the decision, a transcript of every verdict, and transcript_sha256 for"
            " parley_verify_receipt. Pass any warnings on to the user: they often mean a misspelt"
            " attribute."
            f" One call takes up to {limits.MAX_OPTIONS} options, {limits.MAX_PARTIES} parties and"
            f" {limits.MAX_EVALUATIONS:,} options x parties." + _WHAT_IT_PROVES,
            required={"spec": limits.lowered(spec_schema())},
            optional={
                "rule": rule_schema()
                | {
                    "default": "egalitarian",
                    "description": "egalitarian: the highest minimum score, then the highest total."
                    " relative: best for the worst off, once each party's scores are stretched to"
                    " [0, 1]. ranked: the same over ranks. nash: the highest product of scores.",
                }
            },
            result=Decided,
            run=partial(_decide, calendars),
        ),
        Tool(
            name="parley_verify_receipt",
            title="Verify a local transcript",
            description="Check a transcript from parley_decide. match: it hashes to the sha256 that"
            " you give. max_min_verified: each entry has one verdict from each owner, and replaying"
            " the rule on them gives the recorded result. Rely on it only if both are true. A"
            " malformed transcript is a tool error." + _WHAT_IT_PROVES,
            required={
                "transcript": {
                    "type": "object",
                    "description": "The transcript that parley_decide returned, unchanged.",
                    "required": ["entries", "result"],
                },
                "sha256": {"type": "string", "description": "The transcript_sha256 that was kept."},
            },
            optional={
                "expected_owners": {
                    "type": ["array", "null"],
                    "items": {"type": "string"},
                    "description": "Everyone who took part. Without it, a transcript from which a"
                    " whole party was removed can still replay.",
                }
            },
            result=Verification,
            run=_verify_receipt,
        ),
        Tool(
            name="parley_check_party",
            title="Check one party's red lines",
            description="Check a decision against one party's sheet. holds is true when it crosses"
            " none of that party's red lines. A red line that could not be judged fails too: it is"
            " listed in unreadable, and warnings say why, as for a misspelt attribute. Preferences"
            " count only through walk_away, and a null decision (a deadlock) holds."
            + _WHAT_IT_PROVES,
            required={
                "party": limits.lowered(sheet_schema()),
                "decision": {
                    "type": ["object", "null"],
                    "description": "The chosen option, or null.",
                },
            },
            optional={},
            result=RedLines,
            run=partial(_check_party, calendars),
        ),
    ]
