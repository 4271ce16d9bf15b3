"""The local transcript: every option with every owner's verdict, then the result.

Its hash is SHA-256 of the UTF-8 of `json.dumps(record, sort_keys=True, ensure_ascii=False)`, as
in parley-consensus. `chunks` writes those same bytes without ever holding the whole record.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

import msgspec

from parley.protocol.choice.functions import PreferenceSheet
from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.choice.values import Json

canonical = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode

REASONS = {True: "ok", False: "red-line"}

_VERDICTS_IN_A_CHUNK = 10_000


class Transcript:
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
    def entries(self) -> list[Json]:
        return [
            {
                "option": msgspec.to_builtins(option),
                "verdicts": [
                    _verdict(owner, assessment.acceptable[index], assessment.scores[index])
                    for owner, assessment in self._assessments.items()
                ],
            }
            for index, option in enumerate(self._options)
        ]

    @property
    def result(self) -> dict[str, Json]:
        named: dict[str, Json] = {} if self._rule == "egalitarian" else {"rule": self._rule}
        if self._winner is None:
            return {"status": "deadlock", "decision": None, **named}
        decision = msgspec.to_builtins(self._options[self._winner])
        return {"status": "agreed", "decision": decision, **named}

    def to_dict(self) -> dict[str, Json]:
        """The whole record, as a fresh copy. For a large one, prefer `chunks`."""
        return {"entries": self.entries, "result": self.result}

    def hash(self) -> str:
        if self._hash is None:
            digest = sha256()
            for chunk in self.chunks():
                digest.update(chunk)
            self._hash = digest.hexdigest()
        return self._hash

    def chunks(self) -> Iterator[bytes]:
        """The bytes that the hash covers, a megabyte or two at a time."""
        options, step = iter(self._options), _VERDICTS_IN_A_CHUNK // len(self._assessments)
        for start in range(0, len(self._options), step):
            part = slice(start, start + step)
            verdicts = [
                _texts(owner, assessment.acceptable[part], assessment.scores[part])
                for owner, assessment in self._assessments.items()
            ]
            entries = [
                f'{{"option": {canonical(next(options))}, "verdicts": [{", ".join(texts)}]}}'
                for texts in zip(*verdicts, strict=True)
            ]
            yield ((", " if start else '{"entries": [') + ", ".join(entries)).encode()
        yield f'], "result": {canonical(self.result)}}}'.encode()

    @staticmethod
    def verify_non_betrayal(sheet: PreferenceSheet | Sheet, decision: Option | None) -> bool:
        """Whether `decision` keeps every red line of `sheet`. A deadlock keeps them all."""
        return decision is None or not sheet.crossed(decision)


def _verdict(owner: str, acceptable: bool, score: float) -> dict[str, Json]:
    return {
        "owner": owner,
        "acceptable": acceptable,
        "score": score,
        "reason": REASONS[acceptable],
        "sig": None,
        "pubkey_hex": None,
    }


def _texts(owner: str, acceptable: Sequence[bool], scores: Sequence[float]) -> list[str]:
    """`canonical` of each of an owner's verdicts, many times faster than calling it."""
    name = f'"owner": {canonical(owner)}, "pubkey_hex": null'
    accepts = f'{{"acceptable": true, {name}, "reason": "ok", "score": '
    rejects = f'{{"acceptable": false, {name}, "reason": "red-line", "score": '
    return [
        f'{accepts if ok else rejects}{score}, "sig": null}}'
        for ok, score in zip(acceptable, _spell(scores), strict=True)
    ]


def _spell(scores: Sequence[float]) -> Iterable[str]:
    """`repr` of each score. msgspec is faster, and in [0, 1] differs only below 0.0001."""
    text = msgspec.json.encode(scores).decode()
    return map(repr, scores) if "e" in text or "0.0000" in text else text[1:-1].split(",")
