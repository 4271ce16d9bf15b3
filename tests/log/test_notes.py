import base64

import pytest

from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.keys import context
from parley.protocol.log.checkpoints import note_key, sign_checkpoint, verify_checkpoint
from parley.protocol.log.notes import NoteKey, open_note, sign_note
from parley.protocol.messages.signing import SIGNED_BY
from tests.groups import Table
from tests.log import rfc9162
from tests.log.test_merkle import numbered, tree_of

# The example of Go's golang.org/x/mod/sumdb/note, the format's first implementation.
GO_KEY = "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW"
GO_TEXT = (
    "If you think cryptography is the answer to your problem,\n"
    "then you don't know what your problem is.\n"
)
GO_LINE = (
    "— PeterNeumann x08go/ZJkuBS9UG/SffcvIAQxVBtiFupLLr8pAcElZInNIuGUgYN1FFYC2pZSNXgKvqfqdngotpRZb"
    "6KE6RyyBwJnAM=\n"
)
PETER = NoteKey("PeterNeumann", base64.b64decode(GO_KEY.split("+", 2)[2])[1:])

table = Table(["Ana María + co", "Bob"])
ana = table["Ana María + co"]


def test_a_note_signed_by_go_opens():
    assert str(PETER) == GO_KEY
    assert open_note(f"{GO_TEXT}\n{GO_LINE}", [PETER]) == (GO_TEXT, [PETER])


def test_unknown_signatures_are_ignored_but_never_enough():
    strangers = "".join(f"— witness{n}.example {'AAAA' * 1500}\n" for n in range(16))
    same_name = "— PeterNeumann AAAAAAAA\n"
    assert open_note(f"{GO_TEXT}\n{strangers}{same_name}{GO_LINE}", [PETER])[1] == [PETER]
    with pytest.raises(CheckFailed, match="no key"):
        open_note(f"{GO_TEXT}\n{strangers}{same_name}", [PETER])


def test_an_altered_note_is_refused():
    with pytest.raises(CheckFailed, match="altered"):
        open_note(f"{GO_TEXT.upper()}\n{GO_LINE}", [PETER])


def test_text_cannot_be_moved_into_the_signature():
    longer = base64.b64encode(base64.b64decode(GO_LINE.split()[2]) + GO_TEXT[:3].encode()).decode()
    with pytest.raises(CheckFailed, match="altered"):
        open_note(f"{GO_TEXT[3:]}\n— PeterNeumann {longer}\n", [PETER])


@pytest.mark.parametrize(
    "note",
    [
        "",
        GO_TEXT,
        f"{GO_TEXT}\n",
        f"{GO_TEXT}\n{GO_LINE[:-1]}",
        f"{GO_TEXT}\n{GO_LINE.replace('—', '-')}",
        f"\t{GO_TEXT}\n{GO_LINE}",
        f"{GO_TEXT}\n— PeterNeumann é\n",
        f"{GO_TEXT}\n{GO_LINE * 101}",
    ],
    ids=range(8),
)
def test_a_malformed_note_is_bad_input(note):
    with pytest.raises(InputError):
        open_note(note, [PETER])


def test_the_text_ends_at_the_last_empty_line():
    key = NoteKey("name", ana.keys.public.sign)
    assert open_note(sign_note("a\n\nb\n", "name", ana.keys), [key])[0] == "a\n\nb\n"


@pytest.mark.parametrize("kind", SIGNED_BY)
def test_no_note_can_pass_for_a_protocol_message(kind):
    with pytest.raises(ValueError, match="protocol message"):
        sign_note(context(kind).decode() + "{}\n", "name", ana.keys)


@pytest.mark.parametrize("size", [0, 5])
def test_a_checkpoint_has_the_lines_that_the_specification_asks_for(size):
    note = sign_checkpoint(ana, tree_of(numbered(size)))
    root = rfc9162.mth(numbered(size))
    *lines, signature, end = note.split("\n")
    assert lines == [
        f"parley-audit/{table.group.id}",
        str(size),
        base64.b64encode(root).decode(),
        "",
    ]
    dash, name, _ = signature.split(" ")
    assert (dash, end) == ("—", "") and name.isascii() and "+" not in name
    checkpoint = verify_checkpoint(table.group, note)
    assert (checkpoint.size, checkpoint.root, checkpoint.signed_by) == (size, root, ana.name)


def test_only_a_checkpoint_of_this_groups_log_verifies():
    name = note_key(table.group, ana.member).name
    origin, size, root = sign_checkpoint(ana, tree_of(numbered(5))).split("\n")[:3]

    def verify(*lines):
        return verify_checkpoint(table.group, sign_note("\n".join([*lines, ""]), name, ana.keys))

    assert verify(origin, size, root, "an extension").size == 5
    with pytest.raises(CheckFailed, match="another group"):
        verify("example.com/log", size, root)
    with pytest.raises(CheckFailed, match="no key"):
        verify_checkpoint(Table().group, sign_checkpoint(ana, tree_of([])))
    for lines in [(origin, "05", root), (origin, "-1", root), (origin, size, root[4:]), (origin,)]:
        with pytest.raises(InputError, match="not a checkpoint"):
            verify(*lines)
