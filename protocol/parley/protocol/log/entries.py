"""What a leaf holds: one message of the audit stream, exactly as the broker served it.

Every message becomes a leaf, valid or not. Validity depends on the group file, and members whose
files differ for a while must still build the same tree.
"""

import re
import struct
from hashlib import sha256
from typing import Self

from msgspec import Struct

from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.group.roster import Group
from parley.protocol.group.terms import ID_PATTERN
from parley.protocol.messages.attestations import VerifiedAuditRecord, verify_audit_record
from parley.protocol.messages.shapes import AuditRecord, Signed, decode
from parley.protocol.times import to_millis

MAX_BODY_BYTES = 4096  # a real record has about 250

_HEAD = struct.Struct(">Q32s64s")
_ID = re.compile(ID_PATTERN)


class LogEntry(Struct, frozen=True):
    """One message of the audit stream, not yet verified."""

    seq: int  # the broker's sequence number
    id: str  # from the subject
    signed: Signed

    @classmethod
    def of(cls, seq: int, id: str, data: bytes, signed: Signed | None) -> Self:
        """Give junk one form in every copy: blank a bad id or signature, and hash a long body."""
        signed = signed or Signed(bytes(32), data, bytes(64))
        if len(data) > MAX_BODY_BYTES:
            signed = Signed(signed.key, sha256(data).digest(), signed.signature)
        return cls(seq, id if _ID.match(id) else "", signed)

    @classmethod
    def from_leaf(cls, leaf: bytes) -> Self:
        id, newline, body = leaf[_HEAD.size :].partition(b"\n")
        if not newline:
            raise CheckFailed("malformed", "the leaf is no entry of an audit log")
        seq, key, signature = _HEAD.unpack_from(leaf)
        return cls(seq, id.decode(errors="replace"), Signed(key, body, signature))

    @property
    def leaf(self) -> bytes:
        head = _HEAD.pack(self.seq, self.signed.key, self.signed.signature)
        return head + self.id.encode() + b"\n" + self.signed.body

    @property
    def claimed(self) -> AuditRecord | None:
        """What the body says, whoever wrote it."""
        try:
            return decode(self.signed.body, AuditRecord, "the audit record", None, json=True)
        except (CheckFailed, NewerVersion):
            return None

    def verify(self, group: Group, stored_at: int | None = None) -> VerifiedAuditRecord:
        """Check the record. Without `stored_at`, its own time decides if its key was retired."""
        if stored_at is None:
            stored_at = to_millis(claimed.time) if (claimed := self.claimed) else 0
        return verify_audit_record(group, self.id, self.signed, stored_at)

    def record(self, group: Group, stored_at: int | None = None) -> VerifiedAuditRecord | None:
        try:
            return self.verify(group, stored_at)
        except CheckFailed:
            return None
