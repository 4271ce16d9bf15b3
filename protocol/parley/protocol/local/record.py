"""A local decision as a file, and its checks.

Nothing here is signed. Whoever can edit a record can also recompute its hash, so the hash proves
something only to a party that kept its own copy.
"""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from parley.protocol.checks import Check
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.choice.values import Json, convert, fold, same_json, show, suggestion
from parley.protocol.choice.verdicts import mask
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.local.consensus import ConsensusResult
from parley.protocol.local.replay import (
    UnverifiedTranscript,
    digest,
    is_hash,
    parse_transcript,
    replay,
)
from parley.protocol.local.transcript import canonical

FORMAT = "parley-local-record/1"
_CHECKED_KEYS = ("status", "decision", "transcript_sha256", "transcript")
_KEYS = ("format", *_CHECKED_KEYS, "title", "columns", "warnings")


class Caption(Struct, frozen=True):
    """What a record keeps for its readers. The hash does not cover it."""

    title: str = ""
    columns: list[str] | None = None  # the first option's attributes, which the transcript sorts


class Verification(Struct, frozen=True):
    match: bool
    max_min_verified: bool  # under whichever rule the transcript names
    expected_sha256: str
    recomputed_sha256: str


def local_record(result: ConsensusResult) -> dict[str, Json]:
    return _summary(result) | {"transcript": result.transcript.to_dict()}


def record_chunks(result: ConsensusResult) -> Iterator[bytes]:
    """`local_record` as one line of JSON, in pieces, so that a large one is never held whole."""
    yield f'{canonical(_summary(result))[:-1]}, "transcript": '.encode()
    yield from result.transcript.chunks()
    yield b"}\n"


def _summary(result: ConsensusResult) -> dict[str, Json]:
    return {
        "format": FORMAT,
        "title": result.title,
        "columns": list(result.options[0]),
        "status": result.status,
        "decision": result.transcript.result["decision"],
        "transcript_sha256": result.transcript.hash(),
    }


def verify_transcript(
    transcript: object, sha256: str, expected_owners: Iterable[str] | None = None
) -> Verification:
    """Recompute the hash and replay the rule. A malformed transcript raises `InputError`."""
    parsed = parse_transcript(transcript)
    recomputed = digest(parsed, sha256)
    try:
        replay(parsed, expected_owners)
        replayed = True
    except CheckFailed:
        replayed = False
    return Verification(is_hash(sha256, recomputed), replayed, sha256, recomputed)


def verify_record(
    document: object, sha256: str | None = None, sheet: Sheet | None = None
) -> list[Check]:
    """Check a local record, the result of the `parley_decide` tool, or a bare transcript."""
    if not isinstance(document, Mapping):
        raise InputError(f"a local record is an object, got {show(document)}")
    if document.get("format", FORMAT) != FORMAT:
        raise InputError(f"unknown format {show(document['format'])} (expected {FORMAT})")
    if "format" in document or "transcript" in document:
        _require_keys(document)
    transcript = parse_transcript(document.get("transcript", document))
    recomputed = digest(transcript, sha256 or document.get("transcript_sha256"))
    checks = [check_hash(sha256, recomputed)]
    if "transcript" in document:
        checks.append(_check_summary(document, transcript, recomputed))
    try:
        assessments = replay(transcript)
    except CheckFailed as error:
        checks.append(Check.failed(error))
    else:
        checks.append(Check("rule", "passed", f"{transcript.rule}, replayed from the verdicts"))
        if sheet is not None:
            checks.append(_check_own_verdicts(transcript, assessments, sheet))
    checks.append(check_red_lines(sheet, transcript.result.decision if transcript.result else None))
    checks.append(
        Check("signatures", "skipped", "a local record does not prove who gave a verdict")
    )
    return checks


def caption(document: object) -> Caption:
    return convert(document, Caption, "not a local record")


def _require_keys(document: Mapping[str, object]) -> None:
    """A key that is misspelt or left out would escape its check."""
    for key in document:
        if key not in _KEYS:
            raise InputError(f"a local record has no key {show(key)}{suggestion(key, _KEYS)}")
    for key in _CHECKED_KEYS if "format" in document else ():
        if key not in document:
            raise InputError(f"the local record lacks its {show(key)}")
    caption(document)


def check_hash(kept: str | None, recomputed: str) -> Check:
    if kept is None:
        return Check("hash", "skipped", f"no kept hash was given to compare with {recomputed}")
    if is_hash(kept, recomputed):
        return Check("hash", "passed", "the transcript has the hash that was given")
    return Check("hash", "failed", f"the transcript has the hash {recomputed}, not the one given")


def _check_summary(
    document: Mapping[str, object], transcript: UnverifiedTranscript, recomputed: str
) -> Check:
    if not is_hash(document.get("transcript_sha256", recomputed), recomputed):
        return Check("record", "failed", "the file's transcript_sha256 is not its transcript's")
    for name in ("status", "decision"):
        recorded = getattr(transcript.result, name, None)
        if name in document and not same_json(document[name], recorded):
            return Check("record", "failed", f"the file's {name} is not its transcript's")
    return Check("record", "passed", "the file agrees with its transcript")


def _check_own_verdicts(
    transcript: UnverifiedTranscript, assessments: Mapping[str, Assessment], sheet: Sheet
) -> Check:
    name, owner = "own verdicts", show(sheet.owner)
    recorded = {fold(key): value for key, value in assessments.items()}.get(fold(sheet.owner))
    if recorded is None:
        return Check(name, "failed", f"the transcript holds no verdict of {owner}")
    own = sheet.assess(Options.parse([entry.option for entry in transcript.entries]))
    pairs = zip(mask(own, "egalitarian"), mask(recorded, "egalitarian"), strict=True)
    for index, (due, found) in enumerate(pairs):
        if due != found:
            return Check(name, "failed", f"entries[{index}] is not what the sheet of {owner} gives")
    return Check(name, "passed", f"the verdicts of {owner} are what the sheet gives")


def check_red_lines(sheet: Sheet | None, decision: object) -> Check:
    if sheet is None:
        return Check("red lines", "skipped", "no sheet was given")
    if decision is None:
        return Check("red lines", "passed", "nothing was decided, so none is crossed")
    if crossed := sheet.crossed(Options.parse([decision])[0]):
        return Check("red lines", "failed", f"the decision crosses {'; '.join(crossed)}")
    return Check("red lines", "passed", f"the decision keeps those of {show(sheet.owner)}")
