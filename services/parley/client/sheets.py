"""An owner's sheets as files: the same ones that a person edits by hand and the daemon reads."""

from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from pathlib import Path

from parley.client.owner import OwnerSession, sheet_at
from parley.files import CalendarFolder, load_sheet
from parley.files.disk import make_folder, read_bytes, write_bytes
from parley.files.formats import parse_document
from parley.files.sheet_writer import has_comments, sheet_text
from parley.files.text import blaming, decode
from parley.owner.records import HistoryEntry
from parley.owner.sheet_store import NO_TOPIC, SheetStore, require_own
from parley.protocol.choice.sheets import Sheet, parse_sheet
from parley.protocol.choice.values import Json, clean_json, show
from parley.protocol.errors import InputError
from parley.protocol.group.topics import topic_key

_OFFERED, _SEARCHED = 20, 2_000
_NAME_BYTES = 200
_NOT_IN_NAMES = '/\\:*?"<>|'


class HandEdit(InputError):
    """Saving would lose something that a person wrote, so nothing was saved."""


@dataclass(frozen=True)
class SheetFile:
    """One reading of a topic's file, which need not exist."""

    topic: str | None  # None if the file serves every topic
    path: Path
    version: str = ""  # empty while there is no file
    text: str = ""
    sheet: Sheet | None = None
    fault: str = ""  # why the file is no sheet
    has_comments: bool = False

    @property
    def loss(self) -> str:
        """What saving would lose even if no rule changed, or nothing."""
        if self.fault:
            return f"saving replaces all of a file that cannot be read: {self.fault}"
        return f"saving drops the comments in {self.path.name}" if self.has_comments else ""


class SheetFiles:
    """Sheets that are given to it can name no file outside the folder in which they are saved."""

    def __init__(self, owner: OwnerSession) -> None:
        if owner.sheet_path is None:
            raise InputError("this owner's daemon takes its sheets from a program, not from files")
        self._owner, self._source = owner, Path(owner.sheet_path)
        self.by_topic = self._source.is_dir() or not (self._source.exists() or self._source.suffix)
        self.folder = self._source if self.by_topic else self._source.parent

    def topics(self) -> list[str]:
        return self._store().topics()

    async def topics_without_sheet(self) -> list[HistoryEntry]:
        """For each, the most urgent decision that waits."""
        served, found = set(map(topic_key, self.topics())), list[HistoryEntry]()
        for entry in (await self._owner.inbox()).waiting if self.by_topic else []:
            if (key := topic_key(entry.topic)) not in served and len(found) < _OFFERED:
                served.add(key)
                found.append(entry)
        return found

    def samples(self, topic: str | None) -> list[HistoryEntry]:
        """Recent decisions to try a sheet on, those of its topic first."""
        recent = [e for e in islice(self._owner.records.history(), _SEARCHED) if e.options]
        return sorted(recent, key=lambda e: topic_key(e.topic) != topic_key(topic))[:_OFFERED]

    def open(self, topic: str | None) -> SheetFile:
        topic = (topic or "").strip() or NO_TOPIC
        path = self._store().path_for(topic) or self._in_folder(f"{topic}.yaml")
        served = path.stem if self.by_topic else None
        if not path.exists():
            return SheetFile(served, path)
        data = read_bytes(path)
        version, text = sha256(data).hexdigest(), data.decode(errors="replace")
        try:
            text = decode(data, path.name).replace("\r\n", "\n")
            sheet = load_sheet(path, self._name)
            return SheetFile(served, path, version, text, sheet, "", has_comments(data, path.name))
        except InputError as error:
            return SheetFile(served, path, version, text, fault=str(error))

    def parse(self, document: object) -> Sheet:
        """`owner` may be left out."""
        if isinstance(document, dict):
            document = {"owner": self._name} | document
        sheet = parse_sheet(document, calendars=CalendarFolder(self.folder))
        require_own(sheet, self._name, self._owner.membership.identity().roster.members)
        return sheet

    async def sheet_for(self, topic: str | None, document: object = None) -> Sheet | None:
        """The sheet that is given, or else the topic's saved one."""
        if document is not None:
            return self.parse(document)
        return await sheet_at(str(self._source), topic) if self._source.exists() else None

    def text_for(self, file: SheetFile, document: object) -> str:
        """What `save` would write. The file's `owner` and `$schema` stay, unless they are given."""
        self.parse(document)
        given, name = clean_json(document, "sheet"), file.path.name
        assert isinstance(given, dict)
        kept: dict[str, Json] = {"owner": self._name}
        if file.sheet and isinstance(old := parse_document(file.text.encode(), name), dict):
            kept |= {key: old[key] for key in ("$schema", "owner") if key in old}
        whole = {key: value for key, value in (kept | given).items() if value is not None}
        text = sheet_text(whole, name)
        if parse_document(text.encode(), name) != whole:
            raise InputError(f"{name} cannot hold this sheet exactly; keep it in a .json file")
        return text

    def save(
        self, topic: str | None, document: object, version: str, *, accept_loss: bool = False
    ) -> SheetFile:
        """Replace the `version` that the person saw. The daemon uses the new sheet at once.

        With `accept_loss`, the old file is kept beside the new one, under a name ending in `.bak`.
        """
        file = self.open(topic)
        text = self.text_for(file, document)
        if file.version != version:
            raise HandEdit(f"{file.path.name} has changed since you opened it")
        if file.loss and not accept_loss:
            raise HandEdit(file.loss)
        make_folder(self.folder)
        if accept_loss and version:
            write_bytes(f"{file.path}.{version[:8]}.bak", read_bytes(file.path))
        write_bytes(file.path, text.encode(), replace=bool(version))
        return self.open(topic)

    def calendars(self) -> list[str]:
        return sorted(p.name for p in self.folder.glob("[!.]*") if p.suffix.lower() == ".ics")

    def add_calendar(self, name: str, data: bytes, *, replace: bool = False) -> None:
        """Keep a calendar beside the sheets, for `free_in`."""
        from parley.files.ical import Events  # its libraries are slow to import

        if not name.lower().endswith(".ics"):
            raise InputError(f"expected an .ics file, got {show(name)}")
        path, text = self._in_folder(name), decode(data, name)
        with blaming(name):
            Events(text)
        if path.is_symlink():
            raise InputError(f"{name} is a link to another file; give yours another name")
        if path.exists() and not replace and read_bytes(path) != data:
            raise HandEdit(f"you have another calendar named {name}; rename yours, or replace it")
        make_folder(self.folder)
        write_bytes(path, data)

    def _store(self) -> SheetStore:
        return SheetStore(None if self.by_topic and not self.folder.exists() else self._source)

    @property
    def _name(self) -> str:
        return self._owner.membership.identity().name

    def _in_folder(self, name: str) -> Path:
        """A topic is a proposer's text, so it must not become a path."""
        is_plain = name.isprintable() and set(name).isdisjoint(_NOT_IN_NAMES)
        if not is_plain or name.startswith(".") or len(name.encode()) > _NAME_BYTES:
            raise InputError(
                f"{show(name)} cannot name a file: use at most {_NAME_BYTES} bytes, no leading"
                f" dot, and none of {_NOT_IN_NAMES}"
            )
        return self.folder / name
