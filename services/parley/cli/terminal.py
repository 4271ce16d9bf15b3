"""What a person reads. Users' text passes through `printable`, so it can never drive a terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

import click
import msgspec

from parley.cli import exits
from parley.protocol.checks import Check
from parley.protocol.choice.labels import brief
from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.ranking import Ranking
from parley.protocol.choice.rules import SCALE, Rule

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_MAX_ROWS = 20
_MAX_OWNER_COLUMNS = 8
# Controls, line separators, marks that reorder text, and surrogates.
_UNSAFE = r"\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "skipped": ("-", "yellow")}
_HEADLINES = {
    "agreed": ("Agreed", "green"),
    "deadlock": ("Deadlock: every option crosses someone's red line", "yellow"),
    "timeout": ("Timeout", "yellow"),
    "declined": ("Declined", "yellow"),
    "rejected": ("Rejected", "red"),
    "unconfirmed": ("Closed, but not confirmed", "yellow"),
    "open": ("Open", "cyan"),
}


def printable(words: str) -> str:
    return re.sub(rf"[\x00-\x1f{_UNSAFE}]", _escape, words)


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


@cache
def console(stderr: bool = False) -> "Console":
    """For live views and wide tables. Give it users' words only through `text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def has_audience() -> bool:
    return sys.stderr.isatty()


def text(words: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(printable(words), style)


def say(words: str = "", color: str | None = None, *, bold: bool = False) -> None:
    _print_line(click.style(printable(words), fg=color, bold=bold or None))


def warn(message: str) -> None:
    _print_line(f"{click.style('warning:', fg='yellow')} {printable(message)}", sys.stderr)


def _print_line(line: str, stream: TextIO | None = None) -> None:
    """A reader that has left, as `head` does, must not stop a command from saving or sending."""
    try:
        click.echo(line, stream)
    except BrokenPipeError:
        discard(stream or sys.stdout)


def discard(stream: TextIO) -> None:
    """Send all further output nowhere, including what Python flushes on exit."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def print_json(document: object) -> None:
    print_json_chunks([msgspec.json.encode(document), b"\n"])


def print_json_chunks(chunks: Iterable[bytes]) -> None:
    """JSON that is too large to hold whole. Each chunk ends between two characters."""
    sys.stdout.flush()
    for chunk in chunks:
        is_plain = chunk.isascii() and b"\x7f" not in chunk
        # What `_escape` writes for a character is also its escape in JSON.
        safe = chunk if is_plain else re.sub(f"[{_UNSAFE}]", _escape, chunk.decode()).encode()
        sys.stdout.buffer.write(safe)
    sys.stdout.buffer.flush()


def print_checks(checks: Iterable[Check]) -> None:
    for check in checks:
        mark, color = _MARKS[check.state]
        blame = f" (at fault: {check.culprit})" if check.culprit else ""
        line = printable(f"{check.name}: {check.detail}{blame}")
        _print_line(f"{click.style(mark, fg=color)} {line}")


def conclude(
    code: int, verdict: str, checks: Iterable[Check], as_json: bool, **facts: object
) -> NoReturn:
    """End a command that checks something."""
    if as_json:
        print_json({"verified": code == exits.OK, **facts, "checks": checks})
    else:
        print_checks(checks)
        say(verdict, "green" if code == exits.OK else "red", bold=True)
    raise SystemExit(code)


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], highlight: int | None = None
) -> None:
    """Plain aligned columns: quick to start, and never cut short in a pipe."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for index, row in enumerate(cells, start=-1):
        padded = (
            cell + " " * (wide - _width(cell)) for cell, wide in zip(row, widths, strict=True)
        )
        color = "green" if index == highlight else None
        line = f"  {'  '.join(padded)}".rstrip()
        _print_line(click.style(line, fg=color, bold=index < 0 or None))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)


def describe(option: Option) -> str:
    return ", ".join(f"{name}: {_spell(value)}" for name, value in option.items())


def _spell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def print_options(options: Options, limit: int = 200) -> None:
    """The options as they were read. Text is quoted, so that "13" is told from 13."""
    shown = options[:limit]
    names = list(dict.fromkeys(name for option in shown for name in option))
    rows = [
        [json.dumps(option[name], ensure_ascii=False) if name in option else "" for name in names]
        for option in shown
    ]
    print_table(["#", *names], [[str(index), *row] for index, row in enumerate(rows, 1)])
    if len(options) > limit:
        say(f"  and {len(options) - limit:,} more")


def print_status(status: str, detail: str = "", title: str | None = None) -> None:
    if title:
        say(title, bold=True)
    headline, color = _HEADLINES[status]
    say(f"{headline}: {detail}" if detail else headline, color, bold=True)


def print_verdicts(
    options: Options, rule: Rule, verdicts: Mapping[str, Sequence[int]], winner: int | None
) -> None:
    """Verdicts are whole numbers, negative for a red line."""
    shown = sorted(Ranking(rule, verdicts, winner).table(_MAX_ROWS))
    owners, several = list(verdicts)[:_MAX_OWNER_COLUMNS], len(verdicts) > 1
    rows = []
    for index in shown:
        given = [row[index] for row in verdicts.values()]
        cells = given[:_MAX_OWNER_COLUMNS] + [min(given)] * several
        words = ["red line" if cell < 0 else f"{cell / SCALE:.2f}" for cell in cells]
        rows.append(["*" if index == winner else "", brief(options[index]), *words])
    header = ["", "Option", *owners] + ["Least happy"] * several
    say()
    print_table(header, rows, None if winner is None else shown.index(winner))
    if len(shown) < len(options):
        say(f"  The best {len(shown)} of {len(options):,} options; --json has them all.")
    if len(verdicts) > _MAX_OWNER_COLUMNS:
        say(f"  {_MAX_OWNER_COLUMNS} of {len(verdicts)} owners; --json has them all.")
