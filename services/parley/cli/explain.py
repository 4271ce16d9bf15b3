"""`parley explain`: what one sheet makes of each option. Nothing is sent or saved."""

import re
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from pathlib import Path

import click
import msgspec

from parley import flags
from parley.cli import terminal
from parley.files import load_options, load_sheet
from parley.protocol.choice.explain import ClauseOutcome, Explanation, OptionExplanation
from parley.protocol.choice.labels import brief
from parley.protocol.choice.values import show
from parley.protocol.errors import InputError

_SHOWN = 20
_ANSWERS = {True: "holds", False: "fails", None: "is unknown"}
_is_like_an_id = re.compile(r"[0-9a-fA-F]{1,32}").fullmatch


@click.command("explain")
@click.argument("words", nargs=-1, metavar="[ID | SHEET OPTIONS]")
@click.option("--sheet", "sheet_path", metavar="FILE", help="Your sheet, or its folder for an ID.")
@flags.options_option
@flags.optional_data_option
@click.option(
    "--option", "picks", type=int, multiple=True, metavar="N", help="Only the Nth option."
)
@click.option("--all", "show_all", is_flag=True, help=f"Every option, not the first {_SHOWN}.")
@flags.json_option
@flags.owner_options
def command(
    words: tuple[str, ...],
    sheet_path: str | None,
    options_path: str | None,
    encoding: str | None,
    transpose: bool,
    data: Path | None,
    picks: tuple[int, ...],
    show_all: bool,
    as_json: bool,
    **login: object,
) -> None:
    """Show which red line struck each option and how each score arose. Only you see it.

    \b
    parley explain SHEET OPTIONS
    parley explain ID --data DIR
    parley explain ID --sheet SHEET --key KEY
    """
    rest = list(words)
    is_id = rest and not options_path and _is_like_an_id(rest[0]) and not Path(rest[0]).exists()
    id = rest.pop(0).lower() if is_id else None
    sheet_path = sheet_path or (rest.pop(0) if rest else None)
    options_path = options_path or (rest.pop(0) if rest and not id else None)
    if rest or not (id or (sheet_path and options_path)):
        raise click.UsageError("Give a decision's ID, or a sheet and an options file.")
    if id:
        from parley.runtime.tasks import run

        title, explanation = run(_explain_decision(id, sheet_path, data, login))
    else:
        assert sheet_path and options_path
        sheet = load_sheet(sheet_path)
        title, options, _ = load_options(
            options_path, encoding=encoding, transpose=transpose, warn=terminal.warn
        )
        explanation = Explanation(sheet, options)
    if strays := [number for number in picks if not 1 <= number <= len(explanation)]:
        raise InputError(f"--option {strays[0]}: the options are 1 to {len(explanation)}")
    indices = [number - 1 for number in picks] or range(len(explanation))
    if as_json:
        terminal.print_json_chunks(_json_chunks(id, title, explanation, indices))
    else:
        _print(title, explanation, indices if picks or show_all else indices[:_SHOWN])


async def _explain_decision(
    id: str, sheet_path: str | None, data: Path | None, login: dict[str, object]
) -> tuple[str, Explanation]:
    from parley.client.owner import OwnerSession, fetch_proposal, member_with, require_sheet_at

    if data is None:
        if sheet_path is None or login["key"] is None:
            raise click.UsageError("For a decision, give --data, or --sheet and --key.")
        async with member_with(login) as member:
            proposal = await fetch_proposal(member, id)
        sheet = await require_sheet_at(sheet_path, proposal.body.topic)
        return proposal.title or "", Explanation(sheet, proposal.options)
    async with aclosing(OwnerSession(data, **flags.owner_settings())) as session:
        proposal = await session.proposal(session.full_id(id))
        if (sheet_path := sheet_path or session.sheet_path) is None:
            if (recorded := session.explain_functions(proposal)) is None:
                raise click.UsageError("The daemon has no sheet file; give --sheet.")
            return proposal.title or "", recorded
        sheet = await require_sheet_at(sheet_path, proposal.body.topic)
        charge = await session.charge(proposal, sheet)
        explanation, differs = session.explain(proposal, sheet, charge)
    if differs:
        terminal.warn("this sheet gives other verdicts than the ballot that you sent")
    return proposal.title or "", explanation


def _print(title: str, explanation: Explanation, indices: Sequence[int]) -> None:
    count = len(explanation)
    terminal.say(title, bold=True)
    accepted = sum(explanation.assessment.acceptable)
    terminal.say(
        f"The sheet of {explanation.sheet.owner} accepts {accepted:,} of {count:,} options."
    )
    for line in explanation.red_line_counts:
        unread = f", {line.unreadable:,} of them unreadable" if line.unreadable else ""
        terminal.say(
            f"  Red line {line.red_line} strikes {line.crossed + line.unreadable:,}{unread}."
        )
    for warning in explanation.assessment.warnings:
        terminal.say(f"  Warning: {warning}.", "yellow")
    is_level = len(set(explanation.assessment.scores)) == 1
    for index in indices:
        terminal.say()
        _print_option(explanation[index], is_level=is_level)
    if len(indices) < count:
        terminal.say()
        terminal.say(f"{len(indices):,} of {count:,} options; see --option N, --all and --json.")


def _print_option(explained: OptionExplanation, *, is_level: bool) -> None:
    verdict = f"scores {explained.score:.2f}" if explained.acceptable else "struck"
    heading = f"{explained.index + 1} {brief(explained.option)}: {verdict}"
    terminal.say(heading, "green" if explained.acceptable else "red", bold=True)
    for line in explained.struck_by:
        how = "crossed" if line.state == "crossed" else "unreadable, which counts as crossed"
        if line.clauses and line.clauses[0].clause == line.red_line:
            terminal.say(f"  Red line {line.red_line}: {_values(line.clauses[0])}, {how}")
            continue
        terminal.say(f"  Red line {line.red_line}: {how}")
        for clause in line.clauses:
            terminal.say(f"    {clause.clause} {_ANSWERS[clause.holds]}: {_values(clause)}")
    total = sum(term.weight for term in explained.terms)
    for term in explained.terms:
        gives = "unreadable, gives 0" if term.gives is None else f"gives {term.gives:.2f}"
        terminal.say(
            f"  +{term.contribution:.2f}  {term.term}: {_value(term.attr, term.value)},"
            f" {gives} at weight {term.weight:g} of {total:g}"
        )
    if not total and explained.acceptable and is_level:
        terminal.say("  No term has weight, so every option scores the same.")


def _values(clause: ClauseOutcome) -> str:
    near = f" (a near match for {show(clause.near)})" if clause.near else ""
    return ", ".join(_value(attr, value) for attr, value in clause.values.items()) + near


def _value(attr: str, value: object) -> str:
    return f"{attr} is {'missing' if value is None else show(value)}"


def _json_chunks(
    id: str | None, title: str, explanation: Explanation, indices: Sequence[int]
) -> Iterator[bytes]:
    """An option at a time, since a large grid's explanation would not fit in memory."""
    head = {
        "id": id,
        "title": title,
        "owner": explanation.sheet.owner,
        "absent_attributes": explanation.absent_attributes,
        "warnings": explanation.assessment.warnings,
        "red_lines": explanation.red_line_counts,
        "options": [],
    }
    yield msgspec.json.encode(head).removesuffix(b"]}")
    for position, index in enumerate(indices):
        yield b"," * bool(position) + msgspec.json.encode(explanation[index])
    yield b"]}\n"
