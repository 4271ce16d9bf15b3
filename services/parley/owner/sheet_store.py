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

from parley.files import SHEET_SUFFIXES, load_sheet
from parley.files.disk import StrPath
from parley.files.membership import file_version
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
    def __init__(self, path: Path, load: Callable[[Path], Content]) -> None:
        self._path, self._load = path, load
        self._version: object = ()
        self._content: Content | InputError

    async def current(self) -> Content:
        while (version := file_version(self._path)) != self._version:
            if version and 0 <= (age := time.time() - version[1] / 1e9) < _SETTLE:
                await asyncio.sleep(_SETTLE - age)
                continue
            try:
                self._content = self._load(self._path)
            except InputError as error:
                self._content = error
            self._version = version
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

    async def sheet_for(self, topic: str | None) -> AnySheet | None:
        source, wanted = self._source, topic_key(topic)
        if isinstance(source, Mapping):
            return next((s for name, s in source.items() if fold(name) == wanted), None)
        if not isinstance(source, Path):
            return source
        # A topic is the proposer's text: it is matched against file names, never made into a path.
        paths = [p for p in self._paths() if not self.is_folder or fold(p.stem) == wanted]
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} are sheets for the same topic")
        if not paths:
            return None
        if paths[0] not in self._files:
            self._files[paths[0]] = Watched(paths[0], self._load)
        return await self._files[paths[0]].current()

    def topics(self) -> list[str]:
        return [path.stem for path in self._paths()]

    def versions(self) -> dict[Path, object]:
        """Each changes when its sheet does."""
        return {path: file_version(path) for path in self._paths()}

    def _load(self, path: Path) -> Sheet:
        # In a folder a file is named after its topic, which may be a member's name too.
        return load_sheet(path, f"the topic {path.stem}" if self.is_folder else None)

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
