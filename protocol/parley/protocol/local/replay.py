"""Reading someone else's local transcript, and deciding it again.

A wrong shape or type is an `InputError`: this is no transcript. A wrong value is a `CheckFailed`:
this is a transcript, and it does not hold up.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce
from itertools import islice
from math import fsum
from operator import add

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from parley.protocol.choice.rules import Rule, max_min, pick_winner
from parley.protocol.choice.sheets import Assessment
from parley.protocol.choice.values import same_json, show
from parley.protocol.choice.verdicts import RED_LINE, mask
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.limits import require_decidable
from parley.protocol.local.entries import Entries, malformed
from parley.protocol.local.transcript import REASONS, canonical, frame, hash_of

_HASHED_AT_ONCE = 5_000  # verdicts


class Result(Struct, frozen=True, forbid_unknown_fields=True):
    status: str
    decision: object
    rule: Rule | UnsetType = UNSET


class _Frame(Struct, frozen=True, forbid_unknown_fields=True):
    entries: list[object]
    result: Result | None


class UnverifiedTranscript(Struct, frozen=True):
    """`digest` checks the shape of its entries, and `replay` what they say."""

    entries: Entries
    result: Result | None

    @property
    def rule(self) -> Rule:
        return "egalitarian" if not self.result or self.result.rule is UNSET else self.result.rule


def parse_transcript(document: object) -> UnverifiedTranscript:
    try:
        found = msgspec.convert(document, _Frame)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise malformed(error) from None
    transcript = UnverifiedTranscript(Entries(found.entries), found.result)
    if transcript.entries:
        require_decidable(len(transcript.entries), len(transcript.entries[0].verdicts))
    return transcript


def digest(transcript: UnverifiedTranscript, claimed: object = None) -> str:
    """The transcript's hash.

    JavaScript writes a rating of 4.0 as 4. When reading it back as 4.0 gives the `claimed` hash,
    this is the transcript that was hashed, since the two numbers are equal.
    """
    try:
        found = _hash(transcript)
        if claimed is None or is_hash(claimed, found) or not (floated := _with_floats(transcript)):
            return found
        restored = _hash(floated)
        return restored if is_hash(claimed, restored) else found
    except InputError:
        raise
    except UnicodeEncodeError:
        raise malformed("it holds a lone surrogate") from None
    except RecursionError:
        raise malformed("it is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise malformed(error) from None


def is_hash(claimed: object, found: str) -> bool:
    return isinstance(claimed, str) and claimed.strip().lower() == found


def _hash(transcript: UnverifiedTranscript) -> str:
    """Hash `canonical(transcript)` in parts, so that a large one is not copied."""
    return hash_of(frame(_texts(transcript.entries), msgspec.to_builtins(transcript.result)))


def _texts(entries: Entries) -> Iterator[str]:
    rest = iter(entries)
    for first in rest:
        part = [first, *islice(rest, _HASHED_AT_ONCE // (len(first.verdicts) + 1))]
        yield canonical(msgspec.to_builtins(part))[1:-1]


def _with_floats(transcript: UnverifiedTranscript) -> UnverifiedTranscript | None:
    """Make floats of the whole numbers of each attribute that has a float, if any has one."""
    entries, result = transcript.entries, transcript.result
    fractional = {
        key
        for entry in entries
        if isinstance(entry.option, dict)
        for key, value in entry.option.items()
        if type(value) is float
    }
    if not fractional:
        return None

    def restore(option: object) -> object:
        if not isinstance(option, dict):
            return option
        return option | {
            key: float(value)
            for key, value in option.items()
            if key in fractional and type(value) is int and abs(value) <= 2**53
        }

    return UnverifiedTranscript(
        Entries([replace(entry, option=restore(entry.option)) for entry in entries]),
        result and replace(result, decision=restore(result.decision)),
    )


def replay(
    transcript: UnverifiedTranscript, expected_owners: Iterable[str] | None = None
) -> Mapping[str, Assessment]:
    """Check that the verdicts give the result, and return them by owner."""
    assessments = _by_owner(transcript.entries)
    if expected_owners is not None and sorted(expected_owners) != sorted(assessments):
        raise CheckFailed("owners", f"the owners are {show(list(assessments))}, not those expected")
    result, rule = transcript.result, transcript.rule
    if result is None:
        raise CheckFailed("rule", "the transcript has no result")

    def announced(winner: int | None) -> bool:
        if winner is None:
            return result.status == "deadlock" and result.decision is None
        option = transcript.entries[winner].option
        return result.status == "agreed" and same_json(result.decision, option)

    winner = pick_winner(rule, [mask(assessment, rule) for assessment in assessments.values()])
    if announced(winner):
        return assessments
    if rule == "egalitarian" and any(map(announced, _float_winners(assessments.values()))):
        return assessments
    due = "a deadlock" if winner is None else f"the option of entries[{winner}]"
    raise CheckFailed("rule", f"under {rule} the verdicts give {due}, which is not the result")


def _by_owner(entries: Entries) -> dict[str, Assessment]:
    if not entries or not entries[0].verdicts:
        raise CheckFailed("verdicts", "the transcript holds no verdicts to decide from")
    rows: dict[str, tuple[list[bool], list[float]]]
    rows = {verdict.owner: ([], []) for verdict in entries[0].verdicts}
    for index, entry in enumerate(entries):
        if len(entry.verdicts) != len(rows) or {v.owner for v in entry.verdicts} != rows.keys():
            raise CheckFailed("verdicts", f"entries[{index}] does not hold one verdict per owner")
        for verdict in entry.verdicts:
            if not 0 <= verdict.score <= 1 or verdict.reason != REASONS[verdict.acceptable]:
                raise CheckFailed(
                    "verdicts",
                    f"entries[{index}]: the verdict of {show(verdict.owner)} has a score outside"
                    " 0 to 1, or a reason that contradicts it",
                )
            acceptable, scores = rows[verdict.owner]
            acceptable.append(verdict.acceptable)
            scores.append(verdict.score)
    return {owner: Assessment(*row) for owner, row in rows.items()}


def _float_winners(assessments: Iterable[Assessment]) -> list[int | None]:
    """What parley-consensus picks. It adds raw floats, and Python 3.12 changed how they round."""
    rows = [
        [score if ok else RED_LINE for ok, score in zip(a.acceptable, a.scores, strict=True)]
        for a in assessments
    ]
    return [max_min(rows, partial(reduce, add)), max_min(rows, fsum)]
