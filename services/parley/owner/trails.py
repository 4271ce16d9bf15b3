"""Each proposer's trail of questions about each numeric red line, kept across restarts.

A trail belongs to a line, not to a topic or a file, so topics that share a line share its trail.
"""

from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from parley.owner.probing import PRECISION, Trail, after_answer, after_hold, holds
from parley.owner.records import Records
from parley.protocol.choice.cells import NUMBER
from parley.protocol.choice.options import Options
from parley.protocol.choice.scope import Reading
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.values import show
from parley.runtime.recent import Recent

_REPEATS = 32


class _Saved(Struct, frozen=True):
    trail: Trail = Trail()
    answered: tuple[bytes, ...] = ()  # digests of the latest lists of values


class ProbingGuard:
    """Holds back a proposal that closes in on a red line. `probing` has the rule."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._saved: Recent[_Saved] = Recent(10_000)

    def admit(self, proposer: str, sheet: Sheet, options: Options) -> str | None:
        """Why this proposal must wait; or None, and it then counts as answered.

        It never yields to the event loop, so proposals that arrive together are judged in turn.
        """
        changes, reading = {}, Reading(sheet.scope, options)
        for line in sheet.thresholds():
            values = [at for at in reading.column(line.name).positions(NUMBER) if at is not None]
            if not values:
                continue
            key, digest = _digest((proposer, *line)).hex(), _digest(values)
            saved = self._load(key)
            if digest in saved.answered:
                continue
            trail, whole = saved.trail, line.limit % 1 == 0
            if holds(trail, values, whole) and holds(
                trail := after_hold(trail, values, line), values, whole
            ):
                if trail != saved.trail:
                    self._save(key, replace(saved, trail=trail))
                return (
                    f"possible probing: {proposer}'s proposals are closing in on your red line for"
                    f" {show(line.name)}, and an answer could show it to within {PRECISION:.0%}"
                )
            answered = (digest, *saved.answered)[:_REPEATS]
            changes[key] = _Saved(after_answer(trail, values, line), answered)
        for key, saved in changes.items():
            self._save(key, saved)
        return None

    def _load(self, key: str) -> _Saved:
        if (saved := self._saved.get(key)) is None:
            stored = self._records.trail(key)
            saved = msgspec.msgpack.decode(stored, type=_Saved) if stored else _Saved()
            self._saved.put(key, saved)
        return saved

    def _save(self, key: str, saved: _Saved) -> None:
        self._saved.put(key, saved)
        self._records.keep_trail(key, msgspec.msgpack.encode(saved))


def _digest(value: object) -> bytes:
    return blake2b(msgspec.msgpack.encode(value), digest_size=16).digest()
