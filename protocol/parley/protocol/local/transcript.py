"""The local transcript: every option with every owner's verdict, then the result.

Its hash is SHA-256 of the UTF-8 of `json.dumps(record, sort_keys=True, ensure_ascii=False)`, as
in parley-consensus. `chunks` writes those same bytes without ever holding the whole record.
"""

import json
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import islice

from msgspec import to_builtins

from parley.protocol.choice.functions import PreferenceSheet
from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.choice.values import Json

canonical = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode

REASONS = {True: "ok", False: "red-line"}

_VERDICTS_IN_A_CHUNK = 2_000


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
                "option": to_builtins(option),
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
        return {"status": "agreed", "decision": to_builtins(self._options[self._winner]), **named}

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
        """The bytes that the hash covers, a few hundred kilobytes at a time."""
        options = map(canonical, self._options)
        verdicts = zip(*(_texts(*item) for item in self._assessments.items()), strict=True)
        entries = (
            f'{{"option": {option}, "verdicts": [{", ".join(texts)}]}}'
            for option, texts in zip(options, verdicts, strict=True)
        )
        before = '{"entries": ['
        while some := list(islice(entries, _VERDICTS_IN_A_CHUNK // len(self._assessments))):
            yield (before + ", ".join(some)).encode()
            before = ", "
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


def _texts(owner: str, assessment: Assessment) -> Iterator[str]:
    """`canonical` of each of an owner's verdicts, several times faster than calling it."""
    name = f'"owner": {canonical(owner)}, "pubkey_hex": null'
    accepts = f'{{"acceptable": true, {name}, "reason": "ok", "score": '
    rejects = f'{{"acceptable": false, {name}, "reason": "red-line", "score": '
    return (
        f'{accepts if acceptable else rejects}{score!r}, "sig": null}}'
        for acceptable, score in zip(assessment.acceptable, assessment.scores, strict=True)
    )
