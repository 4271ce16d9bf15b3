"""`not_in` and `!=`, which clear a cell only when it is known to hold nothing that is banned."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from parley.protocol.choice.cells import LIST, TEXT, Cell, Moment, kind_of, parts_of, spelling
from parley.protocol.choice.logic import Answer, all_hold

_DIGIT = re.compile(r"\d")
# Thai, Lao, Japanese and Chinese put no space between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# Invisible characters do not split a word, and a footnote's mark or a ™ is no part of one.
_TIDY = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"), "")
_TIDY |= dict.fromkeys(map(ord, "⁰¹²³⁴⁵⁶⁷⁸⁹™"), " ")
_SIGN = re.compile(r"[+#]|^-|-$")  # "c++" is not "c", nor is "a-" "a+"
_ENDING, _SHORTEST_STEM = 2, 3
_FEW = 8


def _words(text: str) -> list[str]:
    return _WORD.findall(text if text.isascii() else normalize("NFKC", text.translate(_TIDY)))


def _stems(word: str) -> list[str]:
    """The word, and what it would be without an ending of one or two letters."""
    cuts = range(max(len(word) - _ENDING, _SHORTEST_STEM), len(word))
    return [word, *(word[:cut] for cut in cuts if word[cut:].isalpha())]


class _Phrases:
    """Finds a banned text whose words stand in a row, anywhere in another text."""

    def __init__(self, banned: Iterable[str]) -> None:
        self._by_first: dict[str, list[tuple[list[str], str]]] = {}
        for text in sorted(banned):
            if words := _words(text):
                self._by_first.setdefault(words[0], []).append((words[1:], text))
        few = 0 < len(self._by_first) <= _FEW
        self._may_occur = re.compile("|".join(map(re.escape, self._by_first)) if few else "").search

    def find(self, text: str) -> str | None:
        if not self._by_first or (text.isascii() and not self._may_occur(text)):
            return None
        found = list(map(_stems, _words(text)))
        for after, stems in enumerate(found, 1):
            for rest, banned in (each for stem in stems for each in self._by_first.get(stem, ())):
                following = found[after : after + len(rest)]
                if (
                    len(following) == len(rest)
                    and all(map(list.__contains__, following, rest))
                    and (banned in text or not _SIGN.search(banned))
                ):
                    return banned
        return None


class Ban:
    """With `by_words`, a ban also catches its words inside text. In a list it always does."""

    def __init__(self, values: Iterable[Cell], by_words: bool) -> None:
        self._banned = set(values) - {None}
        self._by_words = by_words
        self._phrases = _Phrases(cell for cell in self._banned if isinstance(cell, str))
        self._kinds = set(map(kind_of, self._banned))
        self._spelt = set(map(spelling, self._banned)) - {None}
        # The kinds of date and time that are banned. Text with a digit may be one more of them.
        self._clocks = {
            kind_of(cell)
            for cell in self._banned
            if isinstance(cell, Moment) or (isinstance(cell, str) and _DIGIT.search(cell))
        }
        # A banned list bans its items in any other list: `!= ["peanut"]` can mean nothing else.
        self._items = self
        if LIST in self._kinds or not by_words:
            lists = (cell if isinstance(cell, tuple) else (cell,) for cell in self._banned)
            self._items = Ban((item for items in lists for item in items), by_words=True)

    def clears(self, cell: Cell) -> Answer:
        if cell in self._banned:
            return False
        if isinstance(cell, tuple):
            return all_hold(map(self._items.clears, cell))
        if isinstance(cell, str):
            if self._by_words and self._phrases.find(cell):
                return False
            if (parts := parts_of(cell)) != [cell]:
                return all_hold(map(self.clears, parts)) if parts else None
        return True if self._comparable(cell) else None

    def near(self, cell: Cell) -> tuple[str, str] | None:
        """A text in the cell that is not banned as it stands, and the ban whose words it has."""
        if isinstance(cell, tuple):
            return next(filter(None, map(self._items.near, cell)), None)
        if isinstance(cell, str) and (banned := self._phrases.find(cell)):
            return (cell, banned) if self._banned.isdisjoint([cell, *parts_of(cell)]) else None
        return None

    def _comparable(self, cell: Cell) -> bool:
        if cell is None or not self._banned:
            return cell is not None
        if isinstance(cell, Moment):
            return self._clocks == {cell.kind} if self._clocks else TEXT in self._kinds
        # Against a list of mixed kinds, "13" is still too like a banned 13 to pass.
        if cell in self._spelt or spelling(cell) in self._banned:
            return False
        return kind_of(cell) in self._kinds
