"""The iCalendar files that sheets name. Each is read again when it changes."""

from datetime import tzinfo
from os.path import realpath
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from parley.files.disk import StrPath, file_version
from parley.files.text import blaming, quote, read_text
from parley.protocol.errors import InputError

if TYPE_CHECKING:
    from parley.files.ical import Events


class CalendarFile:
    """One file, as the core's `Calendar`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version: object = ()
        self._events: Events | InputError

    def busy(self, year: int, zone: tzinfo | None) -> list[tuple[int, int]]:
        events = self.current()
        with blaming(str(self.path)):
            return events.busy(year, zone)

    def current(self) -> "Events":
        """Raises `InputError` while the file is missing or broken. No older reading serves."""
        from parley.files.ical import Events  # its libraries are slow to import

        if (version := file_version(self.path)) != self._version:
            try:
                text = read_text(self.path)
                with blaming(str(self.path)):
                    self._events = Events(text)
            except InputError as error:
                self._events = error
            self._version = version
        if isinstance(self._events, InputError):
            raise self._events.with_traceback(None)
        return self._events


class CalendarFolder:
    """Finds calendars by name, in one folder and those below it. Pass it to `parse_sheet`.

    `follow_links` lets a symbolic link lead out of the folder: for sheets from the owner's disk.
    """

    def __init__(self, folder: StrPath, *, follow_links: bool = False) -> None:
        self._folder, self._follow_links = Path(folder), follow_links
        self._files: dict[Path, CalendarFile] = {}

    def __call__(self, name: str) -> CalendarFile:
        written = PureWindowsPath(name)  # so that both kinds of slash divide it
        if written.suffix.lower() not in (".ics", ".ical", ".ifb") or not name.isprintable():
            raise InputError(f"expected the name of an .ics file, got {quote(name)}")
        path = self._folder.joinpath(*written.parts)
        if written.anchor or ".." in written.parts or not self._may_read(path):
            raise InputError(
                f"{quote(name)} is not in the sheet's folder; put the calendar there, and give"
                " its file name"
            )
        file = self._files.setdefault(path, CalendarFile(path))
        file.current()
        return file

    def version(self) -> tuple[object, ...]:
        """Changes whenever a calendar that was asked for does."""

        return tuple(map(file_version, self._files))

    def _may_read(self, path: Path) -> bool:
        return self._follow_links or Path(realpath(path)).is_relative_to(realpath(self._folder))
