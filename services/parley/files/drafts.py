"""What an assistant has drafted: one JSON file each, in the member's folder under `drafts`."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from parley.files.disk import make_folder, read_bytes, write_bytes
from parley.protocol.choice.values import show
from parley.protocol.errors import InputError, LimitError

MAX_DRAFTS = 100

_is_id = re.compile(r"[0-9a-f]{12}").fullmatch


class _Content(Struct, tag_field="kind", forbid_unknown_fields=True, omit_defaults=True):
    pass


class SheetDraft(_Content, tag="sheet"):
    topic: str | None
    sheet: dict[str, Any]


class BallotDraft(_Content, tag="ballot"):
    """With none of the three ways to answer, it is scored by the topic's saved sheet."""

    decision: str
    sheet: dict[str, Any] | None = None
    scores: list[float | None] | None = None  # None is a red line
    decline: bool = False


class ProposalDraft(_Content, tag="proposal"):
    title: str
    options: dict[str, Any]
    timeout: float
    topic: str | None = None
    after: str | None = None
    retry_key: str | None = None


Draft = SheetDraft | BallotDraft | ProposalDraft


class _File(Struct, forbid_unknown_fields=True):
    format: Literal["parley-draft/1"]
    made: int
    draft: Draft


class StoredDraft(NamedTuple):
    id: str
    made: int
    draft: Draft


def draft_id(draft: Draft) -> str:
    """The same draft has the same id, so a repeated call adds nothing."""
    return sha256(msgspec.json.encode(draft)).hexdigest()[:12]


class DraftFolder:
    def __init__(self, data: Path) -> None:
        self._folder = data / "drafts"

    def ids(self) -> list[str]:
        return [path.stem for path in self._folder.glob("*.json") if _is_id(path.stem)]

    def add(self, draft: Draft, now: int) -> None:
        if (id := draft_id(draft)) in (ids := self.ids()):
            return
        if len(ids) >= MAX_DRAFTS:
            raise LimitError(f"{MAX_DRAFTS} drafts wait already; see `parley drafts list`")
        make_folder(self._folder)
        stored = _File("parley-draft/1", now, draft)
        write_bytes(self._folder / f"{id}.json", msgspec.json.encode(stored))

    def read(self, id: str) -> StoredDraft:
        path = self._existing(id)
        try:
            stored = msgspec.json.decode(read_bytes(path), type=_File)
        except (ValueError, msgspec.DecodeError) as error:
            raise InputError(f"{path} is damaged, or from a newer Parley: {error}") from None
        return StoredDraft(id, stored.made, stored.draft)

    def remove(self, id: str) -> None:
        self._existing(id).unlink(missing_ok=True)

    def _existing(self, id: str) -> Path:
        if not (_is_id(id) and (path := self._folder / f"{id}.json").exists()):
            raise InputError(f"there is no draft {show(id)}; it may be accepted or discarded")
        return path
