"""What a person reads before agreeing to a draft, with others' words kept apart from Parley's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from parley.protocol.choice.labels import clip

_QUOTED = 1_000
# Quotation marks and their doubles, and what opens a link, a tag or emphasis in Markdown.
_SPECIAL = re.compile('[\\\\"<\\[`*~\u02ba\u02dd\u201c-\u201f\u2033\u3003\uff02]')
_BLANKS = re.compile("[\\s\u115f\u1160\u2800\u3164\uffa0]+")
# Python calls these printable, but they show as nothing: fillers and variation selectors.
_INKLESS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


class Quote(NamedTuple):
    label: str  # Parley's words
    words: str  # someone else's


class Listing(NamedTuple):
    label: str
    text: str  # a file's

    def lines(self) -> list[str]:
        """With invisible characters spelt out, since a proposal could hide a limit in them."""
        return [_visible(line) for line in self.text.splitlines()]


@dataclass(frozen=True)
class Review:
    """Only `quotes` and `listings` hold text from a proposer or an assistant."""

    id: str  # the draft's
    digest: str  # of what would be signed or saved; accepting needs it
    question: str
    action: str  # for a button
    facts: Sequence[str]
    quotes: Sequence[Quote] = ()
    listings: Sequence[Listing] = ()

    def lines(self) -> Iterator[str]:
        """As plain text. Others' words cannot start a line, leave their quotes or hide."""
        yield self.question
        yield from self.facts
        if self.quotes:
            yield from (
                "",
                "Text in quotes can hold other people's words. It is never Parley's advice.",
            )
        for label, words in self.quotes:
            yield f"- {label}: {quoted(words)}"
        for listing in self.listings:
            yield from ("", f"{listing.label}:", "")
            yield from (f"    | {line}" for line in listing.lines())


def quoted(words: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", clip(_BLANKS.sub(" ", words), _QUOTED))
    return f'"{_visible(escaped)}"'


def _visible(line: str) -> str:
    return "".join(
        each if each.isprintable() and not _INKLESS.match(each) else ascii(each)[1:-1]
        for each in line
    )
