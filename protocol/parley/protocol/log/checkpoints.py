"""The size and root of a member's copy of the log, signed, as c2sp.org/tlog-checkpoint."""

import re
from dataclasses import dataclass

from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.identity import Identity
from parley.protocol.group.roster import Group, Member, member_token
from parley.protocol.log.merkle import Tree
from parley.protocol.log.notes import NoteKey, from_base64, open_note, sign_note, tidy, to_base64

PROOF_FORMAT = "c2sp.org/tlog-proof@v1"
NUMBER = r"(0|[1-9][0-9]{0,18})"
HASH = r"[A-Za-z0-9+/]{43}="

_TEXT = re.compile(rf"([^\n]+)\n{NUMBER}\n({HASH})\n(?:[^\n]+\n)*")


@dataclass(frozen=True, slots=True)
class VerifiedCheckpoint:
    note: str
    size: int
    root: bytes
    signers: tuple[Member, ...]

    @property
    def signed_by(self) -> str:
        """The signers' names, each with its key's end date if any, as a checkpoint has no date."""
        return ", ".join(
            f"{member.name} (key valid until {member.until:%Y-%m-%d})"
            if member.until
            else member.name
            for member in self.signers
        )


def origin(group: Group) -> str:
    """The log's name. It is the same for every member, so that equal copies give equal text."""
    return f"parley-audit/{group.id}"


def note_key(group: Group, member: Member) -> NoteKey:
    return NoteKey(f"{origin(group)}/{member_token(group.id, member.name)}", member.keys.sign)


def sign_checkpoint(identity: Identity, tree: Tree) -> str:
    text = f"{origin(identity.group)}\n{tree.size}\n{to_base64(tree.root())}\n"
    return sign_note(text, note_key(identity.group, identity.member).name, identity.keys)


def verify_checkpoint(group: Group, note: str) -> VerifiedCheckpoint:
    # A key has several entries if its holder's roles changed. The one that ends last speaks for it.
    entries = sorted(group.members, key=lambda member: (member.until is None, member.until))
    members = {note_key(group, member): member for member in entries}
    note = tidy(note)
    if note.startswith(PROOF_FORMAT):
        raise InputError("this is a proof, not a checkpoint; give it to `parley verify --proof`")
    text, keys = open_note(note, members)
    if not (match := _TEXT.fullmatch(text)):
        raise InputError("not a checkpoint: expected lines with an origin, a size and a root hash")
    if match[1] != origin(group):
        raise CheckFailed("wrong_log", "the checkpoint is of another group's log")
    signers = tuple(members[key] for key in dict.fromkeys(keys))
    return VerifiedCheckpoint(note, int(match[2]), from_base64(match[3], "the root"), signers)
