"""An owner's sheets and policy, as they are on disk right now.

A file is read again whenever it changes. While it is broken, asking for it raises: the red lines
that it held before are never used in its place.
"""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Generic, TypeVar

from parley.files import SHEET_SUFFIXES, CalendarFolder, load_sheet
from parley.files.disk import StrPath, file_version
from parley.files.loader import calendars_beside
from parley.protocol.choice.functions import PreferenceSheet
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.values import find_name, fold
from parley.protocol.errors import InputError
from parley.protocol.group.topics import topic_key

AnySheet = Sheet | PreferenceSheet
SheetSource = StrPath | AnySheet | Mapping[str, AnySheet] | None
Content = TypeVar("Content")

NO_TOPIC = "default"
_SETTLE = 0.2  # the first half of a TOML or YAML file can be a valid sheet


class Watched(Generic[Content]):
    """A file that is loaded again when it changes, or when what `depends_on` gives does."""

    def __init__(
        self, path: Path, load: Callable[[Path], Content], depends_on: Callable[[], object] = tuple
    ) -> None:
        self._path, self._load, self._depends_on = path, load, depends_on
        self._version: object = ()
        self._content: Content | InputError

    async def current(self) -> Content:
        while (version := file_version(self._path), others := self._depends_on()) != self._version:
            if version and 0 <= (age := time.time() - version[1] / 1e9) < _SETTLE:
                await asyncio.sleep(_SETTLE - age)
                continue
            try:
                self._content = self._load(self._path)
            except InputError as error:
                self._content = error
            self._version = version, others
        if isinstance(self._content, InputError):
            raise self._content.with_traceback(None)
        return self._content


class SheetStore:
    """One sheet serves every topic. A folder or a mapping has one for each, and `default`."""

    def __init__(self, source: SheetSource) -> None:
        self._source = Path(source) if isinstance(source, str | os.PathLike) else source
        self.is_folder = isinstance(self._source, Path) and self._source.is_dir()
        self.by_topic = self.is_folder or isinstance(source, Mapping)
        self.may_hang = isinstance(source, PreferenceSheet | Mapping)
        self._files: dict[Path, Watched[Sheet]] = {}
        self._calendars: dict[Path, CalendarFolder] = {}

    async def sheet_for(self, topic: str | None) -> AnySheet | None:
        source, wanted = self._source, topic_key(topic)
        if isinstance(source, Mapping):
            return next((s for name, s in source.items() if fold(name) == wanted), None)
        if not isinstance(source, Path):
            return source
        if (path := self.path_for(topic)) is None:
            return None
        if path not in self._files:
            self._calendars[path] = calendars_beside(path)
            self._files[path] = Watched(path, self._load, self._calendars[path].version)
        return await self._files[path].current()

    def path_for(self, topic: str | None) -> Path | None:
        # A topic is the proposer's text: it is matched against file names, never made into a path.
        wanted = topic_key(topic)
        paths = [p for p in self._paths() if not self.is_folder or fold(p.stem) == wanted]
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} are sheets for the same topic")
        return paths[0] if paths else None

    def topics(self) -> list[str]:
        return [path.stem for path in self._paths()]

    def versions(self) -> dict[Path, object]:
        """Each changes when its sheet does, or a calendar that the sheet names."""
        return {
            path: (
                file_version(path),
                self._calendars[path].version() if path in self._calendars else (),
            )
            for path in self._paths()
        }

    def _load(self, path: Path) -> Sheet:
        # In a folder a file is named after its topic, which may be a member's name too.
        owner = f"the topic {path.stem}" if self.is_folder else None
        return load_sheet(path, owner, self._calendars[path])

    def _paths(self) -> list[Path]:
        if not isinstance(self._source, Path):
            return []
        if not self.is_folder:
            return [self._source]
        found = sorted(self._source.glob("[!.]*"))
        return [path for path in found if path.suffix.lower() in SHEET_SUFFIXES]


def require_own(sheet: AnySheet, member: str, members: Mapping[str, object]) -> None:
    """Catch a key and a sheet that were mixed up."""
    if find_name(sheet.owner, members) not in (None, member):
        raise InputError(f"this is the sheet of {sheet.owner!r}, but the key of {member!r}")
