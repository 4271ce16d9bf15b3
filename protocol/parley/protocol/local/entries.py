"""A transcript's entries as they are read. As plain values they take five times their text's size.

So each is packed as soon as it is parsed, and unpacked whenever it is looked at.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct, msgpack

from parley.protocol.errors import InputError
from parley.protocol.local.transcript import Verdict


class OptionVerdicts(Struct, frozen=True, forbid_unknown_fields=True):
    option: object
    verdicts: list[Verdict]


_unpack = msgpack.Decoder(OptionVerdicts).decode


def pack_entry(found: dict[str, object]) -> object:
    """For each object of a file, the innermost first. What msgpack cannot hold stays as it is."""
    if "verdicts" in found and "option" in found:
        with suppress(OverflowError, UnicodeEncodeError):
            return Raw(msgpack.encode(found))
    if "decision" in found:  # an option can hold something that looks like an entry
        with suppress(OverflowError, UnicodeEncodeError):
            found["decision"] = msgpack.decode(msgpack.encode(found["decision"]))
    return found


class Entries:
    """Raises `InputError` on reaching an entry that has the wrong shape."""

    def __init__(self, given: Sequence[object]) -> None:
        self._given = list(given)

    def __len__(self) -> int:
        return len(self._given)

    def __iter__(self) -> Iterator[OptionVerdicts]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> OptionVerdicts:
        try:
            if isinstance(entry := self._given[index], Raw):
                return _unpack(entry)
            entry = self._given[index] = msgspec.convert(entry, OptionVerdicts)
            return entry
        except (msgspec.ValidationError, UnicodeEncodeError) as error:
            cause, _, place = str(error).partition(" - at `$")
            raise malformed(f"{cause} - at `$.entries[{index}]{place or '`'}") from None


def malformed(cause: object) -> InputError:
    # A library's message may quote anyone's text; `repr` escapes its control characters.
    return InputError(f"not a local transcript: {repr(str(cause)[:200])[1:-1]}")
