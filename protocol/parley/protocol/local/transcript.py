"""The local transcript: every option with every owner's verdict, then the result.

Its hash is SHA-256 of the UTF-8 of `json.dumps(record, sort_keys=True, ensure_ascii=False)`, as
in parley-consensus. `chunks` writes those same bytes without ever holding the whole record.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import islice

import msgspec

from parley.protocol.choice.functions import PreferenceSheet
from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.choice.values import Json

canonical = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode

REASONS = {True: "ok", False: "red-line"}

# Small chunks stay in the processor's cache, but each costs a few calls for every owner.
_VERDICTS_IN_A_CHUNK = 1_000
_FEWEST_OPTIONS_IN_A_CHUNK = 20


class Verdict(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    owner: str
    acceptable: bool
    score: float  # JavaScript writes 1.0 as 1, which this reads back as 1.0
    reason: str
    sig: str | None
    pubkey_hex: str | None


class Transcript:
    """The transcript of a decision made here. Its text is built only when it is asked for."""

    def __init__(
        self,
        options: Options,
        assessments: Mapping[str, Assessment],
        rule: Rule,
        winner: int | None,
    ) -> None:
        self._options = options
        self._assessments = assessments
        self._rule = rule
        self._winner = winner
        self._hash: str | None = None

    @property
    def result(self) -> dict[str, Json]:
        named: dict[str, Json] = {} if self._rule == "egalitarian" else {"rule": self._rule}
        if self._winner is None:
            return {"status": "deadlock", "decision": None, **named}
        decision = msgspec.to_builtins(self._options[self._winner])
        return {"status": "agreed", "decision": decision, **named}

    def to_dict(self) -> dict[str, Json]:
        """The whole record, as a fresh copy. For a large one, prefer `chunks`."""
        entries: list[Json] = []
        for index, option in enumerate(self._options):
            verdicts = [
                Verdict(owner, ok := a.acceptable[index], a.scores[index], REASONS[ok], None, None)
                for owner, a in self._assessments.items()
            ]
            entries.append(msgspec.to_builtins({"option": option, "verdicts": verdicts}))
        return {"entries": entries, "result": self.result}

    def hash(self) -> str:
        self._hash = self._hash or hash_of(self.chunks())
        return self._hash

    def chunks(self) -> Iterator[bytes]:
        """The bytes that the hash covers, a few options at a time."""
        return frame(self._entry_texts(), self.result)

    def _entry_texts(self) -> Iterator[str]:
        """`canonical` of the entries, many times faster than calling it for each verdict.

        An entry is a row of pieces: the option, then for each owner the text before its score, the
        score, and the text after it. They are filled in a column at a time.
        """
        owners = [(_before_score(owner), found) for owner, found in self._assessments.items()]
        step = max(_VERDICTS_IN_A_CHUNK // len(owners), _FEWEST_OPTIONS_IN_A_CHUNK)
        options, row = iter(self._options), ["", *["", "", ', "sig": null}, '] * len(owners)]
        row[-1], width = ', "sig": null}]}, ', len(row)
        for start in range(0, len(self._options), step):
            part = slice(start, start + step)
            heads = [f'{{"option": {canonical(o)}, "verdicts": [' for o in islice(options, step)]
            pieces = row * len(heads)
            pieces[::width] = heads
            for place, (before, assessment) in enumerate(owners):
                pieces[1 + 3 * place :: width] = [before[ok] for ok in assessment.acceptable[part]]
                pieces[2 + 3 * place :: width] = _spell(assessment.scores[part])
            pieces[-1] = pieces[-1].removesuffix(", ")
            yield "".join(pieces)

    @staticmethod
    def verify_non_betrayal(sheet: PreferenceSheet | Sheet, decision: Option | None) -> bool:
        """Whether `decision` keeps every red line of `sheet`. A deadlock keeps them all."""
        return decision is None or not sheet.crossed(decision)


def frame(entries: Iterable[str], result: object) -> Iterator[bytes]:
    """The bytes of a transcript, given the JSON text of its entries, one or more at a time."""
    yield b'{"entries": ['
    for index, text in enumerate(entries):
        yield (f", {text}" if index else text).encode()
    yield f'], "result": {canonical(result)}}}'.encode()


def hash_of(chunks: Iterable[bytes]) -> str:
    digest = sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _before_score(owner: str) -> tuple[str, str]:
    """The start of an owner's verdict: for a red line, and for an option that it accepts."""
    name = f'"owner": {canonical(owner)}, "pubkey_hex": null'
    return (
        f'{{"acceptable": false, {name}, "reason": "red-line", "score": ',
        f'{{"acceptable": true, {name}, "reason": "ok", "score": ',
    )


def _spell(scores: Sequence[float]) -> Iterable[str]:
    """`repr` of each score. msgspec is faster, and in [0, 1] differs only below 0.0001."""
    text = msgspec.json.encode(scores).decode()
    return map(repr, scores) if "e" in text or "0.0000" in text else text[1:-1].split(",")
