"""What one member has seen of a decision's slots, and what it can ask its driver to do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from parley.protocol.messages.shapes import Kind, Signed

# A cluster's leader that was just deposed, or has not caught up, can call a full slot empty. So
# whatever rests on an empty slot waits this many seconds, and looks again.
SECOND_LOOK = 0.5


class Slot(NamedTuple):
    kind: Kind
    member: str | None = None  # whose seed, ballot or confirmation


PROPOSAL, RECEIPT, RECORD = Slot("proposal"), Slot("receipt"), Slot("audit")


class SlotMessage(Protocol):
    """What the broker has stored in a slot."""

    @property
    def time(self) -> int: ...

    @property
    def data(self) -> bytes: ...

    @property
    def signed(self) -> Signed: ...


class Read(NamedTuple):
    """Wait `after` seconds, read these slots, and `answer`. News that comes first cancels it."""

    slots: Sequence[Slot]
    after: float = 0


class Publish(NamedTuple):
    """Store this, and tell `published` what the slot held already."""

    slot: Slot
    message: bytes | Signed


class NextSeed(NamedTuple):
    """Wait `after` seconds, and give `scanned` the first seed past this place in the stream."""

    seq: int
    after: float = 0


class Stamp:
    """Have the broker stamp a message in the ballot stream, and give `stamped` its time."""


class Wait(NamedTuple):
    """There is nothing to do until news comes, or until this time. Then `look_again`."""

    until: int | None = None


Want = Read | NextSeed | Publish | Stamp | Wait


class Slots:
    def __init__(self) -> None:
        self.full: dict[Slot, SlotMessage] = {}
        self.written: set[Slot] = set()  # by this member, in this decision
        self.empty: Counter[Slot] = Counter()  # how often each was found so
        self.reads = 0  # since the ballots' slots were last put in doubt
        self.stamp: int | None = None
        self.seeds: list[tuple[Slot, SlotMessage]] = []  # in the stream's order, and not yet judged
        self.seed_seq = 0  # of the last one found
        self.seed_misses = 0  # how often the stream has ended there, since this member last wrote
        self._asked: Read | None = None

    def read(self, *slots: Slot, again: float | None = None, after: float = 0) -> Read | None:
        """None once each is full or found empty: with `again`, twice, so many seconds apart."""
        unfilled = [slot for slot in slots if slot not in self.full]
        if unread := [slot for slot in unfilled if not self.empty[slot]]:
            self._asked = Read(unread, after)
        elif again is not None and (once := [slot for slot in unfilled if self.empty[slot] == 1]):
            self._asked = Read(once, again)
        else:
            return None
        return self._asked

    def receive(self, slot: Slot, message: SlotMessage) -> None:
        """News: a message that was delivered or announced."""
        self.full.setdefault(slot, message)
        if slot.kind == "ballot":
            self._doubt_ballots()

    def answer(self, read: Read, found: Sequence[SlotMessage | None]) -> None:
        """An empty slot counts only if nothing has put it in doubt since the read was asked for."""
        is_fresh = read is self._asked
        self.reads += is_fresh
        for slot, message in zip(read.slots, found, strict=True):
            if message is not None:
                self.full.setdefault(slot, message)
            elif is_fresh:
                self.empty[slot] += 1

    def scanned(self, found: tuple[int, Slot, SlotMessage] | None) -> None:
        """A seed, with its sequence and its slot."""
        self.seed_misses = 0 if found else self.seed_misses + 1
        if found:
            self.seed_seq = found[0]
            self.seeds.append(found[1:])

    def published(self, publish: Publish, earlier: SlotMessage | None) -> None:
        self.seed_misses = 0
        if earlier is None or earlier.data == publish.message:
            self.written.add(publish.slot)
        else:
            self.full[publish.slot] = earlier

    def stamped(self, time: int) -> None:
        self.stamp = time
        self._doubt_ballots()

    def expect_news(self, auditors: Sequence[str]) -> None:
        """For a decision that is being proposed: its outcome will be announced, so read nothing."""
        self.empty.update([RECEIPT, *(Slot("confirm", name) for name in auditors)])

    def look_again(self) -> None:
        """Time has passed, and news is sent at most once."""
        self.empty.clear()
        self.seed_misses = 0
        self.reads, self.stamp, self._asked = 0, None, None

    def _doubt_ballots(self) -> None:
        for slot in [slot for slot in self.empty if slot.kind == "ballot"]:
            del self.empty[slot]
        self.reads, self._asked = 0, None
